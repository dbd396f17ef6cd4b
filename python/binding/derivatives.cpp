#include "derivatives.h"

#include <functional>
#include <numeric>

#include "sheaf/tensor/record.h"

namespace sheaf::python {
namespace {

using namespace detail;

Tensors Among(const Tensors& arrays, Wanted wanted) {
  Tensors chosen;
  for (size_t i = 0; wanted != 0; ++i, wanted >>= 1) {
    if (wanted & 1) chosen.push_back(arrays.at(i));
  }
  return chosen;
}

void Track(const Tensors& arrays, Wanted wanted) {
  for (XTensor& x : Among(arrays, wanted)) x.set_requires_grad(true);
}

/// The gradients of `inputs`, from all the `roots` that have a seed.
Tensors Pull(const Tensors& roots, const XTensor* seeds, const Tensors& inputs,
             GradientsOptions options) {
  Tensors totals;
  for (size_t r = 0; r < roots.size(); ++r) {
    if (!seeds[r].defined() || !roots[r].requires_grad()) continue;
    options.seed = seeds[r];
    Tensors gradients = sheaf::Gradients(roots[r], inputs, options);
    for (size_t i = 0; i < totals.size(); ++i) gradients[i] = gradients[i] + totals[i];
    totals = std::move(gradients);
  }
  for (size_t i = totals.size(); i < inputs.size(); ++i)
    totals.push_back(Zeros(inputs[i].shape(), inputs[i].device(), inputs[i].dtype()));
  return totals;
}

}  // namespace

Tensors Derive(const Call& call, Tensors arrays, const std::vector<Wanted>& stages) {
  if (stages.empty()) return Evaluate(call, std::move(arrays));
  Track(arrays, std::reduce(stages.begin(), stages.end(), Wanted{0}, std::bit_or()));
  Tensors results = {Evaluate(call, arrays)[0]};
  size_t seeds = kPlaces;
  for (const Wanted& wanted : stages) {
    const size_t first = std::exchange(seeds, seeds + results.size());
    if (seeds > arrays.size()) Fail(call.name, "a gradient lacks its seed");
    results = Pull(results, &arrays[first], Among(arrays, wanted),
                   {.create_graph = &wanted != &stages.back(), .keep_graph = results.size() > 1});
  }
  return results;
}

Tape::Tape(const Call& call, Tensors arrays, Wanted wanted, Tensors& results)
    : arrays_(std::move(arrays)), wanted_(wanted) {
  Track(arrays_, wanted);
  results = Evaluate(call, arrays_);
  // The root has no elements, so that the result is kept only if a rule reads it.
  const XTensor& y = results[0];
  root_ = LinkAccess::StandIn(TensorState::Make(y.shape(), y.dtype(), y.device(),
                                                std::make_shared<Storage>(y.device(), int64_t{0})),
                              y.requires_grad() ? SourceOf("Tape", y) : XLink::Input());
}

bool Tape::Fits(const Tensors& arrays) const {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    const XTensor& x = arrays.at(i);
    if (x.defined() && (TensorState::Of(x).data != TensorState::Of(arrays_[i]).data ||
                        x.shape() != arrays_[i].shape() || x.dtype() != arrays_[i].dtype()))
      return false;
  }
  return true;
}

Tensors Tape::Gradients(const XTensor& seed) const {
  return Pull({root_}, &seed, Among(arrays_, wanted_), {});
}

}  // namespace sheaf::python
