// Operations whose integer arguments say where elements are. On a GPU they wait to check those,
// unless checks are deferred.
#pragma once

#include <optional>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The options of Gather.
struct GatherOptions {
  /// The dimension that the indices count along.
  int dim = 0;
  /// What stands for the index -1, which is otherwise an error.
  std::optional<Scalar> fill = {};
};

/// The rows of `x` that the integers in `indices` name, with the shape of `indices` in place of
/// dimension 0, or of `options.dim`.
XTensor Gather(const XTensor& x, const XTensor& indices);
XTensor Gather(const XTensor& x, const XTensor& indices, const GatherOptions& options);

/// The options of TakeAlong.
struct TakeAlongOptions {
  /// What stands for the index -1, which is otherwise an error.
  std::optional<Scalar> fill = {};
};

/// For each index, the element at that place along `dim` in the index's own slice. `indices` has as
/// many dimensions as `x`, as from Sort or TopK, and broadcasts to it in the other dimensions.
XTensor TakeAlong(const XTensor& x, const XTensor& indices, int dim,
                  const TakeAlongOptions& options = {});

/// A copy of `x` with `values` at the places along `dim` that a vector of `indices` names, as for
/// Gather, or a tensor with as many dimensions as `x`, as for TakeAlong. `values` broadcasts to
/// what those would give. Of equal indices the last wins, and alone gets a gradient.
XTensor Scatter(const XTensor& x, const XTensor& indices, const XTensor& values, int dim = 0);

/// The ascending row-major positions of the elements that are not 0 or false, as an Int64 vector.
/// On a GPU it always waits for their number.
XTensor NonZero(const XTensor& x);

/// If the gradient of a parameter is sparse, as that of an nn::Embedding can be: the ascending
/// Int64 rows that it holds. Otherwise an undefined tensor.
XTensor GradientRows(const XTensor& parameter);

/// Integers in [0, classes) as vectors of one 1 among zeros, along a new last dimension.
XTensor OneHot(const XTensor& indices, int64_t classes, DataType dtype = DataType::Float32);

}  // namespace sheaf
