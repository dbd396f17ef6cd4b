#include "sheaf/nn/clip.h"

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"
#include "sheaf/nn/distinct.h"
#include "sheaf/tensor/state.h"

namespace sheaf::nn {

using namespace detail;

namespace {

/// Each gradient once, though a parameter be listed twice.
std::vector<XTensor> GradientsOf(const char* name, const std::vector<XTensor>& parameters,
                                 double limit) {
  Positive(name, "the limit", limit);
  for (const XTensor& x : parameters) CheckDefined(name, x);
  std::vector<XTensor> grads;
  for (const XTensor& x : Distinct(parameters)) {
    if (x.grad().defined()) grads.push_back(x.grad());
  }
  return grads;
}

}  // namespace

Droppable ClipGradNorm(const std::vector<XTensor>& parameters, double limit) {
  constexpr const char* kName = "ClipGradNorm";
  const Profiled profiled(kName);
  const std::vector<XTensor> grads = GradientsOf(kName, parameters, limit);
  if (grads.empty())
    return Zeros({}, parameters.empty() ? Device::Cpu() : parameters[0].device(),
                 DataType::Float64);
  // A gradient's norm need not fit its type, but the peak and the sum that it is made of do.
  std::vector<XTensor> states;
  states.reserve(grads.size());
  for (const XTensor& grad : grads) {
    const Sliced all{AtLeast32Bits(grad), {}, OneSlice(grad.shape())};
    const XTensor state = FoldSlices(all, Fold::Norm, {}, Extra::States).extra;
    states.push_back(To(Cast(state, DataType::Float64), grads[0].device()));
  }
  const XTensor both = Concatenate(states, 1);
  const auto field = [&](int plane) { return Slice(both, plane, plane + 1); };
  const XTensor peaks = field(RelativeSumFields::kPeak);
  const XTensor roots = Sqrt(field(RelativeSumFields::kSum));
  XTensor norm = ReduceNorm(peaks * roots);
  const XTensor factors = Stack({Minimum(limit / norm, 1), ReduceNorm(peaks * (roots * kShrink))});
  for (const XTensor& grad : grads) {
    const XTensor wide = AtLeast32Bits(grad);
    const XTensor own = To(Cast(factors, wide.dtype()), grad.device());
    MapInto(kName, wide, Formula::ClipByNorm, {wide, View(own, {}), View(own, {}, 1), limit});
    if (IsHalf(grad.dtype())) CopyElements(grad, Cast(wide, grad.dtype()));
    MarkChanged(grad);
  }
  return norm;
}

void ClipGradValue(const std::vector<XTensor>& parameters, double limit) {
  const Profiled profiled("ClipGradValue");
  for (const XTensor& grad : GradientsOf("ClipGradValue", parameters, limit))
    Assign(grad, Clip(grad, -limit, limit));
}

}  // namespace sheaf::nn
