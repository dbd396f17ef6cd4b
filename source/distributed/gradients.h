// Data-parallel training, in which each rank has the whole network and some of each batch.
#pragma once

#include <vector>

#include "sheaf/distributed/group.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The options of AverageGradients, given by name.
struct AverageGradientsOptions {
  /// This rank's weight, such as the number of bags that its loss is the mean of. With 0, its
  /// gradients count for nothing, whatever they hold.
  double weight = 1;
};

/// Replaces each parameter's gradient with the weighted mean of the ranks', to the same bits on
/// each. One that is missing on a rank counts as 0 there. A parameter that has none on any rank
/// with a weight ends without one. Sparse gradients stay sparse, with the rows that any rank has
/// used, unless one rank's is dense.
void AverageGradients(const std::vector<XTensor>& parameters, const Group& group,
                      const AverageGradientsOptions& options = {});

}  // namespace sheaf
