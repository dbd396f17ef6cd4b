// Kernels in which a *team* takes a stretch of the columns of one bag, and goes down its rows as
// often as it must while they are in the cache. team_passes.inc says what each computes.
//
// A bag that the plan has cut takes three stages instead: its pieces are summarised, their states
// are joined, and then the pieces are written.
#pragma once

#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// What the kernels below share. Their states are in the Widened type of `dtype`.
struct TeamKernel {
  DataType dtype;
  Layout layout;
  int64_t width;  ///< Of a head, whose columns share a score. Without scores it is a whole row.
  /// Each bag is one piece, however long it is, so that a GPU needs no plan and one launch.
  bool keeps_bags_whole;
  const void* x;
};

/// y = (x - mean_scale * mean) / sqrt(the mean square of that + floor^2) * weight + bias
struct StandardizeKernel : TeamKernel {
  /// The planes of `moments`, which are those of the slice times its scale, a power of two. The
  /// mean is measured from the pivot.
  enum { kScale, kPivot, kMean, kVariance, kFields };

  const void *weight, *bias, *mean_scale;  ///< Each has a number for each column, or is null.
  double floor;
  void* moments;               ///< `[bags, kFields, inner]`, or null.
  void* out;                   ///< Or null.
  void* statistics = nullptr;  ///< `[bags, 2, inner]`: the plain mean and variance.
};

/// It reads the moments and writes the gradient of `x` to `out`.
struct StandardizeGradientKernel : StandardizeKernel {
  /// The planes of `shares`.
  enum { kOfWeight, kOfBias, kOfMeanScale };

  SHEAF_SHARED int planes() const { return mean_scale ? 3 : 2; }

  const void* grad;
  void* shares;  ///< Each bag's share of the other gradients, `[bags, planes(), inner]`, or null.
};

/// The mean of each bag's rows under the softmax of each head's scores.
struct SoftmaxSumKernel : TeamKernel {
  SHEAF_SHARED int64_t pitch() const { return shares_x ? width : layout.inner; }

  int64_t heads;
  bool shares_x;       ///< `x` is one head wide, and every head reads it.
  const void* scores;  ///< `[rows, heads]`
  void* out;
  // For the gradient, or null.
  void* means;  ///< The results before rounding.
  void* norms;  ///< `[bags, heads, 2]`: the peak score, and 1 over the sum of the terms.
};

/// This one needs no sum over a bag, so it goes row by row. If x is shared, it is not of 16 bits.
struct SoftmaxSumGradientKernel : SoftmaxSumKernel {
  const void* grad;
  void *x_grad, *score_grad;  ///< Either may be null.
};

void RunOnCpu(const StandardizeKernel& kernel);
void RunOnCpu(const StandardizeGradientKernel& kernel);
void RunOnCpu(const SoftmaxSumKernel& kernel);
void RunOnCpu(const SoftmaxSumGradientKernel& kernel);
void RunOnCuda(Device device, const StandardizeKernel& kernel);
void RunOnCuda(Device device, const StandardizeGradientKernel& kernel);
void RunOnCuda(Device device, const SoftmaxSumKernel& kernel);
void RunOnCuda(Device device, const SoftmaxSumGradientKernel& kernel);

enum class Stage { Summarize, Join, Write };

/// The rows of a team.
struct Assignment {
  static SHEAF_SHARED Assignment Whole(const Layout& layout, int64_t bag) {
    const int64_t begin = layout.Begin(bag), end = layout.Begin(bag + 1);
    return {bag, end - begin, begin, end, -1};
  }

  /// Piece `i` of the plan, or to join it cut bag `i`.
  static SHEAF_SHARED Assignment Of(const Layout& layout, const Plan& plan, Stage stage,
                                    int64_t i) {
    if (stage == Stage::Join) {
      const CutBag cut = plan.CutAt(layout, i);
      return {cut.bag, Whole(layout, cut.bag).length, cut.slot, cut.slot + cut.pieces, cut.slot};
    }
    const Piece piece = plan.PieceAt(layout, i);
    const Assignment all = Whole(layout, piece.bag);
    const int64_t before = stage == Stage::Write ? (piece.begin - all.begin) / plan.piece_rows : 0;
    return {piece.bag, all.length, piece.begin, piece.end, piece.slot - before};
  }

  /// How many of them a stage has.
  static SHEAF_SHARED int64_t CountOf(const Portions& portions, Stage stage) {
    return stage == Stage::Summarize ? portions.pieces()
           : stage == Stage::Join    ? portions.cuts
                                     : portions.slots;
  }

  int64_t bag;
  int64_t length;      ///< Of the whole bag.
  int64_t begin, end;  ///< Its members, or to join a bag its slots.
  /// Where a cut bag's state waits: a piece's in its own slot, and the joined one in the first.
  int64_t slot;
};

/// How the work of teams is divided.
struct TeamPolicy {
  // On the CPU.
  static constexpr int kVectors = 4;          ///< Across a team.
  static constexpr int64_t kPieceRows = 256;  ///< They fit in the first cache.
  static constexpr int64_t kGroupRows = 32;   ///< Added up apart, which bounds the rounding.
  static constexpr int64_t kColumns = 1024;   ///< Of a task.
  static constexpr int64_t kTileElements = 1 << 14;
  static constexpr int64_t kRowsAhead = 16;
  static constexpr int64_t kFetchedBytes = 512;  ///< Of each row at a time.

  // On a GPU.
  static constexpr int kThreads = 256;
  static constexpr int kLineBytes = 128;  ///< Across a team.
  // The rows of a thread: in a bag of the mean length, in the longest short one, and in a piece.
  static constexpr int64_t kUsualLoads = 8;
  static constexpr int64_t kShortLoads = 32;
  static constexpr int64_t kPieceLoads = 16;
  /// Only the GPU knows how many pieces ragged bags have, so this many blocks take turns at them.
  /// If the bags are long on average, there is one for each piece that the rows can fill.
  static constexpr int64_t kSpareBlocks = 1024;
  /// So few cut bags are joined by teams of one vector across, which have more threads down.
  static constexpr int64_t kFewCuts = 32;

  /// Going row by row, a bag's numbers are looked up by key if all of them fit in so many bytes.
  static int64_t CachedBytes(bool is_gpu) { return is_gpu ? 1 << 24 : 1 << 19; }
  /// Among so few rows, a search for a row's bag is quicker than a launch that makes marks.
  static constexpr int64_t kSearchedRows = 1 << 15;
};

}  // namespace sheaf::detail
