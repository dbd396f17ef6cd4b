#include "sheaf/core/shape/create.h"

#include <cstring>

#include "sheaf/core/copy/copy.h"
#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

XTensor Full(const Shape& shape, Scalar value, Device device, DataType dtype) {
  const Profiled profiled("Full");
  return Filled(shape, dtype, device, {"Full", value, dtype});
}

XTensor Zeros(const Shape& shape, Device device, DataType dtype) {
  return Full(shape, 0, device, dtype);
}

XTensor Ones(const Shape& shape, Device device, DataType dtype) {
  return Full(shape, 1, device, dtype);
}

XTensor Pinned(const Shape& shape, Device reader, DataType dtype) {
  const int64_t bytes = std::max<int64_t>(1, shape.size() * SizeOf(dtype));
  const std::shared_ptr<void> memory = BackendOf(reader).AllocatePinned(bytes);
  if (!memory) Fail("Pinned", "out of page-locked memory: asked for ", bytes, " bytes");
  std::memset(memory.get(), 0, bytes);
  return Wrap(memory.get(), shape, Device::Cpu(), dtype, memory);
}

XTensor Range(int64_t count, Device device, DataType dtype) {
  const Profiled profiled("Range");
  if (count < 0) Fail("Range", "the count ", count, " is negative");
  if (count > 0) Number("Range", count - 1, dtype);
  return Counting(count, dtype, device);
}

}  // namespace sheaf
