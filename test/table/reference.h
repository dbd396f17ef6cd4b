// What the operations should give, in plain loops that share nothing with the library.
#pragma once

#include "table/case.h"

namespace sheaf::test::reference {

double Sum(const Sample& s);
double Mean(const Sample& s);
double Multiplied(const Sample& s);
std::vector<double> CumulativeSum(const Sample& s);
double Extreme(const Sample& s, bool smallest);
double ArgExtreme(const Sample& s, bool smallest);
double Variance(const Sample& s, double correction);
double LogSumExp(const Sample& s);
std::vector<double> CumulativeLogSumExp(const Sample& s);
double Norm(const Sample& s, double p);
std::vector<double> LogSoftmax(const Sample& s);
std::vector<double> Softmax(const Sample& s);

/// The positions in the slice, in a stable order with NaN greatest.
std::vector<size_t> Order(const Sample& s, bool descending);

struct Mode {
  double value, index, count;
};

Mode ModeOf(const Sample& s);
double Quantile(const Sample& s, double q, QuantileMethod method);
double WeightedQuantile(const Sample& s, double q);
Array OwnQuantiles(const Problem& problem);
std::vector<double> Sorted(const Sample& s, bool descending, bool indices);
/// k results for each slice, along a dimension that takes the place of what is reduced.
Array SeveralEach(const Problem& problem, int64_t k,
                  const std::function<std::vector<double>(const Sample&)>& of_slice);
Array TopK(const Problem& problem, int64_t k, bool smallest, bool indices);

Array Expand(const Problem& problem);
Array Gather(const Problem& problem);
Array Product(const Problem& problem, bool transpose_a, bool transpose_b);
Array BatchedProduct(const Problem& problem, bool transpose_both);
Array BinaryCrossEntropy(const Problem& problem);

/// No difference of the data is this, where the second derivative jumps.
inline constexpr double kDelta = 0.51234567;
double Huber(double difference);

}  // namespace sheaf::test::reference
