// A row is cut into parts, which are its heads if the walk gives dots. A team of lanes takes one
// part of a short bag or of a piece of a long one. It has a vector of columns in each lane, and
// goes through the members in turn.
#include "sheaf/core/edges/kernels.h"
#include "sheaf/core/edges/policy.h"
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/core/edges/passes.inc"

/// How the teams are laid out. A unit of work has a team for each part. The units are the slots
/// that the plan may have, and then the bags.
struct Crew {
  int lane_bits;  ///< A team has 2^lane_bits lanes.
  int64_t part_width;
  Divider parts;
  Divider width;  ///< Of a head.
};

/// A unit's members, or a bag of -1 for a spare unit and for a bag that is cut.
__device__ Piece PieceOf(const Layout& layout, const Plan& plan, int64_t unit) {
  const Piece nothing{-1, 0, 0, -1};
  const int64_t bag = unit - plan.most.slots;
  if (bag < 0) return unit < plan.counted->slots ? plan.PieceAt(layout, unit) : nothing;
  if (bag >= layout.bags) return nothing;
  const Piece whole{bag, layout.offsets[bag], layout.offsets[bag + 1], -1};
  return whole.end - whole.begin <= plan.piece_rows ? whole : nothing;
}

/// Stores a vector in as few instructions as can be, and tells the cache that it is not read soon.
template <class T, int kCount>
__device__ __forceinline__ void StoreWhole(const Vector<T, kCount>& values, T* to) {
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

// Out of line, as they are seldom needed.
template <class Stored, class T>
SHEAF_RARE T SumAgain(const WalkKernel& kernel, T sum, int64_t bag, int64_t column) {
  return kernel.MendedSum<Stored>(sum, bag, column);
}

template <class Stored, class T>
SHEAF_RARE T DotAgain(const WalkKernel& kernel, T dot, int64_t row, int64_t bag, int64_t head) {
  return kernel.MendedDot<Stored>(dot, row, bag, head);
}

/// A lane's columns.
template <WalkPass kPass, class Stored, int kCount>
struct Columns {
  using T = Widened<Stored>;
  using Values = Vector<Stored, kCount>;
  static constexpr int kRows = WalkPolicy::kRowsAtOnce;
  static constexpr bool kConvolves = kPass == WalkPass::Convolution;

  template <class U>
  __device__ __forceinline__ Vector<U, kCount> Load(const void* rows, int64_t row) const {
    return Vector<U, kCount>::Load(static_cast<const U*>(rows) + row * kernel.layout.inner +
                                   column);
  }

  __device__ __forceinline__ void Start() {
    if (kConvolves) scale = kernel.OrOne<T>(kernel.bag_factors, piece.bag);
    if (kPass == WalkPass::Sums || (kConvolves && kernel.own == nullptr)) return;
    const Values own = Load<Stored>(kernel.own, piece.bag);
#pragma unroll
    for (int k = 0; k < kCount; ++k) walkers[k].own = static_cast<T>(own.at[k]);
    if (!Rectifies(kPass) || kernel.vector == nullptr) return;
    const auto vector = Load<T>(kernel.vector, 0);
#pragma unroll
    for (int k = 0; k < kCount; ++k) walkers[k].vector = vector.at[k];
  }

  /// A few members, and their dots over this lane's columns.
  struct Few {
    int64_t rows[kRows], places[kRows];
    T dots[kRows];
  };

  /// Adds the first few of the `left` members from `first` on, of which there is at least one.
  __device__ __forceinline__ void Add(int64_t first, int left, Few& few) {
    Values others[kRows];
    T weights[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      few.places[i] = first + Least(i, left - 1);
      few.rows[i] = kernel.layout.members[few.places[i]];
      weights[i] = 1;
    }
    if (kernel.places != nullptr) {
#pragma unroll
      for (int64_t& place : few.places) place = kernel.places[place];
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) others[i] = Load<Stored>(kernel.others, few.rows[i]);
    if (SumsOf(kPass) > 0 && kernel.weights != nullptr) {
      const T* const of_head = static_cast<const T*>(kernel.weights) + head;
#pragma unroll
      for (int i = 0; i < kRows; ++i) weights[i] = of_head[few.places[i] * kernel.heads];
    }
    if (kConvolves && kernel.row_factors != nullptr) {
#pragma unroll
      for (int i = 0; i < kRows; ++i)
        weights[i] *= static_cast<const T*>(kernel.row_factors)[few.rows[i]];
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const bool counts = i < left && !(kConvolves && kernel.Skips(piece.bag, few.rows[i]));
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        const auto other = static_cast<T>(others[i].at[k]);
        if (counts) few.dots[i] = walkers[k].Add(other, weights[i], slope, few.dots[i]);
      }
    }
  }

  /// Adds a member's dot over a stretch to that over the stretches before.
  __device__ __forceinline__ void AddDot(T dot, int64_t member, int64_t row, int64_t place) const {
    T& out = static_cast<T*>(kernel.dots)[place * kernel.heads + head];
    dot = (is_first ? 0 : out) + dot * scale;
    if (kernel.Hides(piece.bag, member, row)) {
      dot = -Infinity<T>();
    } else if (!Rectifies(kPass) && is_last && !isfinite(dot)) {
      dot = DotAgain<Stored>(kernel, dot, row, piece.bag, head);
    }
    out = dot;
  }

  /// Adds up the team's dots. Each of its first lanes then stores one.
  __device__ __forceinline__ void KeepDots(int64_t first, int left, Few& few, int lanes,
                                           int rank) const {
    for (int gap = 1; gap < lanes; gap *= 2) {
#pragma unroll
      for (T& dot : few.dots) dot += __shfl_xor_sync(kAllLanes, dot, gap);
    }
#pragma unroll 1
    for (int own = rank; own < Least(left, kRows); own += active_lanes) {
      T dot = 0;
      int64_t row = 0, place = 0;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        if (i == own) dot = few.dots[i], row = few.rows[i], place = few.places[i];
      }
      AddDot(dot, first + own, row, place);
    }
  }

  /// Stores the sums in their rows, or in the piece's slot.
  __device__ __forceinline__ void Finish(T* partials) {
    const int64_t inner = kernel.layout.inner;
    const bool adds_rest = kConvolves && kernel.IsFirst(piece);
    if (adds_rest && kernel.own != nullptr) {
      const T weight = kernel.LoopWeight<T>(piece.bag);
#pragma unroll
      for (auto& walker : walkers) walker.Add(walker.own, weight, slope, 0);
    }
    const Values bias =
        adds_rest && kernel.bias != nullptr ? Load<Stored>(kernel.bias, 0) : Values{};
    Vector<T, kCount> sums, second_sums;
    Values rounded;
    const bool is_whole = piece.slot < 0;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      sums.at[k] = walkers[k].Sum(scale, static_cast<T>(bias.at[k]));
      if (!Rectifies(kPass) && is_whole && !isfinite(sums.at[k]))
        sums.at[k] = SumAgain<Stored>(kernel, sums.at[k], piece.bag, column + k);
      second_sums.at[k] = walkers[k].second_sum * scale;
      rounded.at[k] = static_cast<Stored>(sums.at[k]);
    }
    const int64_t at = (is_whole ? piece.bag : piece.slot * SumsOf(kPass)) * inner + column;
    is_whole ? StoreWhole(rounded, static_cast<Stored*>(kernel.sums) + at)
             : StoreWhole(sums, partials + at);
    if constexpr (SumsOf(kPass) > 1)
      StoreWhole(second_sums,
                 (is_whole ? static_cast<T*>(kernel.second_sums) : partials + inner) + at);
  }

  const WalkKernel& kernel;
  Piece piece;
  int64_t head, column;
  int active_lanes;        ///< In the team, for this stretch.
  bool is_first, is_last;  ///< Of the head's stretches.
  T slope, scale;
  Walker<kPass, T> walkers[kCount] = {};
};

template <WalkPass kPass, class Stored, int kCount, class T = Widened<Stored>>
__global__ void __launch_bounds__(WalkPolicy::kThreads)
    Walk(const __grid_constant__ WalkKernel kernel, const __grid_constant__ Plan plan,
         const __grid_constant__ Crew crew, T slope, T scale, T* partials) {
  const int lanes = 1 << crew.lane_bits, rank = threadIdx.x & (lanes - 1);
  const int64_t team = ThreadIndex() >> crew.lane_bits;
  const int64_t unit = team / crew.parts, part = team - unit * crew.parts.divisor();
  const Piece piece = PieceOf(kernel.layout, plan, unit);
  // Only a head with dots can be too wide for one stretch.
  const int64_t span = HasDots(kPass) ? crew.part_width : 1;
  for (int64_t stretch = 0; stretch < span; stretch += lanes * kCount) {
    const int64_t within = stretch + rank * kCount, column = part * crew.part_width + within;
    const int64_t rest = crew.part_width - stretch;
    const bool is_active =
        piece.bag >= 0 && within < crew.part_width && column < kernel.layout.inner;
    Columns<kPass, Stored, kCount> columns{kernel,
                                           piece,
                                           HasDots(kPass) ? part : column / crew.width,
                                           column,
                                           static_cast<int>(Least<int64_t>(lanes, rest / kCount)),
                                           stretch == 0,
                                           rest <= lanes * kCount,
                                           slope,
                                           scale};
    if (is_active) columns.Start();
    int64_t first = piece.begin;
    int left = is_active ? static_cast<int>(piece.end - first) : 0;
    while (HasDots(kPass) ? __any_sync(kAllLanes, left > 0) : left > 0) {
      typename decltype(columns)::Few few = {};
      if (left > 0) columns.Add(first, left, few);
      if constexpr (HasDots(kPass)) columns.KeepDots(first, left, few, lanes, rank);
      first += WalkPolicy::kRowsAtOnce;
      left -= WalkPolicy::kRowsAtOnce;
    }
    if (SumsOf(kPass) > 0 && is_active) columns.Finish(partials);
    // Another lane may add to a dot in the next stretch.
    if (HasDots(kPass)) __syncwarp();
  }
}

/// Adds up the pieces of each cut bag. A block takes a warp's width of columns at a time.
template <class Stored, class T = Widened<Stored>>
__global__ void __launch_bounds__(WalkPolicy::kJoinThreads)
    JoinWalks(const __grid_constant__ WalkKernel kernel, const __grid_constant__ Plan plan,
              const T* partials) {
  constexpr int kWarps = WalkPolicy::kJoinThreads / kWarp;
  __shared__ double totals[kWarps][kWarp];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const int64_t inner = kernel.layout.inner, pitch = SumsOf(kernel.pass) * inner;
  const int64_t stretches = CeilDiv(pitch, kWarp);
  for (int64_t task = blockIdx.x; task < plan.counted->cuts * stretches; task += gridDim.x) {
    const CutBag cut = plan.CutAt(kernel.layout, task / stretches);
    const int64_t c = task % stretches * kWarp + lane;
    double total = 0;
#pragma unroll 8
    for (int64_t i = c < pitch ? warp : cut.pieces; i < cut.pieces; i += kWarps)
      total += partials[(cut.slot + i) * pitch + c];
    totals[warp][lane] = total;
    __syncthreads();
    if (warp == 0 && c < pitch) {
      for (int other = 1; other < kWarps; ++other) total += totals[other][lane];
      const T sum = kernel.MendedSum<Stored>(static_cast<T>(total), cut.bag, c);
      if (c < inner) {
        static_cast<Stored*>(kernel.sums)[cut.bag * inner + c] = static_cast<Stored>(sum);
      } else {
        static_cast<T*>(kernel.second_sums)[cut.bag * inner + c - inner] = sum;
      }
    }
    __syncthreads();
  }
}

/// For lanes that read `count` elements of `bytes` each at a time.
Crew CrewFor(const WalkKernel& kernel, int count, int64_t bytes) {
  const int64_t inner = kernel.layout.inner;
  const int64_t line = Least<int64_t>(WalkPolicy::kLineBytes / bytes, kWarp * count);
  const int64_t part_width = HasDots(kernel.pass) ? kernel.width : Least(inner, line);
  return {Least(BitsFor(part_width / count), BitsFor(kWarp)), part_width,
          Divider(CeilDiv(inner, part_width)), Divider(kernel.width)};
}

template <WalkPass kPass, class Stored>
void WalkAs(const Stream& stream, const WalkKernel& kernel) {
  using T = Widened<Stored>;
  constexpr int kCount = kPerVector<Stored>;
  const Layout& layout = kernel.layout;
  bool wide = kernel.width % kCount == 0;
  for (const void* rows :
       {kernel.others, kernel.own, kernel.vector, kernel.bias,
        static_cast<const void*>(kernel.sums), static_cast<const void*>(kernel.second_sums)})
    wide = wide && IsAligned(rows, 16);
  const Plan plan = PlanFor(layout, stream.device(), WalkPolicy::GpuGrain(layout));
  const int64_t pitch = SumsOf(kPass) * layout.inner;
  const Scratch<T> partials(stream.device(), plan.most.slots * pitch);
  const Crew crew = CrewFor(kernel, wide ? kCount : 1, sizeof(Stored));
  const int64_t teams = (plan.most.slots + layout.bags) * crew.parts.divisor();
  Queue(stream, wide ? Walk<kPass, Stored, kCount> : Walk<kPass, Stored, 1>,
        CeilDiv(teams << crew.lane_bits, WalkPolicy::kThreads), WalkPolicy::kThreads, kernel, plan,
        crew, static_cast<T>(kernel.slope), static_cast<T>(kernel.scale), partials.data());
  Queue(stream, JoinWalks<Stored>,
        Least(plan.most.cuts * CeilDiv(pitch, kWarp), WalkPolicy::kJoinBlocks),
        WalkPolicy::kJoinThreads, kernel, plan, partials.data());
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const WalkKernel& kernel) {
  const cuda::Stream stream(device);
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class Stored>(Stored) {
    VisitPass(kernel.pass, [&]<class P>(P) { cuda::WalkAs<P::value, Stored>(stream, kernel); });
  });
}

}  // namespace sheaf::detail
