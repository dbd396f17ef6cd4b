#pragma once

#include <cstdint>

namespace sheaf::detail {

/// In bytes.
inline constexpr int64_t kCacheLine = 64;

/// How many elements a cache line holds.
template <class T>
inline constexpr int64_t kPerLine = kCacheLine / sizeof(T);

}  // namespace sheaf::detail
