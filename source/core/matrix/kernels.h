#pragma once

#include <cstdint>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// out[rows, columns] = a[rows, depth] * b[depth, columns] + bias[columns]. No size is 0.
struct ProductKernel {
  /// The distance between the rows of `a` as it is stored.
  SHEAF_SHARED int64_t a_stride() const { return transpose_a ? rows : depth; }
  SHEAF_SHARED int64_t b_stride() const { return transpose_b ? depth : columns; }

  DataType dtype;
  int64_t rows, columns, depth;
  const void* a;
  const void* b;
  bool transpose_a, transpose_b;
  const void* bias;  ///< Or null.
  void* out;
};

void RunOnCpu(const ProductKernel& kernel);
void RunOnCuda(Device device, const ProductKernel& kernel);

}  // namespace sheaf::detail
