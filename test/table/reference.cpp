#include "table/reference.h"

#include <algorithm>
#include <cmath>

namespace sheaf::test::reference {
namespace {

/// In long double, so that the reference is more accurate than what it checks.
template <class Term>
double Total(size_t count, const Term& term) {
  long double total = 0;
  for (size_t i = 0; i < count; ++i) total += term(i);
  return static_cast<double>(total);
}

size_t PositionOfExtreme(const Sample& s, bool smallest) {
  size_t best = 0;
  for (size_t i = 0; i < s.x.size(); ++i) {
    if (std::isnan(s.x[i])) return i;
    if (smallest ? s.x[i] < s.x[best] : s.x[i] > s.x[best]) best = i;
  }
  return best;
}

/// x - max(x), where an infinity is no distance from itself.
std::vector<double> BelowPeak(const Sample& s) {
  const double peak = Extreme(s, false);
  std::vector<double> gaps = s.x;
  for (double& x : gaps) x = x == peak ? 0 : x - peak;
  return gaps;
}

double LogTotal(const std::vector<double>& gaps) {
  return std::log(Total(gaps.size(), [&](size_t i) { return std::exp(gaps[i]); }));
}

int64_t RowSize(const Shape& shape) {
  int64_t size = 1;
  for (int dim = 1; dim < shape.order(); ++dim) size *= shape[dim];
  return size;
}

Array Rows(const Array& x, const Array& rows) {
  std::vector<int64_t> dims(rows.shape.begin(), rows.shape.end());
  dims.insert(dims.end(), x.shape.begin() + 1, x.shape.end());
  Array result{dims};
  const int64_t size = RowSize(x.shape);
  for (const double row : rows.values) {
    const auto first = x.values.begin() + static_cast<int64_t>(row) * size;
    result.values.insert(result.values.end(), first, first + size);
  }
  return result;
}

}  // namespace

double Sum(const Sample& s) {
  return Total(s.x.size(), [&](size_t i) { return s.x[i] * s.weights[i]; });
}

double Mean(const Sample& s) {
  return Sum(s) / Total(s.x.size(), [&](size_t i) { return s.weights[i]; });
}

double Multiplied(const Sample& s) {
  long double fraction = 1;
  int exponent = 0;
  for (const double x : s.x) {
    int more = 0;
    fraction = std::frexp(fraction * x, &more);
    exponent += more;
  }
  return static_cast<double>(std::ldexp(fraction, exponent));
}

std::vector<double> CumulativeSum(const Sample& s) {
  std::vector<double> sums = s.x;
  long double total = 0;
  for (double& x : sums) x = static_cast<double>(total += x);
  return sums;
}

double Extreme(const Sample& s, bool smallest) {
  if (s.x.empty()) return smallest ? HUGE_VAL : -HUGE_VAL;
  return s.x[PositionOfExtreme(s, smallest)];
}

double ArgExtreme(const Sample& s, bool smallest) {
  return s.x.empty() ? -1 : static_cast<double>(s.indices[PositionOfExtreme(s, smallest)]);
}

double Variance(const Sample& s, double correction) {
  const double mean = Mean(s);
  const double squares = Total(s.x.size(), [&](size_t i) { return std::pow(s.x[i] - mean, 2); });
  return squares / std::max(0.0, static_cast<double>(s.x.size()) - correction);
}

double LogSumExp(const Sample& s) { return Extreme(s, false) + LogTotal(BelowPeak(s)); }

std::vector<double> CumulativeLogSumExp(const Sample& s) {
  std::vector<double> sums = s.x;
  long double total = -HUGE_VALL;
  for (double& x : sums) {
    const long double high = std::max<long double>(total, x);
    const long double low = std::min<long double>(total, x);
    total = std::isnan(x) ? x : std::isinf(high) ? high : high + std::log1p(std::exp(low - high));
    x = static_cast<double>(total);
  }
  return sums;
}

double Norm(const Sample& s, double p) {
  if (std::isinf(p)) return s.x.empty() ? 0 : std::max(Extreme(s, false), -Extreme(s, true));
  return std::pow(Total(s.x.size(), [&](size_t i) { return std::pow(std::abs(s.x[i]), p); }),
                  1 / p);
}

std::vector<double> LogSoftmax(const Sample& s) {
  if (Extreme(s, false) == -HUGE_VAL) return s.x;
  std::vector<double> result = BelowPeak(s);
  const double total = LogTotal(result);
  for (double& value : result) value -= total;
  return result;
}

std::vector<double> Softmax(const Sample& s) {
  std::vector<double> result = LogSoftmax(s);
  for (double& value : result) value = std::exp(value);
  return result;
}

Array Expand(const Problem& problem) {
  const auto& lists = std::get<BagLists>(problem.over).lists;
  Array bag_of;
  for (const auto& list : lists) bag_of.values.resize(bag_of.values.size() + list.size());
  for (size_t bag = 0; bag < lists.size(); ++bag) {
    for (const int64_t row : lists[bag]) bag_of.values[row] = static_cast<double>(bag);
  }
  bag_of.shape = {std::ssize(bag_of.values)};
  return Rows(problem.inputs[0], bag_of);
}

Array Gather(const Problem& problem) { return Rows(problem.inputs[0], problem.inputs[1]); }

Array Product(const Problem& problem, bool transpose_a, bool transpose_b) {
  const Array& a = problem.inputs[0];
  const Array& b = problem.inputs[1];
  const int64_t rows = a.shape[transpose_a ? 1 : 0];
  const int64_t depth = a.shape[transpose_a ? 0 : 1];
  const int64_t columns = b.shape[transpose_b ? 0 : 1];
  Array result{{rows, columns}};
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) {
      double sum = problem.inputs.size() > 2 ? problem.inputs[2].values[c] : 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += a.values[transpose_a ? k * rows + r : r * depth + k] *
               b.values[transpose_b ? c * depth + k : k * columns + c];
      }
      result.values.push_back(sum);
    }
  }
  return result;
}

Array BatchedProduct(const Problem& problem, bool transpose_both) {
  const Array& a = problem.inputs[0];
  const Array& b = problem.inputs[1];
  std::vector<int64_t> dims;
  for (int back = std::max(a.shape.order(), b.shape.order()); back > 2; --back) {
    const bool from_a = back <= a.shape.order() && a.shape[-back] != 1;
    dims.push_back(from_a ? a.shape[-back] : back <= b.shape.order() ? b.shape[-back] : 1);
  }
  const auto matrix = [&](const Array& x, int64_t number) {
    Array one{{x.shape[-2], x.shape[-1]}};
    std::vector<int64_t> full = dims;
    full.insert(full.end(), one.shape.begin(), one.shape.end());
    for (int64_t i = 0; i < one.shape.size(); ++i)
      one.values.push_back(x.Broadcast(full, number * one.shape.size() + i));
    return one;
  };
  Array result;
  for (int64_t number = 0; number < Shape(dims).size(); ++number) {
    const Array one =
        Product({{matrix(a, number), matrix(b, number)}}, transpose_both, transpose_both);
    result.values.insert(result.values.end(), one.values.begin(), one.values.end());
  }
  dims.insert(dims.end(), {a.shape[transpose_both ? -1 : -2], b.shape[transpose_both ? -2 : -1]});
  result.shape = dims;
  return result;
}

Array BinaryCrossEntropy(const Problem& problem) {
  const std::vector<double>& logits = problem.inputs[0].values;
  const std::vector<double>& targets = problem.inputs[1].values;
  const auto minus_log_sigmoid = [](double z) { return z < -50 ? -z : std::log1p(std::exp(-z)); };
  const double total = Total(logits.size(), [&](size_t i) {
    return targets[i] * minus_log_sigmoid(logits[i]) +
           (1 - targets[i]) * minus_log_sigmoid(-logits[i]);
  });
  return {Shape(), {total / static_cast<double>(logits.size())}};
}

double Huber(double difference) {
  const double size = std::abs(difference);
  return size < kDelta ? size * size / 2 : kDelta * (size - kDelta / 2);
}

}  // namespace sheaf::test::reference
