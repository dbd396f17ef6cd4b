#include "sheaf/operations/rows.h"

#include <algorithm>
#include <unordered_map>

#include "sheaf/operations/segmented.h"
#include "sheaf/tensor/fail.h"

namespace sheaf {
namespace operations {

using namespace detail;

int Operation::PlaceOf(std::string_view array) const {
  const auto found = std::ranges::find(arrays, array, &Parameter::name);
  return found == arrays.end() ? -1 : static_cast<int>(found - arrays.begin());
}

uint64_t Operation::Differentiable() const {
  uint64_t places = 0;
  for (size_t i = 0; gives != Gives::Index && gives != Gives::Other && i < arrays.size(); ++i)
    places |= uint64_t{arrays[i].role != Parameter::Role::Exact} << i;
  return places;
}

const Operation& OperationNamed(std::string_view name) {
  static const auto* const by_name = [] {
    auto* const all = new std::unordered_map<std::string_view, const Operation*>;
    for (const Operation& operation : Operations()) all->emplace(operation.name, &operation);
    return all;
  }();
  const auto found = by_name->find(name);
  if (found == by_name->end()) Fail(name, "there is no such operation");
  return *found->second;
}

const Operation& OperationFor(Reduction reduction) {
  const auto found =
      std::ranges::find(Operations(), std::optional(reduction), &Operation::reduction);
  if (found == Operations().end())
    Fail("ReduceSegmented", static_cast<int>(reduction), " is not a Reduction");
  return *found;
}

ReduceOptions ReduceOptionsOf(const Invocation& invocation, const Tensors& tensors) {
  const auto array = [&](std::string_view name) {
    const int place = invocation.operation->PlaceOf(name);
    return place < 0 ? XTensor() : tensors[place];
  };
  const Options& options = invocation.options;
  return {.keep_dim = options.keepdims,
          .empty = options.empty,
          .weights = array("weights"),
          .correction = options.correction,
          .p = options.p,
          .method = options.method,
          .edge_weights = array("edge_weights"),
          .mask = array("mask"),
          .skip_nan = options.skip_nan};
}

const Segments& BagsOf(const Invocation& invocation) {
  const auto* const bags = std::get_if<Segments>(&invocation.over);
  if (bags == nullptr) Fail(invocation.operation->name, "needs bags");
  return *bags;
}

Tensors RunRow(const Invocation& invocation, const Tensors& tensors) {
  const Operation& operation = *invocation.operation;
  if (operation.group != nullptr) Fail(operation.name, "makes bags, and has no results");
  if (operation.run != nullptr) return operation.run(invocation, tensors);
  return {
      operation.reduce(tensors[0], Axes(invocation.over), ReduceOptionsOf(invocation, tensors))};
}

}  // namespace operations

XTensor ReduceSegmented(const XTensor& x, const Segments& bags, Reduction reduction,
                        const ReduceOptions& options) {
  return operations::OperationFor(reduction).reduce(x, detail::Axes(bags), options);
}

}  // namespace sheaf
