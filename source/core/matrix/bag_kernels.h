// Products with a matrix for each bag. They read and write the rows in place, and no size is 0.
#pragma once

#include "sheaf/core/segment/plan.h"

namespace sheaf::detail {

/// out[row] = x[row] * matrices[its bag]. The layout is that of `x`.
struct BagProductKernel {
  DataType dtype;
  Layout layout;
  int64_t columns;  ///< Of `out`.
  bool transposes;  ///< The matrices are stored as `[columns, inner]`.
  const void *x, *matrices;
  void* out;
};

/// out[bag] = the sum over its rows of the outer product of x[row] and y[row].
struct BagOuterKernel {
  DataType dtype;
  Layout layout;
  int64_t columns;  ///< Of `y`.
  const void *x, *y;
  void* out;
};

void RunOnCpu(const BagProductKernel& kernel);
void RunOnCpu(const BagOuterKernel& kernel);
void RunOnCuda(Device device, const BagProductKernel& kernel);
void RunOnCuda(Device device, const BagOuterKernel& kernel);

/// The work of an outer product: first the pieces of cut bags, and then every bag as a whole.
SHEAF_SHARED Piece OuterPieceAt(const Layout& layout, const Plan& plan, int64_t i) {
  const int64_t bag = i - plan.most.slots;
  return bag < 0 ? plan.PieceAt(layout, i)
                 : Piece{bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
}

/// Adds up the pieces of each cut bag, in their order; an index is one element of one such bag.
template <class Stored>
struct JoinMatrices {
  SHEAF_SHARED void operator()(int64_t i) const {
    const int64_t number = i / cells, cell = i - number * cells.divisor();
    if (number >= plan.exactly().cuts) return;
    const CutBag cut = plan.CutAt(layout, number);
    Widened<Stored> sum = 0;
    for (int64_t slot = cut.slot; slot < cut.slot + cut.pieces; ++slot)
      sum += pieces[slot * cells.divisor() + cell];
    out[cut.bag * cells.divisor() + cell] = static_cast<Stored>(sum);
  }

  Layout layout;
  Plan plan;
  Divider cells;
  const Widened<Stored>* pieces;
  Stored* out;
};

/// How products with a matrix for each bag are divided.
struct BagProductPolicy {
  /// The rows that the CPU multiplies at once, which it first brings together if they are apart.
  static constexpr int64_t kCpuRows = 240;
  static constexpr int64_t kCpuPieces = 32;

  // A GPU's block has a square tile of the result, and takes so much of the depth at a time;
  // of 16-bit floats, twice that.
  static constexpr int kSide = 64;
  static constexpr int kDepth = 16;
  static constexpr int64_t kBusyBlocks = 2048;

  /// For outer products, bags are cut into about so many `pieces` in all, each of which costs a
  /// partial result. A bag that is not cut is short.
  static Grain OuterGrain(const Layout& layout, int64_t pieces) {
    constexpr int64_t kFewestRows = 256, kMostRows = 8192;
    const int64_t rows = Least(Greatest(CeilDiv(layout.rows, pieces), kFewestRows), kMostRows);
    return {rows, 0, rows};
  }
};

}  // namespace sheaf::detail
