#include "sheaf/core/matrix/by_bags.h"

#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/matrix/bag_kernels.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/precision.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr const char* kByBags = "MatrixMul";

/// The two products, each of whose gradients is one of the two again.
struct BagProducts {
  /// Each row of `x` times the matrix of its bag, or its transpose.
  XTensor OfRows(const XTensor& x, const XTensor& matrices, bool transposes) const {
    const Shape shape{x.dim(0), matrices.dim(transposes ? 1 : 2)};
    const XTensor y = MakeValues(shape, x.dtype(), {}, [&] {
      if (x.size() == 0 || shape.size() == 0) return ZerosLike(x, shape);
      const XTensor left = Rounded(x), right = Rounded(matrices);
      XTensor out = Empty(shape, x.dtype(), x.device());
      Launch(x.device(), BagProductKernel{x.dtype(), LayoutOf(x), shape[1], transposes,
                                          DataOf(left), DataOf(right), DataOf(out)});
      return out;
    });
    return Record(
        kByBags, y, {x, matrices},
        {IsTracked(matrices) ? x : Nothing(), IsTracked(x) ? matrices : Nothing()},
        [*this, transposes](const Step& step, Saved rows, Saved factors) {
          if (step.input == 0) return OfRows(step.grad, factors, !transposes);
          return transposes ? Outer(step.grad, rows) : Outer(rows, step.grad);
        },
        kRecorded);
  }

  /// For each bag, the transpose of its rows of `x` times its rows of `y`.
  XTensor Outer(const XTensor& x, const XTensor& y) const {
    const Shape shape{bags.size(), x.dim(1), y.dim(1)};
    const bool is_empty = x.size() == 0 || y.size() == 0;
    const XTensor out = is_empty ? ZerosLike(x, shape) : Empty(shape, x.dtype(), x.device());
    if (!is_empty) {
      const XTensor left = Rounded(x), right = Rounded(y);
      Launch(x.device(), BagOuterKernel{x.dtype(), LayoutOf(x), shape[2], DataOf(left),
                                        DataOf(right), DataOf(out)});
    }
    return Record(
        kByBags, out, {x, y}, {IsTracked(y) ? x : Nothing(), IsTracked(x) ? y : Nothing()},
        [*this](const Step& step, Saved left, Saved right) {
          return step.input == 0 ? OfRows(right, step.grad, true) : OfRows(left, step.grad, false);
        },
        kRecorded);
  }

  Layout LayoutOf(const XTensor& x) const { return Bags::Of(bags)->LayoutOn(x.device(), x.dim(1)); }
  XTensor Rounded(const XTensor& x) const {
    return Converted(Converted(x, factor_type), x.dtype());
  }

  Segments bags;
  DataType factor_type;
};

}  // namespace

// It is a template so that `{}` means options, not bags.
template <std::same_as<Segments> S>
XTensor MatrixMul(const XTensor& x, const XTensor& matrices, const S& bags) {
  CheckFloat(kByBags, x);
  CheckAlike(kByBags, x, matrices);
  if (x.order() != 2 || x.dim(0) != bags.rows())
    Fail(kByBags, "shape ", x.shape(), " is not a matrix of the bags' ", bags.rows(), " rows");
  if (matrices.order() != 3 || matrices.dim(0) != bags.size() || matrices.dim(1) != x.dim(1)) {
    Fail(kByBags, "shape ", matrices.shape(), " is not a matrix of ", x.dim(1),
         " rows for each of ", bags.size(), " bags");
  }
  Bags::Of(bags)->CheckPartition(kByBags);
  if (bags.size() == 1) return MatrixMul(x, Squeeze(matrices, 0));
  if (!std::in_range<int32_t>(std::max(matrices.dim(1), matrices.dim(2))))
    Fail(kByBags, "the matrices of shape ", matrices.shape(), " are too large");
  if (!IsHalf(x.dtype()) || x.device().is_cuda())
    return BagProducts{bags, FactorTypeFor(x.dtype())}.OfRows(x, matrices, false);
  const BagProducts wide{bags, DataType::Float32};
  return Cast(wide.OfRows(AtLeast32Bits(x), AtLeast32Bits(matrices), false), x.dtype());
}

template XTensor MatrixMul(const XTensor&, const XTensor&, const Segments&);

}  // namespace sheaf
