// The table's operations that follow indices along a dimension.
#include <array>
#include <random>

#include "table/case.h"

namespace sheaf::test {
namespace {

constexpr double kFill = -5;

struct Indexed {
  bool per_slice;  ///< Otherwise one vector of indices serves all the slices.
  bool padded;
  bool with_values;
};

/// Blocks with indices along each dimension: few or many, so that some repeat.
std::vector<Problem> ProblemsOf(Indexed kind) {
  std::vector<Problem> problems;
  std::mt19937_64 random(5);
  for (const Shape& shape : {Shape{1, 1, 1}, Shape{3, 4, 5}, Shape{2, 90, 8}, Shape{70, 33, 41}}) {
    for (int dim = 0; dim < 3; ++dim) {
      for (const int64_t count : {int64_t{0}, int64_t{3}, 2 * shape[dim]}) {
        std::vector<int64_t> taken(shape.begin(), shape.end());
        taken[dim] = count;
        Array indices{kind.per_slice ? Shape(taken) : Shape{count},
                      {},
                      dim == 1 ? DataType::Int32 : DataType::Int64};
        for (int64_t i = 0; i < indices.shape.size(); ++i) {
          const bool is_padding = kind.padded && random() % 4 == 0;
          indices.values.push_back(is_padding ? -1 : static_cast<double>(random() % shape[dim]));
        }
        problems.push_back({{{shape}, indices}, dim});
        if (kind.with_values) problems.back().inputs.push_back({taken});
      }
    }
  }
  return problems;
}

/// Calls `visit(i, position in the input or -1)` for each element i of the shape that it returns.
template <class Visitor>
Shape ForEachPlace(const Problem& problem, const Visitor& visit) {
  const Shape& in = problem.inputs[0].shape;
  const Array& indices = problem.inputs[1];
  const int dim = std::get<int>(problem.over);
  const bool per_slice = indices.shape.order() == 3;
  std::vector<int64_t> out(in.begin(), in.end());
  out[dim] = indices.shape[per_slice ? dim : 0];
  for (int64_t i = 0; i < Shape(out).size(); ++i) {
    std::array at = {i / out[2] / out[1], i / out[2] % out[1], i % out[2]};
    at[dim] = static_cast<int64_t>(indices.values[per_slice ? i : at[dim]]);
    visit(i, at[dim] < 0 ? -1 : (at[0] * in[1] + at[1]) * in[2] + at[2]);
  }
  return out;
}

Array Taken(const Problem& problem) {
  Array result;
  result.shape = ForEachPlace(problem, [&](int64_t /*i*/, int64_t position) {
    result.values.push_back(position < 0 ? kFill : problem.inputs[0].values[position]);
  });
  return result;
}

Array Scattered(const Problem& problem) {
  Array result = problem.inputs[0];
  ForEachPlace(problem, [&](int64_t i, int64_t position) {
    result.values[position] = problem.inputs[2].values[i];
  });
  return result;
}

Case Row(const char* name, Indexed kind) {
  const auto run = [kind](const Call& call) {
    const int dim = std::get<int>(call.over);
    const std::optional<Scalar> fill = kind.padded ? std::optional<Scalar>(kFill) : std::nullopt;
    if (kind.with_values) return Scatter(call.in[0], call.in[1], call.in[2], dim);
    return kind.per_slice ? TakeAlong(call.in[0], call.in[1], dim, {.fill = fill})
                          : Gather(call.in[0], call.in[1], {.dim = dim, .fill = fill});
  };
  return Case{name, [kind] { return ProblemsOf(kind); }, run, kind.with_values ? Scattered : Taken}
      .WithIntegers()
      .Exact();
}

Array PositionsAboveZero(const Problem& problem) {
  Array result;
  for (int64_t i = 0; i < problem.inputs[0].shape.size(); ++i) {
    if (!(problem.inputs[0].values[i] <= 0)) result.values.push_back(static_cast<double>(i));
  }
  result.shape = {std::ssize(result.values)};
  return result;
}

}  // namespace

std::vector<Case> Indexing() {
  return {
      Row("GatherAlong", {false, false, false}),
      Row("GatherWithFill", {false, true, false}),
      Row("TakeAlong", {true, false, false}),
      Row("TakeAlongWithFill", {true, true, false}),
      Row("Scatter", {false, false, true}),
      Row("ScatterAlong", {true, false, true}),
      Case{"NonZero", UnaryProblems,
           [](const Call& call) { return NonZero(Maximum(call.in[0], 0)); }, PositionsAboveZero}
          .WithIntegers()
          .WithoutGradient()
          .Exact(),
  };
}

}  // namespace sheaf::test
