#include "sheaf/io/elements.h"

#include <algorithm>
#include <array>

#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

/// The first for a type is the one that it is written in.
constexpr std::array<Encoding, 13> kEncodings = {{{"F32", "f4", 4, DataType::Float32},
                                                  {"F64", "f8", 8, DataType::Float64},
                                                  {"F16", "f2", 2, DataType::Float16},
                                                  {"BF16", "", 2, DataType::BFloat16},
                                                  {"I32", "i4", 4, DataType::Int32},
                                                  {"I64", "i8", 8, DataType::Int64},
                                                  {"BOOL", "b1", 1, DataType::Bool},
                                                  {"I8", "i1", 1, DataType::Int32},
                                                  {"U8", "u1", 1, DataType::Int32},
                                                  {"I16", "i2", 2, DataType::Int32},
                                                  {"U16", "u2", 2, DataType::Int32},
                                                  {"U32", "u4", 4, DataType::Int64},
                                                  {"U64", "u8", 8, DataType::Int64}}};

/// Widens the narrow integers at the start of the tensor's memory, from the last one back.
template <class Narrow, class Wide>
void Widen(const XTensor& x) {
  Wide* const wide = x.data<Wide>();
  for (int64_t i = x.size() - 1; i >= 0; --i) {
    Narrow value;
    std::memcpy(&value, static_cast<const char*>(x.data()) + i * sizeof value, sizeof value);
    wide[i] = +value;
  }
}

}  // namespace

const Encoding& EncodingNamed(std::string_view Encoding::*format, std::string_view name) {
  for (const Encoding& encoding : kEncodings) {
    if (!name.empty() && encoding.*format == name) return encoding;
  }
  Refuse("Sheaf has no type for ", Excerpt(name));
}

const Encoding& EncodingOf(DataType dtype) {
  return *std::find_if(kEncodings.begin(), kEncodings.end(),
                       [&](const Encoding& each) { return each.dtype == dtype; });
}

XTensor ReadElements(InputFile& file, const Encoding& encoding, const Shape& shape,
                     bool big_endian) {
  XTensor x = Empty(shape, encoding.dtype, Device::Cpu());
  auto* const bytes = static_cast<uint8_t*>(x.data());
  const int64_t count = x.size() * encoding.bytes;
  file.Read(bytes, count);
  for (int64_t at = 0; big_endian && at < count; at += encoding.bytes)
    std::reverse(bytes + at, bytes + at + encoding.bytes);

  const std::string_view name = encoding.npy;
  if (name == "b1")
    std::transform(bytes, bytes + count, bytes, [](uint8_t byte) { return byte != 0; });
  if (name == "i1") Widen<int8_t, int32_t>(x);
  if (name == "u1") Widen<uint8_t, int32_t>(x);
  if (name == "i2") Widen<int16_t, int32_t>(x);
  if (name == "u2") Widen<uint16_t, int32_t>(x);
  if (name == "u4") Widen<uint32_t, int64_t>(x);
  for (int64_t i = 0; name == "u8" && i < x.size(); ++i) {
    const int64_t value = x.data<int64_t>()[i];
    if (value < 0) Refuse("Int64 cannot hold the number ", static_cast<uint64_t>(value));
  }
  return x;
}

void WriteElements(OutputFile& file, const XTensor& x) {
  XTensor near = To(Detach(x), Device::Cpu());
  // Other readers expect each true byte to be 1.
  if (x.dtype() == DataType::Bool) near = Cast(Cast(near, DataType::Int32), DataType::Bool);
  file.Write(near.data(), BytesOf(x));
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kShown = 80;
  std::string shown(text.substr(0, kShown));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, '?');
  return '`' + shown + (text.size() > kShown ? "...`" : "`");
}

}  // namespace sheaf::detail
