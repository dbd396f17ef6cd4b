#include "sheaf/nn/gru.h"

#include <cmath>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/recurrent/recur.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"

namespace sheaf::nn {

using namespace detail;

Gru::Gru(int64_t inputs, int64_t hidden, Generator& generator, const GruOptions& options) {
  Positive("Gru", "inputs", inputs);
  const int64_t gates = Shape{3, Positive("Gru", "hidden", hidden)}.size();
  for (int i = 0; i < (options.bidirectional ? 2 : 1); ++i) {
    const auto draw = [&](const std::string& name, const Shape& shape) -> XTensor {
      return RegisterParameter(name + (i == 0 ? "_l0" : "_l0_reverse"),
                               (Uniform(shape, generator) - 0.5) * (2 / std::sqrt(hidden)));
    };
    directions_.push_back({draw("weight_ih", {gates, inputs}), draw("weight_hh", {gates, hidden}),
                           options.bias ? draw("bias_ih", {gates}) : XTensor(),
                           options.bias ? draw("bias_hh", {gates}) : XTensor()});
  }
}

XTensor Gru::operator()(const XTensor& x, const Segments& bags, const XTensor& initial) const {
  Bags::Of(bags)->CheckPartition("Gru");
  return Run(x, bags, initial, false);
}

XTensor Gru::Last(const XTensor& x, const Segments& bags, const XTensor& initial) const {
  return Run(x, bags, initial, true);
}

XTensor Gru::Run(const XTensor& x, const Segments& bags, const XTensor& initial,
                 bool only_last) const {
  const int64_t hidden = directions_[0].state_weight.dim(1);
  const Shape of_states{bags.size(), hidden * std::ssize(directions_)};
  CheckInput("Gru", x, directions_[0].input_weight);
  if (x.order() != 2 || x.dim(0) != bags.rows())
    Fail("Gru", "shape ", x.shape(), " is not a matrix of the bags' ", bags.rows(), " rows");
  if (initial.defined()) {
    CheckAlike("Gru", x, initial);
    if (initial.shape() != of_states)
      Fail("Gru", "the initial states have shape ", initial.shape(), ", not ", of_states);
  }

  const Bags& given = *Bags::Of(bags);
  const Segments apart = given.overlaps() ? given.OfMembers(x.device()) : bags;
  const XTensor rows = AtLeast32Bits(x);
  const XTensor firsts = initial.defined() ? AtLeast32Bits(initial) : ZerosLike(rows, of_states);
  std::vector<XTensor> results;
  for (const Direction& own : directions_) {
    const int64_t index = std::ssize(results);
    XTensor parts = MatrixMul(rows, AtLeast32Bits(own.input_weight),
                              {.transpose_b = true, .bias = AtLeast32Bits(own.input_bias)});
    if (given.overlaps()) parts = GatherRows(parts, given.MembersOn(x.device()));
    const XTensor bias =
        own.state_bias.defined() ? AtLeast32Bits(own.state_bias) : ZerosLike(rows, {3 * hidden});
    const XTensor first =
        directions_.size() == 1 ? firsts : Slice(firsts, index * hidden, (index + 1) * hidden, 1);
    XTensor y = Recur(parts, AtLeast32Bits(own.state_weight), bias, first, apart, index == 1);
    if (only_last)
      y = index == 1 ? ReduceFirst(y, apart, {.empty = 0}) : ReduceLast(y, apart, {.empty = 0});
    results.push_back(y);
  }
  XTensor y = results.size() == 1 ? results[0] : Concatenate(results, 1);
  if (only_last && initial.defined())
    y = Where(View(given.LengthsOn(x.device(), DataType::Int64), {bags.size(), 1}) == 0, firsts, y);
  return Cast(y, x.dtype());
}

}  // namespace sheaf::nn
