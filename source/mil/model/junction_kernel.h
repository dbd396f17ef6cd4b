// The kernels of junction.h. No size is 0.
#pragma once

#include "sheaf/core/random/kernels.h"
#include "sheaf/mil/model/normalise_kernel.h"

namespace sheaf::detail {

/// A layer's products, in pieces that each lie within a bag. A task or a block takes a piece.
struct JunctionRows {
  static constexpr int kPieceRows = 64;

  static SHEAF_SHARED float Rectified(float x) { return x <= 0 ? 0 : x; }

  const void* products;
  DataType dtype;  ///< Float32, or on a GPU BFloat16; also that of the other untyped matrices.
  const float* bias;
  int64_t width, pieces;
  const int32_t* starts;  ///< Each piece's first row, and then the number of rows.
  float kept;             ///< What dropout multiplies the values by that it keeps.
};

/// The largest values of some columns, and their first rows. Where none is above 0, the row is -1.
struct Peaks {
  SHEAF_SHARED Peaks From(int64_t offset) const { return {values + offset, rows + offset}; }

  float* values;
  int32_t* rows;
};

struct JunctionKernel : JunctionRows {
  /// As sheaf::Dropout decides it for element i.
  SHEAF_SHARED bool Keeps(int64_t i) const {
    return Scramble(key + i * kRandomStep) >> 1 >= dropped_below;
  }

  uint64_t key, dropped_below;
  void* next;
  Peaks rectified, normalised;  ///< `[pieces, width]`.
};

/// Joins the pieces' peaks into the bags', for both views.
struct JoinPeaksKernel {
  SHEAF_SHARED void operator()(int64_t i) const {
    const int64_t view = i / (bags * width), place = i % (bags * width), bag = place / width;
    const Peaks parts = of_pieces[view].From(place % width);
    float largest = 0;
    int64_t best = -1;
    for (int64_t piece = first_piece[bag], end = first_piece[bag + 1]; piece < end; ++piece) {
      const float value = parts.values[piece * width];
      best = value > largest ? piece : best;
      largest = value > largest ? value : largest;
    }
    of_bags[view].values[place] = largest;
    of_bags[view].rows[place] = best < 0 ? -1 : parts.rows[best * width];
  }
  template <std::invocable<int64_t, JoinPeaksKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(2 * bags * width, *this, 16);
  }

  int64_t bags, width;
  const int32_t* first_piece;  ///< Each bag's, and then the number of pieces.
  Peaks of_pieces[2], of_bags[2];
};

struct JunctionGradientKernel : JunctionRows {
  const int32_t* bag_of;  ///< Each piece's.
  const void* next;       ///< It is 0 where a value was dropped.
  const void* next_grad;
  Peaks rectified, normalised;  ///< `[bags, width]`, with their gradients for values.
  void* out;                    ///< The products' gradient,
  float* sums;                  ///< and each piece's sum of that.
};

void RunOnCpu(const JunctionKernel& kernel);
void RunOnCpu(const JunctionGradientKernel& kernel);
void RunOnCuda(Device device, const JunctionKernel& kernel);
void RunOnCuda(Device device, const JunctionGradientKernel& kernel);

}  // namespace sheaf::detail
