// Operations whose integer arguments say where elements are.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The rows of `x` that the integers in `indices` name, with the shape of `indices` in place of
/// dimension 0. On a GPU it waits to check the indices, unless checks are deferred.
XTensor Gather(const XTensor& x, const XTensor& indices);

/// Integers in [0, classes) as vectors of one 1 among zeros, along a new last dimension. On a GPU
/// it waits to check them, unless checks are deferred.
XTensor OneHot(const XTensor& indices, int64_t classes, DataType dtype = DataType::Float32);

}  // namespace sheaf
