// The table's reductions that give several results for a slice, or that weight its edges.
#include <cmath>

#include "table/reference.h"

namespace sheaf::test {
namespace {

namespace ref = reference;

Case Several(const char* name, const std::vector<sheaf::Reduction>& reductions) {
  const auto run = [=](const XTensor& x, const auto&... over) {
    return ReduceSeveral(x, reductions, over...);
  };
  const auto reference = [=](const Problem& problem) {
    return ref::SeveralEach(problem, std::ssize(reductions), [&](const Sample& s) {
      const double variance = ref::Variance(s, 0);
      const double all[] = {ref::Sum(s),           ref::Mean(s), ref::Extreme(s, false),
                            ref::Extreme(s, true), variance,     std::sqrt(variance)};
      std::vector<double> chosen;
      chosen.reserve(reductions.size());
      for (const sheaf::Reduction reduction : reductions)
        chosen.push_back(all[static_cast<int>(reduction)]);
      return chosen;
    });
  };
  return Case{name, ReductionProblems, OVER(run(x...)), reference}.Within(64);
}

Case OverEdges(const char* name, const Run& run, double (*plain)(const Sample&)) {
  const auto reference = [=](const Problem& problem) {
    const Array& x = problem.inputs[0];
    const Array& weights = problem.inputs[1];
    const int64_t inner = x.shape.size() / x.shape[0];
    const int64_t heads = weights.shape.order() > 1 ? weights.shape[1] : 1;
    Array result{SlicesOf(problem).shape};
    std::vector<Sample> samples(result.shape.size());
    int64_t edge = 0;
    for (const auto& [bag, row] : std::get<BagLists>(problem.over).InOrderGiven()) {
      for (int64_t column = 0; column < inner; ++column) {
        if (!problem.Keeps(row * inner + column)) continue;
        samples[bag * inner + column].x.push_back(x.values[row * inner + column]);
        samples[bag * inner + column].weights.push_back(
            weights.values[edge * heads + column * heads / inner]);
      }
      ++edge;
    }
    for (const Sample& sample : samples) result.values.push_back(plain(sample));
    return result;
  };
  return Case{name, EdgeProblems, run, reference}.Within(64);
}

}  // namespace

std::vector<Case> Combinations() {
  using enum sheaf::Reduction;
  return {
      Several("ReduceSeveral", {Std, Min, Mean, Variance, Max}),
      Several("ReduceSumAndMax", {Max, Sum}),
      OverEdges("EdgeWeightedSum", OVER(ReduceSum(x..., {.edge_weights = call.in[1]})), ref::Sum),
      OverEdges("EdgeWeightedMean", OVER(ReduceMean(x..., {.edge_weights = call.in[1]})),
                ref::Mean),
  };
}

}  // namespace sheaf::test
