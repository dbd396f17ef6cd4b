// Converts the integers that tensors lack to and from those that they have.
#pragma once

#include <cstdint>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/operations/array.h"

namespace sheaf::detail {

template <class From, class To>
struct ResizeBody {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
  SHEAF_SHARED void operator()(int64_t i) const { out[i] = static_cast<To>(in[i]); }

  const From* in;
  To* out;
};

struct ResizeKernel {
  template <class Narrow, class Wide, class Loop>
  void Between(const Loop& loop) const {
    if (widens) {
      loop(count, ResizeBody<Narrow, Wide>{static_cast<Narrow*>(narrow), static_cast<Wide*>(wide)});
    } else {
      loop(count, ResizeBody<Wide, Narrow>{static_cast<Wide*>(wide), static_cast<Narrow*>(narrow)});
    }
  }

  void operator()(const auto& loop) const {
    using operations::Type;
    if (type == Type::Int8) Between<int8_t, int32_t>(loop);
    if (type == Type::Int16) Between<int16_t, int32_t>(loop);
    if (type == Type::UInt8) Between<uint8_t, int32_t>(loop);
    if (type == Type::UInt16) Between<uint16_t, int32_t>(loop);
    if (type == Type::UInt32) Between<uint32_t, int64_t>(loop);
  }

  operations::Type type;  ///< Of the narrow ones.
  bool widens;
  int64_t count;
  void* narrow;
  void* wide;
};

}  // namespace sheaf::detail
