// The table's reductions with elements left out. Each takes the reference and the tolerance of its
// plain row, which then sees only what is kept.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "table/reference.h"
#include "table/statistics.h"

namespace sheaf::test {
namespace {

/// Flags of which few, about half or nearly all are set, at random or in stretches.
std::vector<double> Flags(int64_t size, std::mt19937_64& random) {
  const uint64_t share = std::array{1, 10, 19}[random() % 3];
  const int64_t stretch = random() % 3 == 0 ? size / 5 + 1 : 1;
  std::vector<double> flags(size);
  for (int64_t i = 0; i < size; ++i)
    flags[i] = i % stretch != 0 ? flags[i - 1] : random() % 20 < share ? 1 : 0;
  return flags;
}

/// Masks broadcast along each set of dimensions in turn. Most have NaN behind them, and a few skip
/// NaN too.
std::vector<Problem> WithOmissions(std::vector<Problem> problems, bool masks, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (Problem& problem : problems) {
    const Shape shape = problem.inputs[0].shape;
    problem.skips_nan = !masks || random() % 4 == 0;
    problem.holes = {shape, Flags(shape.size(), random)};
    if (masks) {
      const uint64_t broadcast = random() % 2 == 0 ? 0 : random();
      std::vector<int64_t> dims(shape.begin(), shape.end());
      for (size_t dim = 0; dim < dims.size(); ++dim)
        dims[dim] = broadcast >> dim & 1 ? 1 : dims[dim];
      problem.mask = {dims, Flags(Shape(dims).size(), random)};
    }
    for (int64_t i = 0; i < shape.size(); ++i) {
      double& hole = problem.holes->values[i];
      hole = hole == 0 && (problem.skips_nan || problem.mask->Broadcast(shape, i) == 0) ? NAN : 0;
    }
  }
  return problems;
}

template <class Options = ReduceOptions>
Options Omit(const Call& call, std::type_identity_t<Options> options = {}) {
  options.mask = call.mask;
  options.skip_nan = call.skips_nan;
  return options;
}

/// For results in the input's shape, where the plain reference leaves omitted elements as they are.
Case Filling(Case row, double fill) {
  row.reference = [plain = row.reference, fill](const Problem& problem) {
    Array result = plain(problem);
    for (int64_t i = 0; i < result.shape.size(); ++i)
      result.values[i] = problem.Keeps(i) ? result.values[i] : fill;
    return result;
  };
  return row;
}

}  // namespace

std::vector<Case> Omissions(const std::vector<Case>& plain) {
  using enum sheaf::Reduction;
  using enum QuantileMethod;
  const auto quantile = [](double q, const ReduceOptions& options, const XTensor& x,
                           const auto&... over) { return ReduceQuantile(x, q, over..., options); };
  const auto top = [](int64_t k, const TopKOptions& options, const XTensor& x,
                      const auto&... over) { return TopK(x, k, over..., options); };
  const auto several = [](const ReduceOptions& options, const XTensor& x, const auto&... over) {
    return ReduceSeveral(x, {Std, Min, Mean, Variance, Max}, over..., options);
  };
  // clang-format off
  const std::vector<std::pair<std::string, Run>> runs = {
      {"ReduceSum", OVER(ReduceSum(x..., Omit(call)))},
      {"ReduceMean", OVER(ReduceMean(x..., Omit(call)))},
      {"ShortProduct", OVER(ReduceProduct(x..., Omit(call)))},
      {"WeightedSum", OVER(ReduceSum(x..., Omit(call, {.weights = call.in[1]})))},
      {"WeightedMean", OVER(ReduceMean(x..., Omit(call, {.weights = call.in[1]})))},
      {"EdgeWeightedSum", OVER(ReduceSum(x..., Omit(call, {.edge_weights = call.in[1]})))},
      {"EdgeWeightedMean", OVER(ReduceMean(x..., Omit(call, {.edge_weights = call.in[1]})))},
      {"ReduceMin", OVER(ReduceMin(x..., Omit(call)))},
      {"ArgMax", OVER(ArgMax(x..., Omit(call)))},
      {"ReduceStd", OVER(ReduceStd(x..., Omit(call)))},
      {"ReduceLogSumExp", OVER(ReduceLogSumExp(x..., Omit(call)))},
      {"ReduceNorm", OVER(ReduceNorm(x..., Omit(call)))},
      {"ReduceSeveral", OVER(several(Omit(call), x...))},
      {"Softmax", ALONG(Softmax(x..., Omit<SoftmaxOptions>(call)))},
      {"LogSoftmax", ALONG(LogSoftmax(x..., Omit<SoftmaxOptions>(call)))},
      {"ModeIndices", OVER(ReduceMode(x..., Omit(call)).indices)},
      {"ModeCounts", OVER(ReduceMode(x..., Omit(call)).counts)},
      {"QuantileLinear", OVER(quantile(0.37, Omit(call), x...))},
      {"QuantileLower", OVER(quantile(0.6, Omit(call, {.empty = 7, .method = Lower}), x...))},
      {"WeightedQuantile", OVER(quantile(0.43, Omit(call, {.weights = call.in[1]}), x...))},
      {"TopK", ALONG(top(3, Omit<TopKOptions>(call), x...).values)},
      {"TopManyIndices", ALONG(top(200, Omit<TopKOptions>(call), x...).indices)},
      {"TopKSmallestIndices", ALONG(top(5, Omit<TopKOptions>(call, {.smallest = true}), x...).indices)},
      {"Count", OVER(sheaf::Count(x..., Omit(call)))},
      {"CountDistinct", OVER(sheaf::CountDistinct(x..., Omit(call)))},
      {"Rank", ALONG(Rank(x..., Omit<RankOptions>(call)))},
      {"WeightedVariance", OVER(ReduceVariance(x..., Omit(call, {.weights = call.in[1]})))},
      {"OneOfManyQuantiles", OVER(AmongMany(0.37, Omit(call), x...))},
      {"ReduceMeanOverRanges", AsRanges(OVER(ReduceMean(x..., Omit(call))))},
      {"ReduceStdOverRanges", AsRanges(OVER(ReduceStd(x..., Omit(call))))},
      {"ArgMinOverRanges", AsRanges(OVER(ArgMin(x..., Omit(call))))}};
  // clang-format on
  std::vector<Case> rows;
  for (const auto& entry : runs) {
    for (const bool masks : {true, false}) {
      Case row = *std::ranges::find(plain, entry.first, &Case::name);
      if (row.name.ends_with("Softmax")) row = Filling(row, row.name == "Softmax" ? 0 : -HUGE_VAL);
      if (row.name == "Rank") row = Filling(row, NAN);
      row.name += masks ? "WithAMask" : "SkippingNan";
      row.integers &= masks;
      row.bools &= masks;
      row.problems = [all = row.problems, masks, seed = rows.size()] {
        return WithOmissions(all(), masks, seed);
      };
      row.run = [run = entry.second](Call call) {
        if (call.holes.defined()) call.in[0] = call.in[0] + call.holes;
        return run(call);
      };
      rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace sheaf::test
