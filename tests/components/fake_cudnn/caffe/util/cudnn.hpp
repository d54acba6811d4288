// Stands in for CUDA, cuDNN, glog and Caffe's macros, and prints the calls that matter.
#pragma once
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

struct Log {
  bool on, fatal;
  template <typename T>
  Log& operator<<(const T& value) {
    if (on) std::cerr << value;
    return *this;
  }
  ~Log() {
    if (fatal) std::_Exit(1);
  }
};
inline Log Check(bool ok) { return {!ok, !ok}; }
#define CHECK(condition) Check(condition)
#define LOG_IF(level, condition) Log{condition, false}
#define VLOG(level) Log{false, false}
// The variables have Caffe's names, so that an argument which they shadow fails here too.
#define CUDA_CHECK(call) do { int error = (call); CHECK(error == 0); } while (0)
#define CUDNN_CHECK(call) do { int status = (call); CHECK(status == 0); } while (0)
#define DISABLE_COPY_AND_ASSIGN(name) name(const name&)
#define INSTANTIATE_CLASS(name) template class name<float>

using cudaError_t = int;
using cudnnDataType_t = int;
using cudnnHandle_t = const char*;
using cudnnTensorDescriptor_t = int;
using cudnnFilterDescriptor_t = int;
using cudnnConvolutionDescriptor_t = int;
using cudnnConvolutionFwdAlgo_t = int;
using cudnnConvolutionBwdDataAlgo_t = int;
using cudnnConvolutionBwdFilterAlgo_t = int;
struct Perf { int algo, status; };
using cudnnConvolutionFwdAlgoPerf_t = Perf;
using cudnnConvolutionBwdDataAlgoPerf_t = Perf;
using cudnnConvolutionBwdFilterAlgoPerf_t = Perf;
enum { CUDNN_STATUS_SUCCESS, CUDNN_TENSOR_NCHW, CUDNN_CROSS_CORRELATION, cudaErrorMemoryAllocation };

// An algorithm's number is its workspace in MiB. The fastest is not supported, and the next cannot be measured.
inline int Rank(cudnnHandle_t, int, int, int, int, int, int* count, Perf* ranked) {
  std::cout << "rank\n";
  *count = 0;
  for (Perf perf : {Perf{3, 9}, {4, 0}, {900, 0}, {200, 0}, {1, 0}, {8, 0}}) ranked[(*count)++] = perf;
  return 0;
}
inline int Measure(cudnnHandle_t, int, int, int, int, int algorithm, size_t* bytes) {
  *bytes = size_t(algorithm) << 20;
  return algorithm == 4;
}
inline int Convolve(cudnnHandle_t, int, int, const void*, int, const void*, int, int algorithm, void*, size_t, ...) {
  std::cout << "run " << algorithm << "\n";
  return 0;
}
inline int cudaMalloc(void**, size_t bytes) {
  if (bytes >> 20 > std::stoul(std::getenv("FREE_MB"))) return cudaErrorMemoryAllocation;
  std::cout << "allocate " << (bytes >> 20) << "\n";
  return 0;
}
inline int cudnnCreate(cudnnHandle_t* handle) { std::cout << (*handle = "handle\n"); return 0; }
inline int cudaGetDevice(int* id) { return *id = 0; }
inline int Succeed(...) { return 0; }

inline auto cudnnGetConvolutionForwardAlgorithm_v7 = Rank, cudnnGetConvolutionBackwardDataAlgorithm_v7 = Rank,
            cudnnGetConvolutionBackwardFilterAlgorithm_v7 = Rank;
inline auto cudnnGetConvolutionForwardWorkspaceSize = Measure, cudnnGetConvolutionBackwardDataWorkspaceSize = Measure,
            cudnnGetConvolutionBackwardFilterWorkspaceSize = Measure;
inline auto cudnnConvolutionForward = Convolve, cudnnConvolutionBackwardData = Convolve,
            cudnnConvolutionBackwardFilter = Convolve;
inline auto cudaFree = Succeed, cudaGetLastError = Succeed, cudnnAddTensor = Succeed,
            cudnnConvolutionBackwardBias = Succeed, cudnnCreateTensorDescriptor = Succeed,
            cudnnCreateFilterDescriptor = Succeed, cudnnCreateConvolutionDescriptor = Succeed,
            cudnnDestroyTensorDescriptor = Succeed, cudnnDestroyFilterDescriptor = Succeed,
            cudnnDestroyConvolutionDescriptor = Succeed, cudnnSetFilter4dDescriptor = Succeed,
            cudnnSetConvolutionNdDescriptor = Succeed, cudnnSetConvolutionGroupCount = Succeed;

namespace caffe {
using std::string;
using std::vector;
template <typename> struct dataType { static constexpr int type = 0, one = 1, zero = 0; };
template <typename> void setTensor4dDesc(...) {}
}  // namespace caffe
