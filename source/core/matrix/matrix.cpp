#include "sheaf/core/matrix/matrix.h"

#include <algorithm>
#include <utility>

#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/reduce/sum_to.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/rearrange.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

XTensor Product(const XTensor& a, bool transpose_a, const XTensor& b, bool transpose_b,
                const XTensor& bias = {}) {
  const int64_t rows = a.dim(transpose_a ? 1 : 0);
  const int64_t depth = a.dim(transpose_a ? 0 : 1);
  const int64_t columns = b.dim(transpose_b ? 0 : 1);
  if (depth == 0 || rows == 0 || columns == 0) {
    return bias.defined() ? CopyTo(Broadcast(bias, {rows, columns}), a.device())
                          : Zeros({rows, columns}, a.device(), a.dtype());
  }
  XTensor out = Empty({rows, columns}, a.dtype(), a.device());
  Launch(a.device(), ProductKernel{a.dtype(), rows, columns, depth, DataOf(a), DataOf(b),
                                   transpose_a, transpose_b, DataOrNull(bias), DataOf(out)});
  return out;
}

}  // namespace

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
  return Record(kName, Product(a, ta, b, tb, bias), {a, b, bias},
                {IsTracked(a) ? b : Nothing(), IsTracked(b) ? a : Nothing()},
                [ta, tb](const Step& step) {
                  const XTensor& g = step.grad;
                  if (step.input == 2) return SumTo(g, step.shape);
                  const XTensor& other = step.saved(step.input);
                  if (step.input == 0) {
                    return ta ? Product(other, tb, g, true) : Product(g, false, other, !tb);
                  }
                  return tb ? Product(g, true, other, ta) : Product(other, !ta, g, false);
                });
}

}  // namespace sheaf
