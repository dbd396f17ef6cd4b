// The one pass that makes stored rows into what a network takes.
#pragma once

#include <cstdint>

#include "sheaf/tensor/data_type.h"
#include "sheaf/tensor/device.h"

namespace sheaf::detail {

/// out = (LimitExtremes((rows - mean) * scale) - shift) * mask, as input.inc has it. No size is 0.
struct InputKernel {
  const void* rows;
  DataType stored;  ///< Float32, Float16 or BFloat16.
  int64_t count, width;
  const float *mean, *scale;
  float limit;            ///< The furthest from 0 that a value stays as it is.
  bool compresses;        ///< Whether it grows by a logarithm beyond that, or is clipped.
  const float* shifts;    ///< Null, or a matrix with a row for each bag.
  const int64_t* bag_of;  ///< Each row's; null if all are in the first.
  const float* mask;      ///< Null, or a matrix whose `period` rows repeat down the batch.
  int64_t period, first;  ///< The first row here is row `first` of the batch.
  void* out;
  DataType dtype;  ///< Float32, or on a GPU BFloat16.
};

void RunOnCpu(const InputKernel& kernel);
void RunOnCuda(Device device, const InputKernel& kernel);

/// Whether a GPU has tensor cores for BFloat16.
bool MultipliesBFloat16(Device gpu);

}  // namespace sheaf::detail
