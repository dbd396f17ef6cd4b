// The table's attention pooling, normalisation and products with a matrix for each bag.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "table/case.h"

namespace sheaf::test {
namespace {

/// Broadcasts `array` to `full` by its first dimensions, or as a vector along `dim`.
Array Stretched(Array array, const Shape& full, int dim) {
  std::vector<int64_t> dims(full.order(), 1);
  std::copy(array.shape.begin(), array.shape.end(),
            dims.begin() + (array.shape.order() == 1 ? dim : 0));
  array.shape = dims;
  Array stretched{full};
  for (int64_t i = 0; i < full.size(); ++i) stretched.values.push_back(array.Broadcast(full, i));
  return stretched;
}

Array PlainSoftmaxSum(Problem problem) {
  Array& x = problem.inputs[0];
  Array& scores = problem.inputs[1];
  std::vector<int64_t> full(x.shape.begin(), x.shape.end());
  for (int dim = 0; scores.shape.order() > 1 && dim < scores.shape.order(); ++dim)
    full[dim] = full[dim] == 1 ? scores.shape[dim] : full[dim];
  const int* const dim = std::get_if<int>(&problem.over);
  x = Stretched(x, full, 0);
  scores = Stretched(scores, full, dim ? *dim : 0);
  const Slices slices = SlicesOf(problem);
  Array result{slices.shape};
  for (const Slice& slice : slices.all) {
    long double sum = 0;
    long double total = 0;
    for (const int64_t i : slice.positions) {
      sum += std::exp(scores.values[i]) * x.values[i];
      total += std::exp(scores.values[i]);
    }
    result.values.push_back(slice.positions.empty() ? 0 : static_cast<double>(sum / total));
  }
  return result;
}

/// The inputs after the first are the weight, the bias and mean_scale, as far as there are any.
Array PlainStandardize(const Problem& problem) {
  const Array& x = problem.inputs[0];
  const auto option = [&](size_t place, int64_t i, double otherwise) {
    return place < problem.inputs.size() ? problem.inputs[place].Broadcast(x.shape, i) : otherwise;
  };
  Array result = x;
  for (const Slice& slice : SlicesOf(problem).all) {
    const auto mean_of = [&](const auto& term) {
      long double sum = 0;
      for (const int64_t i : slice.positions) sum += term(i);
      return sum / static_cast<long double>(slice.positions.size());
    };
    const long double mean = mean_of([&](int64_t i) { return x.values[i]; });
    const auto centred = [&](int64_t i) { return x.values[i] - mean * option(3, i, 1); };
    const long double variance = mean_of([&](int64_t i) { return centred(i) * centred(i); });
    for (const int64_t i : slice.positions) {
      result.values[i] = static_cast<double>(
          centred(i) / std::sqrt(variance + 0.01) * option(1, i, 1) + option(2, i, 0));
    }
  }
  return result;
}

Array PlainBagProduct(const Problem& problem) {
  const Array& x = problem.inputs[0];
  const Array& matrices = problem.inputs[1];
  const int64_t depth = x.shape[1], columns = matrices.shape[2];
  Array result{{x.shape[0], columns}, std::vector<double>(x.shape[0] * columns)};
  for (const auto& [bag, row] : std::get<BagLists>(problem.over).InOrderGiven()) {
    for (int64_t column = 0; column < columns; ++column) {
      long double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += x.values[row * depth + k] * matrices.values[(bag * depth + k) * columns + column];
      result.values[row * columns + column] = static_cast<double>(sum);
    }
  }
  return result;
}

AnyOver OverOf(const Call& call) {
  return std::visit(
      []<class O>(const O& over) -> AnyOver {
        if constexpr (std::same_as<O, Everything>) {
          return {};
        } else {
          return over;
        }
      },
      call.over);
}

XTensor RunStandardize(const Call& call) {
  std::vector<XTensor> in = call.in;
  in.resize(4);
  return Standardize(in[0], OverOf(call), {0.01, in[1], in[2], in[3]});
}

}  // namespace

std::vector<Case> Bagwise() {
  const auto pool = [](const Call& call) {
    return SoftmaxSum(call.in[0], call.in[1], OverOf(call));
  };
  const auto multiply = [](const Call& call) {
    return MatrixMul(call.in[0], call.in[1], std::get<Segments>(call.over));
  };
  return {Case{"SoftmaxSum", ScoredProblems, pool, PlainSoftmaxSum},
          Case{"Standardize", StandardizeProblems, RunStandardize, PlainStandardize}
              .NearZeroAsNearOne(),
          Case{"MatrixMulByBags", BagProductProblems, multiply, PlainBagProduct}};
}

}  // namespace sheaf::test
