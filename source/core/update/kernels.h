#pragma once

#include <cstdint>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// The numbers of one AdamW step for one parameter.
template <class V>
struct AdamStep {
  V beta1, rest1, beta2, rest2;  ///< Each rest is 1 - beta, rounded once.
  V epsilon;
  V shrink;  ///< 1 - learning rate * weight decay.
  V rate;    ///< The learning rate, with the first moment's bias corrected.
  V unbias;  ///< Corrects the bias of the second moment's root.

  template <class U>
  SHEAF_SHARED AdamStep<U> As() const {
    return {U(beta1), U(rest1), U(beta2), U(rest2), U(epsilon), U(shrink), U(rate), U(unbias)};
  }
};

/// Updates several parameters of one type in place, all in one launch.
struct AdamKernel {
  /// As many as a launch's arguments have room for.
  static constexpr int kMostParameters = 32;

  struct Parameter {
    void* value;
    const void* grad;
    void* mean;
    void* square;
    int64_t size;
    AdamStep<double> step;
  };

  DataType dtype = DataType::Float32;
  int count = 0;
  Parameter parameters[kMostParameters] = {};
};

/// All the parameters, cut into one sequence of equal chunks.
struct Chunks {
  Chunks(const AdamKernel& kernel, int64_t size) {
    for (int i = 0; i < kernel.count; ++i)
      ends[i] = count += CeilDiv(kernel.parameters[i].size, size);
  }

  /// Returns the parameter that `chunk` is in, and makes `chunk` count from its start.
  SHEAF_SHARED int Locate(int64_t& chunk) const {
    int parameter = 0;
    while (ends[parameter] <= chunk) ++parameter;
    if (parameter > 0) chunk -= ends[parameter - 1];
    return parameter;
  }

  int64_t count = 0;
  int64_t ends[AdamKernel::kMostParameters] = {};
};

void RunOnCpu(const AdamKernel& kernel);
void RunOnCuda(Device device, const AdamKernel& kernel);

}  // namespace sheaf::detail
