// The GPU's traversal for every reducer. The plan sorts the bags by length, and each kind has its
// workers, none of which gets more than a few hundred loads:
// - FoldTiles for short bags of narrow rows, or FoldScalars if they are ragged single numbers.
// - FoldStream for the long bags, if most are very long and their rows are consecutive.
// - FoldRows for all the others.
// - JoinPieces for the bags that were cut.
#pragma once

#include "sheaf/core/reduce/cuda/fold_rows.cuh"
#include "sheaf/core/reduce/cuda/fold_scalars.cuh"
#include "sheaf/core/reduce/cuda/fold_stream.cuh"
#include "sheaf/core/reduce/cuda/fold_tiles.cuh"
#include "sheaf/core/reduce/cuda/join.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda {

inline constexpr int64_t kBusyThreads = 1 << 19;  // Enough to fill a large GPU a few times over.
inline constexpr int kNarrow = 16;                // Rows up to this width can be tiled,
inline constexpr int kTiledBagElements = 1024;    // in bags up to this size.
inline constexpr int kStreamedBagElements = 8192;
inline constexpr int kStreamedWidth = 256;

/// A tile of equal bags has a whole number of them for each thread, where it can.
inline int64_t TileRows(const Layout& layout) {
  const int64_t round = layout.offsets ? 0 : kTileThreads * layout.longest;
  const int64_t rows = kTileElements / layout.inner;
  return round > 0 && round <= rows ? rows - rows % round : rows;
}

/// A block streams up to 32 steps. It takes fewer if the GPU would be idle, unless that would cut
/// bags that could stay whole.
inline int64_t StreamedRows(const Layout& layout, int64_t rows_per_step) {
  constexpr int64_t kBusyBlocks = 1024;
  const int64_t most = Greatest<int64_t>(32 * rows_per_step, 128);
  const bool is_small = layout.longest > most && layout.rows < kBusyBlocks * most / 4;
  return is_small ? most / 4 : most;
}

template <class J>
void FoldAs(const Stream& stream, const FoldKernel& kernel) {
  using Stored = typename J::Stored;
  using T = typename J::T;
  constexpr int kCount = kPerVector<Stored>;
  const Layout& layout = kernel.layout;
  const bool wide = kernel.width % kCount == 0 && IsAligned(kernel.x, 16) &&
                    IsVectorAligned<Stored>(kernel.weights);
  const bool tiled = !layout.members && layout.inner <= (wide ? kCount : kNarrow);
  const bool scalars = kFoldsScalars<J> && tiled && layout.inner == 1 && layout.offsets;
  const bool streamed = !layout.members && !IsWeighted(J::kFold) &&
                        layout.inner <= kStreamedWidth &&
                        layout.rows * layout.inner >= layout.bags * kStreamedBagElements;
  const int rows_per_step = streamed ? RowsPerStep<Stored>(layout.inner) : 0;

  // A warp reads a cache line of a row, and as many rows at once as its lanes allow. Where rows do
  // not start on lines it reads as far along as it can, so that fewer lines are shared.
  const int64_t vectors = wide ? layout.inner / kCount : layout.inner;
  const int64_t stretches = CeilDiv(vectors, wide && vectors % 8 == 0 ? 8 : kWarp);
  const int across = static_cast<int>(CeilDiv(vectors, stretches));
  const int down = kWarp / across;
  // Equal bags need no small pieces to even the load, and with fewer there is less to join.
  const int64_t fewer = layout.offsets ? 1 : 4;
  const int64_t loads = Least<int64_t>(
      wide ? (down == 1 ? 128 : 64) * fewer : 256,
      Greatest<int64_t>(32, PowerOfTwoAtLeast(layout.rows * vectors * fewer / kBusyThreads)));
  const int64_t piece_rows = streamed ? StreamedRows(layout, rows_per_step) : loads * down;
  Grain grain{kShortRows, 0, Greatest(piece_rows, CeilDiv(layout.longest, kMostPieces))};
  if (tiled) {
    grain.short_rows = scalars ? kScalarBagVectors * kCount : kTiledBagElements / layout.inner;
    grain.tile_rows = scalars ? kScalarTileVectors * kCount : TileRows(layout);
  }
  const Plan plan = PlanFor(layout, stream.device(), grain);

  const Scratch<T> partials(stream.device(),
                            (J::kFields + IsIndexed(J::kFold)) * plan.slots * layout.inner);
  J job{{},
        layout,
        plan,
        static_cast<const Stored*>(kernel.x),
        kernel.weights,
        Divider(kernel.width),
        static_cast<Result<J::kFold, Stored>*>(kernel.out),
        static_cast<Result<J::kFold, Stored>*>(kernel.states),
        kernel.indices,
        partials.data()};
  static_cast<Settings<T>&>(job.reducer) = SettingsOf<T>(kernel.options, kernel.dtype);

  const Teams teams{across,
                    down,
                    Divider(stretches),
                    Divider(vectors),
                    streamed ? 0 : plan.pieces * stretches,
                    tiled || !plan.has_short_bags ? 0 : layout.bags};
  Queue(stream, wide ? FoldRows<J, kCount> : FoldRows<J, 1>,
        CeilDiv(teams.piece_warps * kWarp + teams.short_bags * vectors, kRowThreads), kRowThreads,
        job, teams);
  if constexpr (!IsWeighted(J::kFold)) {
    if (streamed) Queue(stream, FoldStream<J>, plan.pieces, kStreamThreads, job, rows_per_step);
  }
  if constexpr (kFoldsScalars<J>) {
    if (scalars) Queue(stream, FoldScalars<J>, plan.tiles, kTileThreads, job);
  }
  if (!scalars) Queue(stream, FoldTiles<J>, plan.tiles, kTileThreads, job);
  const int64_t most = plan.most_pieces.divisor();
  Join(stream, job, 0, plan.heavy_cuts, most);
  Join(stream, job, plan.heavy_cuts, plan.cuts - plan.heavy_cuts, Least(most, Plan::kLightPieces));
}

/// The folds that have 16-bit kernels, which are built apart.
void FoldHalves(const Stream& stream, const FoldKernel& kernel);

}  // namespace sheaf::detail::cuda
