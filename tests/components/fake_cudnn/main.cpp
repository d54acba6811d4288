// Takes two layers through the steps in its arguments: a width to reshape to, `forward` or `backward`.
#include "caffe/util/cudnn_convolution.hpp"

int main(int count, char** steps) {
  caffe::cudnn::Convolution<float> layers[2];
  for (int i = 1; i < count; ++i) {
    const std::string step = steps[i];
    for (auto& layer : layers) {
      if (step == "forward") {
        layer.Forward(nullptr, nullptr, nullptr);
      } else if (step == "backward") {
        layer.BackwardData(nullptr, nullptr, nullptr);
        layer.BackwardFilter(nullptr, nullptr, nullptr);
      } else {
        layer.Reshape({1, 1, 1, std::stoi(step)}, {1, 1, 1, std::stoi(step)});
      }
    }
  }
}
