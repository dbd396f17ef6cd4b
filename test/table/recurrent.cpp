// The table's rows for the gated recurrent unit.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "sheaf/core/recurrent/recur.h"
#include "sheaf/core/shape/widen.h"
#include "table/case.h"

namespace sheaf::test {
namespace {

using Numbers = std::vector<long double>;

/// Values of either sign, within 1 / sqrt(`width`) of 0, that every type holds.
Array Weights(const Shape& shape, int64_t width, uint64_t seed) {
  std::mt19937_64 random(seed);
  Array array{.shape = shape, .is_given = true};
  for (int64_t i = 0; i < shape.size(); ++i)
    array.values.push_back(
        std::round((static_cast<double>(random() % 255) - 127) / std::sqrt(width)) / 128);
  return array;
}

/// weight * x + bias
Numbers Affine(const Array& weight, const Numbers& x, const Array& bias) {
  Numbers y(bias.values.begin(), bias.values.end());
  for (size_t i = 0; i < y.size(); ++i) {
    for (size_t k = 0; k < x.size(); ++k) y[i] += weight.values[i * x.size() + k] * x[k];
  }
  return y;
}

Numbers RowOf(const Array& matrix, int64_t row) {
  const auto first = matrix.values.begin() + row * matrix.shape[1];
  return {first, first + matrix.shape[1]};
}

/// PyTorch's formulas, where `of_input` is the input's affine part.
void Advance(Numbers& h, const Numbers& of_input, const Array& weight, const Array& bias) {
  const Numbers of_state = Affine(weight, h, bias);
  const auto gate = [&](size_t i) { return 1 / (1 + std::exp(-of_input[i] - of_state[i])); };
  for (size_t i = 0, n = h.size(); i < n; ++i) {
    const long double z = gate(n + i);
    h[i] = (1 - z) * std::tanh(of_input[2 * n + i] + gate(i) * of_state[2 * n + i]) + z * h[i];
  }
}

BagLists InBags(const std::vector<int64_t>& lengths, BagLists::Maker maker) {
  std::vector<int64_t> rows(std::reduce(lengths.begin(), lengths.end()));
  std::iota(rows.begin(), rows.end(), 0);
  if (maker >= BagLists::Lists) std::shuffle(rows.begin(), rows.end(), std::mt19937_64(1));
  BagLists bags{maker, {}};
  auto next = rows.begin();
  for (const int64_t length : lengths) {
    std::vector<int64_t>& list = bags.lists.emplace_back(next, next + length);
    if (maker == BagLists::Keys) std::ranges::sort(list);
    next += length;
  }
  return bags;
}

/// So many lengths from 0 to `longest`.
std::vector<int64_t> Ragged(int64_t bags, int64_t longest) {
  std::vector<int64_t> lengths(bags);
  for (int64_t k = 0; k < bags; ++k) lengths[k] = (k * 5 + 2) % (longest + 1);
  return lengths;
}

/// The inputs are the input's part of the gates, the weight, the bias and the first states. The
/// sizes lie on both sides of each edge in GruPolicy.
std::vector<Problem> RecurrenceProblems() {
  const std::vector<std::pair<int64_t, std::vector<int64_t>>> sizes = {
      {2, {0, 0}},      {1, {3, 0, 1}},      {3, {1, 2}},           {5, Ragged(100, 6)},
      {16, {40}},       {33, Ragged(13, 3)}, {65, Ragged(1030, 1)}, {128, Ragged(3, 3)},
      {256, {2, 0, 1}}, {257, {1, 3}},       {385, {2, 1}},         {8, Ragged(16400, 2)}};
  std::vector<Problem> all;
  for (const auto& [width, lengths] : sizes) {
    const int64_t rows = std::reduce(lengths.begin(), lengths.end());
    const std::array makers = {BagLists::Lengths, BagLists::Keys, BagLists::Lists};
    all.push_back({.inputs = {{{rows, 3 * width}},
                              Weights({3 * width, width}, width, 1),
                              Weights({3 * width}, 1, 2),
                              Weights({std::ssize(lengths), width}, 1, 3)},
                   .over = InBags(lengths, makers.at(all.size() % 3)),
                   .is_distinct = true});
  }
  return all;
}

Case Recurrence(const char* name, bool is_reversed, const Problems& problems) {
  const auto run = [=](const Call& call) {
    std::vector<XTensor> in = call.in;
    for (XTensor& x : in) x = detail::AtLeast32Bits(x);
    return Cast(
        detail::Recur(in[0], in[1], in[2], in[3], std::get<Segments>(call.over), is_reversed),
        call.in[0].dtype());
  };
  const auto reference = [=](const Problem& problem) {
    const std::vector<Array>& in = problem.inputs;
    const int64_t width = in[1].shape[1];
    Array result{{in[0].shape[0], width}, std::vector<double>(in[0].shape[0] * width)};
    int64_t bag = 0;
    for (std::vector<int64_t> rows : std::get<BagLists>(problem.over).lists) {
      if (is_reversed) std::ranges::reverse(rows);
      Numbers h = RowOf(in[3], bag++);
      for (const int64_t row : rows) {
        Advance(h, RowOf(in[0], row), in[1], in[2]);
        std::ranges::copy(h, result.values.begin() + row * width);
      }
    }
    return result;
  };
  return Case{name, problems, run, reference}.NearZeroAsNearOne();
}

constexpr int64_t kInputs = 3;
constexpr int64_t kHidden = 4;

/// A direction's weights and biases, in the order of PyTorch's names for them.
std::array<Array, 4> ParametersOf(uint64_t direction) {
  return {Weights({3 * kHidden, kInputs}, 1, direction),
          Weights({3 * kHidden, kHidden}, 1, 2 + direction),
          Weights({3 * kHidden}, 1, 4 + direction), Weights({3 * kHidden}, 1, 6 + direction)};
}

/// The inputs are the rows and the first states, in bags that may overlap.
std::vector<Problem> LayerProblems() {
  const BagLists windows{BagLists::Lists, {{0, 1, 2}, {}, {4, 1, 1}, {3}}, false};
  const BagLists edges{BagLists::Edges, windows.lists, false};
  std::vector<Problem> all;
  for (const BagLists& bags :
       {InBags({2, 0, 4}, BagLists::Lengths), InBags({1, 5, 0}, BagLists::Keys), windows, edges}) {
    all.push_back({.inputs = {{{6, kInputs}}, Weights({std::ssize(bags.lists), 2 * kHidden}, 1, 8)},
                   .over = bags,
                   .is_distinct = true});
  }
  return all;
}

XTensor LastOfLayer(const Call& call) {
  Generator generator(1);
  const nn::Gru gru(kInputs, kHidden, generator, {.bidirectional = true});
  NamedTensors state;
  for (const int direction : {0, 1}) {
    const std::array<Array, 4> values = ParametersOf(direction);
    size_t i = 0;
    for (const std::string name : {"weight_ih", "weight_hh", "bias_ih", "bias_hh"}) {
      const Array& array = values.at(i++);
      state[name + (direction == 0 ? "_l0" : "_l0_reverse")] =
          FromVector<float>(array.values, array.shape);
    }
  }
  gru.set_state(state);
  gru.MoveTo(call.in[0].device());
  gru.CastTo(call.in[0].dtype());
  return gru.Last(call.in[0], std::get<Segments>(call.over), call.in[1]);
}

Array PlainLast(const Problem& problem) {
  Array result = problem.inputs[1];
  auto state = result.values.begin();
  for (std::vector<int64_t> rows : std::get<BagLists>(problem.over).lists) {
    for (const int direction : {0, 1}) {
      const std::array<Array, 4> own = ParametersOf(direction);
      Numbers h(state, state + kHidden);
      for (const int64_t row : rows)
        Advance(h, Affine(own[0], RowOf(problem.inputs[0], row), own[2]), own[1], own[3]);
      state = std::ranges::copy(h, state).out;
      std::ranges::reverse(rows);
    }
  }
  return result;
}

}  // namespace

std::vector<Case> Recurrences() {
  const auto few = [] {
    std::vector<Problem> all = RecurrenceProblems();
    std::erase_if(all,
                  [](const Problem& problem) { return problem.inputs[0].shape.size() > 4000; });
    return all;
  };
  return {
      Recurrence("Gru", false, RecurrenceProblems),
      Recurrence("GruReversed", true, few).WithoutThreads(),
      Case{"GruLast", LayerProblems, LastOfLayer, PlainLast}.NearZeroAsNearOne().WithoutThreads()};
}

}  // namespace sheaf::test
