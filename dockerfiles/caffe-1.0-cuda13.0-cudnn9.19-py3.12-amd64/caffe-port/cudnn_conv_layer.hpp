#ifndef CAFFE_CUDNN_CONV_LAYER_HPP_
#define CAFFE_CUDNN_CONV_LAYER_HPP_

#include <vector>

#include "caffe/layers/conv_layer.hpp"
#include "caffe/layers/deconv_layer.hpp"
#include "caffe/util/cudnn_convolution.hpp"

#ifdef USE_CUDNN
namespace caffe {

// Gives ConvolutionLayer or DeconvolutionLayer its GPU passes from cuDNN; the CPU passes stay those of `Base`.
// A deconvolution is a convolution from top to bottom, with the forward and backward data passes swapped.
template <typename Dtype, typename Base>
class WithCuDNN : public Base {
 public:
  typedef vector<Blob<Dtype>*> Blobs;

  explicit WithCuDNN(const LayerParameter& param) : Base(param) {}

  void LayerSetUp(const Blobs& bottom, const Blobs& top) override {
    Base::LayerSetUp(bottom, top);
    CHECK_EQ(2, this->num_spatial_axes_) << "cuDNN convolves height and width only. Use 'engine: CAFFE'.";
    conv_.SetUp(this->blobs_[0]->shape(), this->pad_.cpu_data(), this->stride_.cpu_data(),
                this->dilation_.cpu_data(), this->group_);
  }

  // Base checks that all bottoms have one shape.
  void Reshape(const Blobs& bottom, const Blobs& top) override {
    Base::Reshape(bottom, top);
    const bool reverse = this->reverse_dimensions();
    conv_.Reshape(Nchw(*(reverse ? top : bottom)[0]), Nchw(*(reverse ? bottom : top)[0]));
    bias_.Reshape(Nchw(*top[0]));
  }

 protected:
  void Forward_gpu(const Blobs& bottom, const Blobs& top) override {
    const Dtype* weights = this->blobs_[0]->gpu_data();
    for (size_t i = 0; i < bottom.size(); ++i) {
      Dtype* output = top[i]->mutable_gpu_data();
      if (this->reverse_dimensions()) {
        conv_.BackwardData(bottom[i]->gpu_data(), weights, output);
      } else {
        conv_.Forward(bottom[i]->gpu_data(), weights, output);
      }
      if (this->bias_term_) bias_.Forward(this->blobs_[1]->gpu_data(), output);
    }
  }

  void Backward_gpu(const Blobs& top, const vector<bool>& propagate_down, const Blobs& bottom) override {
    const bool reverse = this->reverse_dimensions();
    for (size_t i = 0; i < top.size(); ++i) {
      const Dtype* gradient = top[i]->gpu_diff();
      if (this->bias_term_ && this->param_propagate_down_[1]) {
        bias_.Backward(gradient, this->blobs_[1]->mutable_gpu_diff());
      }
      if (this->param_propagate_down_[0]) {
        const Dtype* input = bottom[i]->gpu_data();
        conv_.BackwardFilter(reverse ? gradient : input, reverse ? input : gradient,
                             this->blobs_[0]->mutable_gpu_diff());
      }
      if (!propagate_down[i]) continue;
      if (reverse) {
        conv_.Forward(gradient, this->blobs_[0]->gpu_data(), bottom[i]->mutable_gpu_diff());
      } else {
        conv_.BackwardData(gradient, this->blobs_[0]->gpu_data(), bottom[i]->mutable_gpu_diff());
      }
    }
  }

 private:
  vector<int> Nchw(const Blob<Dtype>& blob) const {
    const int axis = this->channel_axis_;
    return {this->num_, blob.shape(axis), blob.shape(axis + 1), blob.shape(axis + 2)};
  }

  cudnn::Convolution<Dtype> conv_;
  cudnn::Bias<Dtype> bias_;
};

template <typename Dtype>
using CuDNNConvolutionLayer = WithCuDNN<Dtype, ConvolutionLayer<Dtype> >;
template <typename Dtype>
using CuDNNDeconvolutionLayer = WithCuDNN<Dtype, DeconvolutionLayer<Dtype> >;

}  // namespace caffe
#endif  // USE_CUDNN

#endif  // CAFFE_CUDNN_CONV_LAYER_HPP_
