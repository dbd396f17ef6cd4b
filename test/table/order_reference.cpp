// Order statistics, all from one plain stable sort.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "table/reference.h"

namespace sheaf::test::reference {
namespace {

bool Less(double a, double b) { return !std::isnan(a) && (std::isnan(b) || a < b); }

bool HasNaN(const Sample& s) {
  return std::any_of(s.x.begin(), s.x.end(), [](double x) { return std::isnan(x); });
}

}  // namespace

std::vector<size_t> Order(const Sample& s, bool descending) {
  std::vector<size_t> order(s.x.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return descending ? Less(s.x[b], s.x[a]) : Less(s.x[a], s.x[b]);
  });
  return order;
}

Mode ModeOf(const Sample& s) {
  const std::vector<size_t> order = Order(s, false);
  Mode best{7, -1, 0};
  for (size_t first = 0, end = 0; first < order.size(); first = end) {
    while (end < order.size() && !Less(s.x[order[first]], s.x[order[end]])) ++end;
    const auto count = static_cast<double>(end - first);
    if (count > best.count)
      best = {s.x[order[first]], static_cast<double>(s.indices[order[first]]), count};
  }
  return best;
}

double Quantile(const Sample& s, double q, QuantileMethod method) {
  using enum QuantileMethod;
  if (s.x.empty() || HasNaN(s)) return NAN;
  const std::vector<double> sorted = Sorted(s, false, false);
  const auto n = static_cast<double>(sorted.size());
  double place = method == Weibull ? (n + 1) * q - 1 : (n - 1) * q;
  if (method == Lower) place = std::floor(place);
  if (method == Higher) place = std::ceil(place);
  if (method == Nearest) place = std::nearbyint(place);
  if (method == Midpoint) place = (std::floor(place) + std::ceil(place)) / 2;
  if (method == InvertedCdf) place = std::ceil(n * q) - 1;
  place = std::clamp(place, 0.0, n - 1);
  const long double a = sorted[static_cast<size_t>(std::floor(place))];
  const long double b = sorted[static_cast<size_t>(std::ceil(place))];
  const long double share = place - std::floor(place);
  return static_cast<double>(std::isinf(a) || std::isinf(b) ? a + b : a + (b - a) * share);
}

double WeightedQuantile(const Sample& s, double q) {
  if (HasNaN(s)) return NAN;
  const double wanted = q * std::accumulate(s.weights.begin(), s.weights.end(), 0.0);
  double reached = 0;
  for (const size_t i : Order(s, false)) {
    reached += s.weights[i];
    if (reached >= wanted) return s.x[i];
  }
  return NAN;
}

Array OwnQuantiles(const Problem& problem) {
  const std::vector<double>& qs = problem.inputs[1].values;
  const Problem alone{{problem.inputs[0]}, problem.over};
  const Slices slices = SlicesOf(alone);
  Array result{slices.shape};
  for (size_t i = 0; i < slices.all.size(); ++i) {
    result.values.push_back(Quantile(SampleOf(alone, slices.all[i]),
                                     qs[i * qs.size() / slices.all.size()],
                                     QuantileMethod::Linear));
  }
  return result;
}

std::vector<double> Sorted(const Sample& s, bool descending, bool indices) {
  std::vector<double> result;
  for (const size_t i : Order(s, descending))
    result.push_back(indices ? static_cast<double>(s.indices[i]) : s.x[i]);
  return result;
}

Array SeveralEach(const Problem& problem, int64_t k,
                  const std::function<std::vector<double>(const Sample&)>& of_slice) {
  const Slices slices = SlicesOf(problem);
  const int order = problem.inputs[0].shape.order();
  int place = std::holds_alternative<BagLists>(problem.over) ? 1 : 0;
  if (const auto* dim = std::get_if<int>(&problem.over)) place = (*dim + order) % order;
  if (const auto* several = std::get_if<Dims>(&problem.over)) {
    const auto [low, high] =
        std::minmax({(several->list()[0] + order) % order, (several->list()[1] + order) % order});
    place = high == low + 1 ? low : slices.shape.order();
  }
  std::vector<int64_t> dims(slices.shape.begin(), slices.shape.end());
  const int64_t inner = Shape(std::vector<int64_t>(dims.begin() + place, dims.end())).size();
  dims.insert(dims.begin() + place, k);
  Array result{dims, std::vector<double>(Shape(dims).size())};
  for (int64_t i = 0; i < std::ssize(slices.all); ++i) {
    const std::vector<double> top = of_slice(SampleOf(problem, slices.all[i]));
    for (int64_t r = 0; r < k; ++r) result.values[(i / inner * k + r) * inner + i % inner] = top[r];
  }
  return result;
}

Array TopK(const Problem& problem, int64_t k, bool smallest, bool indices) {
  return SeveralEach(problem, k, [=](const Sample& s) {
    std::vector<double> top = Sorted(s, !smallest, indices);
    top.resize(k, indices ? -1 : smallest ? HUGE_VAL : -HUGE_VAL);
    return top;
  });
}

}  // namespace sheaf::test::reference
