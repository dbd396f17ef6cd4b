// Values on their way from one rank to the others, as bytes.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sheaf/sheaf.h"

namespace sheaf::mil {

/// One call names the same values both to pack them and to unpack them.
class Parcel {
 public:
  /// One to pack.
  Parcel() = default;
  /// One to unpack.
  explicit Parcel(std::string_view bytes) : unread_(bytes), is_packing_(false) {}

  bool is_packing() const { return is_packing_; }
  const std::string& bytes() const { return bytes_; }
  /// Of what has been packed, for a message.
  std::string Checksum() const;

  template <class... Values>
  void operator()(Values&... values) {
    (Carry(values), ...);
  }

 private:
  void Copy(void* data, size_t size);
  /// Only on the CPU.
  void Carry(XTensor& x);

  template <class T>
  requires std::is_trivially_copyable_v<T>
  void Carry(T& value) { Copy(&value, sizeof value); }

  template <class List>
  requires requires(List list) { list.resize(0); }
  void Carry(List& list) {
    size_t size = list.size();
    Carry(size);
    list.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename List::value_type>) {
      Copy(list.data(), size * sizeof(typename List::value_type));
    } else {
      for (auto& item : list) Carry(item);
    }
  }

  template <class T>
  void Carry(std::map<std::string, T>& map) {
    std::vector<std::string> keys;
    keys.reserve(map.size());
    for (const auto& item : map) keys.push_back(item.first);
    Carry(keys);
    for (const std::string& key : keys) Carry(map[key]);
  }

  std::string bytes_;
  std::string_view unread_;
  bool is_packing_ = true;
};

}  // namespace sheaf::mil
