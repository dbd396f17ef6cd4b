// What the operations should give, in plain loops that share nothing with the library.
#pragma once

#include "table/case.h"

namespace sheaf::test::reference {

double Sum(const Sample& s);
double Mean(const Sample& s);
double Extreme(const Sample& s, bool smallest);
double ArgExtreme(const Sample& s, bool smallest);
double Variance(const Sample& s, double correction);
double LogSumExp(const Sample& s);
double Norm(const Sample& s, double p);
std::vector<double> LogSoftmax(const Sample& s);
std::vector<double> Softmax(const Sample& s);

Array Expand(const Problem& problem);
Array Gather(const Problem& problem);
Array Product(const Problem& problem, bool transpose_a, bool transpose_b);
Array BinaryCrossEntropy(const Problem& problem);

}  // namespace sheaf::test::reference
