#include "sheaf/mil/base/parcel.h"

#include <stdexcept>

#include "sheaf/mil/base/text.h"
#include "sheaf/tensor/types.h"

namespace sheaf::mil {

std::string Parcel::Checksum() const { return Text("checksum ", std::hash<std::string>()(bytes_)); }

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
  Copy(x.data(), x.size() * detail::SizeOf(dtype));
}

}  // namespace sheaf::mil
