#pragma once

#include "sheaf/core/map/formula.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// out[row, column] = formula(operands at that row and column). `out` may be an operand's memory.
/// Where bags overlap, it is the sum of that over the row's bags.
struct MapKernel {
  Formula formula = Formula::Add;
  DataType dtype = DataType::Float32;
  Layout layout = {};
  int64_t width = 0;  ///< Of a head.
  void* out = nullptr;
  int count = 0;
  Operand operands[kMostOperands] = {};
};

void RunOnCpu(const MapKernel& kernel);
void RunOnCuda(Device device, const MapKernel& kernel);

}  // namespace sheaf::detail
