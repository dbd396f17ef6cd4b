// The GPU's traversal for every reducer. The plan sorts the bags by length, and each kind has its
// workers, none of which gets more than a few hundred loads:
// - FoldRows, for a short bag: a thread for each vector of columns.
// - FoldRows, for a long bag: a warp for each piece and each stretch of columns, with its lanes
//   spread over the columns first and then over the rows.
// - FoldTiles, for short bags of narrow rows, which a thread could not read in whole sectors: a
//   block copies a tile of bags to shared memory and folds them from there.
// - JoinPieces merges the pieces of each bag, in a fixed order.
#include "sheaf/core/reduce/cuda/fold.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

constexpr int kRowThreads = 128;
constexpr int kShortRows = 32;
constexpr int64_t kBusyThreads = 1 << 19;  // Enough to fill a large GPU a few times over.

constexpr int kTileThreads = 128;
constexpr int kTileElements = 4096;
constexpr int kTiledBagElements = 1024;
constexpr int kNarrow = 16;  // Rows up to this width can be tiled.

constexpr int kJoinThreads = 1024;

/// Loads that a thread has in flight.
template <int kCount>
constexpr int kBatch = kCount == 1 ? 16 : 8;

/// How FoldRows lays its threads out.
struct Teams {
  int across;           ///< Lanes of a warp along the columns,
  int down;             ///< and along the rows.
  Divider stretches;    ///< Of `across` vectors, in a row.
  Divider vectors;      ///< In a row.
  int64_t piece_warps;  ///< These come first, and then the threads for short bags.
  int64_t short_bags;   ///< All the bags, or 0 if none is for these threads.
};

/// Adds the members of `piece` from `first` on, in steps of `step`.
template <class J, int kCount>
__device__ __forceinline__ void AddRows(Accumulator<J, kCount>& sum, const Piece& piece,
                                        int64_t column, int first, int step) {
  using Values = Vector<typename J::Stored, kCount>;
  constexpr int kLoads = IsWeighted(J::kFold) ? kBatch<kCount> / 2 : kBatch<kCount>;
  const J& job = sum.job;
  const int64_t inner = job.layout.inner;
  const int rows = piece.end - piece.begin;
  int r = first;
  if (job.layout.members == nullptr) {
    const auto* from = job.x + (piece.begin + r) * inner + column;
    for (; r + (kLoads - 1) * step < rows; r += kLoads * step) {
      Values values[kLoads], weights[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i, from += step * inner) {
        values[i] = Values::Load(from);
        weights[i] = sum.WeightsAt(piece.bag, piece.begin + r + i * step, column);
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i) sum.Add(values[i], weights[i], r + i * step);
    }
  }
  constexpr int kFew = 4;
  for (; r < rows; r += kFew * step) {
    int64_t at[kFew];
    Values values[kFew], weights[kFew];
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      at[i] = job.layout.RowOf(piece.begin + Least(r + i * step, rows - 1));
    }
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      values[i] = Values::Load(job.x + at[i] * inner + column);
      weights[i] = sum.WeightsAt(piece.bag, at[i], column);
    }
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      if (r + i * step < rows) sum.Add(values[i], weights[i], r + i * step);
    }
  }
}

template <class J, int kCount>
__global__ void __launch_bounds__(kRowThreads)
    FoldRows(const __grid_constant__ J job, const __grid_constant__ Teams teams) {
  const Layout& layout = job.layout;
  const int64_t warp = ThreadIndex() / kWarp;
  Piece piece;
  int64_t vector;
  int rank = 0;
  int down = 1;
  if (warp < teams.piece_warps) {
    const int lane = threadIdx.x % kWarp;
    const int64_t number = warp / teams.stretches;
    piece = job.plan.PieceAt(layout, number);
    down = teams.down;
    rank = lane / teams.across;
    vector = (warp - number * teams.stretches.divisor() - rank) * teams.across + lane;
  } else {
    const int64_t thread = ThreadIndex() - teams.piece_warps * kWarp;
    const int64_t bag = thread / teams.vectors;
    if (bag >= teams.short_bags) return;
    piece = {bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
    if (piece.end - piece.begin > kShortRows) return;
    vector = thread - bag * teams.vectors.divisor();
  }
  const bool active = rank < down && vector < teams.vectors.divisor();
  Accumulator<J, kCount> sum(job);
  if (active) AddRows(sum, piece, vector * kCount, rank, down);
  sum.MergeLanes(rank, down, teams.across);
  if (!active || rank > 0) return;
  if (piece.slot >= 0) return sum.Keep(piece, vector * kCount);
  sum.Emit(piece.bag, vector * kCount, piece.begin, piece.end - piece.begin);
}

/// A spare word after every 32 keeps threads that are a power of two apart on different banks.
__device__ int Padded(int i) { return i + (i >> 5); }

template <class J>
__global__ void __launch_bounds__(kTileThreads) FoldTiles(const __grid_constant__ J job) {
  using Stored = typename J::Stored;
  __shared__ Stored staged[kTileElements + kTileElements / 32];
  const Layout& layout = job.layout;
  const Tile tile = job.plan.TileAt(layout, blockIdx.x);
  const int inner = layout.inner;
  const int size = (tile.end - tile.begin) * inner;
  const Stored* const from = job.x + tile.begin * inner + threadIdx.x;
  Stored loaded[kTileElements / kTileThreads];
#pragma unroll
  for (int i = 0; i < kTileElements / kTileThreads; ++i) {
    loaded[i] = i * kTileThreads + int(threadIdx.x) < size ? from[i * kTileThreads] : Stored();
  }
#pragma unroll
  for (int i = 0; i < kTileElements / kTileThreads; ++i) {
    staged[Padded(threadIdx.x) + Padded(i * kTileThreads)] = loaded[i];
  }
  __syncthreads();

  // Adds rows [0, length) from the tile's row `row` on, shared among `lanes` lanes.
  const auto fold = [&](int bag, int column, int row, int length, int rank, int lanes) {
    Accumulator<J, 1> sum(job);
    int at = (row + rank) * inner + column;
#pragma unroll 4
    for (int r = rank; r < length; r += lanes, at += lanes * inner) {
      sum.Add({staged[Padded(at)]}, sum.WeightsAt(tile.bag + bag, tile.begin + row + r, column), r);
    }
    sum.MergeLanes(rank, lanes, 1);
    return sum.states[0];
  };

  // The fewer the slices, the more lanes each gets. One that is too long for them waits for its
  // warp.
  const int slices = (tile.bag_end - tile.bag) * inner;
  const int lane_bits = Least(5, Greatest(0, __clz(slices) - __clz(kTileThreads)));
  const int lanes = 1 << lane_bits;
  const int rank = threadIdx.x & (lanes - 1);
  const int lane = threadIdx.x % kWarp;
  for (int first = 0; first < slices; first += kTileThreads >> lane_bits) {
    const int slice = first + (threadIdx.x >> lane_bits);
    const int bag = inner == 1 ? slice : slice / inner;
    const int column = slice - bag * inner;
    const int row = slice < slices ? layout.Begin(tile.bag + bag) - tile.begin : 0;
    const int length = slice < slices ? layout.Begin(tile.bag + bag + 1) - tile.begin - row : 0;
    const bool waits = layout.offsets && lanes < kWarp && length > 2 * kShortRows * lanes;
    Accumulator<J, 1> sum(job);
    sum.states[0] = fold(bag, column, row, waits ? 0 : length, rank, lanes);
    for (unsigned todo = __ballot_sync(kAllLanes, waits && rank == 0); todo; todo &= todo - 1) {
      const int owner = __ffs(todo) - 1;
      const auto of = [&](auto value, int source) { return __shfl_sync(kAllLanes, value, source); };
      const auto state =
          fold(of(bag, owner), of(column, owner), of(row, owner), of(length, owner), lane, kWarp);
#pragma unroll
      for (int f = 0; f < J::kFields; ++f) {
        const auto field = of(state.field[f], 0);
        if (lane == owner) sum.states[0].field[f] = field;
      }
    }
    if (slice < slices && rank == 0) sum.Emit(tile.bag + bag, column, tile.begin + row, length);
  }
}

/// Each slice of the cuts [first_cut, first_cut + cuts) gets 2^down_bits threads of a block.
template <class J>
__global__ void __launch_bounds__(kJoinThreads)
    JoinPieces(const __grid_constant__ J job, int64_t first_cut, int64_t cuts, int down_bits) {
  using State = typename J::State;
  __shared__ State tree[kJoinThreads];
  const int64_t inner = job.layout.inner;
  const int across = blockDim.x >> down_bits;
  const int rank = threadIdx.x / across;
  const int64_t slice = int64_t{blockIdx.x} * across + threadIdx.x % across;
  const int64_t column = slice % inner;
  const bool active = slice < cuts * inner;
  const Cut cut = active ? job.plan.CutAt(job.layout, first_cut + slice / inner) : Cut{};
  const int64_t plane = job.plan.slots * inner;
  const auto* const kept = job.partials + cut.slot * inner + column;
  Accumulator<J, 1> sum(job);
  State& state = sum.states[0];
#pragma unroll 4
  for (int64_t piece = rank; piece < cut.pieces; piece += 1 << down_bits) {
    State next;
#pragma unroll
    for (int f = 0; f < J::kFields; ++f) next.field[f] = kept[f * plane + piece * inner];
    state = job.reducer.Merge(state, next);
  }
  for (int half = 1 << down_bits >> 1; half > 0; half /= 2) {
    if (rank >= half && rank < 2 * half) tree[threadIdx.x] = state;
    __syncthreads();
    if (rank < half) state = job.reducer.Merge(state, tree[threadIdx.x + half * across]);
  }
  if (!active || rank > 0) return;
  int64_t skipped = 0;
  if constexpr (IsIndexed(J::kFold)) {
    const auto number = static_cast<int64_t>(state.field[1]);
    skipped = number * job.plan.piece_rows;
    state.field[1] = kept[2 * plane + number * inner];
  }
  const int64_t begin = job.layout.Begin(cut.bag);
  sum.Emit(cut.bag, column, begin, job.layout.Begin(cut.bag + 1) - begin, skipped);
}

template <class J>
void Join(const Stream& stream, const J& job, int64_t first_cut, int64_t cuts, int64_t pieces) {
  const int down_bits = Least(BitsFor(CeilDiv(pieces, 8)), BitsFor(kJoinThreads));
  const int threads = Least(kJoinThreads, Greatest(256, 8 << down_bits));
  Queue(stream, JoinPieces<J>, CeilDiv(cuts * job.layout.inner, threads >> down_bits), threads, job,
        first_cut, cuts, down_bits);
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

  // A warp reads a cache line of a row, and as many rows at once as its lanes allow. Where rows do
  // not start on lines it reads as far along as it can, so that fewer lines are shared.
  const int64_t vectors = wide ? layout.inner / kCount : layout.inner;
  const int64_t stretches = CeilDiv(vectors, wide && vectors % 8 == 0 ? 8 : kWarp);
  const int across = static_cast<int>(CeilDiv(vectors, stretches));
  const int down = kWarp / across;
  const int64_t loads = Least<int64_t>(
      wide ? (down == 1 ? 128 : 64) : 256,
      Greatest<int64_t>(32, PowerOfTwoAtLeast(layout.rows * vectors / kBusyThreads)));
  // A tile of equal bags has a whole number of them for each thread, where it can.
  const int64_t round = layout.offsets ? 0 : kTileThreads * layout.longest;
  int64_t tile_rows = tiled ? kTileElements / layout.inner : 0;
  if (round > 0 && round <= tile_rows) tile_rows -= tile_rows % round;
  const Grain grain{tiled ? kTiledBagElements / layout.inner : kShortRows, tile_rows,
                    Greatest(loads * down, CeilDiv(layout.longest, kMostPieces))};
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
  static_cast<Settings<T>&>(job.reducer) = SettingsOf<T>(kernel.options);

  const bool all_long = !layout.offsets && plan.pieces > 0;
  const Teams teams{across,
                    down,
                    Divider(stretches),
                    Divider(vectors),
                    plan.pieces * stretches,
                    tiled || all_long ? 0 : layout.bags};
  Queue(stream, wide ? FoldRows<J, kCount> : FoldRows<J, 1>,
        CeilDiv(teams.piece_warps * kWarp + teams.short_bags * vectors, kRowThreads), kRowThreads,
        job, teams);
  Queue(stream, FoldTiles<J>, plan.tiles, kTileThreads, job);
  const int64_t most = plan.most_pieces.divisor();
  Join(stream, job, 0, plan.heavy_cuts, most);
  Join(stream, job, plan.heavy_cuts, plan.cuts - plan.heavy_cuts, Least(most, Plan::kLightPieces));
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const FoldKernel& kernel) {
  const cuda::Stream stream(device);
  VisitFold(kernel, [&]<class B, class Stored>(B, Stored) {
    cuda::FoldAs<cuda::Job<B::kValue, Stored>>(stream, kernel);
  });
}

}  // namespace sheaf::detail
