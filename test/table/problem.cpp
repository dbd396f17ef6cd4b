#include "table/problem.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <sstream>

namespace sheaf::test {
namespace {

Slices SlicesOfBags(const Shape& shape, const BagLists& bags) {
  std::vector<int64_t> dims(shape.begin(), shape.end());
  dims[0] = 1;
  const int64_t inner = Shape(dims).size();
  dims[0] = std::ssize(bags.lists);
  Slices slices{dims, {}};
  for (const std::vector<int64_t>& list : bags.lists) {
    for (int64_t column = 0; column < inner; ++column) {
      Slice& slice = slices.all.emplace_back(Slice{list, list});
      for (int64_t& position : slice.positions) position = position * inner + column;
    }
  }
  return slices;
}

Slices WholeSlicesOf(const Problem& problem) {
  const Shape& shape = problem.inputs[0].shape;
  if (const auto* bags = std::get_if<BagLists>(&problem.over)) return SlicesOfBags(shape, *bags);
  std::vector<bool> reduced(shape.order(), std::holds_alternative<Everything>(problem.over));
  const auto mark = [&](int dim) { reduced[(dim + shape.order()) % shape.order()] = true; };
  if (const auto* dim = std::get_if<int>(&problem.over)) mark(*dim);
  if (const auto* dims = std::get_if<Dims>(&problem.over)) {
    std::for_each(dims->list().begin(), dims->list().end(), mark);
  }
  const std::vector<int64_t> lengths(shape.begin(), shape.end());
  std::vector<int64_t> kept;
  for (int dim = 0; dim < shape.order(); ++dim) {
    if (!reduced[dim]) kept.push_back(lengths[dim]);
  }
  Slices slices{kept, std::vector<Slice>(Shape(kept).size())};
  for (int64_t i = 0; i < shape.size(); ++i) {
    int64_t number = 0;
    int64_t stride = 1;
    for (int64_t dim = shape.order() - 1, rest = i; dim >= 0; rest /= lengths[dim--]) {
      if (reduced[dim]) continue;
      number += rest % lengths[dim] * stride;
      stride *= lengths[dim];
    }
    Slice& slice = slices.all[number];
    slice.indices.push_back(std::ssize(slice.positions));
    slice.positions.push_back(i);
  }
  return slices;
}

std::vector<double> Draw(int64_t size, Data data, bool whole, std::mt19937_64& random) {
  std::vector<double> values(size);
  const auto n = static_cast<double>(size);
  std::iota(values.begin(), values.end(), whole ? -std::floor(n / 2) : 0.25 - n / 2);
  for (double& value : values) value *= whole ? 1 : 4 / n;
  if (data == Data::Reversed) std::reverse(values.begin(), values.end());
  if (data == Data::Sorted || data == Data::Reversed) return values;
  std::shuffle(values.begin(), values.end(), random);
  const std::array<double, 6> special = {HUGE_VAL, -HUGE_VAL, NAN, -NAN, 0.0, -0.0};
  const uint64_t rarity = uint64_t{2} << random() % 10;
  std::cauchy_distribution<double> cauchy;
  for (double& value : values) {
    if (data == Data::AllEqual) value = whole ? -7 : 0.1;
    if (data == Data::TwoValued) value = random() % 2 ? 3 : -2;
    if (data == Data::Ties) value = static_cast<double>(random() % 21) - 10;
    if (data == Data::HeavyTailed) value = std::clamp(std::pow(cauchy(random), 3), -1e9, 1e9);
    if (data == Data::Special && random() % rarity == 0) {
      value = whole ? (random() % 2 ? INT32_MAX : INT32_MIN) : special[random() % special.size()];
    }
  }
  return values;
}

}  // namespace

double Array::Broadcast(const Shape& full, int64_t i) const {
  int64_t position = 0;
  int64_t stride = 1;
  for (int back = 1; back <= shape.order(); ++back) {
    position += i % full[-back] % shape[-back] * stride;
    i /= full[-back];
    stride *= shape[-back];
  }
  return values[position];
}

std::vector<std::pair<int64_t, int64_t>> BagLists::InOrderGiven() const {
  std::vector<std::array<int64_t, 3>> turns;
  for (int64_t bag = 0; bag < std::ssize(lists); ++bag) {
    for (int64_t i = 0; i < std::ssize(lists[bag]); ++i) turns.push_back({i, bag, lists[bag][i]});
  }
  if (maker == Edges) std::sort(turns.begin(), turns.end());
  std::vector<std::pair<int64_t, int64_t>> edges;
  edges.reserve(turns.size());
  for (const auto& [turn, bag, row] : turns) edges.emplace_back(bag, row);
  return edges;
}

Segments BagLists::Make(int64_t rows, Device device) const {
  if (maker == Lists) return Segments::FromLists(lists, rows);
  if (maker == Edges) {
    std::vector<int32_t> sources;
    std::vector<int64_t> targets;
    for (const auto& [bag, row] : InOrderGiven()) {
      sources.push_back(static_cast<int32_t>(row));
      targets.push_back(bag);
    }
    const Shape shape{std::ssize(sources)};
    return Segments::FromEdges(FromVector(sources, shape, device),
                               FromVector(targets, shape, device), rows, std::ssize(lists));
  }
  std::vector<int64_t> lengths;
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> keys(rows);
  for (const std::vector<int64_t>& list : lists) {
    for (const int64_t row : list) keys[row] = static_cast<int32_t>(lengths.size());
    lengths.push_back(std::ssize(list));
    offsets.push_back(offsets.back() + lengths.back());
  }
  if (maker == Keys) return KeySplit(FromVector(keys, {rows}, device), std::ssize(lists));
  if (maker == Lengths && rows % 2 == 0) return Segments::FromLengths(lengths);
  // Under deferred checks, a GPU's kernels know nothing of the lengths.
  const DeferChecks defer;
  if (maker == Lengths)
    return Segments::FromLengths(FromVector(lengths, {std::ssize(lengths)}, device), rows);
  return Segments::FromOffsets(FromVector(offsets, {std::ssize(offsets)}, device), rows);
}

bool Problem::Keeps(int64_t position) const {
  if (mask && mask->Broadcast(inputs[0].shape, position) == 0) return false;
  return !skips_nan ||
         !std::isnan(inputs[0].values[position] + (holes ? holes->values[position] : 0));
}

std::string Problem::Describe() const {
  std::ostringstream text;
  for (const Array& input : inputs) text << input.shape << ' ';
  if (const auto* dim = std::get_if<int>(&over)) text << "over " << *dim;
  if (const auto* dims = std::get_if<Dims>(&over)) {
    for (const int dim : dims->list()) text << "over " << dim << ' ';
  }
  if (const auto* bags = std::get_if<BagLists>(&over)) {
    constexpr std::array kMakers = {"lengths", "offsets", "lists", "keys", "edges"};
    text << "in " << bags->lists.size() << " bags from " << kMakers[bags->maker];
  }
  if (mask) text << " with a mask of " << mask->shape;
  if (skips_nan) text << " skipping NaN";
  return text.str();
}

Slices SlicesOf(const Problem& problem) {
  Slices slices = WholeSlicesOf(problem);
  for (Slice& slice : slices.all) {
    if (!problem.mask && !problem.skips_nan) break;
    Slice kept;
    for (size_t i = 0; i < slice.positions.size(); ++i) {
      if (!problem.Keeps(slice.positions[i])) continue;
      kept.positions.push_back(slice.positions[i]);
      kept.indices.push_back(slice.indices[i]);
    }
    slice = kept;
  }
  return slices;
}

Problem Filled(Problem problem, Data data, DataType dtype) {
  const bool whole = dtype == DataType::Int32 || dtype == DataType::Int64;
  if (whole || dtype == DataType::Bool) problem.holes.reset();
  std::mt19937_64 random(problem.inputs[0].shape.size() * 8 + static_cast<int>(data));
  for (Array& input : problem.inputs) {
    if (input.dtype || input.is_given) continue;
    const bool first = &input == problem.inputs.data();
    input.values = Draw(input.shape.size(), first ? data : Data::Distinct, whole && first, random);
    for (double& value : input.values) {
      if (!first) value = whole ? (value > 1 ? 0 : 1) : 0.55 + value / 5;
      if (dtype == DataType::Bool) value = value > -9 && value != 3 ? 1 : 0;
      value = whole ? std::trunc(value) : static_cast<float>(value);
    }
  }
  return problem;
}

}  // namespace sheaf::test
