// The CPU's fold, for every reducer. A task is a tile of short bags or a piece of a long one:
// - column.inc for rows of one column;
// - narrow.inc for other rows that fit in a vector, or scattered ones in two;
// - rows.inc for all the others;
// - plain.inc for everything, where there are no vectors.
// results.inc then merges the pieces of each long bag pairwise.
// fold.cpp and omitting.cpp include this inside the namespace of each target.

// Each uses those above it.
// clang-format off
#include "sheaf/core/fold/reducers.inc"
#include "sheaf/core/fold/omitting.inc"
#include "sheaf/core/fold/cpu/job.inc"
#include "sheaf/core/fold/cpu/results.inc"
#include "sheaf/core/fold/cpu/rows.inc"
#include "sheaf/core/fold/cpu/narrow.inc"
#include "sheaf/core/fold/cpu/column.inc"
#include "sheaf/core/fold/cpu/plain.inc"
// clang-format on

template <class J>
HWY_INLINE void FoldPiece(const J& job, const Piece& piece, int64_t head, int64_t column,
                          int64_t columns, Planes<typename J::T> states) {
  if constexpr (J::kLanes == 1) {
    FoldPlainly(job, piece, head, column, columns, states);
  } else if (job.GoesAbreast(piece.end - piece.begin)) {
    FoldAbreast(job, piece, states);
  } else if (job.IsNarrow()) {
    FoldNarrow(job, piece.bag, 1, &piece, states);
  } else {
    FoldRows(job, piece, 1, head, column, columns, states);
  }
}

/// Folds the columns from `column` on of a tile, or after the tiles of a piece.
template <class J>
void FoldTask(const FoldJob& given, int64_t unit, int64_t column) {
  const auto& job = static_cast<const J&>(given);
  const Layout& layout = job.layout;
  const Plan& plan = job.plan;
  typename J::Room room;
  const auto states = room.planes();
  const bool is_tile = unit < plan.most.tiles;
  Tile tile = is_tile ? plan.TileAt(layout, unit) : Tile{};
  if constexpr (J::kLanes > 1) {
    if (layout.inner == 1) {
      return is_tile ? FoldColumnTile(job, tile, states)
                     : FoldColumnPieces(job, (unit - plan.most.tiles) * J::kLanes, states);
    }
    if (is_tile && job.IsNarrow()) return FoldNarrowTile(job, tile, states);
  }
  const Piece part = is_tile ? Piece{} : plan.PieceAt(layout, unit - plan.most.tiles);
  if (!is_tile) tile = {part.bag, part.bag + 1, part.begin, part.end};
  const int64_t end = std::min(column + Policy::kColumns, layout.inner);
  for (int64_t head = column / job.kernel.width; column < end; ++head) {
    const int64_t columns = std::min((head + 1) * job.kernel.width, end) - column;
    for (int64_t bag = tile.bag; bag < tile.bag_end; ++bag) {
      const Piece piece = is_tile ? Piece{bag, layout.Begin(bag), layout.Begin(bag + 1), -1} : part;
      FoldPiece(job, piece, head, column, columns, states);
      is_tile ? Emit(job, states, {bag, 1, column, columns})
              : Keep(job, states, piece, column, columns);
    }
    column += columns;
  }
}

template <bool kOmits>
void RunFoldThat(const FoldKernel& kernel) {
  VisitFold(kernel, [&]<class B, class Stored>(B, Stored) {
    using J = Job<B::kValue, Stored, kOmits>;
    J(kernel).Run(FoldTask<J>, Join<J>);
  });
}
