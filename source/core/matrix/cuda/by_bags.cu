// cuBLAS would need the bags' lengths on the host, and their rows side by side. Here a block has
// one tile of one piece, which it looks up in the plan, so one launch does for any number of bags.
// Each thread has 8 x 8 results, and adds them up in the order of the depth. Tensor cores of
// compute capability 8.0 or later do that for 16-bit floats.
#include <mma.h>

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/matrix/bag_kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

using Policy = BagProductPolicy;
constexpr int kSide = Policy::kSide;
constexpr int kThreads = kSide * kSide / 64;

template <class T>
using Quad = Vector<T, 4>;

/// Rows [begin, end) of a matrix, or those members' rows.
template <class S>
struct Rows {
  __device__ S* At(int row) const {
    return data + (members ? members[begin + row] : begin + row) * width;
  }

  S* data;
  const int64_t* members;
  int64_t begin;
  int count, width;
};

/// One side of a tile, from `first` on. The depth runs down the rows, or else along them.
template <class Stored, bool kIsDeepDown, bool kIsWide>
struct Side {
  using T = Widened<Stored>;
  static constexpr int kDepth = kIsHalf<Stored> ? 2 * Policy::kDepth : Policy::kDepth;
  static constexpr int kQuads = kSide * kDepth / 4 / kThreads;  ///< That a thread fetches.
  static constexpr int kAcross = (kIsDeepDown ? kSide : kDepth) / 4;

  __device__ static int RowOf(int quad) { return (quad * kThreads + threadIdx.x) / kAcross; }
  __device__ static int Column() { return threadIdx.x % kAcross * 4; }

  /// Reads this thread's share from `depth` on, with zeros beyond the ends.
  __device__ __forceinline__ void Fetch(int depth) {
    const int column = (kIsDeepDown ? first : depth) + Column();
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const int row = (kIsDeepDown ? depth : first) + RowOf(i);
      const Stored* const from = rows.At(Least(row, rows.count - 1)) + column;
      const int count = row < rows.count ? rows.width - column : 0;
      quads[i] = {};
      if constexpr (kIsWide) {
        if (count > 0) quads[i] = Quad<Stored>::Load(from);
      } else {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          if (k < count) quads[i].at[k] = from[k];
        }
      }
    }
  }

  __device__ __forceinline__ void Put(T (&tile)[kDepth][kSide + 4]) const {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      Quad<T> wide;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        wide.at[k] = static_cast<T>(quads[i].at[k]);
        if (!kIsDeepDown) tile[Column() + k][RowOf(i)] = wide.at[k];
      }
      if (kIsDeepDown) wide.Store(&tile[RowOf(i)][Column()]);
    }
  }

  /// For tensor cores, which read it as it is stored.
  struct alignas(32) Plain {
    static constexpr int kPitch = kAcross * 4 + 8;

    __device__ const Stored* At(int side, int depth) const {
      return kIsDeepDown ? &at[depth][side] : &at[side][depth];
    }

    Stored at[kIsDeepDown ? kDepth : kSide][kPitch];
  };

  __device__ __forceinline__ void Put(Plain& tile) const {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) quads[i].Store(&tile.at[RowOf(i)][Column()]);
  }

  Rows<const Stored> rows;
  int first;
  Quad<Stored> quads[kQuads];
};

/// Calls `multiply()` with each part of the depth in the two tiles, while the next is fetched.
template <class Left, class Right, class LeftTile, class RightTile, class Multiply>
__device__ __forceinline__ void GoThrough(int depth, Left& a, Right& b, LeftTile& left,
                                          RightTile& right, const Multiply& multiply) {
  constexpr int kDepth = Left::kDepth;
  if (depth > 0) a.Fetch(0), b.Fetch(0);
#pragma unroll 1
  for (int done = 0; done < depth; done += kDepth) {
    __syncthreads();
    a.Put(left), b.Put(right);
    __syncthreads();
    if (done + kDepth < depth) a.Fetch(done + kDepth), b.Fetch(done + kDepth);
    multiply();
  }
}

/// A thread has eight adjacent rows, and four columns in each half of the tile.
template <class T>
struct Results {
  __device__ static int Row() { return threadIdx.x / 8 * 8; }
  __device__ static int Column(int half) { return half * (kSide / 2) + threadIdx.x % 8 * 4; }

  /// Threads from row `rows` on only fetch.
  template <class Left, class Right>
  __device__ __forceinline__ void Multiply(Left a, Right b, int depth, int rows) {
    __shared__ __align__(16) T left[Left::kDepth][kSide + 4], right[Left::kDepth][kSide + 4];
    GoThrough(depth, a, b, left, right, [&] {
      if (Row() >= rows) return;
#pragma unroll 4
      for (int k = 0; k < Left::kDepth; ++k) {
        const auto down = Vector<T, 8>::Load(&left[k][Row()]);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const auto along = Quad<T>::Load(&right[k][Column(half)]);
#pragma unroll
          for (int i = 0; i < 32; ++i) sums[i / 4][half][i % 4] += down.at[i / 4] * along.at[i % 4];
        }
      }
    });
  }

#if __CUDA_ARCH__ >= 800
  /// Each warp has 2 x 4 squares of 16, which reach the threads through shared memory.
  template <class Format, bool kLeftDown, bool kRightDown, bool kIsWide>
  __device__ __forceinline__ void Multiply(Side<Half<Format>, kLeftDown, kIsWide> a,
                                           Side<Half<Format>, kRightDown, kIsWide> b, int depth,
                                           int rows) {
    namespace mma = nvcuda::wmma;
    using Narrow = std::conditional_t<std::is_same_v<Format, Binary16>, __half, __nv_bfloat16>;
    using LeftTile = typename decltype(a)::Plain;
    using RightTile = typename decltype(b)::Plain;
    __shared__ LeftTile left;
    __shared__ RightTile right;
    __shared__ __align__(32) float all[kSide][kSide + 4];
    const int top = threadIdx.x / kWarp * 32;
    mma::fragment<mma::accumulator, 16, 16, 16, float> squares[8];
#pragma unroll
    for (auto& square : squares) mma::fill_fragment(square, 0.0F);
    GoThrough(depth, a, b, left, right, [&] {
      if (top >= rows) return;
#pragma unroll
      for (int k = 0; k < decltype(a)::kDepth; k += 16) {
        mma::fragment<mma::matrix_a, 16, 16, 16, Narrow,
                      std::conditional_t<kLeftDown, mma::col_major, mma::row_major>>
            down[2];
        mma::fragment<mma::matrix_b, 16, 16, 16, Narrow,
                      std::conditional_t<kRightDown, mma::row_major, mma::col_major>>
            along;
#pragma unroll
        for (int i = 0; i < 2; ++i)
          mma::load_matrix_sync(down[i], reinterpret_cast<const Narrow*>(left.At(top + 16 * i, k)),
                                LeftTile::kPitch);
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          mma::load_matrix_sync(along, reinterpret_cast<const Narrow*>(right.At(16 * j, k)),
                                RightTile::kPitch);
          mma::mma_sync(squares[j], down[0], along, squares[j]);
          mma::mma_sync(squares[4 + j], down[1], along, squares[4 + j]);
        }
      }
    });
#pragma unroll
    for (int i = 0; i < 8; ++i)
      mma::store_matrix_sync(&all[top + i / 4 * 16][i % 4 * 16], squares[i], kSide + 4,
                             mma::mem_row_major);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 64; ++i)
      sums[i / 8][i / 4 % 2][i % 4] = all[Row() + i / 8][Column(i / 4 % 2) + i % 4];
  }
#endif

  template <bool kIsWide, class Out>
  __device__ __forceinline__ void Write(const Rows<Out>& out, int top, int left) const {
#pragma unroll
    for (int r = 0; r < 8; ++r) {
      if (top + Row() + r >= out.count) return;
      Out* const to = out.At(top + Row() + r) + left;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int count = out.width - left - Column(half);
        Quad<Out> quad;
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          quad.at[k] = static_cast<Out>(sums[r][half][k]);
          if (!kIsWide && k < count) to[Column(half) + k] = quad.at[k];
        }
        if (kIsWide && count > 0) quad.Store(to + Column(half));
      }
    }
  }

  T sums[8][2][4] = {};
};

template <class Stored, bool kIsWide, bool kTransposes>
__global__ void __launch_bounds__(kThreads)
    MultiplyRows(const __grid_constant__ BagProductKernel kernel, const __grid_constant__ Plan plan,
                 unsigned across) {
  const Layout& layout = kernel.layout;
  if (blockIdx.x / across >= plan.exactly().pieces()) return;
  const Piece piece = plan.PieceAt(layout, blockIdx.x / across);
  const int rows = piece.end - piece.begin, depth = layout.inner, columns = kernel.columns;
  const int left = blockIdx.x % across * kSide;
  const Rows<const Stored> x{static_cast<const Stored*>(kernel.x), layout.members, piece.begin,
                             rows, depth};
  const Rows<const Stored> matrix{
      static_cast<const Stored*>(kernel.matrices) + piece.bag * depth * columns, nullptr, 0,
      kTransposes ? columns : depth, kTransposes ? depth : columns};
  Results<Widened<Stored>> results;
  results.Multiply(Side<Stored, false, kIsWide>{x, 0},
                   Side<Stored, !kTransposes, kIsWide>{matrix, left}, depth, rows);
  results.template Write<kIsWide>(
      Rows<Stored>{static_cast<Stored*>(kernel.out), layout.members, piece.begin, rows, columns}, 0,
      left);
}

template <class Stored, bool kIsWide>
__global__ void __launch_bounds__(kThreads)
    MultiplyOuter(const __grid_constant__ BagOuterKernel kernel, const __grid_constant__ Plan plan,
                  unsigned tiles, unsigned across, Widened<Stored>* partials) {
  const Layout& layout = kernel.layout;
  const int64_t number = blockIdx.x / tiles;
  if (number < plan.most.slots && number >= plan.counted->slots) return;
  const Piece piece = OuterPieceAt(layout, plan, number);
  if (piece.end - piece.begin > plan.piece_rows) return;
  const int depth = piece.end - piece.begin, rows = layout.inner, columns = kernel.columns;
  const int top = blockIdx.x % tiles / across * kSide, left = blockIdx.x % across * kSide;
  const auto side = [&](const void* matrix, int width, int first) {
    return Side<Stored, true, kIsWide>{
        {static_cast<const Stored*>(matrix), layout.members, piece.begin, depth, width}, first};
  };
  Results<Widened<Stored>> results;
  results.Multiply(side(kernel.x, rows, top), side(kernel.y, columns, left), depth, rows - top);
  const auto write = [&]<class Out>(Out* all, int64_t place) {
    results.template Write<kIsWide>(Rows<Out>{all, nullptr, place * rows, rows, columns}, top,
                                    left);
  };
  piece.slot < 0 ? write(static_cast<Stored*>(kernel.out), piece.bag) : write(partials, piece.slot);
}

bool AreWide(int64_t inner, int64_t columns, const void* a, const void* b, const void* out) {
  return (inner | columns) % 4 == 0 && IsAligned(a, 16) && IsAligned(b, 16) && IsAligned(out, 16);
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const BagProductKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const Plan plan = PlanFor(kernel.layout, device, {0, 0, kSide});
  const int64_t across = CeilDiv(kernel.columns, kSide);
  const bool is_wide =
      AreWide(kernel.layout.inner, kernel.columns, kernel.x, kernel.matrices, kernel.out);
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class S>(S) {
    const auto plain = is_wide ? MultiplyRows<S, true, false> : MultiplyRows<S, false, false>;
    const auto turned = is_wide ? MultiplyRows<S, true, true> : MultiplyRows<S, false, true>;
    // A bag's last piece is the only one that need not be full.
    const int64_t pieces =
        Least(plan.most.pieces(), kernel.layout.rows / kSide + kernel.layout.bags);
    Queue(stream, kernel.transposes ? turned : plain, pieces * across, kThreads, kernel, plan,
          static_cast<unsigned>(across));
  });
}

void RunOnCuda(Device device, const BagOuterKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const Layout& layout = kernel.layout;
  const int64_t across = CeilDiv(kernel.columns, kSide), cells = layout.inner * kernel.columns;
  const int64_t tiles = CeilDiv(layout.inner, kSide) * across;
  const Plan plan =
      PlanFor(layout, device, Policy::OuterGrain(layout, CeilDiv(Policy::kBusyBlocks, tiles)));
  const bool is_wide = AreWide(layout.inner, kernel.columns, kernel.x, kernel.y, kernel.out);
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class S>(S) {
    const Scratch<Widened<S>> partials(device, plan.most.slots * cells);
    Queue(stream, is_wide ? MultiplyOuter<S, true> : MultiplyOuter<S, false>,
          (plan.most.slots + layout.bags) * tiles, kThreads, kernel, plan,
          static_cast<unsigned>(tiles), static_cast<unsigned>(across), partials.data());
    Loop(stream, plan.most.cuts * cells,
         JoinMatrices<S>{layout, plan, Divider(cells), partials.data(),
                         static_cast<S*>(kernel.out)});
  });
}

}  // namespace sheaf::detail
