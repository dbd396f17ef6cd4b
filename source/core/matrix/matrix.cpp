#include "sheaf/core/matrix/matrix.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "sheaf/core/math/activate.h"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/reduce/sum_to.h"
#include "sheaf/core/shape/create.h"

#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

std::atomic<bool> tf32_allowed = false;

/// If `earlier` is defined, the product is added to it in place.
XTensor Product(const XTensor& a, const XTensor& b, const MatrixMulOptions& options,
                XTensor earlier = {}) {
  constexpr std::array kEpilogues = {Formula::Add, Formula::AddAndRectify, Formula::AddAndSigmoid,
                                     Formula::AddAndTanh};
  const int64_t rows = a.dim(options.transpose_a ? 1 : 0);
  const int64_t depth = a.dim(options.transpose_a ? 0 : 1);
  const int64_t columns = b.dim(options.transpose_b ? 0 : 1);
  const bool accumulates = earlier.defined();
  XTensor out = accumulates  ? std::move(earlier)
                : depth == 0 ? Zeros({rows, columns}, a.device(), a.dtype())
                             : Empty({rows, columns}, a.dtype(), a.device());
  if (out.size() == 0) return out;
  const ProductKernel kernel{a.dtype(),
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

}  // namespace

void SetTf32Allowed(bool allowed) { tf32_allowed = allowed; }
bool Tf32Allowed() { return tf32_allowed; }

XTensor MatrixMul(const XTensor& a, const XTensor& b, const MatrixMulOptions& options) {
  constexpr const char* kName = "MatrixMul";
  const bool ta = options.transpose_a;
  const bool tb = options.transpose_b;
  const XTensor& bias = options.bias;
  CheckFloat(kName, a);
  CheckAlike(kName, a, b);
  if (a.order() != 2 || b.order() != 2 || a.dim(ta ? 0 : 1) != b.dim(tb ? 1 : 0)) {
    Fail(kName, "shapes ", a.shape(), ta ? " (transposed)" : "", " and ", b.shape(),
         tb ? " (transposed)" : "", " are not matrices that can be multiplied");
  }
  const int64_t longest = std::max({a.dim(0), a.dim(1), b.dim(0), b.dim(1)});
  if (!std::in_range<int32_t>(longest)) Fail(kName, "BLAS cannot count to a length of ", longest);
  if (bias.defined()) {
    CheckAlike(kName, a, bias);
    const Shape row{b.dim(tb ? 0 : 1)};
    if (bias.shape() != row) Fail(kName, "the bias has shape ", bias.shape(), ", not ", row);
  }
  XTensor y = Record(
      kName, Product(a, b, options), {a, b, bias},
      {IsTracked(a) ? b : Nothing(), IsTracked(b) ? a : Nothing()}, [ta, tb](const Step& step) {
        const XTensor& g = step.grad;
        if (step.input == 2) return SumTo(g, step.shape);
        const XTensor& other = step.saved(step.input);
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

}  // namespace sheaf
