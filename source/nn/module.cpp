#include "sheaf/nn/module.h"

#include <algorithm>

#include "sheaf/core/index/index.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/nn/checks.h"
#include "sheaf/nn/distinct.h"
#include "sheaf/nn/node.h"
#include "sheaf/nn/use_check.h"
#include "sheaf/tensor/state.h"

namespace sheaf::nn {

using namespace detail;

void Module::Node::Add(Member member) {
  const std::string& name = member.name;
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  const std::string dotted = name + '.';
  if (('.' + dotted).find("..") != std::string::npos || !std::ranges::all_of(name, allowed))
    Fail("Module", "the name `", name, "` is not made of letters, digits, _ and -, between dots");
  // Only a neighbour in their order can begin with this one, or this one with it.
  const auto after = names.lower_bound(dotted);
  if (after != names.end() && *after == dotted) Fail("Module", "the name `", name, "` is taken");
  const bool is_above = after != names.end() && after->starts_with(dotted);
  if (is_above || (after != names.begin() && dotted.starts_with(*std::prev(after)))) {
    const std::string& other = *(is_above ? after : std::prev(after));
    Fail("Module", "one of the names `", name, "` and `", other.substr(0, other.size() - 1),
         "` would lie within the other");
  }
  const std::lock_guard lock(structure);
  names.insert(after, dotted);
  members.push_back(std::move(member));
}

std::vector<Module::Node::Member> Module::Node::All() const {
  std::vector<Member> all;
  for (const Member& member : members) {
    all.push_back(member);
    if (!member.module) continue;
    for (Member& inner : member.module->All()) {
      inner.name = member.name + '.' + inner.name;
      all.push_back(std::move(inner));
    }
  }
  return all;
}

void Module::Node::Convert(const std::function<XTensor(const XTensor&)>& convert) const {
  struct Change {
    XTensor tensor, value, grad;
  };
  std::vector<Change> changes;
  for (const Member& member : All()) {
    if (!member.tensor.defined()) continue;
    const XTensor rows = GradientRows(member.tensor);
    XTensor grad = member.tensor.grad();
    if (grad.defined()) grad = convert(grad);
    if (rows.defined()) grad = WithSparseRows(grad, To(rows, grad.device()));
    changes.push_back({member.tensor, convert(Detach(member.tensor)), grad});
  }
  for (const Change& change : changes) {
    TensorState& state = TensorState::Of(change.tensor);
    const bool requires_grad = state.requires_grad;
    const bool is_parameter = state.is_parameter;
    state = TensorState::Of(change.value);
    state.is_parameter = is_parameter;
    state.requires_grad = requires_grad;
    state.grad = change.grad;
  }
}

Module::Module() : node_(std::make_shared<Node>()) {}

std::vector<XTensor> Module::parameters() const {
  std::vector<XTensor> list;
  for (const Node::Member& member : node_->All()) {
    if (member.is_parameter) list.push_back(member.tensor);
  }
  return Distinct(list);
}

NamedTensors Module::named_parameters() const {
  NamedTensors named;
  for (const Node::Member& member : node_->All()) {
    if (member.is_parameter) named[member.name] = member.tensor;
  }
  return named;
}

NamedTensors Module::state() const {
  NamedTensors named;
  for (const Node::Member& member : node_->All()) {
    if (member.tensor.defined()) named[member.name] = member.tensor;
    if (member.generator) {
      named[member.name] =
          FromVector<int64_t>({static_cast<int64_t>(member.generator->state())}, {});
    }
  }
  return named;
}

void Module::set_state(const NamedTensors& state) const {
  const Profiled profiled("set_state");
  const NamedTensors own = this->state();
  const std::vector<Node::Member> members = node_->All();
  NamedTensors given = state;
  for (const Node::Member& member : members) {
    if (member.generator) given.insert(*own.find(member.name));
  }
  CheckSameState("Module", own, given);
  for (const auto& entry : own) CheckWritable("Module", entry.second);
  // Copied first, as memory can run out and the state can be this module's own under other names.
  for (auto& [name, tensor] : given) tensor = CopyTo(tensor, own.at(name).device());
  for (const Node::Member& member : members) {
    if (member.generator) *member.generator = Generator(given[member.name].Item<int64_t>());
    if (!member.tensor.defined()) continue;
    CopyElements(member.tensor, given[member.name]);
    MarkChanged(member.tensor);
  }
}

bool Module::training() const {
  UseCheck::OfMode(*this);
  return node_->training;
}

void Module::set_training(bool training) const {
  node_->training = training;
  for (const Node::Member& member : node_->All()) {
    if (member.module) member.module->training = training;
  }
}

bool Module::frozen() const { return std::ranges::none_of(parameters(), &XTensor::requires_grad); }

void Module::set_frozen(bool frozen) const {
  for (XTensor& parameter : parameters()) {
    parameter.set_requires_grad(!frozen);
    if (frozen) parameter.ClearGrad();
  }
}

void Module::MoveTo(Device device) const {
  node_->Convert([&](const XTensor& x) { return To(x, device); });
}

void Module::CastTo(DataType dtype) const {
  if (!IsFloat(dtype)) Fail("CastTo", "needs a floating-point type, not ", dtype);
  node_->Convert([&](const XTensor& x) { return IsFloat(x.dtype()) ? Cast(x, dtype) : x; });
}

Droppable Module::RegisterParameter(const std::string& name, XTensor value) {
  CheckFloat("RegisterParameter", value);
  if (value.link() != nullptr) value = Detach(value);
  node_->Add({.name = name, .tensor = value, .is_parameter = true});
  TensorState::Of(value).is_parameter = true;
  return value.set_requires_grad(true);
}

Droppable Module::RegisterBuffer(const std::string& name, XTensor value) {
  CheckDefined("RegisterBuffer", value);
  if (value.requires_grad()) value = Detach(value);
  node_->Add({.name = name, .tensor = value});
  return value;
}

RegisteredGenerator Module::RegisterGenerator(const std::string& name, Generator generator) {
  RegisteredGenerator kept;
  kept.reset(new Generator(generator));
  node_->Add({.name = name, .generator = kept});
  return kept;
}

}  // namespace sheaf::nn
