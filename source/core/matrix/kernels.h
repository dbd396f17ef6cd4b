#pragma once

#include <cstdint>

#include "sheaf/core/map/kernels.h"
#include "sheaf/core/matrix/policy.h"

namespace sheaf::detail {

/// out[rows, columns] = epilogue(a[rows, depth] * b[depth, columns], bias[columns]), for each of
/// `batch` consecutive matrices. No size is 0.
struct ProductKernel {
  /// The distance between the rows of `a` as it is stored.
  SHEAF_SHARED int64_t a_stride() const { return transpose_a ? rows : depth; }
  SHEAF_SHARED int64_t b_stride() const { return transpose_b ? depth : columns; }

  bool is_tiny() const { return batch > 1 && rows * columns <= ProductPolicy::kTinyWork / depth; }

  /// Applies the epilogue to `out` in place, with `addend`, which may be null, for the bias.
  void Finish(Device device, const void* addend) const {
    if (addend == nullptr && epilogue == Formula::Add) return;
    Launch(device, MapKernel{epilogue,
                             dtype,
                             Layout::Dense(1, batch * rows, columns),
                             columns,
                             out,
                             2,
                             {{.data = out, .row_stride = columns, .per_column = true},
                              {.data = addend, .per_column = addend != nullptr}}});
  }

  DataType dtype;
  int64_t batch, rows, columns, depth;
  const void* a;
  const void* b;
  bool transpose_a, transpose_b;
  const void* bias;  ///< Or null.
  Formula epilogue;  ///< Add, or one that adds and activates.
  bool accumulates;  ///< What `out` holds is added to the product; there is no bias then.
  bool tf32;
  void* out;
};

void RunOnCpu(const ProductKernel& kernel);
void RunOnCuda(Device device, const ProductKernel& kernel);

}  // namespace sheaf::detail
