#include "sheaf/core/math/compare.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/sum_back.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// The type of two terms, of which at least one is a tensor.
DataType TypeOfBoth(const char* name, const Term& a, const Term& b) {
  const XTensor& first = TensorOf(a.tensor ? a : b);
  CheckAlike(name, first, b.tensor ? *b.tensor : first);
  return first.dtype();
}

/// A term that Map takes and that compares as `dtype` does: Bool has no kernels of its own, and
/// 16-bit kernels would keep more of a number's digits than the tensor has.
class Comparable {
 public:
  Comparable(const char* name, const Term& given, DataType dtype) : term_(given) {
    if (given.tensor) {
      if (dtype == DataType::Bool) term_ = copy_ = Cast(*given.tensor, DataType::Int32);
      return;
    }
    const Number number(name, given.number, dtype);
    if (dtype == DataType::Float16) term_ = static_cast<float>(number.As<Float16>());
    if (dtype == DataType::BFloat16) term_ = static_cast<float>(number.As<BFloat16>());
  }
  Comparable(const Comparable&) = delete;
  Comparable& operator=(const Comparable&) = delete;

  const Term& term() const { return term_; }

 private:
  XTensor copy_;
  Term term_;
};

XTensor Compare(const char* name, Formula formula, const Term& a, const Term& b) {
  const Profiled profiled(name);
  const DataType dtype = TypeOfBoth(name, a, b);
  return Cast(
      Map(name, formula, {Comparable(name, a, dtype).term(), Comparable(name, b, dtype).term()}),
      DataType::Bool);
}

XTensor Truths(const char* name, const XTensor& x) {
  CheckDefined(name, x);
  if (x.dtype() != DataType::Bool) Fail(name, "needs Bool, as comparisons give, not ", x.dtype());
  return x;
}

XTensor Extreme(const char* name, Formula formula, const XTensor& a, const Term& b) {
  const XTensor y = Map(name, formula, {a, b});
  const auto chosen = [name](const Step& step, Saved first, Saved result) {
    return Map(name, Formula::ChoiceGradient, {step.grad, first, result, step.input});
  };
  return Record(
      name, y, {a, TensorOf(b)}, {a, y},
      [chosen](const Step& step) { return SumTo(CallRule(chosen, step), step.shape); },
      Adjoint(chosen));
}

XTensor Choose(const XTensor& condition, const Term& yes, const Term& no) {
  constexpr const char* kName = "Where";
  const Profiled profiled(kName);
  const DataType dtype = TypeOfBoth(kName, yes, no);
  const XTensor flags =
      Cast(Truths(kName, condition), dtype == DataType::Bool ? DataType::Int32 : dtype);
  const XTensor y =
      Map(kName, Formula::Where,
          {flags, Comparable(kName, yes, dtype).term(), Comparable(kName, no, dtype).term()});
  return Record(
      kName, Cast(y, dtype), {TensorOf(yes), TensorOf(no)}, {condition},
      [](const Step& step, Saved chosen) {
        return SumBack(
            step.input == 0 ? Choose(chosen, step.grad, 0) : Choose(chosen, 0, step.grad),
            step.shape);
      },
      kRecorded);
}

}  // namespace

// clang-format off
XTensor Equal(const XTensor& a, const XTensor& b) { return Compare("Equal", Formula::Equal, a, b); }
XTensor Equal(const XTensor& a, Scalar b) { return Compare("Equal", Formula::Equal, a, b); }
XTensor NotEqual(const XTensor& a, const XTensor& b) { return Compare("NotEqual", Formula::NotEqual, a, b); }
XTensor NotEqual(const XTensor& a, Scalar b) { return Compare("NotEqual", Formula::NotEqual, a, b); }
XTensor Less(const XTensor& a, const XTensor& b) { return Compare("Less", Formula::Less, a, b); }
XTensor Less(const XTensor& a, Scalar b) { return Compare("Less", Formula::Less, a, b); }
XTensor LessOrEqual(const XTensor& a, const XTensor& b) { return Compare("LessOrEqual", Formula::LessOrEqual, a, b); }
XTensor LessOrEqual(const XTensor& a, Scalar b) { return Compare("LessOrEqual", Formula::LessOrEqual, a, b); }
XTensor Greater(const XTensor& a, const XTensor& b) { return Compare("Greater", Formula::Less, b, a); }
XTensor Greater(const XTensor& a, Scalar b) { return Compare("Greater", Formula::Less, b, a); }
XTensor GreaterOrEqual(const XTensor& a, const XTensor& b) { return Compare("GreaterOrEqual", Formula::LessOrEqual, b, a); }
XTensor GreaterOrEqual(const XTensor& a, Scalar b) { return Compare("GreaterOrEqual", Formula::LessOrEqual, b, a); }

XTensor Maximum(const XTensor& a, const XTensor& b) { return Extreme("Maximum", Formula::Maximum, a, b); }
XTensor Maximum(const XTensor& a, Scalar b) { return Extreme("Maximum", Formula::Maximum, a, b); }
XTensor Minimum(const XTensor& a, const XTensor& b) { return Extreme("Minimum", Formula::Minimum, a, b); }
XTensor Minimum(const XTensor& a, Scalar b) { return Extreme("Minimum", Formula::Minimum, a, b); }

XTensor Where(const XTensor& condition, const XTensor& yes, const XTensor& no) { return Choose(condition, yes, no); }
XTensor Where(const XTensor& condition, const XTensor& yes, Scalar no) { return Choose(condition, yes, no); }
XTensor Where(const XTensor& condition, Scalar yes, const XTensor& no) { return Choose(condition, yes, no); }
// clang-format on

XTensor operator==(const XTensor& a, const XTensor& b) { return Equal(a, b); }
XTensor operator==(const XTensor& a, Scalar b) { return Equal(a, b); }
XTensor operator==(Scalar a, const XTensor& b) { return Equal(b, a); }
XTensor operator!=(const XTensor& a, const XTensor& b) { return NotEqual(a, b); }
XTensor operator!=(const XTensor& a, Scalar b) { return NotEqual(a, b); }
XTensor operator!=(Scalar a, const XTensor& b) { return NotEqual(b, a); }
XTensor operator<(const XTensor& a, const XTensor& b) { return Less(a, b); }
XTensor operator<(const XTensor& a, Scalar b) { return Less(a, b); }
XTensor operator<(Scalar a, const XTensor& b) { return Greater(b, a); }
XTensor operator<=(const XTensor& a, const XTensor& b) { return LessOrEqual(a, b); }
XTensor operator<=(const XTensor& a, Scalar b) { return LessOrEqual(a, b); }
XTensor operator<=(Scalar a, const XTensor& b) { return GreaterOrEqual(b, a); }
XTensor operator>(const XTensor& a, const XTensor& b) { return Greater(a, b); }
XTensor operator>(const XTensor& a, Scalar b) { return Greater(a, b); }
XTensor operator>(Scalar a, const XTensor& b) { return Less(b, a); }
XTensor operator>=(const XTensor& a, const XTensor& b) { return GreaterOrEqual(a, b); }
XTensor operator>=(const XTensor& a, Scalar b) { return GreaterOrEqual(a, b); }
XTensor operator>=(Scalar a, const XTensor& b) { return LessOrEqual(b, a); }

XTensor operator&&(const XTensor& a, const XTensor& b) { return LogicalAnd(a, b); }
XTensor operator||(const XTensor& a, const XTensor& b) { return LogicalOr(a, b); }
XTensor operator!(const XTensor& x) { return LogicalNot(x); }

XTensor Where(const XTensor& condition, Scalar yes, Scalar no, DataType dtype) {
  const Profiled profiled("Where");
  CheckDefined("Where", condition);
  return Choose(condition, Filled({}, dtype, condition.device(), {"Where", yes, dtype}), no);
}

XTensor IsNan(const XTensor& x) { return Compare("IsNan", Formula::NotEqual, x, x); }

XTensor LogicalAnd(const XTensor& a, const XTensor& b) {
  return Compare("LogicalAnd", Formula::Minimum, Truths("LogicalAnd", a), b);
}

XTensor LogicalOr(const XTensor& a, const XTensor& b) {
  return Compare("LogicalOr", Formula::Maximum, Truths("LogicalOr", a), b);
}

XTensor LogicalNot(const XTensor& x) {
  return Compare("LogicalNot", Formula::Equal, Truths("LogicalNot", x), false);
}

}  // namespace sheaf
