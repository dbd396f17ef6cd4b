#include "sheaf/operations/evaluate.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "sheaf/autograd/xnet.h"
#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/operations/promote.h"
#include "sheaf/operations/words.h"
#include "sheaf/tensor/destinations.h"
#include "sheaf/tensor/record.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// Copies those that lie in the caller's arrays.
Arrays Owned(Arrays arrays) {
  for (Array& x : arrays) {
    if (TensorState::Of(x.bits).storage->is_borrowed()) x.bits = CopyTo(x.bits, x.bits.device());
  }
  return arrays;
}

Tensors Among(const Arrays& arrays, Places places) {
  Tensors chosen;
  for (size_t i = 0; places != 0; ++i, places >>= 1) {
    if (places & 1) chosen.push_back(arrays.at(i).bits);
  }
  return chosen;
}

void Track(const Arrays& arrays, Places places) {
  for (XTensor& x : Among(arrays, places)) x.set_requires_grad(true);
}

/// It has no elements, so that `y` is kept only if a rule reads it.
XTensor RootOf(const XTensor& y) {
  return LinkAccess::StandIn(TensorState::Make(y.shape(), y.dtype(), y.device(),
                                               std::make_shared<Storage>(y.device(), int64_t{0})),
                             y.requires_grad() ? SourceOf("Tape", y) : XLink::Input());
}

Arrays Pull(const XTensor& root, const XTensor& seed, const Tensors& inputs, bool is_recorded) {
  Tensors gradients;
  if (root.requires_grad()) {
    gradients = sheaf::Gradients(root, inputs,
                                 {.create_graph = is_recorded, .seed = Cast(seed, root.dtype())});
  } else {
    for (const XTensor& x : inputs) gradients.push_back(ZerosLike(x, x.shape()));
  }
  return {gradients.begin(), gradients.end()};
}

Stash::Values ValuesIn(const Stashing& stashing) {
  using enum Stash::Values;
  return stashing.reads_result ? Result : stashing.reads_values ? Stashed : Unread;
}

/// Evaluates, and fills the job's stash, which it makes if there is none.
Arrays Forward(const Invocation& invocation, Job& job) {
  const Device device = job.arrays.at(0).bits.device();
  const Stashing stashing =
      job.saves != 0 ? StashingOf(SketchOf(invocation, job.arrays), job.saves) : Stashing();
  if (!job.stash.defined()) job.stash = Empty({stashing.words.value()}, DataType::Int32, device);
  if (job.saves == 0 || !IsFloating(job.arrays[0].type)) return Promoted(invocation, job.arrays);
  Track(job.arrays, job.saves);
  Stash stash(job.stash, false, ValuesIn(stashing));
  Arrays results = Promoted(invocation, job.arrays);
  stash.ClearRest();
  for (Array& y : results) {
    const bool is_in_stash = TensorState::Of(y.bits).storage == TensorState::Of(job.stash).storage;
    y.bits = is_in_stash && job.into.empty() ? CopyTo(y.bits, device) : Detach(y.bits);
  }
  return results;
}

/// The links of the first result, with as little evaluation as the job allows.
XTensor Relinked(const Invocation& invocation, Job& job, const XTensor& seed) {
  const auto places = static_cast<int64_t>(invocation.operation->arrays.size());
  const Places wanted = std::reduce(job.stages.begin(), job.stages.end(), Places{0}, std::bit_or());
  const bool is_first = job.stages.size() == 1;
  const auto evaluate = [&](Places tracked) {
    Track(job.arrays, tracked);
    return Promoted(invocation, {job.arrays.begin(), job.arrays.begin() + places})[0].bits;
  };
  if (job.shape) {
    Stash stash(Empty({0}, DataType::Int32, seed.device()), true, Stash::Values::Unread);
    job.arrays[0] = stash.Unread(*job.shape, seed.dtype());
    return RootOf(evaluate(wanted));
  }
  if (!is_first || !job.stash.defined() || (wanted & ~job.saves) != 0 ||
      !IsFloating(job.arrays[0].type))
    return RootOf(evaluate(wanted));
  const Stash stash(job.stash, true,
                    ValuesIn(StashingOf(SketchOf(invocation, job.arrays), job.saves)), job.result);
  return RootOf(evaluate(job.saves));
}

/// `x` in the type of the memory that it is for.
XTensor Fitted(std::string_view operation, const Array& x, const Array& into) {
  const bool narrows = (x.type == Type::Int64 && into.type == Type::Int32) ||
                       (IsFloating(x.type) && IsFloating(into.type));
  if (x.bits.shape() != into.bits.shape() || (x.type != into.type && !narrows)) {
    Fail(operation, "an output is ", NameOf(x.type), ' ', x.bits.shape(),
         ", but its memory is for ", NameOf(into.type), ' ', into.bits.shape());
  }
  if (x.type == Type::Int64 && narrows) {
    CheckWithin("Sheaf", "a result must fit int32 unless 64-bit types are enabled",
                Converted(x.bits, DataType::Float64), INT32_MIN, INT32_MAX);
  }
  return Converted(x.bits, into.bits.dtype());
}

/// Copies those that start where another does, or at an odd address. A compiler writes over outputs
/// that it is done with, and reads them in whole vectors.
Arrays Apart(Arrays outputs) {
  for (auto y = outputs.begin(); y != outputs.end(); ++y) {
    const void* const start = AddressOf(y->bits);
    const auto starts_there = [&](const Array& other) { return AddressOf(other.bits) == start; };
    if (reinterpret_cast<uintptr_t>(start) % 16 != 0 ||
        (y->bits.size() > 0 && std::any_of(outputs.begin(), y, starts_there)))
      y->bits = CopyTo(y->bits, y->bits.device());
  }
  return outputs;
}

/// What `compute` gives, in the job's own memory if it has any.
template <class Compute>
Arrays Delivered(const Invocation& invocation, const Job& job, const Compute& compute) {
  if (job.into.empty()) return Apart(Owned(compute()));
  Destinations destinations(Among(job.into, (Places{1} << job.into.size()) - 1));
  const Arrays outputs = compute();
  if (outputs.size() != job.into.size())
    Fail(invocation.operation->name, "has ", outputs.size(), " outputs, not ", job.into.size());
  Tensors fitted;
  for (size_t i = 0; i < outputs.size(); ++i)
    fitted.push_back(Fitted(invocation.operation->name, outputs[i], job.into[i]));
  destinations.Fill(std::move(fitted));
  return {};
}

/// The results, an empty stash, and a tape that does not mind what becomes of them.
Outcome Taped(const Invocation& invocation, const Job& job) {
  const Device device = job.arrays[0].bits.device();
  Arrays outputs;
  auto tape = std::make_shared<const Tape>(invocation, job.arrays, job.saves, outputs);
  for (Array& y : outputs) y.bits = tape->reads_results() ? CopyTo(y.bits, device) : y.bits;
  outputs.emplace_back(Empty({0}, DataType::Int32, device));
  return {.outputs = Apart(std::move(outputs)), .tape = std::move(tape)};
}

/// The checked tables of new bags, and an empty stash.
Outcome Grouped(const Invocation& invocation, const Job& job) {
  const std::vector<std::string_view>& names = invocation.operation->results;
  const Device device = job.arrays[0].bits.device();
  std::optional<Segments> bags;
  const Arrays outputs = Delivered(invocation, job, [&] {
    bags = Group(invocation, job.arrays);
    Tensors tables = CheckedTables(*bags, names);
    tables.push_back(Empty({0}, DataType::Int32, device));
    return Arrays(tables.begin(), tables.end());
  });
  if (job.into.empty()) return {outputs, std::make_shared<Loan>(*bags, AddressOf(outputs[0].bits))};
  Tables tables;
  for (size_t i = 0; i < names.size(); ++i) tables.at(SlotOf(names[i])) = job.into[i].bits;
  return {{}, Loan::For(tables, bags->size(), bags->rows(), device, nullptr)};
}

}  // namespace

Arrays Evaluate(const Invocation& invocation, Arrays arrays) {
  return Owned(Promoted(invocation, std::move(arrays)));
}

BagSizes SizesOf(const Segments& bags) {
  return {bags.size(), bags.rows(), Bags::Of(bags)->edges()};
}

Sketch SketchOf(const Invocation& invocation, const Arrays& arrays) {
  Sketch sketch{invocation.operation, invocation.options};
  sketch.default_float = invocation.default_float;
  if (const auto* const axis = std::get_if<int>(&invocation.over)) sketch.axes = {{*axis}};
  if (const auto* const dims = std::get_if<Dims>(&invocation.over)) sketch.axes = dims->list();
  if (const auto* const bags = std::get_if<Segments>(&invocation.over))
    sketch.bags = {SizesOf(*bags)};
  sketch.arrays.resize(std::min(arrays.size(), invocation.operation->arrays.size()));
  for (size_t i = 0; i < sketch.arrays.size(); ++i) {
    if (!arrays[i].defined()) continue;
    const Shape& shape = arrays[i].bits.shape();
    sketch.arrays[i] = {{shape.begin(), shape.end()}, arrays[i].type};
  }
  return sketch;
}

Segments Group(const Invocation& invocation, const Arrays& arrays) {
  const Operation& operation = *invocation.operation;
  if (operation.group == nullptr) Fail(operation.name, "makes no bags");
  return operation.group(invocation, Companions(operation, arrays));
}

Tape::Tape(const Invocation& invocation, Arrays arrays, Places wanted, Arrays& results)
    : arrays_(std::move(arrays)), wanted_(wanted) {
  Track(arrays_, wanted);
  results = Promoted(invocation, arrays_);
  root_ = RootOf(results[0].bits);
  results = Owned(std::move(results));
  for (const Array& y : results) reads_results_ |= !TensorState::IsSoleOwner(y.bits);
}

bool Tape::Fits(const Arrays& arrays) const {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    const Array &now = arrays.at(i), &then = arrays_[i];
    if (now.defined() && (AddressOf(now.bits) != AddressOf(then.bits) ||
                          now.bits.shape() != then.bits.shape() || now.type != then.type))
      return false;
  }
  return true;
}

Arrays Tape::Gradients(const Array& seed) const {
  return Owned(Pull(root_, seed.bits, Among(arrays_, wanted_), false));
}

int64_t StashMisses() { return Stash::misses(); }

Outcome Perform(const Invocation& invocation, Job job) {
  const Operation& operation = *invocation.operation;
  const size_t places = operation.arrays.size();
  if (job.arrays.size() != places + job.stages.size())
    Fail(operation.name, "takes ", places + job.stages.size(), " arrays, not ", job.arrays.size());
  if (operation.group != nullptr && job.stages.empty()) return Grouped(invocation, job);
  if (job.may_leave_tape && job.stages.empty() && job.saves != 0 && operation.stash == nullptr &&
      !operation.is_linear && IsFloating(job.arrays[0].type))
    return Taped(invocation, job);
  if (job.tape && job.stages == std::vector{job.tape->wanted()} && job.tape->Fits(job.arrays))
    return {Apart(job.tape->Gradients(job.arrays.back()))};
  if (job.stages.empty()) {
    // The stash is made in place, so no result may be made there first.
    job.stash = job.into.empty() ? XTensor() : job.into.back().bits;
    if (!job.into.empty()) job.into.pop_back();
    Arrays outputs = Delivered(invocation, job, [&] { return Forward(invocation, job); });
    if (job.into.empty()) outputs.emplace_back(job.stash);
    return {outputs};
  }
  // Nothing that rebuilds the links is an output, but the tables that it makes may outlast
  // the call.
  std::optional<Destinations> none;
  if (!job.into.empty()) none.emplace(Tensors());
  const XTensor root = Relinked(invocation, job, job.arrays[places].bits);
  return {Delivered(invocation, job, [&] {
    Arrays gradients = {root};
    for (size_t i = 0; i < job.stages.size(); ++i) {
      if (gradients.size() != 1)
        Fail(operation.name, "only the last stage can have several places");
      gradients = Pull(gradients[0].bits, job.arrays[places + i].bits,
                       Among(job.arrays, job.stages[i]), i + 1 < job.stages.size());
    }
    return gradients;
  })};
}

}  // namespace sheaf::operations
