#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// A tensor with `value` in every element.
XTensor Full(const Shape& shape, Scalar value, Device device = Device::Cpu(),
             DataType dtype = DataType::Float32);

/// A tensor of zeros.
XTensor Zeros(const Shape& shape, Device device = Device::Cpu(),
              DataType dtype = DataType::Float32);

/// A tensor of ones.
XTensor Ones(const Shape& shape, Device device = Device::Cpu(), DataType dtype = DataType::Float32);

/// The vector 0, 1, ..., count - 1.
XTensor Range(int64_t count, Device device = Device::Cpu(), DataType dtype = DataType::Int64);

/// Zeros on the CPU, in page-locked memory that `reader` copies at full speed. It is slow to
/// allocate, so keep it as a buffer.
XTensor Pinned(const Shape& shape, Device reader, DataType dtype = DataType::Float32);

}  // namespace sheaf
