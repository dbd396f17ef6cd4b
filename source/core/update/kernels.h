#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

template <class T>
inline constexpr double kLeastMoment = sizeof(T) == 4 ? 0x1p-110 : 0x1p-1000;

/// The numbers of one step that all the parameters share. rules.inc says what they do.
template <class V>
struct UpdateRule {
  V decay;                       ///< How much of the value is added to the gradient.
  V shrink;                      ///< What the value is multiplied by.
  V beta1, rest1, beta2, rest2;  ///< In Adam each rest is 1 - beta, rounded once.
  V hides;  ///< 1 if epsilon is so large that a second moment below kLeastMoment may count as 0.
  V of_grad, of_mean;  ///< What SGD's direction is made of.

  template <class U>
  SHEAF_SHARED UpdateRule<U> As() const {
    return {U(decay), U(shrink), U(beta1),   U(rest1),  U(beta2),
            U(rest2), U(hides),  U(of_grad), U(of_mean)};
  }
};

/// Updates several parameters of one type in place, all in one launch.
struct UpdateKernel {
  /// As many as a launch's arguments have room for.
  static constexpr int kMostParameters = 48;

  struct Parameter {
    void* value;
    const void* grad;
    void* mean;            ///< Null without momentum.
    void* square;          ///< Null for SGD.
    int64_t size;          ///< Of the gradient.
    double rate, epsilon;  ///< With the moments' biases corrected.
    /// If the gradient is sparse, the distinct rows that it is for, each of `width` elements.
    const int64_t* rows = nullptr;
    int64_t width = 1;
  };

  UpdateRule<double> rule = {};
  DataType dtype = DataType::Float32;
  int count = 0;
  Parameter parameters[kMostParameters] = {};
};

/// All the parameters, cut into one sequence of equal chunks.
struct Chunks {
  Chunks(const UpdateKernel& kernel, int64_t size) {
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
  int64_t ends[UpdateKernel::kMostParameters] = {};
};

void RunOnCpu(const UpdateKernel& kernel);
void RunOnCuda(Device device, const UpdateKernel& kernel);

}  // namespace sheaf::detail
