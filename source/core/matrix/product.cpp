#include "sheaf/core/matrix/product.h"

#include <array>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fused/columns.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/unary.h"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/shape/sum_back.h"
#include "sheaf/tensor/precision.h"

namespace sheaf::detail {
namespace {

constexpr const char* kProduct = "MatrixMul";

Formula EpilogueOf(Activation activation) {
  constexpr std::array kEpilogues = {Formula::Add, Formula::AddAndRectify, Formula::AddAndSigmoid,
                                     Formula::AddAndTanh};
  return kEpilogues.at(static_cast<size_t>(activation));
}

/// `x` rounded to `dtype`, in a type that its device multiplies.
XTensor AsFactor(const XTensor& x, DataType dtype) {
  return x.device().is_cuda() ? Converted(x, dtype) : Converted(Converted(x, dtype), x.dtype());
}

/// Two factors, which outlive this.
struct Factors {
  int64_t depth() const { return a.dim(transpose_a ? -2 : -1); }
  Shape shape() const {
    const Shape rows = WithLength(a.shape(), a.order() - 2, a.dim(transpose_a ? -1 : -2));
    return WithLength(rows, a.order() - 1, b.dim(transpose_b ? -2 : -1));
  }

  ProductKernel Into(const XTensor& out, bool accumulates) const {
    return {out.dtype(), a.dtype(),     SizeBetween(out.shape(), 0, out.order() - 2),
            out.dim(-2), out.dim(-1),   depth(),
            DataOf(a),   DataOf(b),     transpose_a,
            transpose_b, nullptr,       Formula::Add,
            accumulates, Tf32Allowed(), DataOf(out)};
  }

  /// If `earlier` is defined, the product is added to it in place.
  XTensor Product(DataType dtype, XTensor earlier, const XTensor& bias = {},
                  Formula epilogue = Formula::Add, const XTensor& row_sums = {}) const {
    const bool accumulates = earlier.defined();
    XTensor out = accumulates    ? std::move(earlier)
                  : depth() == 0 ? Filled(shape(), dtype, a.device())
                                 : Empty(shape(), dtype, a.device());
    if (out.size() == 0) return out;
    ProductKernel kernel = Into(out, accumulates);
    kernel.bias = DataOrNull(bias);
    kernel.epilogue = epilogue;
    kernel.row_sums = DataOrNull(row_sums);
    depth() == 0 ? kernel.Finish(a.device(), kernel.bias) : Launch(a.device(), kernel);
    return out;
  }

  /// Whether the product's kernel can also add up the rows of `a`, as it is stored.
  bool CanSumToo() const {
    if (!a.device().is_cuda() || a.order() != 2 || !transpose_a) return false;
    const ProductKernel kernel{a.dtype(), a.dtype(), 1,         a.dim(1),      shape()[1],
                               depth(),   DataOf(a), DataOf(b), true,          transpose_b,
                               nullptr,   {},        false,     Tf32Allowed(), nullptr};
    if constexpr (kCudaBuilt) return IsSplit(a.device(), kernel);
    return false;
  }

  const XTensor& a;
  const XTensor& b;
  bool transpose_a, transpose_b;
};

/// The inputs are `a`, `b` and the bias. The link saves `b`, `a` and, if it is activated, the
/// result.
struct ProductRule {
  static constexpr int kBias = 2;
  static constexpr int kBefore =
      3;  ///< Handed on: the gradient before the activation, as a factor.

  Factors FactorsFor(int input, const XTensor& g, Saved right, Saved left) const {
    if (input == 0) return ta ? Factors{right, g, tb, true} : Factors{g, right, false, !tb};
    return tb ? Factors{g, left, true, ta} : Factors{left, g, !ta, false};
  }

  XTensor Unactivated(const XTensor& grad, Saved y) const {
    return y.defined() ? OperationOf(activation).slope.Times(grad, y) : grad;
  }

  /// Hands on all the gradients, if they are few enough for a GPU's one launch.
  bool FindAllAtOnce(const Step& step, Saved right, Saved left, Saved y) const {
    const XTensor& g = step.grad;
    const XTensor& other = right.defined() ? right : left;
    const int64_t depth = !other.defined()  ? 1
                          : right.defined() ? right.dim(tb ? -1 : -2)
                                            : left.dim(ta ? -2 : -1);
    if (!g.device().is_cuda() || factor_type != DataType::Float32 || g.order() != 2 ||
        g.size() * depth == 0 || std::max(g.dim(0), g.dim(1)) > ProductPolicy::kSmallDepth ||
        g.size() > ProductPolicy::kSmallWork / depth)
      return false;
    // The kernel knows the gradient by its address.
    if (DataOf(g) == DataOrNull(right) || DataOf(g) == DataOrNull(left)) return false;
    SmallGradientsKernel kernel{EpilogueOf(activation), static_cast<const float*>(DataOf(g)),
                                static_cast<const float*>(DataOrNull(y))};
    for (int input = 0; input < kBias; ++input) {
      if (!(step.wanted >> input & 1)) continue;
      const Factors factors = FactorsFor(input, g, right, left);
      XTensor& out = step.handed_on[input] = input == step.input ? step.TakeEarlier() : XTensor();
      const bool accumulates = out.defined();
      if (!accumulates) out = Empty(factors.shape(), g.dtype(), g.device());
      kernel.products[kernel.count++] = factors.Into(out, accumulates);
    }
    if (step.wanted >> kBias & 1) {
      const XTensor& out = step.handed_on[kBias] = Empty({g.dim(1)}, g.dtype(), g.device());
      ProductKernel& sum = kernel.products[kernel.count++] =
          Factors{g, g, true, false}.Into(View(out, {1, g.dim(1)}), false);
      sum.a = nullptr;
    }
    if constexpr (kCudaBuilt) RunOnCuda(g.device(), kernel);
    return true;
  }

  /// Hands on the gradients before the activation, of `b` and of the bias, if one product can give
  /// the last two.
  bool FindWithBias(const Step& step, Saved left, Saved y) const {
    const XTensor& g = step.grad;
    constexpr unsigned kBoth = 2 | 1 << kBias;
    if ((step.wanted & kBoth) != kBoth || !tb || factor_type != g.dtype() ||
        !FactorsFor(1, g, {}, left).CanSumToo())
      return false;
    std::vector<XTensor>& made = step.handed_on;
    made[kBefore] = Unactivated(g, y);
    made[kBias] = Empty({g.dim(1)}, g.dtype(), g.device());
    made[1] = FactorsFor(1, made[kBefore], {}, left)
                  .Product(g.dtype(), {}, {}, Formula::Add, made[kBias]);
    return true;
  }

  /// Hands on the gradient before the activation, and the bias's.
  void FindBefore(const Step& step, Saved y) const {
    std::vector<XTensor>& made = step.handed_on;
    const bool has_bias = (step.wanted >> kBias & 1) != 0;
    if (has_bias && step.grad.dtype() == DataType::Float32 && step.grad.size() > 0) {
      const bool narrows = step.grad.device().is_cuda() && factor_type != DataType::Float32;
      std::tie(made[kBefore], made[kBias]) =
          ActivationAndBiasGradients(EpilogueOf(activation), step.grad, y, narrows);
    } else {
      made[kBefore] = Unactivated(step.grad, y);
      if (has_bias) made[kBias] = SumBack(made[kBefore], {step.grad.dim(-1)});
    }
    made[kBefore] = AsFactor(made[kBefore], factor_type);
  }

  XTensor operator()(const Step& step, Saved right, Saved left, Saved y) const {
    std::vector<XTensor>& made = step.handed_on;
    if (made.empty()) {
      made.resize(kBefore + 1);
      if (IsRecording()) {
        made[kBefore] = Unactivated(step.grad, y);
      } else if (!FindAllAtOnce(step, right, left, y) && !FindWithBias(step, left, y)) {
        FindBefore(step, y);
      }
    }
    if (made[step.input].defined()) return std::move(made[step.input]);
    if (step.input == kBias) return SumBack(made[kBefore], step.shape);
    const Factors factors = FactorsFor(step.input, made[kBefore], right, left);
    if (IsRecording())
      return RecordProduct(factors.a, factors.b, {factors.transpose_a, factors.transpose_b});
    return factors.Product(types.at(step.input), step.TakeEarlier());
  }

  bool ta, tb;
  Activation activation;
  DataType factor_type;
  std::array<DataType, 2> types;  ///< Of `a` and `b`, and so of their gradients.
};

}  // namespace

XTensor RecordProduct(const XTensor& a, const XTensor& b, const MatrixMulOptions& options,
                      bool narrows) {
  const int64_t longest = std::max(
      {a.dim(-1), a.dim(-2), b.dim(-1), b.dim(-2), SizeBetween(a.shape(), 0, a.order() - 2)});
  if (!std::in_range<int32_t>(longest))
    Fail(kProduct, "BLAS cannot count to a length of ", longest);
  const ProductRule rule{options.transpose_a,
                         options.transpose_b,
                         options.activation,
                         FactorTypeFor(b.dtype()),
                         {a.dtype(), b.dtype()}};
  const DataType dtype = narrows ? rule.factor_type : b.dtype();
  const bool is_activated = rule.activation != Activation::None;
  const XTensor left = AsFactor(a, rule.factor_type);
  const XTensor right = AsFactor(b, rule.factor_type);
  const Factors factors{left, right, rule.ta, rule.tb};
  const auto multiply = [&] {
    return factors.Product(dtype, {}, options.bias, EpilogueOf(rule.activation));
  };
  const XTensor y = is_activated ? multiply() : MakeValues(factors.shape(), dtype, {}, multiply);
  const auto record = [&](auto second) {
    (void)Record(kProduct, y, {a, b, options.bias},
                 {IsTracked(a) ? right : Nothing(), IsTracked(b) ? left : Nothing(),
                  is_activated ? y : Nothing()},
                 rule, std::move(second));
  };
  if (rule.factor_type == b.dtype()) {
    record(kRecorded);
  } else {
    record(Decomposition({a, b, options.bias}, [rule](Saved first, Saved second, Saved bias) {
      return RecordProduct(first, second, {rule.ta, rule.tb, bias, rule.activation});
    }));
  }
  // The graph shows the activation, though the product's rule has its gradient.
  return is_activated
             ? Record(OperationOf(rule.activation).name, Detach(y), {y}, {}, PassOn, kRecorded)
             : y;
}

XTensor AddProduct(XTensor y, const XTensor& a, const XTensor& b, bool transpose_b) {
  const DataType dtype = y.dtype();
  const Factors factors{a, b, false, transpose_b};
  const auto fits = [&](const XTensor& x) {
    return x.order() == 2 && x.dtype() == dtype && x.device() == y.device() &&
           std::in_range<int32_t>(std::max(x.dim(0), x.dim(1)));
  };
  if (!fits(a) || !fits(b) || a.dim(1) != b.dim(transpose_b ? 1 : 0) ||
      factors.shape() != y.shape() || IsHalf(FactorTypeFor(dtype)) ||
      !TensorState::IsSoleOwner(y) || Stash::Current() != nullptr)
    return y + MatrixMul(a, b, {.transpose_b = transpose_b});
  // The rule sees only the factors.
  const ProductRule rule{false, transpose_b, Activation::None, dtype, {dtype, dtype}};
  return Record(
      kProduct, factors.Product(dtype, Detach(y)), {a, b, Nothing(), y},
      {IsTracked(a) ? b : Nothing(), IsTracked(b) ? a : Nothing()},
      [rule](const Step& step, Saved right, Saved left) {
        return step.input > ProductRule::kBias ? step.grad : rule(step, right, left, {});
      },
      kRecorded);
}

}  // namespace sheaf::detail
