// A block has a few consecutive bags and a stretch of the columns. Its threads lie across the
// stretch, and the rest of them are *lanes*, which go down the rows. Each bag first gets an equal
// team of the lanes. One that is too long for its team waits, and then gets them all.
#include "sheaf/core/fold/cuda/fold_rows.cuh"
#include "sheaf/core/fold/whole.h"

namespace sheaf::detail {
namespace cuda {
namespace {

struct WholeBlocks {
  int across;  ///< Threads along the columns.
  int lanes;   ///< A power of two,
  int team;    ///< and another.
  int64_t vectors;
  Divider stretches;
};

template <class J, int kCount>
__global__ void __launch_bounds__(FoldPolicy::kWholeThreads, 1)
    FoldWhole(const __grid_constant__ J job, const __grid_constant__ WholeBlocks blocks) {
  __shared__ typename J::State tree[kCount][FoldPolicy::kWholeThreads];
  const Layout& layout = job.layout;
  const int bags = blocks.lanes / blocks.team;
  const int64_t number = blockIdx.x / blocks.stretches;
  const int lane = threadIdx.x / blocks.across;
  const int64_t vector = (blockIdx.x - number * blocks.stretches.divisor()) * blocks.across +
                         threadIdx.x % blocks.across;
  // Turn -1 is for the teams, and each later one for one bag.
#pragma unroll 1
  for (int turn = -1; turn < bags; ++turn) {
    const int64_t bag = number * bags + (turn < 0 ? lane / blocks.team : turn);
    Piece piece{bag, 0, 0, -1};
    if (bag < layout.bags) piece = {bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
    const bool is_long = piece.end - piece.begin > FoldPolicy::kShortRows * blocks.team;
    if (turn >= 0 && !is_long) continue;
    const int team = turn < 0 ? blocks.team : blocks.lanes;
    const int rank = lane % team;
    const bool active = bag < layout.bags && vector < blocks.vectors && is_long == (turn >= 0);
    Accumulator<J, kCount> sum(job);
    if (active) AddRows(sum, piece, vector * kCount, rank, team);
    for (int half = team / 2; half > 0; half /= 2) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        if (rank >= half && rank < 2 * half) tree[k][threadIdx.x] = sum.states[k];
      }
      __syncthreads();
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        if (rank < half) {
          sum.states[k] =
              sum.reducer().Merge(sum.states[k], tree[k][threadIdx.x + half * blocks.across]);
        }
      }
    }
    if (active && rank == 0) sum.Deliver(piece, vector * kCount);
    if (!__syncthreads_or(is_long)) return;
  }
}

template <class J>
void FoldWholeAs(const Stream& stream, const FoldKernel& kernel) {
  constexpr int kCount = kPerVector<typename J::Stored>;
  const Layout& layout = kernel.layout;
  const bool wide = ReadsVectors<typename J::Stored>(kernel);
  const int64_t vectors = wide ? layout.inner / kCount : layout.inner;
  const int64_t stretches = CeilDiv(vectors, FoldPolicy::kLineVectors);
  const int across = CeilDiv(vectors, stretches);
  const int lanes = FoldPolicy::kWholeThreads / PowerOfTwoAtLeast(across);
  const int team = FoldPolicy::TeamOf(layout, lanes);
  Queue(stream, wide ? FoldWhole<J, kCount> : FoldWhole<J, 1>,
        CeilDiv(layout.bags, lanes / team) * stretches, lanes * across,
        JobOf<J>(kernel, {}, nullptr),
        WholeBlocks{across, lanes, team, vectors, Divider(stretches)});
}

}  // namespace
}  // namespace cuda

void FoldWholeOnCuda(Device device, const FoldKernel& kernel) {
  using namespace cuda;
  const auto fold = [&]<class B, class Stored>(B, Stored) {
    if constexpr (HasWholeKernel(B::kValue, TypeOf<Stored>()))
      FoldWholeAs<Job<B::kValue, Stored, Omits::Nothing>>(Stream(device), kernel);
  };
  IsHalf(kernel.dtype) ? VisitHalfFold(kernel, fold) : VisitFold(kernel, fold);
}

template void LoopOnCuda(Device, const SpreadMeansKernel&);

}  // namespace sheaf::detail
