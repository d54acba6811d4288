#ifdef USE_CUDNN
#include "caffe/util/cudnn_convolution.hpp"

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

namespace caffe {
namespace cudnn {
namespace {

const int kMaxAlgorithms = 32;

size_t WorkspaceLimit() {
  const char* setting = std::getenv("CAFFE_CUDNN_WORKSPACE_MB");
  const string text = setting && *setting ? setting : "256";
  CHECK(text.size() < 10 && text.find_first_not_of("0123456789") == string::npos)
      << "CAFFE_CUDNN_WORKSPACE_MB must be a whole number of MiB, not '" << text << "'";
  return std::stoull(text) << 20;
}

// What all convolutions on a GPU share: one handle and one workspace, where Caffe 1.0 had three of each for every
// group of every layer. Sharing is safe since all work goes, in order, into the default stream.
struct Device {
  std::mutex mutex;
  cudnnHandle_t handle = nullptr;
  void* workspace = nullptr;
  size_t size = 0;

  // Grows the workspace. Where the GPU has no room, keeps the present one and returns false.
  bool Reserve(size_t bytes) {
    if (bytes <= size) return true;
    void* larger;
    const cudaError_t result = cudaMalloc(&larger, bytes);
    if (result == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // or the next kernel launch would report it
      return false;
    }
    CUDA_CHECK(result);
    CUDA_CHECK(cudaFree(workspace));
    workspace = larger;
    size = bytes;
    return true;
  }
};

// The current GPU's Device, held for one call.
class Lease {
 public:
  Lease() : device_(Current()), lock_(device_->mutex) {
    if (!device_->handle) CUDNN_CHECK(cudnnCreate(&device_->handle));
  }
  Device* operator->() const { return device_; }

 private:
  static Device* Current() {
    static std::mutex mutex;
    // Never freed: static destructors may run after CUDA has shut down.
    static auto* devices = new std::map<int, Device>();
    int id;
    CUDA_CHECK(cudaGetDevice(&id));
    std::lock_guard<std::mutex> lock(mutex);
    return &(*devices)[id];
  }

  Device* device_;
  std::lock_guard<std::mutex> lock_;
};

// Takes the fastest algorithm, by cuDNN's ranking, whose workspace is within the limit and can be had; failing that,
// the one that needs least. `rank` and `measure` are cuDNN's two queries for a pass, which both take `descriptors`.
template <typename Perf, typename Choice, typename Rank, typename Measure, typename... Descriptors>
void Choose(const Lease& device, const char* pass, Choice* choice, Rank rank, Measure measure,
            Descriptors... descriptors) {
  if (choice->made) return;
  Perf ranked[kMaxAlgorithms];
  int count;
  CUDNN_CHECK(rank(device->handle, descriptors..., kMaxAlgorithms, &count, ranked));
  const size_t limit = WorkspaceLimit();
  for (int i = 0; i < count; ++i) {
    // The ranking's own `memory` may be that of another math type, and too little for the call that follows.
    size_t bytes;
    if (ranked[i].status != CUDNN_STATUS_SUCCESS ||
        measure(device->handle, descriptors..., ranked[i].algo, &bytes) != CUDNN_STATUS_SUCCESS) {
      continue;
    }
    const bool fits = bytes <= limit && device->Reserve(bytes);
    if (fits || !choice->made || bytes < choice->workspace) {
      choice->made = true;
      choice->algorithm = ranked[i].algo;
      choice->workspace = bytes;
    }
    if (fits) break;
  }
  CHECK(choice->made) << "cuDNN has no " << pass << " algorithm for this convolution. Use 'engine: CAFFE'.";
  CHECK(device->Reserve(choice->workspace)) << "out of memory for a cuDNN workspace of " << choice->workspace << " B";
  LOG_IF(WARNING, choice->workspace > limit)
      << "No " << pass << " algorithm fits CAFFE_CUDNN_WORKSPACE_MB; the smallest takes " << choice->workspace << " B";
  VLOG(1) << "cuDNN " << pass << " algorithm " << choice->algorithm << ", workspace " << choice->workspace << " B";
}

template <typename Dtype>
void Describe(cudnnTensorDescriptor_t* tensor, const vector<int>& shape) {
  setTensor4dDesc<Dtype>(tensor, shape[0], shape[1], shape[2], shape[3]);
}

}  // namespace

template <typename Dtype>
Convolution<Dtype>::Convolution() {
  CUDNN_CHECK(cudnnCreateTensorDescriptor(&x_));
  CUDNN_CHECK(cudnnCreateTensorDescriptor(&y_));
  CUDNN_CHECK(cudnnCreateFilterDescriptor(&w_));
  CUDNN_CHECK(cudnnCreateConvolutionDescriptor(&conv_));
}

template <typename Dtype>
Convolution<Dtype>::~Convolution() {
  cudnnDestroyTensorDescriptor(x_);
  cudnnDestroyTensorDescriptor(y_);
  cudnnDestroyFilterDescriptor(w_);
  cudnnDestroyConvolutionDescriptor(conv_);
}

template <typename Dtype>
void Convolution<Dtype>::SetUp(const vector<int>& w, const int* pad, const int* stride, const int* dilation,
                               int groups) {
  const cudnnDataType_t type = dataType<Dtype>::type;
  CUDNN_CHECK(cudnnSetFilter4dDescriptor(w_, type, CUDNN_TENSOR_NCHW, w[0], w[1], w[2], w[3]));
  CUDNN_CHECK(cudnnSetConvolutionNdDescriptor(conv_, 2, pad, stride, dilation, CUDNN_CROSS_CORRELATION, type));
  CUDNN_CHECK(cudnnSetConvolutionGroupCount(conv_, groups));
}

template <typename Dtype>
void Convolution<Dtype>::Reshape(const vector<int>& x, const vector<int>& y) {
  if (x == x_shape_) return;  // Caffe reshapes before every forward pass.
  x_shape_ = x;
  Describe<Dtype>(&x_, x);
  Describe<Dtype>(&y_, y);
  forward_.made = data_.made = filter_.made = false;
}

template <typename Dtype>
void Convolution<Dtype>::Forward(const Dtype* x, const Dtype* w, Dtype* y) {
  Lease device;
  Choose<cudnnConvolutionFwdAlgoPerf_t>(device, "forward", &forward_,
      cudnnGetConvolutionForwardAlgorithm_v7, cudnnGetConvolutionForwardWorkspaceSize, x_, w_, conv_, y_);
  CUDNN_CHECK(cudnnConvolutionForward(device->handle, dataType<Dtype>::one, x_, x, w_, w, conv_,
      forward_.algorithm, device->workspace, forward_.workspace, dataType<Dtype>::zero, y_, y));
}

template <typename Dtype>
void Convolution<Dtype>::BackwardData(const Dtype* dy, const Dtype* w, Dtype* dx) {
  Lease device;
  Choose<cudnnConvolutionBwdDataAlgoPerf_t>(device, "backward data", &data_,
      cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnGetConvolutionBackwardDataWorkspaceSize, w_, y_, conv_, x_);
  CUDNN_CHECK(cudnnConvolutionBackwardData(device->handle, dataType<Dtype>::one, w_, w, y_, dy, conv_,
      data_.algorithm, device->workspace, data_.workspace, dataType<Dtype>::zero, x_, dx));
}

template <typename Dtype>
void Convolution<Dtype>::BackwardFilter(const Dtype* x, const Dtype* dy, Dtype* dw) {
  Lease device;
  Choose<cudnnConvolutionBwdFilterAlgoPerf_t>(device, "backward filter", &filter_,
      cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnGetConvolutionBackwardFilterWorkspaceSize, x_, y_, conv_, w_);
  CUDNN_CHECK(cudnnConvolutionBackwardFilter(device->handle, dataType<Dtype>::one, x_, x, y_, dy, conv_,
      filter_.algorithm, device->workspace, filter_.workspace, dataType<Dtype>::one, w_, dw));
}

template <typename Dtype>
Bias<Dtype>::Bias() {
  CUDNN_CHECK(cudnnCreateTensorDescriptor(&b_));
  CUDNN_CHECK(cudnnCreateTensorDescriptor(&y_));
}

template <typename Dtype>
Bias<Dtype>::~Bias() {
  cudnnDestroyTensorDescriptor(b_);
  cudnnDestroyTensorDescriptor(y_);
}

template <typename Dtype>
void Bias<Dtype>::Reshape(const vector<int>& y) {
  Describe<Dtype>(&b_, {1, y[1], 1, 1});
  Describe<Dtype>(&y_, y);
}

template <typename Dtype>
void Bias<Dtype>::Forward(const Dtype* b, Dtype* y) {
  Lease device;
  CUDNN_CHECK(cudnnAddTensor(device->handle, dataType<Dtype>::one, b_, b, dataType<Dtype>::one, y_, y));
}

template <typename Dtype>
void Bias<Dtype>::Backward(const Dtype* dy, Dtype* db) {
  Lease device;
  CUDNN_CHECK(cudnnConvolutionBackwardBias(device->handle, dataType<Dtype>::one, y_, dy, dataType<Dtype>::one, b_, db));
}

INSTANTIATE_CLASS(Convolution);
INSTANTIATE_CLASS(Bias);

}  // namespace cudnn
}  // namespace caffe
#endif  // USE_CUDNN
