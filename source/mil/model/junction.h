// All that lies between two layers' products, in one pass each way, for a network whose heads want
// only the bags' maxima there. Neither view of the instances is ever written.
#pragma once

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

class Junction {
 public:
  /// For a batch of bags with these `lengths`, of which none is 0.
  Junction(const Indices& lengths, Device device);

  struct Results {
    /// `[bags, width]`: the maxima of the rectified rows, and of the same rows Normalised.
    XTensor rectified, normalised;
    XTensor next;  ///< The normalised rows after the dropout, in the type of the products.
  };

  /// `products` lack their `bias`. They are in Float32, or on a GPU in BFloat16. A backward pass
  /// must come through all three results, and has no derivative itself.
  Results operator()(const XTensor& products, const XTensor& bias,
                     const nn::Dropout& dropout) const;

 private:
  int64_t bags_, pieces_;
  XTensor starts_, bag_of_, first_piece_;  ///< As in junction_kernel.h.
};

}  // namespace sheaf::mil
