#include "mil/parcel.h"

#include <zlib.h>

#include <stdexcept>

#include "mil/text.h"

namespace mil {

using namespace sheaf;

int64_t BytesOf(DataType dtype) {
  using enum DataType;
  return dtype == Float64 || dtype == Int64 ? 8 : dtype == Float16 || dtype == BFloat16 ? 2 : 4;
}

std::string Parcel::Checksum() const {
  return Text("checksum ",
              crc32_z(0, reinterpret_cast<const Bytef*>(bytes_.data()), bytes_.size()));
}

void Parcel::Copy(void* data, size_t size) {
  if (size == 0) return;
  if (is_packing_) {
    bytes_.append(static_cast<const char*>(data), size);
    return;
  }
  if (unread_.copy(static_cast<char*>(data), size) != size)
    throw std::runtime_error("another rank sent too little");
  unread_.remove_prefix(size);
}

void Parcel::Carry(XTensor& x) {
  bool is_defined = x.defined();
  Carry(is_defined);
  if (!is_defined) return;
  std::vector<int64_t> dims;
  if (is_packing_) dims.assign(x.shape().begin(), x.shape().end());
  DataType dtype = is_packing_ ? x.dtype() : DataType::Float32;
  (*this)(dims, dtype);
  if (!is_packing_) x = Zeros(dims, Device::Cpu(), dtype);
  Copy(x.data(), x.size() * BytesOf(dtype));
}

}  // namespace mil
