#include "sheaf/core/math/arithmetic.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/math/kernels.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/sum_back.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// The term's tensor if the gradient of `reader` is wanted, which is when it has to be saved.
const XTensor& SavedFor(const Term& reader, const Term& term) {
  return IsTracked(TensorOf(reader)) ? TensorOf(term) : Nothing();
}

XTensor Add(const Term& a, const Term& b) {
  return Record(
      "Add", Map("Add", Formula::Add, {a, b}), {TensorOf(a), TensorOf(b)}, {},
      [](const Step& step) { return SumBack(step.grad, step.shape); }, kRecorded);
}

XTensor Subtract(const Term& a, const Term& b) {
  const XTensor y = Map("Subtract", Formula::Subtract, {a, b});
  return Record(
      "Subtract", y, {TensorOf(a), TensorOf(b)}, {},
      [](const Step& step) {
        const XTensor grad = SumBack(step.grad, step.shape);
        return step.input == 0 ? grad : -grad;
      },
      kRecorded);
}

XTensor Multiply(const Term& a, const Term& b) {
  const XTensor y = Map("Multiply", Formula::Multiply, {a, b});
  return Record(
      "Multiply", y, {TensorOf(a), TensorOf(b)}, {SavedFor(a, b), SavedFor(b, a)},
      [number = a.tensor ? b.number : a.number](const Step& step, Saved right, Saved left) {
        const XTensor& other = step.input == 0 ? right : left;
        if (!other.defined()) return step.grad * number;
        return IsRecording() ? SumBack(step.grad * other, step.shape)
                             : SumTo(step.grad, step.shape, other);
      },
      kRecorded);
}

XTensor Divide(const Term& a, const Term& b) {
  CheckFloat("Divide", TensorOf(a.tensor ? a : b));
  const XTensor y = Map("Divide", Formula::Divide, {a, b});
  return Record(
      "Divide", y, {TensorOf(a), TensorOf(b)}, {TensorOf(b), SavedFor(b, y)},
      [number = b.number](const Step& step, Saved right, Saved quotient) {
        const Term divisor = Restore(right, number);
        if (step.input == 0) return MapAndSumTo(step.shape, Formula::Divide, step.grad, divisor);
        return MapAndSumTo(step.shape, Formula::DivisorGradient, step.grad, quotient, divisor);
      },
      ComposedGradient([number = b.number](const Step& step, Saved right, Saved quotient) {
        const XTensor share = Divide(step.grad, Restore(right, number));
        return SumBack(step.input == 0 ? share : -share * quotient, step.shape);
      }));
}

XTensor Remainder(const XTensor& a, const Term& b) {
  const XTensor y = Map("Mod", Formula::Mod, {a, b});
  return Record(
      "Mod", y, {a, TensorOf(b)}, {SavedFor(b, a), SavedFor(b, b), SavedFor(b, y)},
      [](const Step& step, Saved dividend, Saved divisor, Saved remainder) {
        if (step.input == 0) return SumTo(step.grad, step.shape);
        return MapAndSumTo(step.shape, Formula::ModulusGradient, step.grad, dividend, divisor,
                           remainder);
      },
      Adjoint([](const Step& step, Saved dividend, Saved divisor, Saved remainder) {
        if (step.input == 0) return Broadcast(step.grad, step.shape);
        return Map("Backward", Formula::ModulusGradient, {step.grad, dividend, divisor, remainder});
      }));
}

/// Checks an update in place, and returns a source that the update will not overwrite as it goes.
XTensor PrepareUpdate(const char* name, const XTensor& target, const XTensor& source) {
  CheckDefined(name, target);
  CheckWritable(name, target);
  if (IsTracked(target) || IsTracked(source)) {
    Fail(name, "an update in place has no gradient; do it under NoGrad, or make a new tensor");
  }
  if (const char* borrower = TensorState::Of(target).lent_to) {
    Fail(name, borrower, " may not change its inputs or its result in place; make a new tensor");
  }
  if (!source.defined()) return source;
  const auto start = [](const XTensor& x) { return reinterpret_cast<intptr_t>(DataOf(x)); };
  const intptr_t gap = start(source) - start(target);
  return gap < BytesOf(target) && -gap < BytesOf(source) ? CopyTo(source, source.device()) : source;
}

const XTensor& Update(const char* name, Formula formula, const XTensor& a, const Term& b) {
  const Profiled profiled(name);
  const XTensor source = PrepareUpdate(name, a, TensorOf(b));
  if (formula == Formula::Divide) CheckFloat(name, a);
  MapInto(name, a, formula, {a, b.tensor ? Term(source) : b});
  MarkChanged(a);
  if (watcher != nullptr) watcher(name, a, {source});
  return a;  // NOLINT(bugprone-return-const-ref-from-parameter): as += does.
}

/// The checked rows of an update, and a value for each of their elements.
std::pair<XTensor, XTensor> PrepareRows(const char* name, const XTensor& target,
                                        const XTensor& rows, const XTensor& values) {
  CheckAlike(name, target, values);
  CheckSameDevice(name, target, rows);
  CheckIntegerVector(name, "rows", rows);
  if (rows.size() > INT32_MAX) Fail(name, rows.size(), " rows are more than ", INT32_MAX);
  const int64_t limit = target.dim(CheckDim(name, 0, target.shape()));
  const Shape taken = WithRows(target.shape(), rows.shape());
  if (BroadcastShape(taken, values.shape()) != taken)
    Fail(name, "values of shape ", values.shape(), " do not broadcast to ", taken);
  const XTensor source = PrepareUpdate(name, target, values);
  return {CheckedIndices(name, "row", rows, limit), Broadcast(source, taken)};
}

/// Refuses an update of a temporary copy that is easily taken for an alias. With `is_unread`, when
/// the update gives nothing back, it refuses any temporary that nothing else can see.
const XTensor& NotLost(const char* name, const XTensor& target, bool is_unread = false) {
  const char* const copier = TensorState::Of(target).copied_by;
  if ((copier || is_unread) && target.size() > 0 && TensorState::IsSoleOwner(target)) {
    Fail(name, "the target is a copy", copier ? " that " + std::string(copier) + " made" : "",
         ", so the change would be lost; only Reshape and a Slice of dimension 0 share memory");
  }
  return target;  // NOLINT(bugprone-return-const-ref-from-parameter): for the length of the call.
}

}  // namespace

XTensor operator+(const XTensor& a, const XTensor& b) { return Add(a, b); }
XTensor operator+(const XTensor& a, Scalar b) { return Add(a, b); }
XTensor operator+(Scalar a, const XTensor& b) { return Add(a, b); }
XTensor operator-(const XTensor& a, const XTensor& b) { return Subtract(a, b); }
XTensor operator-(const XTensor& a, Scalar b) { return Subtract(a, b); }
XTensor operator-(Scalar a, const XTensor& b) { return Subtract(a, b); }
XTensor operator*(const XTensor& a, const XTensor& b) { return Multiply(a, b); }
XTensor operator*(const XTensor& a, Scalar b) { return Multiply(a, b); }
XTensor operator*(Scalar a, const XTensor& b) { return Multiply(a, b); }
XTensor operator/(const XTensor& a, const XTensor& b) { return Divide(a, b); }
XTensor operator/(const XTensor& a, Scalar b) { return Divide(a, b); }
XTensor operator/(Scalar a, const XTensor& b) { return Divide(a, b); }
XTensor Mod(const XTensor& a, const XTensor& b) { return Remainder(a, b); }
XTensor Mod(const XTensor& a, Scalar b) { return Remainder(a, b); }

XTensor FloorDivide(const XTensor& a, const XTensor& b) {
  constexpr const char* kName = "FloorDivide";
  CheckNumeric(kName, a);
  CheckAlike(kName, a, b);
  const std::optional<Shape> shape = BroadcastShape(a.shape(), b.shape());
  if (!shape) Fail(kName, "shapes ", a.shape(), " and ", b.shape(), " do not broadcast");
  const XTensor dividends = Broadcast(Unpacked(a), *shape);
  const XTensor divisors = b.size() == 1 ? Unpacked(b) : Broadcast(Unpacked(b), *shape);
  const XTensor y = EmptyLike(dividends);
  LaunchLoop(y.device(), FloorDivideKernel{y.dtype(), y.size(), DataOf(dividends), DataOf(divisors),
                                           b.size() == 1 ? 0 : 1, DataOf(y)});
  return Record(
      kName, Converted(y, a.dtype()), {a, b}, {},
      [](const Step& step) { return ZerosLike(step.grad, step.shape); }, kRecorded);
}

XTensor FloorDivide(const XTensor& a, Scalar b) {
  CheckNumeric("FloorDivide", a);
  return FloorDivide(a, Filled({}, a.dtype(), a.device(), {"FloorDivide", b, a.dtype()}));
}

XTensor operator-(const XTensor& x) {
  return Record(
      "Negate", Map("Negate", Formula::Negate, {x}), {x}, {},
      [](const Step& step) { return -step.grad; }, kRecorded);
}

XTensor ScaleAndShift(const XTensor& x, Scalar scale, Scalar shift) {
  const XTensor y = Map("ScaleAndShift", Formula::ScaleAndShift, {x, scale, shift});
  return Record(
      "ScaleAndShift", y, {x}, {}, [scale](const Step& step) { return step.grad * scale; },
      kRecorded);
}

void Assign(const XTensor& target, const XTensor& source) {
  const Profiled profiled("Assign");
  CheckAlike("Assign", target, source);
  if (BroadcastShape(target.shape(), source.shape()) != target.shape()) {
    Fail("Assign", "shape ", source.shape(), " does not broadcast to ", target.shape());
  }
  const XTensor full = Broadcast(PrepareUpdate("Assign", target, source), target.shape());
  CopyElements(target, full);
  MarkChanged(target);
}

void AssignRows(const XTensor& target, const XTensor& rows, const XTensor& values) {
  const Profiled profiled("AssignRows");
  const auto [checked, full] = PrepareRows("AssignRows", target, rows, values);
  KeepLastRows(checked, target.dim(0));
  PutRows(target, checked, full);
  MarkChanged(target);
}

void AddToRows(const XTensor& target, const XTensor& rows, const XTensor& values) {
  const Profiled profiled("AddToRows");
  CheckNumeric("AddToRows", target);
  const auto [checked, full] = PrepareRows("AddToRows", target, rows, values);
  AddRows(target, target.dim(0), checked, full);
  MarkChanged(target);
}

void AssignRows(XTensor&& target, const XTensor& rows, const XTensor& values) {
  AssignRows(target, rows, values);
  NotLost("AssignRows", target, true);
}

void AddToRows(XTensor&& target, const XTensor& rows, const XTensor& values) {
  AddToRows(target, rows, values);
  NotLost("AddToRows", target, true);
}

void Assign(XTensor&& target, const XTensor& source) {
  Assign(target, source);
  NotLost("Assign", target, true);
}

// clang-format off
const XTensor& operator+=(const XTensor& a, const XTensor& b) { return Update("+=", Formula::Add, a, b); }
const XTensor& operator+=(const XTensor& a, Scalar b) { return Update("+=", Formula::Add, a, b); }
const XTensor& operator-=(const XTensor& a, const XTensor& b) { return Update("-=", Formula::Subtract, a, b); }
const XTensor& operator-=(const XTensor& a, Scalar b) { return Update("-=", Formula::Subtract, a, b); }
const XTensor& operator*=(const XTensor& a, const XTensor& b) { return Update("*=", Formula::Multiply, a, b); }
const XTensor& operator*=(const XTensor& a, Scalar b) { return Update("*=", Formula::Multiply, a, b); }
const XTensor& operator/=(const XTensor& a, const XTensor& b) { return Update("/=", Formula::Divide, a, b); }
const XTensor& operator/=(const XTensor& a, Scalar b) { return Update("/=", Formula::Divide, a, b); }
const XTensor& operator+=(XTensor&& a, const XTensor& b) { return NotLost("+=", a += b); }
const XTensor& operator+=(XTensor&& a, Scalar b) { return NotLost("+=", a += b); }
const XTensor& operator-=(XTensor&& a, const XTensor& b) { return NotLost("-=", a -= b); }
const XTensor& operator-=(XTensor&& a, Scalar b) { return NotLost("-=", a -= b); }
const XTensor& operator*=(XTensor&& a, const XTensor& b) { return NotLost("*=", a *= b); }
const XTensor& operator*=(XTensor&& a, Scalar b) { return NotLost("*=", a *= b); }
const XTensor& operator/=(XTensor&& a, const XTensor& b) { return NotLost("/=", a /= b); }
const XTensor& operator/=(XTensor&& a, Scalar b) { return NotLost("/=", a /= b); }
// clang-format on

}  // namespace sheaf
