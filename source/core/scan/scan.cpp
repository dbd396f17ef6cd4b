#include "sheaf/core/scan/scan.h"

#include "sheaf/core/copy/stash.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/scan/kernels.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

DataType TypeOfSums(const XTensor& x) { return IsFloat(x.dtype()) ? x.dtype() : DataType::Int64; }

/// Exponentials are pairs of elements.
void ScanInto(const XTensor& y, const XTensor& x, const Slicing& slicing, bool backward,
              bool of_exponentials) {
  if (y.size() == 0) return;
  Launch(x.device(),
         ScanKernel{x.dtype(), slicing.layout(), DataOf(x), DataOf(y), backward, of_exponentials});
}

XTensor Scan(const XTensor& x, const Slicing& slicing, bool backward,
             bool of_exponentials = false) {
  XTensor y = Empty(x.shape(), TypeOfSums(x), x.device());
  ScanInto(y, x, slicing, backward, of_exponentials);
  return y;
}

using Phase = ExponentialsKernel::Phase;

XTensor Convert(Phase phase, const Shape& shape, const XTensor& numbers, const XTensor& sums) {
  const XTensor& like = numbers.defined() ? numbers : sums;
  const bool gives_pairs = phase == Phase::Raise || phase == Phase::Divide;
  XTensor out = Empty(gives_pairs ? Shape{shape.size(), 2} : shape, like.dtype(), like.device());
  LaunchLoop(out.device(), ExponentialsKernel{phase, out.dtype(), shape.size(), DataOrNull(numbers),
                                              DataOrNull(sums), DataOf(out)});
  return out;
}

/// The running sums of `terms / divisors`, times `exp(exponents)`. The divisors are exponentials.
XTensor WeighShares(const XTensor& terms, const XTensor& divisors, const XTensor& exponents,
                    const Slicing& s, bool backward) {
  const XTensor shares = Convert(Phase::Divide, s.input, terms, divisors);
  return Convert(Phase::Weigh, s.input, exponents, Scan(shares, s, backward, true));
}

/// The sum of `terms[i] * exp(to[j] - from[i])` over the i up to j. Its gradients have this form
/// too.
XTensor Carried(const XTensor& terms, const XTensor& from, const XTensor& to, const Slicing& s,
                bool backward) {
  const XTensor y = WeighShares(terms, Convert(Phase::Raise, s.input, from, {}), to, s, backward);
  return Record(
      "Gradient", y, {terms, from, to}, {terms, from, to, y},
      [s, backward](const Step& step, Saved u, Saved a, Saved b, Saved result) {
        if (step.input == 2) return step.grad * result;
        const XTensor back = Carried(step.grad, -b, -a, s, !backward);
        return step.input == 0 ? back : -back * u;
      },
      kRecorded);
}

XTensor RunningLogSum(const XTensor& x, const Slicing& s, bool backward) {
  XTensor totals = Empty({x.size(), 2}, x.dtype(), x.device());
  const XTensor y = MakeValues(s.input, x.dtype(), {&totals}, [&] {
    ScanInto(totals, Convert(Phase::Raise, s.input, x, {}), s, backward, true);
    return Convert(Phase::Lower, s.input, {}, totals);
  });
  return Record(
      "CumulativeLogSumExp", y, {x}, {x, totals},
      [s, backward](const Step& step, Saved input, Saved sums) {
        return WeighShares(step.grad, sums, input, s, !backward);
      },
      ComposedGradient([s, backward](const Step& step, Saved input, Saved sums) {
        // From the running peaks, which are exact, and not from the result, which is rounded.
        const XTensor peaks = View(Slice(sums, 0, 1, 1), s.input);
        const XTensor ones = Ones(s.input, input.device(), input.dtype());
        const XTensor factors = NonzeroOr1(Carried(ones, -input, -peaks, s, backward));
        return Carried(step.grad / factors, peaks, input, s, !backward);
      }));
}

}  // namespace

XTensor CumulativeSumOver(const XTensor& x, const Axes& over, const ScanOptions& options) {
  constexpr const char* kName = "CumulativeSum";
  CheckDefined(kName, x);
  CheckPartition(kName, over);
  const Sliced in = SliceUp(kName, x, over);
  const bool backward(options.reverse);
  const auto scan = [&] { return Scan(in.x, in.slicing, backward); };
  const XTensor y = Record(
      kName, MakeValues(in.x.shape(), TypeOfSums(x), {}, scan), {in.x}, {},
      [s = in.slicing, backward](const Step& step) { return Scan(step.grad, s, !backward); },
      Adjoint(
          [s = in.slicing, backward](const Step& step) { return Scan(step.grad, s, backward); }));
  return RestoreOrder(y, in.slicing);
}

XTensor CumulativeLogSumExpOver(const XTensor& x, const Axes& over, const ScanOptions& options) {
  constexpr const char* kName = "CumulativeLogSumExp";
  CheckFloat(kName, x);
  CheckPartition(kName, over);
  const Sliced in = SliceUp(kName, AtLeast32Bits(x), over);
  const XTensor y = RunningLogSum(in.x, in.slicing, static_cast<bool>(options.reverse));
  return Cast(RestoreOrder(y, in.slicing), x.dtype());
}

}  // namespace sheaf::detail
