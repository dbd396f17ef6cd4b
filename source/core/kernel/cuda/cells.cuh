// The GPU's traversal for whatever writes every element of a Layout. Threads take consecutive
// vectors of members, whatever bags they are in, so the load is even for any bag sizes.
#pragma once

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/kernel/plan.h"

namespace sheaf::detail::cuda {

/// Where a vector of elements starts.
struct Cell {
  int64_t bag, row, head, column;
};

struct CellGrid {
  __device__ int64_t BagOf(int64_t member) const {
    if (layout.bags == 1) return 0;
    if (layout.offsets == nullptr) return member / by_length;
    const BagFinder::Mark mark = finder.marks[member >> 5];
    const uint32_t rank = mark.earlier + __popc(mark.starts << (31 - (member & 31))) - 1;
    return finder.filled ? finder.filled[rank] : rank;
  }

  __device__ Cell At(int64_t element) const {
    if (flat) return {0, 0, 0, element};
    const int64_t member = layout.inner == 1 ? element : element / by_inner;
    const int64_t column = element - member * layout.inner;
    return {BagOf(member), layout.RowOf(member), has_heads ? column / by_width : 0, column};
  }

  Layout layout;
  BagFinder finder;
  Divider by_inner, by_length, by_width;
  int64_t elements;
  bool flat, has_heads;
};

inline constexpr int kCellThreads = 256;

/// Vectors for each thread, all read before any is written.
template <int kCount>
inline constexpr int kCellsPerThread = kCount == 1 ? 4 : 2;

template <int kCount, class T, class Body>
__global__ void __launch_bounds__(kCellThreads)
    CellKernel(const __grid_constant__ CellGrid grid, T* out, const __grid_constant__ Body body) {
  constexpr int kCells = kCellsPerThread<kCount>;
  const int64_t first = (int64_t{blockIdx.x} * kCells * kCellThreads + threadIdx.x) * kCount;
  Cell cells[kCells];
  typename Body::template Inputs<kCount> inputs[kCells];
#pragma unroll
  for (int i = 0; i < kCells; ++i) {
    // Threads past the end read the last vector again, which keeps the loads free of branches.
    cells[i] = grid.At(Least(first + i * kCellThreads * kCount, grid.elements - kCount));
  }
#pragma unroll
  for (int i = 0; i < kCells; ++i) inputs[i] = body.template Read<kCount>(cells[i]);
#pragma unroll
  for (int i = 0; i < kCells; ++i) {
    if (first + i * kCellThreads * kCount >= grid.elements) return;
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
  const CellGrid grid{layout,
                      layout.offsets ? FinderFor(layout, stream.device()) : BagFinder{},
                      Divider(layout.inner),
                      Divider(layout.longest),
                      Divider(width),
                      elements,
                      layout.rows == 1 && layout.bags == 1 && !has_heads,
                      has_heads};
  constexpr int kCount = kPerVector<T>;
  const bool wide = aligned && width % kCount == 0 && IsAligned(out, 16);
  const int per_thread = wide ? kCount * kCellsPerThread<kCount> : kCellsPerThread<1>;
  Queue(stream, wide ? CellKernel<kCount, T, Body> : CellKernel<1, T, Body>,
        CeilDiv(elements, kCellThreads * per_thread), kCellThreads, grid, out, body);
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
