// What training makes small.
#pragma once

#include "sheaf/mil/model/scaling.h"

namespace sheaf::mil {

class Loss {
 public:
  /// Classes are weighed and smoothed by their shares of the training `bags`.
  Loss(const Problem& problem, const Indices& bags, const Scaling& scaling, bool balance);

  /// For `outputs` of `[heads, bags, outputs]`: the sum over the bags, and the mean over the heads
  /// and the tasks. For survival, the bags of recent calls are at risk too.
  XTensor operator()(const XTensor& outputs, std::span<const int64_t> bags);

 private:
  struct Classes {
    std::vector<float> weights;  ///< Of a bag of each class; their mean over the bags is 1.
    std::vector<float> shares;   ///< Each class's part of all the weight.
  };

  XTensor OfTask(size_t task, const XTensor& outputs, std::span<const int64_t> bags) const;
  XTensor Cox(const XTensor& outputs, std::span<const int64_t> bags);

  const Problem& problem_;
  std::vector<Scaling::Target> scales_;
  std::vector<Classes> classes_;
  Indices recent_;
  XTensor recent_hazards_;  ///< `[heads, recent]`.
};

}  // namespace sheaf::mil
