#pragma once

#include <cstdint>

#include "sheaf/core/map/kernels.h"
#include "sheaf/core/matrix/policy.h"

namespace sheaf::detail {

/// Applies an epilogue to a matrix in place, with `addend`, which may be null, for the bias.
inline void ApplyEpilogue(Device device, Formula epilogue, DataType dtype, int64_t rows,
                          int64_t columns, void* out, const void* addend) {
  if (addend == nullptr && epilogue == Formula::Add) return;
  Launch(device, MapKernel{epilogue,
                           dtype,
                           Layout::Dense(1, rows, columns),
                           columns,
                           out,
                           2,
                           {{.data = out, .row_stride = columns, .per_column = true},
                            {.data = addend, .per_column = addend != nullptr}}});
}

/// out[rows, columns] = epilogue(a[rows, depth] * b[depth, columns], bias[columns]), for each of
/// `batch` consecutive matrices. No size is 0.
struct ProductKernel {
  /// The distance between the rows of `a` as it is stored.
  SHEAF_SHARED int64_t a_stride() const { return transpose_a ? rows : depth; }
  SHEAF_SHARED int64_t b_stride() const { return transpose_b ? depth : columns; }

  bool is_tiny() const { return batch > 1 && rows * columns <= ProductPolicy::kTinyWork / depth; }

  /// Whether a GPU is quicker without cuBLAS.
  bool is_small() const {
    return is_tiny() || (depth <= ProductPolicy::kSmallDepth &&
                         batch * rows * columns <= ProductPolicy::kSmallWork / depth);
  }

  void Finish(Device device, const void* addend) const {
    ApplyEpilogue(device, epilogue, dtype, batch * rows, columns, out, addend);
  }

  DataType dtype;
  DataType factor_type;  ///< The same, or on a GPU BFloat16 for Float32.
  int64_t batch, rows, columns, depth;
  const void* a;
  const void* b;
  bool transpose_a, transpose_b;
  const void* bias;  ///< Or null.
  Formula epilogue;  ///< Add, or one that adds and activates.
  bool accumulates;  ///< What `out` holds is added to the product; there is no bias then.
  bool tf32;
  void* out;
  void* row_sums = nullptr;  ///< Of a transposed `a`, if the product IsSplit; or null.
};

void RunOnCpu(const ProductKernel& kernel);
void RunOnCuda(Device device, const ProductKernel& kernel);

/// Whether a GPU does a Float32 product on its tensor cores, as cuda/split.cu describes.
bool IsSplit(Device device, const ProductKernel& kernel);
void MultiplySplit(Device device, const ProductKernel& kernel);

/// A GPU's one launch for all the gradients of a small product in Float32. They are products in
/// which `grad` stands for the gradient before the epilogue, and a null `a` for ones.
struct SmallGradientsKernel {
  Formula epilogue;
  const float* grad;
  const float* result;  ///< Null if there is no activation.
  int count = 0;
  ProductKernel products[3] = {};
};

void RunOnCuda(Device device, const SmallGradientsKernel& kernel);

}  // namespace sheaf::detail
