#include "sheaf/core/matrix/matrix.h"

#include <algorithm>
#include <atomic>

#include "sheaf/core/matrix/product.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/precision.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr const char* kName = "MatrixMul";

std::atomic<bool> tf32_allowed = false;

Shape BatchOf(const XTensor& x) {
  return std::vector<int64_t>(x.shape().begin(), x.shape().end() - std::min(x.order(), 2));
}

Shape Matrices(const Shape& batch, int64_t rows, int64_t columns) {
  std::vector<int64_t> dims(batch.begin(), batch.end());
  dims.insert(dims.end(), {rows, columns});
  return dims;
}

XTensor InFloat32(const XTensor& a, const XTensor& b, MatrixMulOptions options) {
  const MixedPrecision unmixed(DataType::Float32);
  options.bias = AtLeast32Bits(options.bias);
  return Cast(MatrixMul(AtLeast32Bits(a), AtLeast32Bits(b), options), a.dtype());
}

/// Turns vectors, unequal batches and types that BLAS lacks into what Product takes.
XTensor Arrange(const XTensor& a, const XTensor& b, const MatrixMulOptions& options) {
  if (IsHalf(a.dtype()) && !a.device().is_cuda()) return InFloat32(a, b, options);
  if (a.order() == 2 && b.order() == 2) return RecordProduct(a, b, options);
  if (b.order() == 1) return Squeeze(Arrange(a, Unsqueeze(b, 1), options), -1);
  if (a.order() == 1) return Squeeze(Arrange(Unsqueeze(a, 0), b, options), -2);
  if (b.order() == 2 && !options.transpose_a) {
    const XTensor y = RecordProduct(
        Reshape(a, {SizeBetween(a.shape(), 0, a.order() - 1), a.dim(-1)}), b, options);
    return Reshape(y, WithLength(a.shape(), a.order() - 1, y.dim(1)));
  }
  const std::optional<Shape> batch = BroadcastShape(BatchOf(a), BatchOf(b));
  if (!batch)
    Fail(kName, "the batches of shapes ", a.shape(), " and ", b.shape(), " do not broadcast");
  // The gradient of a repeated matrix is a sum of products, which is rounded once.
  const auto is_summed = [&](const XTensor& x) { return IsTracked(x) && BatchOf(x) != *batch; };
  if (IsHalf(a.dtype()) && (is_summed(a) || is_summed(b))) return InFloat32(a, b, options);
  const auto full = [&](const XTensor& x) {
    return BatchOf(x) == *batch ? x : BroadcastTo(x, Matrices(*batch, x.dim(-2), x.dim(-1)));
  };
  return RecordProduct(full(a), full(b), options);
}

}  // namespace

void SetTf32Allowed(bool allowed) { tf32_allowed = allowed; }
bool Tf32Allowed() { return tf32_allowed; }

XTensor MatrixMul(const XTensor& a, const XTensor& b, const MatrixMulOptions& options) {
  const bool ta = options.transpose_a;
  const bool tb = options.transpose_b;
  CheckFloat(kName, a);
  CheckAlike(kName, a, b);
  if (a.order() < (ta ? 2 : 1) || b.order() < (tb ? 2 : 1) ||
      a.dim(ta ? -2 : -1) != b.dim(tb || b.order() == 1 ? -1 : -2)) {
    Fail(kName, "shapes ", a.shape(), ta ? " (transposed)" : "", " and ", b.shape(),
         tb ? " (transposed)" : "", " are not matrices that can be multiplied");
  }
  if (const XTensor& bias = options.bias; bias.defined()) {
    CheckAlike(kName, a, bias);
    const Shape row{b.order() == 1 ? 1 : b.dim(tb ? -2 : -1)};
    if (bias.shape() != row) Fail(kName, "the bias has shape ", bias.shape(), ", not ", row);
  }
  return Arrange(a, b, options);
}

}  // namespace sheaf
