#ifndef CAFFE_UTIL_CUDNN_CONVOLUTION_HPP_
#define CAFFE_UTIL_CUDNN_CONVOLUTION_HPP_
#ifdef USE_CUDNN

#include <vector>

#include "caffe/util/cudnn.hpp"

namespace caffe {
namespace cudnn {

// A 2D convolution y = x * w on cuDNN 8 and later. Each pass chooses its algorithm on first use and keeps it until
// the shape changes, so that inference never pays for the backward passes.
template <typename Dtype>
class Convolution {
 public:
  Convolution();
  ~Convolution();

  // Shapes are NCHW; pad, stride and dilation are {height, width}.
  void SetUp(const vector<int>& w, const int* pad, const int* stride, const int* dilation, int groups);
  void Reshape(const vector<int>& x, const vector<int>& y);

  void Forward(const Dtype* x, const Dtype* w, Dtype* y);
  void BackwardData(const Dtype* dy, const Dtype* w, Dtype* dx);
  // Adds to dw, as Caffe's solvers expect.
  void BackwardFilter(const Dtype* x, const Dtype* dy, Dtype* dw);

 private:
  template <typename Algorithm>
  struct Choice {
    bool made = false;
    Algorithm algorithm;
    size_t workspace;
  };

  vector<int> x_shape_;
  cudnnTensorDescriptor_t x_, y_;
  cudnnFilterDescriptor_t w_;
  cudnnConvolutionDescriptor_t conv_;
  Choice<cudnnConvolutionFwdAlgo_t> forward_;
  Choice<cudnnConvolutionBwdDataAlgo_t> data_;
  Choice<cudnnConvolutionBwdFilterAlgo_t> filter_;

  DISABLE_COPY_AND_ASSIGN(Convolution);
};

// One value for each channel of an NCHW tensor.
template <typename Dtype>
class Bias {
 public:
  Bias();
  ~Bias();

  void Reshape(const vector<int>& y);
  // Both add to their last argument.
  void Forward(const Dtype* b, Dtype* y);
  void Backward(const Dtype* dy, Dtype* db);

 private:
  cudnnTensorDescriptor_t b_, y_;

  DISABLE_COPY_AND_ASSIGN(Bias);
};

}  // namespace cudnn
}  // namespace caffe

#endif  // USE_CUDNN
#endif  // CAFFE_UTIL_CUDNN_CONVOLUTION_HPP_
