// The GPU's traversal for every reducer. The plan sorts the bags by length, and each kind has its
// workers, none of which gets more than a few hundred loads:
// - FoldTiles for short bags of narrow rows, or FoldScalars if they are ragged single numbers.
// - FoldStream for the long bags, if most are very long and their rows are consecutive.
// - FoldRows for all the others. Neither FoldScalars nor FoldStream reads a mask.
// - JoinPieces for the bags that were cut.
#pragma once

#include "sheaf/core/fold/cuda/fold_rows.cuh"
#include "sheaf/core/fold/cuda/fold_scalars.cuh"
#include "sheaf/core/fold/cuda/fold_stream.cuh"
#include "sheaf/core/fold/cuda/fold_tiles.cuh"
#include "sheaf/core/fold/cuda/join.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda {

template <class J>
void FoldAs(const Stream& stream, const FoldKernel& kernel) {
  using Stored = typename J::Stored;
  using T = typename J::T;
  constexpr int kCount = kPerVector<Stored>;
  const Layout& layout = kernel.layout;
  const bool wide = ReadsVectors<Stored>(kernel);
  const bool tiled = FoldPolicy::IsTiled(layout, wide ? kCount : 1);
  const bool scalars = kFoldsScalars<J> && tiled && layout.inner == 1 && layout.offsets;
  const bool streamed = kStreams<J> && FoldPolicy::IsStreamed(layout);
  const int rows_per_step = streamed ? RowsPerStep<Stored>(layout.inner) : 0;
  const int64_t vectors = wide ? layout.inner / kCount : layout.inner;
  const int64_t stretches = FoldPolicy::StretchesOf(vectors, wide);
  const int across = static_cast<int>(CeilDiv(vectors, stretches));
  const int down = kWarp / across;
  const int64_t piece_rows = streamed ? FoldPolicy::StreamedRows(layout, rows_per_step)
                                      : FoldPolicy::LaneLoads(layout, vectors, wide, down) * down;
  Grain grain{FoldPolicy::kShortRows, 0,
              Greatest(piece_rows, CeilDiv(layout.length_limit(), kMostPieces))};
  if (scalars) {
    grain.short_rows = FoldPolicy::kScalarBagVectors * kCount;
    grain.tile_rows = FoldPolicy::kScalarTileVectors * kCount;
  } else if (tiled) {
    grain.short_rows = FoldPolicy::kTiledBagElements / layout.inner;
    grain.tile_rows = FoldPolicy::TileRows(layout);
  }
  if (tiled && layout.offsets) grain.short_rows /= FoldPolicy::kRaggedShare;
  const Plan plan = PlanFor(layout, stream.device(), grain);

  const Scratch<T> partials(
      stream.device(), (J::kJoinedFields + IsIndexed(J::kFold)) * plan.most.slots * layout.inner);
  const J job = JobOf<J>(kernel, plan, partials.data());

  const int64_t filled_warps = layout.rows / grain.piece_rows * stretches;
  const int64_t piece_warps = plan.most.pieces() * stretches;
  const Teams teams{across,
                    down,
                    Divider(stretches),
                    Divider(vectors),
                    streamed ? 0
                    : layout.offsets
                        ? Least(piece_warps, Greatest(filled_warps, FoldPolicy::kSpareWarps))
                        : piece_warps,
                    tiled || !plan.has_short_bags ? 0 : layout.bags};
  Queue(stream, wide ? FoldRows<J, kCount> : FoldRows<J, 1>,
        CeilDiv(teams.piece_warps * kWarp + teams.short_bags * vectors, FoldPolicy::kRowThreads),
        FoldPolicy::kRowThreads, job, teams);
  if constexpr (kStreams<J>) {
    if (streamed)
      Queue(stream, FoldStream<J>, plan.most.pieces(), FoldPolicy::kStreamThreads, job,
            rows_per_step);
  }
  // Long bags can break ragged tiles up, and then some blocks take several.
  const int64_t tiles =
      layout.offsets && tiled
          ? Least(plan.most.tiles,
                  Greatest(layout.rows, layout.bags) / (grain.tile_rows - grain.short_rows) + 1)
          : plan.most.tiles;
  if constexpr (kFoldsScalars<J>) {
    if (scalars) Queue(stream, FoldScalars<J>, tiles, FoldPolicy::kTileThreads, job);
  }
  if (!scalars) Queue(stream, FoldTiles<J>, tiles, FoldPolicy::kTileThreads, job);
  Join(stream, job);
}

// These are slow to build, and so are spread over several files.
template <Omits kWhat>
void FoldWords(const Stream& stream, const FoldKernel& kernel) {
  VisitFold(kernel, [&]<class B, class Stored>(B, Stored) {
    if constexpr (kWhat != Omits::NaN || std::is_floating_point_v<Stored>)
      FoldAs<Job<B::kValue, Stored, kWhat>>(stream, kernel);
  });
}

template <Omits kWhat>
void FoldHalves(const Stream& stream, const FoldKernel& kernel) {
  VisitHalfFold(kernel, [&]<class B, class Stored>(B, Stored) {
    FoldAs<Job<B::kValue, Stored, kWhat>>(stream, kernel);
  });
}

extern template void FoldWords<Omits::NaN>(const Stream&, const FoldKernel&);
extern template void FoldWords<Omits::Masked>(const Stream&, const FoldKernel&);
extern template void FoldHalves<Omits::Nothing>(const Stream&, const FoldKernel&);
extern template void FoldHalves<Omits::NaN>(const Stream&, const FoldKernel&);
extern template void FoldHalves<Omits::Masked>(const Stream&, const FoldKernel&);

}  // namespace sheaf::detail::cuda
