// How a GPU goes through the members of bags, for the passes of walk.cu and attend.cu.
//
// A *team* of lanes takes one part of the columns of a bag, with a vector in each lane. It takes
// four members at a time. Each four lanes, a *quad*, are in one head, and each of them looks up one
// of the members and does what is needed once for it.
//
// A long bag is cut into the plan's pieces, which a second launch joins. Among few edges, where
// launches take longer than kernels, the teams of one block share it instead.
//
// A pass has a `State` for each column, which it can `Merge`, and these steps: `Start` for a bag,
// `Add` for four members, `Seal` for the states after the last, and `Keep` for those of a whole
// bag.
#pragma once

#include "sheaf/core/edges/kernels.h"
#include "sheaf/core/edges/policy.h"
#include "sheaf/core/kernel/cuda/instructions.cuh"
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda {

#include "sheaf/core/edges/passes.inc"

inline constexpr int kQuad = 4;

/// What a traversal goes through.
struct TraversalInput {
  Layout layout;
  int64_t heads, width;
  const int64_t* places;  ///< As in a WalkKernel.
  bool adds_loops;        ///< Each bag gets a last member, which is its own row.
  bool skips_loops;       ///< No other member counts that is.
  bool has_rounds;  ///< It is worth going through the members again for each part of the columns.
};

/// How the teams are laid out. A unit of work has a team for each part. The units are the slots
/// that the plan may have, and then the bags.
struct TeamGrid : TraversalInput {
  Plan plan;
  bool shares;    ///< There are no slots, and a block's teams share its long bags.
  int lane_bits;  ///< A team has 2^lane_bits lanes.
  Divider head_lanes;
  int64_t units, parts;
  /// Whether all the units take one part before any takes the next, so that it stays in the cache.
  bool in_rounds;
  Divider by_quicker;  ///< By the units if so, and otherwise by the parts.
};

/// Where a lane is in a row. One beyond the last column or head stands at the first. It reads like
/// the others, so that no branch parts the loads, but writes nothing.
struct LanePosition {
  int head, column;
  int head_lanes;
  bool is_real;
  bool reports;            ///< It is in the first quad of a real head.
  bool is_first, is_last;  ///< Of the stretches of a head that is too wide for a warp.
};

/// A lane's own among four members.
struct Member {
  uint32_t row = 0, place = 0;
  bool counts = false;
  bool is_added_loop = false;
};

/// One column of a matrix. An element's address takes one instruction, as the compiler is kept from
/// taking that of the first apart.
template <class T>
class Strided {
 public:
  __device__ Strided(const void* matrix, int64_t width, int column)
      : first_(reinterpret_cast<uint64_t>(matrix) + column * sizeof(T)), pitch_(width * sizeof(T)) {
    asm("" : "+l"(first_));
  }
  __device__ T* At(uint32_t row) const {
    return static_cast<T*>(__cvta_global_to_generic(first_ + uint64_t{row} * pitch_));
  }

 private:
  uint64_t first_;
  uint32_t pitch_;
};

/// The values of the quad's lanes.
template <class T>
__device__ __forceinline__ Vector<T, kQuad> OfQuad(T own) {
  Vector<T, kQuad> all;
#pragma unroll
  for (int i = 0; i < kQuad; ++i) all.at[i] = __shfl_sync(kAllLanes, own, i, kQuad);
  return all;
}

/// A bit for each of the quad's members that counts.
__device__ inline unsigned CountedInQuad(const Member& member) {
  return __ballot_sync(kAllLanes, member.counts) >> (threadIdx.x % kWarp / kQuad * kQuad) & 15;
}

/// The sum over a head's lanes, from the lanes `gap` apart on.
template <class T>
__device__ __forceinline__ T SumInHead(T part, const LanePosition& position, int gap = 1) {
#pragma unroll 1
  for (; gap < position.head_lanes; gap *= 2) part += __shfl_xor_sync(kAllLanes, part, gap);
  return part;
}

/// The same for the lane's own member, from parts for all four. Lanes trade half of theirs twice.
template <class T>
__device__ __forceinline__ T SumOfOwnInHead(const T (&parts)[kQuad], const LanePosition& position) {
  const auto trade = [](T lower, T upper, int gap) {
    const bool is_upper = threadIdx.x & gap;
    return (is_upper ? upper : lower) + __shfl_xor_sync(kAllLanes, is_upper ? lower : upper, gap);
  };
  const auto part = [&](int i) { return position.is_real ? parts[i] : 0; };
  const T first = trade(part(0), part(1), 1), second = trade(part(2), part(3), 1);
  return SumInHead(trade(first, second, 2), position, kQuad);
}

/// The vector at `column` of a row of a matrix.
template <class Stored, int kCount>
__device__ __forceinline__ auto WidenedAt(const void* matrix, int64_t width, int64_t row,
                                          int column) {
  const auto stored =
      Vector<Stored, kCount>::Load(static_cast<const Stored*>(matrix) + row * width + column);
  Vector<Widened<Stored>, kCount> values;
#pragma unroll
  for (int k = 0; k < kCount; ++k) values.at[k] = static_cast<Widened<Stored>>(stored.at[k]);
  return values;
}

/// Stores `value(k)` for each element of a vector, and tells the cache that it is not read soon.
template <class Stored, int kCount, class Value>
__device__ __forceinline__ void StoreAt(void* matrix, int64_t cell, const Value& value) {
  Vector<Stored, kCount> values;
#pragma unroll
  for (int k = 0; k < kCount; ++k) values.at[k] = static_cast<Stored>(value(k));
  Stored* const to = static_cast<Stored*>(matrix) + cell;
  if constexpr (sizeof(values) % sizeof(int4) == 0) {
    int4 words[sizeof(values) / sizeof(int4)];
    memcpy(words, &values, sizeof(values));
#pragma unroll
    for (size_t i = 0; i < sizeof(values) / sizeof(int4); ++i)
      __stcs(reinterpret_cast<int4*>(to) + i, words[i]);
  } else {
    values.Store(to);
  }
}

/// The state of a column that only adds up.
template <class T, int kCount>
struct Totals {
  template <class U>
  using In = Totals<U, kCount>;
  static constexpr int kFields = kCount;

  __device__ void Merge(const Totals& other) {
#pragma unroll
    for (int i = 0; i < kFields; ++i) fields[i] += other.fields[i];
  }

  T fields[Greatest(kFields, 1)] = {};
};

/// A state in another type.
template <class To, class From>
__device__ __forceinline__ To Converted(const From& from) {
  To to;
#pragma unroll
  for (int i = 0; i < From::kFields; ++i) to.fields[i] = from.fields[i];
  return to;
}

__device__ inline int LongestInWarp(int length) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kAllLanes, length);
#else
  for (int gap = kQuad; gap < kWarp; gap *= 2)
    length = Greatest(length, __shfl_xor_sync(kAllLanes, length, gap));
  return length;
#endif
}

/// Members of a bag, of which there is none if it is -1.
struct MemberRange {
  int32_t bag = -1;
  uint32_t begin = 0;
  int given = 0;
  bool ends_bag = false;
};

__device__ inline MemberRange RangeOf(const Layout& layout, int64_t bag, int64_t begin,
                                      int64_t end) {
  return {static_cast<int32_t>(bag), static_cast<uint32_t>(begin), static_cast<int>(end - begin),
          end == layout.offsets[bag + 1]};
}

/// A spare unit has no members, and neither has that of a long bag.
__device__ inline MemberRange RangeOfUnit(const TeamGrid& grid, int64_t unit) {
  const Layout& layout = grid.layout;
  const int64_t bag = unit - grid.plan.most.slots;
  if (bag < 0) {
    if (unit >= grid.plan.counted->slots) return {};
    const Piece piece = grid.plan.PieceAt(layout, unit);
    return RangeOf(layout, piece.bag, piece.begin, piece.end);
  }
  if (bag >= layout.bags) return {};
  const int64_t begin = layout.offsets[bag], end = layout.offsets[bag + 1];
  return end - begin <= grid.plan.piece_rows ? RangeOf(layout, bag, begin, end) : MemberRange{};
}

/// The teams of a warp keep step. Each looks its next members up while it reads the rows of these.
template <class Pass>
__device__ __forceinline__ void GoThrough(const TeamGrid& grid, const MemberRange& range,
                                          Pass& pass) {
  const int length = range.given + (grid.adds_loops && range.ends_bag);
  const int longest = LongestInWarp(length);
  const auto look_up = [&](int number) {
    // Beyond the members, the row is one that is read anyway.
    Member member{grid.adds_loops ? static_cast<uint32_t>(Greatest(range.bag, 0)) : 0};
    if (number >= range.given) return member;
    const uint32_t at = range.begin + number;
    member.row = __ldg(grid.layout.members + at);
    member.place = Pass::kHasPlaces && grid.places ? __ldcs(grid.places + at) : at;
    return member;
  };
  int number = threadIdx.x % kQuad;
  Member next = look_up(number), later = look_up(number + kQuad);
  pass.Start(Greatest(range.bag, 0), range.bag >= 0, length);
#pragma unroll 1
  for (int done = 0; done < longest; done += kQuad, number += kQuad) {
    Member member = next;
    next = later;
    later = look_up(number + 2 * kQuad);
    member.is_added_loop = number >= range.given;
    member.counts = number < length && (member.is_added_loop || !grid.skips_loops ||
                                        member.row != uint32_t(range.bag));
    pass.Add(member, range.begin + number);
  }
}

/// The block's next long bag from `bag` on, of which this team gets its share.
__device__ inline MemberRange NextShare(const TeamGrid& grid, int64_t bag) {
  const Layout& layout = grid.layout;
  const int teams = blockDim.x >> grid.lane_bits, team = threadIdx.x >> grid.lane_bits;
  for (const int64_t end = Least(layout.bags, (bag & -teams) + teams); bag < end; ++bag) {
    const int64_t begin = layout.offsets[bag];
    const int length = layout.offsets[bag + 1] - begin;
    if (length > grid.plan.piece_rows)
      return RangeOf(layout, bag, begin + length * team / teams,
                     begin + length * (team + 1) / teams);
  }
  return {};
}

/// Gives the block's first team the states of all its teams.
template <class State, int kCount>
__device__ __forceinline__ void MergeTeams(const TeamGrid& grid, State (&states)[kCount]) {
  auto* const all = reinterpret_cast<State(*)[WalkPolicy::kThreads]>(SharedBytes());
  __syncthreads();
#pragma unroll 1
  for (unsigned half = WalkPolicy::kThreads / 2; half >= 1U << grid.lane_bits; half /= 2) {
#pragma unroll
    for (int k = 0; k < kCount && threadIdx.x >= half && threadIdx.x < 2 * half; ++k)
      all[k][threadIdx.x] = states[k];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kCount && threadIdx.x < half; ++k)
      states[k].Merge(all[k][threadIdx.x + half]);
  }
}

template <class Pass, class T = typename Pass::T>
__global__ void __launch_bounds__(WalkPolicy::kThreads,
                                  ResidentBlocks(Pass::kBlocks, WalkPolicy::kThreads))
    Walk(const __grid_constant__ typename Pass::Kernel kernel,
         const __grid_constant__ TeamGrid grid, T* partials) {
  using State = typename Pass::State;
  constexpr int kCount = Pass::kCount;
  const int lanes = 1 << grid.lane_bits, width = grid.width;
  const int64_t team = ThreadIndex() >> grid.lane_bits, slower = team / grid.by_quicker;
  const uint32_t quicker = team - slower * grid.by_quicker.divisor();
  const uint32_t part = grid.in_rounds ? slower : quicker;
  const uint32_t unit = part >= grid.parts ? grid.units : grid.in_rounds ? quicker : slower;
  const int lane = part * lanes + (threadIdx.x & (lanes - 1));
  const int head = lane / grid.head_lanes, head_lanes = grid.head_lanes.divisor();
  const int rank = lane - head * head_lanes;
#pragma unroll 1
  for (int stretch = 0; stretch < (Pass::kStretches ? width : 1); stretch += kWarp * kCount) {
    const int within = stretch + rank * kCount;
    const bool has_head = head < grid.heads, is_real = has_head && within < width;
    const LanePosition position{has_head ? head : 0,
                                is_real ? head * width + within : 0,
                                head_lanes,
                                is_real,
                                has_head && rank < kQuad,
                                !Pass::kStretches || stretch == 0,
                                !Pass::kStretches || width - stretch <= kWarp * kCount};
    MemberRange range = RangeOfUnit(grid, unit);
    // The team's own unit comes first, and then the bags that the block shares.
#pragma unroll 1
    for (bool is_shared = false;; is_shared = true) {
      Pass pass(kernel, position);
      GoThrough(grid, range, pass);
      if constexpr (State::kFields > 0) {
        State states[kCount];
        pass.Seal(states);
        if (is_shared) MergeTeams(grid, states);
        const bool keeps = is_real && range.bag >= 0 && (!is_shared || threadIdx.x < lanes);
        if (keeps && unit >= grid.plan.most.slots) {
          Pass::Keep(kernel, range.bag, position.head, position.column, states);
        } else if (keeps) {
#pragma unroll
          for (int i = 0; i < State::kFields; ++i) {
            const int64_t row = int64_t{unit} * State::kFields + i;
            StoreAt<T, kCount>(partials, row * grid.layout.inner + position.column,
                               [&](int k) { return states[k].fields[i]; });
          }
        }
      }
      if (!grid.shares) break;
      const int last = (WalkPolicy::kThreads >> grid.lane_bits) - 1;
      if (is_shared ? (range.bag & last) == last
                    : !__syncthreads_or(range.bag < 0 && unit < grid.layout.bags))
        break;
      range = NextShare(grid, is_shared ? range.bag + 1 : unit & ~last);
      if (range.bag < 0) break;
    }
  }
}

/// Joins the pieces of the bags that were cut. A light bag has a thread for each column, and a
/// heavy one a block for each warp's width of them.
template <class Pass, class T = typename Pass::T>
__global__ void __launch_bounds__(WalkPolicy::kJoinThreads)
    JoinWalks(const __grid_constant__ typename Pass::Kernel kernel,
              const __grid_constant__ TeamGrid grid, const T* partials, Divider by_inner) {
  using State = typename Pass::State;
  using Wide = typename State::template In<double>;
  const Layout& layout = grid.layout;
  const int64_t inner = layout.inner;
  const auto merged = [&](const CutBag& cut, int column, int first, int step) {
    Wide all;
#pragma unroll 4
    for (int64_t slot = cut.slot + first; slot < cut.slot + cut.pieces; slot += step) {
      Wide one;
#pragma unroll
      for (int i = 0; i < State::kFields; ++i)
        one.fields[i] = partials[(slot * State::kFields + i) * inner + column];
      all.Merge(one);
    }
    return all;
  };
  const auto keep = [&](const CutBag& cut, int column, const Wide& all) {
    const State states[] = {Converted<State>(all)};
    Pass::Keep(kernel, cut.bag, column / static_cast<int>(grid.width), column, states);
  };
  const Portions portions = grid.plan.exactly();
  for (int64_t i = ThreadIndex(); i < portions.cuts * inner; i += gridDim.x * blockDim.x) {
    const CutBag cut = grid.plan.CutAt(layout, i / by_inner);
    const int column = i - i / by_inner * inner;
    if (cut.pieces <= Portions::kLightPieces) keep(cut, column, merged(cut, column, 0, 1));
  }
  constexpr int kWarps = WalkPolicy::kJoinThreads / kWarp;
  auto* const of_warps = reinterpret_cast<Wide(*)[kWarp]>(SharedBytes());
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const int64_t stretches = CeilDiv(inner, kWarp), tasks = portions.heavy_cuts * stretches;
  for (int64_t task = gridDim.x - 1 - blockIdx.x; task < tasks; task += gridDim.x) {
    const CutBag cut = grid.plan.CutAt(layout, task / stretches, true);
    const int column = task % stretches * kWarp + lane;
    Wide all = of_warps[warp][lane] = column < inner ? merged(cut, column, warp, kWarps) : Wide();
    __syncthreads();
    if (warp == 0 && column < inner) {
#pragma unroll 1
      for (int other = 1; other < kWarps; ++other) all.Merge(of_warps[other][lane]);
      keep(cut, column, all);
    }
    __syncthreads();
  }
}

/// For lanes that read `count` elements of `bytes` each. Those of a head that `has_dots` are a
/// power of two in one warp.
inline TeamGrid GridFor(Device device, const TraversalInput& input, int count, int64_t bytes,
                        bool has_dots) {
  using Policy = WalkPolicy;
  const Layout& layout = input.layout;
  TeamGrid grid{input};
  grid.shares = layout.rows <= Policy::kFewEdges;
  grid.plan.piece_rows = Policy::kUnsharedRows;
  if (!grid.shares) grid.plan = PlanFor(layout, device, Policy::GpuGrain(layout));
  const int64_t quads = CeilDiv(input.width / count, kQuad);
  const int64_t head_lanes =
      has_dots ? Least<int64_t>(PowerOfTwoAtLeast(quads) * kQuad, kWarp) : quads * kQuad;
  const int64_t lanes = input.heads * head_lanes;
  grid.in_rounds = grid.shares || input.has_rounds;
  const int64_t line =
      (grid.in_rounds ? Policy::kRoundBytes : Policy::kLineBytes) / (count * bytes);
  grid.lane_bits = BitsFor(
      Greatest<int64_t>(Least<int64_t>(Least(lanes, line), kWarp), has_dots ? head_lanes : kQuad));
  grid.head_lanes = Divider(head_lanes);
  const int64_t in_block = Policy::kThreads >> grid.lane_bits;
  grid.units = CeilDiv(grid.plan.most.slots + layout.bags, in_block) * in_block;
  grid.parts = CeilDiv(lanes, 1 << grid.lane_bits);
  grid.by_quicker = Divider(grid.in_rounds ? grid.units : grid.parts);
  return grid;
}

/// `Joined` is a pass with the same states and Keep, so that passes can share a kernel.
template <class Pass, class Joined = Pass>
void Traverse(const Stream& stream, const typename Pass::Kernel& kernel,
              const TraversalInput& input) {
  using Policy = WalkPolicy;
  using State = typename Pass::State;
  const int64_t inner = input.layout.inner;
  const TeamGrid grid =
      GridFor(stream.device(), input, Pass::kCount, sizeof(typename Pass::Stored), Pass::kHasDots);
  const Scratch<typename Pass::T> partials(stream.device(),
                                           grid.plan.most.slots * State::kFields * inner);
  Queue(stream, Walk<Pass>, (grid.units * grid.parts << grid.lane_bits) / Policy::kThreads,
        {Policy::kThreads, grid.shares ? Policy::kThreads * Pass::kCount * sizeof(State) : 0},
        kernel, grid, partials.data());
  if constexpr (State::kFields > 0) {
    Queue(stream, JoinWalks<Joined>,
          Least(grid.plan.most.cuts * CeilDiv(inner, kWarp), Policy::kJoinBlocks),
          {Policy::kJoinThreads, Policy::kJoinThreads * State::kFields * sizeof(double)}, kernel,
          grid, partials.data(), Divider(inner));
  }
}

}  // namespace sheaf::detail::cuda
