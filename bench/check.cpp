// The benchmark's own references, so that a wrong result is never timed.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

#include "sheaf/tensor/state.h"
#include "workload.h"

namespace bench {
namespace {

using namespace sheaf;
using Values = std::vector<float>;

double WeightedMedian(const Values& x, const Values& weights) {
  // Halves the candidates around a pivot, as sorting the longest slices would take seconds.
  std::vector<std::pair<float, float>> pairs(x.size());
  for (size_t i = 0; i < x.size(); ++i) pairs[i] = {x[i], weights[i]};
  double wanted = std::accumulate(weights.begin(), weights.end(), 0.0) / 2;
  auto first = pairs.begin();
  for (auto last = pairs.end(); last - first > 1;) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last);
    const double below =
        std::accumulate(first, middle, 0.0, [](double sum, auto p) { return sum + p.second; });
    (below >= wanted ? last : first) = middle;
    if (below < wanted) wanted -= below;
  }
  return first->first;
}

double Mode(Values x) {
  std::sort(x.begin(), x.end());
  auto best = std::equal_range(x.begin(), x.end(), x[0]);
  for (auto run = best; run.second != x.end();) {
    run = {run.second,
           std::find_if(run.second, x.end(), [&](float v) { return v != *run.second; })};
    if (run.second - run.first > best.second - best.first) best = run;
  }
  return *best.first;
}

double Reference(const std::string& operation, Values x, const Values& weights) {
  const auto n = static_cast<double>(x.size());
  const auto total = [&](const auto& term) {
    return std::accumulate(x.begin(), x.end(), 0.0,
                           [&](double sum, float v) { return sum + term(v); });
  };
  if (operation == "max") return *std::max_element(x.begin(), x.end());
  if (operation == "argmax")
    return static_cast<double>(std::max_element(x.begin(), x.end()) - x.begin());
  if (operation == "logsumexp") return std::log(total([](float v) { return std::exp(v); }));
  if (operation == "mode") return Mode(std::move(x));
  if (operation == "weighted-median") return WeightedMedian(x, weights);
  if (operation == "median") {
    const auto upper = x.begin() + std::ssize(x) / 2;
    std::nth_element(x.begin(), upper, x.end());
    return x.size() % 2 ? *upper : (*upper + *std::max_element(x.begin(), upper)) / 2.0;
  }
  const double sum = total([](double v) { return v; });
  return operation == "sum" ? sum
                            : total([&](double v) { return (v - sum / n) * (v - sum / n); }) / n;
}

}  // namespace

void Check(const Spec& spec, const XTensor& x, const XTensor& weights, const Segments* bags,
           const XTensor& result) {
  const NoGrad no_grad;
  const int64_t length = bags ? 0 : spec.dim < 0 ? x.size() : x.dim(spec.dim);
  int64_t inner = 1;
  for (int dim = bags ? 1 : spec.dim + 1; dim > 0 && dim < x.order(); ++dim) inner *= x.dim(dim);
  constexpr int64_t kSamples = 3;
  for (int64_t sample = 0; sample < std::min(kSamples, result.size()); ++sample) {
    const int64_t slice = (result.size() - 1) * sample / (kSamples - 1);
    const int64_t bag = slice / inner;
    const auto read = [&](const XTensor& from) {
      if (!from.defined()) return Values();
      if (result.size() == 1 && !bags) return from.ToVector<float>();
      const XTensor rows =
          bags ? To(bags->members(bag), x.device()) : Range(length, x.device()) + bag * length;
      return Gather(Reshape(from, {-1}), rows * inner + slice % inner).ToVector<float>();
    };
    Values values = read(x);
    if (values.empty()) continue;
    const double spread = spec.operation == "sum" ? std::sqrt(values.size()) : 0;
    const double wanted = Reference(spec.operation, std::move(values), read(weights));
    const auto found = Cast(detail::View(result, {}, slice), DataType::Float64).Item<double>();
    const double tolerance = spec.operation == "argmax" || spec.operation == "mode" ? 0 : 1e-5;
    if (found != wanted &&
        !(std::abs(found - wanted) <= tolerance * (std::abs(wanted) + spread + 0.1))) {
      throw std::runtime_error(NameOf(spec) + ": slice " + std::to_string(slice) + " is " +
                               std::to_string(found) + ", not " + std::to_string(wanted));
    }
  }
}

}  // namespace bench
