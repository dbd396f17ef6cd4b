// The bytes of a file or a pipe, which may be gzipped.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace sheaf::mil {

inline constexpr size_t kChunk = 1 << 16;

/// Gives `take` the bytes of a file, or for `-` of standard input, up to kChunk at a time. Gzip is
/// unpacked, and refused if it grows far more than any table does.
void ForEachChunk(const std::string& path, const std::function<void(std::string_view)>& take);

}  // namespace sheaf::mil
