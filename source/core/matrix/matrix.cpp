#include "sheaf/core/matrix/matrix.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/math/unary.h"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"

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

/// Of equal batches. If `earlier` is defined, the product is added to it in place.
XTensor Product(const XTensor& a, const XTensor& b, const MatrixMulOptions& options,
                XTensor earlier = {}) {
  constexpr std::array kEpilogues = {Formula::Add, Formula::AddAndRectify, Formula::AddAndSigmoid,
                                     Formula::AddAndTanh};
  const int64_t rows = a.dim(options.transpose_a ? -1 : -2);
  const int64_t depth = a.dim(options.transpose_a ? -2 : -1);
  const int64_t columns = b.dim(options.transpose_b ? -2 : -1);
  const Shape shape = a.order() == 2 ? Shape{rows, columns} : Matrices(BatchOf(a), rows, columns);
  const bool accumulates = earlier.defined();
  XTensor out = accumulates  ? std::move(earlier)
                : depth == 0 ? Zeros(shape, a.device(), a.dtype())
                             : Empty(shape, a.dtype(), a.device());
  if (out.size() == 0) return out;
  const ProductKernel kernel{a.dtype(),
                             out.size() / (rows * columns),
                             rows,
                             columns,
                             depth,
                             DataOf(a),
                             DataOf(b),
                             options.transpose_a,
                             options.transpose_b,
                             DataOrNull(options.bias),
                             kEpilogues.at(static_cast<size_t>(options.activation)),
                             accumulates,
                             Tf32Allowed(),
                             DataOf(out)};
  depth == 0 ? kernel.Finish(a.device(), kernel.bias) : Launch(a.device(), kernel);
  return out;
}

XTensor RecordProduct(const XTensor& a, const XTensor& b, const MatrixMulOptions& options) {
  const int64_t longest = std::max(
      {a.dim(-1), a.dim(-2), b.dim(-1), b.dim(-2), SizeBetween(a.shape(), 0, a.order() - 2)});
  if (!std::in_range<int32_t>(longest)) Fail(kName, "BLAS cannot count to a length of ", longest);
  const bool ta = options.transpose_a;
  const bool tb = options.transpose_b;
  XTensor y = Record(
      kName, Product(a, b, options), {a, b, options.bias},
      {IsTracked(a) ? b : Nothing(), IsTracked(b) ? a : Nothing()},
      [ta, tb](const Step& step, Saved right, Saved left) {
        const XTensor& g = step.grad;
        if (step.input == 2) return SumTo(g, step.shape);
        const XTensor& other = step.input == 0 ? right : left;
        XTensor sum = step.TakeEarlier();
        if (step.input == 0) {
          return ta ? Product(other, g, {tb, true}, sum) : Product(g, other, {false, !tb}, sum);
        }
        return tb ? Product(g, other, {true, ta}, sum) : Product(other, g, {!ta, false}, sum);
      });
  // The graph is that of two operations, whose results share their memory.
  return options.activation == Activation::None
             ? y
             : RecordActivation(options.activation, y, Detach(y));
}

XTensor InFloat32(const XTensor& a, const XTensor& b, MatrixMulOptions options) {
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
