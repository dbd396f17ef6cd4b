#include "sheaf/operations/sketch.h"

#include <algorithm>
#include <bit>

#include "sheaf/core/copy/stash.h"
#include "sheaf/operations/promote.h"
#include "sheaf/operations/types.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// A bit for each axis that is reduced.
unsigned ReducedAxes(const Sketch& sketch) {
  const auto order = static_cast<int>(sketch.shape().size());
  const std::string_view name = sketch.operation->name;
  if (order > Shape::kMaxOrder) Fail(name, order, " dimensions are more than ", Shape::kMaxOrder);
  if (!sketch.axes && sketch.bags.empty()) return (1U << order) - 1;
  unsigned reduced = 0;
  for (const int axis : sketch.axes.value_or(std::vector{0})) {
    if (axis < -order || axis >= order)
      Fail<OutOfRange>(name, "dimension ", axis, " is out of range for ", order, " dimensions");
    reduced |= 1U << (axis < 0 ? axis + order : axis);
  }
  return reduced;
}

bool AreAdjacent(unsigned axes) {
  return axes == 0 || std::has_single_bit((axes >> std::countr_zero(axes)) + 1);
}

std::vector<Length> ReducedShape(const Sketch& sketch) {
  const unsigned reduced = ReducedAxes(sketch);
  std::vector<Length> shape;
  for (size_t axis = 0; axis < sketch.shape().size(); ++axis) {
    if (!(reduced >> axis & 1)) {
      shape.push_back(sketch.shape()[axis]);
    } else if (!sketch.bags.empty() || sketch.options.keepdims) {
      shape.push_back(sketch.bags.empty() ? 1 : sketch.bags[0].size);
    }
  }
  return shape;
}

OperandTypes OperandsOf(const Sketch& sketch) {
  OperandTypes types;
  for (size_t i = 0; i < sketch.arrays.size(); ++i) {
    if (sketch.arrays[i]) types.Add(sketch.operation->arrays.at(i), sketch.arrays[i]->type);
  }
  return types;
}

}  // namespace

Length Outline::size() const {
  Length size = 1;
  for (const Length& length : shape) size = size * length;
  return size;
}

bool Sketch::Has(std::string_view array) const {
  const int place = operation->PlaceOf(array);
  return place >= 0 && place < std::ssize(arrays) && arrays[place];
}

int Sketch::AddedAxis() const {
  const unsigned reduced = ReducedAxes(*this);
  if (!bags.empty()) return 1;
  if (!AreAdjacent(reduced)) return static_cast<int>(shape().size()) - std::popcount(reduced);
  return reduced == 0 ? 0 : std::countr_zero(reduced);
}

std::vector<Outline> ResultsOf(const Sketch& sketch) {
  const Operation& operation = *sketch.operation;
  if (operation.domain == Domain::Bags && sketch.bags.empty()) Fail(operation.name, "needs bags");
  const bool is_reduced = operation.domain == Domain::AxesOrBags && !operation.keeps_shape;
  std::vector<Outline> results(operation.results.size(),
                               {is_reduced ? ReducedShape(sketch) : sketch.shape(), Type::Int64});
  results[0].type =
      TypeOfResult(operation, sketch.options, OperandsOf(sketch), sketch.default_float);
  if (operation.outline != nullptr) operation.outline(sketch, results);
  return results;
}

void Stashing::Add(const Length& bytes) {
  constexpr int64_t kWord = 4;
  words = words + (is_empty ? 0 : Stash::kAlignment / kWord - 1) + bytes / kWord;
  is_empty = false;
}

Stashing StashingOf(const Sketch& sketch, Places wanted) {
  const Outline result = ResultsOf(sketch)[0];
  const OperandTypes operands = OperandsOf(sketch);
  const bool is_wide = result.type == Type::Float64 || operands.has_long || operands.has_float64;
  Stashing stashing{result.size(), is_wide ? 8 : 4, wanted};
  const Operation& operation = *sketch.operation;
  if (wanted == 0 || operation.stash == nullptr || !IsFloating(operands.input)) return stashing;
  operation.stash(sketch, stashing);
  // Only then are the values not converted or rearranged on their way to the result.
  stashing.reads_result = stashing.reads_values &&
                          (operation.keeps_shape || stashing.reads_result) &&
                          operands.input == result.type && !IsHalf(CarrierOf(result.type)) &&
                          AreAdjacent(ReducedAxes(sketch));
  if (stashing.reads_values && !stashing.reads_result)
    stashing.Add(stashing.slices * stashing.width);
  return stashing;
}

std::vector<Outline> OutputsOf(const Sketch& sketch, Places saves) {
  std::vector<Outline> outputs = ResultsOf(sketch);
  outputs.push_back({{saves != 0 ? StashingOf(sketch, saves).words : 0}, Type::Int32});
  return outputs;
}

}  // namespace sheaf::operations
