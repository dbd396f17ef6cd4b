// The recurrence of a gated recurrent unit, through the members of each bag. Bags are taken from
// the longest, and a bag's place in that order is its *slot*, so those that have not ended come
// first.
#pragma once

#include <algorithm>
#include <cstdint>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

struct GruPolicy {
  /// How many bags a CPU's thread takes through all their steps. For a wide state that is all of
  /// them, and the threads share each step instead.
  static int64_t TileBags(int64_t bags, int64_t width) {
    constexpr int64_t kMostWidth = 384;
    constexpr int64_t kTiles = 16;
    constexpr int64_t kRows = 6;  // Of a matrix product's registers.
    return width > kMostWidth ? bags : std::min(CeilDiv(bags, kTiles * kRows), kTiles) * kRows;
  }

  /// Up to this width, one launch on a GPU takes all the steps.
  static constexpr int kMostWholeWidth = 256;
  static constexpr int kFewestThreads = 128;
  /// The bags of each of its threads, which are many only if that leaves so many blocks.
  static constexpr int kFewBags = 2;
  static constexpr int kManyBags = 8;
  static constexpr int kFewestBlocks = 128;
};

/// All the steps, or with `is_gradient` all of them backwards. The gates of a row are, in this
/// order, the reset gate, the update gate and the candidate state.
struct GruKernel {
  struct Bag {
    int64_t begin, length;
  };

  SHEAF_SHARED Bag BagIn(int64_t slot) const {
    const int64_t bag = order[slot];
    return {offsets[bag], offsets[bag + 1] - offsets[bag]};
  }

  SHEAF_SHARED int64_t RowOf(Bag bag, int64_t step) const {
    const int64_t member = bag.begin + (is_reversed ? bag.length - 1 - step : step);
    return members != nullptr ? members[member] : member;
  }

  DataType dtype;
  bool is_gradient, is_reversed;
  int64_t bags, width;
  const int64_t* order;  ///< The bag in each slot.
  const int64_t* offsets;
  const int64_t* members;        ///< Or null.
  const void* weight = nullptr;  ///< `[width, 3 width]`, or for the gradient its transpose.
  const void* bias = nullptr;
  /// The inputs' part of the gates, `[rows, 3 width]`; or the gradient of the new states.
  const void* in = nullptr;
  void* out = nullptr;  ///< The new states, `[rows, width]`; or the gradient of that part.
  /// `[bags, width]` by slot. The first states, which may be overwritten; or zeros, which become
  /// the gradient of those.
  void* states = nullptr;
  // What the gradient reads, or null if none is wanted.
  void* gates = nullptr;             ///< `[rows, 4 width]`: also the state's part of the candidate.
  void* before = nullptr;            ///< The state that each row met.
  void* state_part_grads = nullptr;  ///< The gradient of the states' part of the gates.
};

void RunOnCuda(Device device, const GruKernel& kernel);

/// One step of `count` slots from `first` on, but for its matrix product.
struct GruStepKernel {
  GruKernel gru;
  int64_t step, first, count;
  void* state_parts;  ///< `[count, 3 width]`: it reads these, or writes their gradient.
};

void RunOnCpu(const GruStepKernel& kernel);
void RunOnCuda(Device device, const GruStepKernel& kernel);

}  // namespace sheaf::detail
