// The GPU's traversal for whatever writes every element of a Layout. Threads take consecutive
// vectors of members, whatever bags they are in, so the load is even for any bag sizes.
#pragma once

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/map/policy.h"
#include "sheaf/core/segment/finder.h"

namespace sheaf::detail::cuda {

/// Where a vector of elements starts.
struct Cell {
  int64_t bag, row, head, column;
};

struct CellGrid {
  /// Each step is taken for all the cells before the next, so that their loads overlap.
  template <int kCells>
  __device__ void Locate(const int64_t (&elements)[kCells], Cell (&cells)[kCells]) const {
    const auto each = [&](const auto& step) {
#pragma unroll
      for (int i = 0; i < kCells; ++i) step(cells[i], i);
    };
    each([&](Cell& cell, int i) { cell = {0, 0, 0, elements[i]}; });
    if (flat) return;
    each([&](Cell& cell, int i) {
      cell.row = layout.inner == 1 ? elements[i] : elements[i] / by_inner;
      cell.column -= cell.row * layout.inner;
    });
    if (has_heads) each([&](Cell& cell, int) { cell.head = cell.column / by_width; });
    if (layout.owners.data)
      return each([&](Cell& cell, int) { cell.bag = layout.owners[cell.row]; });
    if (finder.marks) {
      BagFinder::Mark marks[kCells];
      each([&](Cell& cell, int i) { marks[i] = finder.marks[cell.row >> 5]; });
      each([&](Cell& cell, int i) { cell.bag = finder.BagOf(cell.row, marks[i]); });
    } else if (layout.bags > 1) {
      each([&](Cell& cell, int) { cell.bag = cell.row / by_length; });
    }
    if (layout.members) each([&](Cell& cell, int) { cell.row = layout.members[cell.row]; });
  }

  Layout layout;
  BagFinder finder;
  Divider by_inner, by_length, by_width;
  int64_t size;
  bool flat, has_heads;
};

/// Vectors for each thread, all read before any is written.
template <int kCount, class Body>
inline constexpr int kCellsPerThread = kCount == 1 ? MapPolicy::kSingleElements : Body::kVectors;

template <int kCount, class T, class Body>
__global__ void __launch_bounds__(MapPolicy::kCellThreads)
    CellKernel(const __grid_constant__ CellGrid grid, T* out, const __grid_constant__ Body body) {
  constexpr int kCells = kCellsPerThread<kCount, Body>;
  const int64_t first =
      (int64_t{blockIdx.x} * kCells * MapPolicy::kCellThreads + threadIdx.x) * kCount;
  int64_t elements[kCells];
  Cell cells[kCells];
  typename Body::template Inputs<kCount> inputs[kCells];
#pragma unroll
  for (int i = 0; i < kCells; ++i) {
    // Threads past the end read the last vector again, which keeps the loads free of branches.
    elements[i] = Least(first + i * MapPolicy::kCellThreads * kCount, grid.size - kCount);
  }
  grid.Locate(elements, cells);
#pragma unroll
  for (int i = 0; i < kCells; ++i) inputs[i] = body.template Read<kCount>(cells[i]);
#pragma unroll
  for (int i = 0; i < kCells; ++i) {
    if (first + i * MapPolicy::kCellThreads * kCount >= grid.size) return;
    body.template Compute<kCount>(inputs[i], cells[i])
        .Store(out + cells[i].row * grid.layout.inner + cells[i].column);
  }
}

/// Fills `out` with `body.Compute(body.Read(cell), cell)`. With `aligned`, the body promises that
/// it can read whole vectors.
template <class T, class Body>
void ForEachCell(const Stream& stream, const Layout& layout, int64_t width, bool aligned, T* out,
                 const Body& body) {
  const int64_t elements = layout.rows * layout.inner;
  if (elements == 0) return;
  const bool has_heads = width != layout.inner;
  const CellGrid grid{
      layout,
      layout.offsets && layout.bags > 1 ? FinderFor(layout, stream.device()) : BagFinder{},
      Divider(layout.inner),
      Divider(layout.longest),
      Divider(width),
      elements,
      layout.rows == 1 && !layout.is_ragged() && !has_heads,
      has_heads};
  constexpr int kCount = kPerVector<T>;
  const bool wide = aligned && width % kCount == 0 && IsAligned(out, 16);
  const int per_thread = wide ? kCount * kCellsPerThread<kCount, Body> : kCellsPerThread<1, Body>;
  Queue(stream, wide ? CellKernel<kCount, T, Body> : CellKernel<1, T, Body>,
        CeilDiv(elements, MapPolicy::kCellThreads * per_thread), MapPolicy::kCellThreads, grid, out,
        body);
}

/// Whether an operand of `T` can be read in whole vectors, given that the rows can.
template <class T>
bool IsVectorAligned(const Operand& operand) {
  return !operand.per_column || (IsAligned(operand.data, 16) &&
                                 (operand.bag_stride | operand.row_stride) % kPerVector<T> == 0);
}

/// The values of a tensor operand for the vector that starts at `cell`.
template <class T, int kCount>
__device__ __forceinline__ Vector<T, kCount> ReadOperand(const Operand& operand, const Cell& cell) {
  const T* from = static_cast<const T*>(operand.data) +
                  operand.Offset(cell.bag, cell.row, cell.head, cell.column);
  if constexpr (kCount > 1) {
    if (operand.per_column) return Vector<T, kCount>::Load(from);
  }
  Vector<T, kCount> same;
  for (T& value : same.at) value = *from;
  return same;
}

}  // namespace sheaf::detail::cuda
