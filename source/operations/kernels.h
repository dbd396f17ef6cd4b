// The kernels that only a binding needs.
#pragma once

#include <cstdint>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/core/kernel/tally.h"
#include "sheaf/operations/array.h"

namespace sheaf::detail {

template <class From, class To>
struct ResizeBody {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
  SHEAF_SHARED void operator()(int64_t i) const { out[i] = static_cast<To>(in[i]); }

  const From* in;
  To* out;
};

/// Converts the integers that tensors lack to and from those that they have.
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

/// Adds up a hash of each word and its position, and takes the `known` total off that.
template <class Word>
struct HashBody {
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const { return {sum + b.sum}; }
    uint64_t sum = 0;
  };

  SHEAF_SHARED Word Read(int64_t i) const { return in[i]; }
  /// This is SplitMix64, which maps different words to different numbers.
  SHEAF_SHARED Total Of(int64_t i, uint64_t word) const {
    word += static_cast<uint64_t>(i + 1) * 0x9E3779B97F4A7C15;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
    word = (word ^ word >> 27) * 0x94D049BB133111EB;
    return {word ^ word >> 31};
  }
  SHEAF_SHARED void Conclude(const Total& all) const {
    *out = static_cast<int64_t>(all.sum - (known ? static_cast<uint64_t>(*known) : 0));
#ifdef __CUDA_ARCH__
    if (asserts && *out != 0) {
      __assert_fail(
          "Sheaf: an index was overwritten in a way that PyTorch does not count; call "
          "torch.autograd.graph.increment_version(index) after such a write",
          "sheaf/operations/kernels.h", __LINE__, "a deferred check");
    }
#endif
  }

  const Word* in;
  const int64_t* known;
  int64_t* out;
  bool asserts;
};

}  // namespace sheaf::detail
