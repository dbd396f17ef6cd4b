// The one pass over stored rows that summarises them and takes their digest.
#pragma once

#include <cstdint>

#include "sheaf/tensor/data_type.h"

namespace sheaf::detail {

/// A value for each feature. Deviations are summed from its first value, so that a large mean costs
/// no digits. Checkpoints store a checksum of summaries, so their bits must stay.
struct FeatureSums {
  float *first, *low, *high;
  double *count, *sum, *squares;
};

/// Runs on the calling thread.
struct ExamineKernel {
  const void* rows;
  DataType stored;  ///< Float32, Float16 or BFloat16.
  int64_t count, width;
  const int64_t* picked;    ///< Which rows are meant; null for the first `count`.
  const FeatureSums* sums;  ///< What is added to, or null.
  uint64_t* digest;         ///< The same, for Contents::digest.
};

void RunOnCpu(const ExamineKernel& kernel);

}  // namespace sheaf::detail
