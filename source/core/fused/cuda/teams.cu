// A GPU's team is a cache line across. For a piece it is a block; for a short bag it has as many
// threads down as suit the mean length. The teams of a block keep step, so one without a bag or
// beyond the last column runs too, but writes nothing.
#include <utility>

#include "sheaf/core/fused/team_kernels.h"
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/map/formula.h"
#include "sheaf/core/segment/finder.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

// clang-format off
#include "sheaf/core/map/formulas.inc"
#include "sheaf/core/fused/team_passes.inc"
// clang-format on

using Policy = TeamPolicy;
constexpr int kThreads = Policy::kThreads;
constexpr int kThreadBits = BitsFor(kThreads);
constexpr int kTotalBytes = 32;

/// The elements of a thread, where rows can be read in vectors.
template <class Stored>
constexpr int kWide = kPerVector<Widened<Stored>>;

/// Room for a total of each thread.
__device__ inline void* SharedTotals() {
  __shared__ __align__(16) char totals[kThreads * kTotalBytes];
  return totals;
}

template <int kCount, class S>
SHEAF_LANES auto LoadWidened(const S* from) {
  const auto stored = Vector<S, kCount>::Load(from);
  return Bundle<Widened<S>, kCount>::Of(
      [&](int k) { return static_cast<Widened<S>>(stored.at[k]); });
}

template <class S, class T, int kCount>
SHEAF_LANES void StoreRounded(S* to, const Bundle<T, kCount>& values) {
  Vector<S, kCount> stored;
#pragma unroll
  for (int k = 0; k < kCount; ++k) stored.at[k] = S(values[k]);
  stored.Store(to);
}

template <class T, int kElements>
struct Team : Assignment {
  using V = T;
  static constexpr int kCount = kElements;

  SHEAF_LANES int64_t RowOf(int64_t member) const { return members ? members[member] : member; }

  template <class Make>
  SHEAF_LANES auto Each(const Make& make) const {
    return Bundle<decltype(make(0)), kCount>::Of(make);
  }
  template <class S>
  SHEAF_LANES Bundle<T, kCount> Load(const S* from) const {
    return LoadWidened<kCount>(from);
  }
  template <class S>
  SHEAF_LANES void Keep(S* to, const Bundle<T, kCount>& values) const {
    if (is_real && rank == 0) StoreRounded(to, values);
  }
  SHEAF_LANES void KeepOne(T* to, T value) const {
    if (is_real && rank == 0) *to = value;
  }
  SHEAF_LANES bool IsAnywhere(bool condition) const {
    return across * down > kWarp ? __syncthreads_or(condition) : __any_sync(kAllLanes, condition);
  }

  /// Calls `use(row, read(row))` for this thread's rows, with several reads in flight.
  template <class Read, class Use>
  SHEAF_LANES void Visit(const Read& read, const Use& use) const {
    using In = decltype(read(0));
    constexpr int kLoads = sizeof(In) <= 32 ? 4 : 1;
    const auto count = static_cast<int>(end - begin);
#pragma unroll 1
    for (int r = rank; r < count; r += kLoads * down) {
      const auto rows = Bundle<int64_t, kLoads>::Of(
          [&](int i) { return RowOf(begin + Least(r + i * down, count - 1)); });
      const auto in = Bundle<In, kLoads>::Of([&](int i) { return read(rows[i]); });
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        if (r + i * down < count) use(rows[i], in[i]);
      }
    }
  }

  template <class Total, class Read, class Term>
  SHEAF_LANES Total Fold(Total total, const Read& read, const Term& term) const {
    static_assert(sizeof(Total) <= kTotalBytes);
    Visit(read, [&](int64_t /*row*/, const auto& in) { total = total + term(in); });
    const int size = across * down;
    for (int gap = across; gap < Least(size, kWarp); gap *= 2)
      total = total + FromLane(total, Lane() ^ gap);
    if (size <= kWarp) return total;
    auto* const totals = static_cast<Total*>(SharedTotals());
    __syncthreads();
    if (Lane() < across) totals[threadIdx.x] = total;
    __syncthreads();
    const Total* const own = totals + (threadIdx.x & -size) + (threadIdx.x & (across - 1));
    total = own[0];
#pragma unroll 1
    for (int other = kWarp; other < size; other += kWarp) total = total + own[other];
    return total;
  }

  template <class S, class Read, class Value>
  SHEAF_LANES void Write(S* out, const Read& read, const Value& value) const {
    if (!is_real) return;
    Visit(read, [&](int64_t row, const auto& in) {
      StoreRounded(out + row * inner + column, value(in));
    });
  }

  const int64_t* members;
  int64_t inner, head, column;
  int across, down;  ///< Its threads; both are powers of two.
  int rank;          ///< This thread's place down.
  bool is_real;
};

/// How a launch lays its teams out.
struct Teams {
  Stage stage;
  int across_bits;
  Divider stretches;     ///< Of a team's columns, in a row.
  int64_t piece_blocks;  ///< These come first, and then the blocks for short bags.
  int short_bits;        ///< A short bag's team has 2 to this power of threads.
  int64_t short_rows;
  Divider width;
};

template <template <class, class> class Pass, class Stored, int kCount, class Kernel>
__global__ void __launch_bounds__(kThreads, 2)
    RunTeams(const __grid_constant__ Kernel kernel, const __grid_constant__ Plan plan,
             const __grid_constant__ Teams teams, Widened<Stored>* states) {
  using Own = Team<Widened<Stored>, kCount>;
  const Layout& layout = kernel.layout;
  const bool takes_pieces = blockIdx.x < teams.piece_blocks;
  const int size_bits = takes_pieces ? kThreadBits : teams.short_bits;
  int64_t number = takes_pieces ? int64_t{blockIdx.x}
                                : (ThreadIndex() - teams.piece_blocks * kThreads) >> size_bits;
#pragma unroll 1
  do {
    const int64_t unit = number / teams.stretches;
    if (takes_pieces && unit >= Assignment::CountOf(plan.exactly(), teams.stage)) return;
    Assignment rows = takes_pieces ? Assignment::Of(layout, plan, teams.stage, unit)
                                   : Assignment::Whole(layout, Least(unit, layout.bags - 1));
    const bool has_bag = takes_pieces || (unit < layout.bags && rows.length <= teams.short_rows);
    if (!has_bag) rows.end = rows.begin;
    const int across = 1 << teams.across_bits;
    const int64_t wanted =
        ((number - unit * teams.stretches.divisor()) * across + (threadIdx.x & (across - 1))) *
        kCount;
    const int64_t column = Least(wanted, layout.inner - kCount);
    const Own team{rows,
                   teams.stage == Stage::Join ? nullptr : layout.members,
                   layout.inner,
                   column / teams.width,
                   column,
                   across,
                   1 << (size_bits - teams.across_bits),
                   static_cast<int>(threadIdx.x & ((1 << size_bits) - 1)) >> teams.across_bits,
                   has_bag && wanted == column};
    RunStage<Pass<Stored, Own>>(team, kernel, teams.stage, states, plan.piece_rows);
    number += teams.piece_blocks;
  } while (takes_pieces);
}

template <template <class, class> class Pass, class Stored, int kCount, class Kernel>
void QueueStages(const Stream& stream, const Kernel& kernel, bool writes) {
  using T = Widened<Stored>;
  const Layout& layout = kernel.layout;
  const int64_t vectors = layout.inner / kCount;
  const int across_bits = BitsFor(
      Least<int64_t>(vectors, Least<int64_t>(Policy::kLineBytes / sizeof(Stored) / kCount, kWarp)));
  const int most_down_bits = kThreadBits - across_bits;
  const int64_t piece_rows = Policy::kPieceLoads << most_down_bits;
  const int down_bits =
      kernel.keeps_bags_whole
          ? most_down_bits
          : Least(BitsFor(CeilDiv(layout.rows / layout.bags, Policy::kUsualLoads)), most_down_bits);
  const int64_t short_rows =
      kernel.keeps_bags_whole ? layout.rows : Least(Policy::kShortLoads << down_bits, piece_rows);
  const Plan plan = kernel.keeps_bags_whole
                        ? Plan{}
                        : PlanFor(layout, stream.device(), {short_rows, 0, piece_rows});
  const Scratch<T> states(stream.device(),
                          plan.most.slots * Pass<Stored, Team<T, kCount>>::kFields * layout.inner);
  for (const Stage stage : {Stage::Summarize, Stage::Join, Stage::Write}) {
    if (stage == Stage::Write && !writes) break;
    const int bits = stage == Stage::Join && plan.most.cuts <= Policy::kFewCuts ? 0 : across_bits;
    const int64_t stretches = CeilDiv(vectors, 1 << bits);
    const int64_t most = Assignment::CountOf(plan.most, stage) * stretches;
    const bool are_long = stage != Stage::Join && layout.rows / layout.bags > short_rows;
    const int64_t filled = are_long ? layout.rows / piece_rows * stretches : 0;
    const Teams teams{stage,
                      bits,
                      Divider(stretches),
                      layout.offsets ? Least(most, Greatest(filled, Policy::kSpareBlocks)) : most,
                      across_bits + down_bits,
                      short_rows,
                      Divider(kernel.width)};
    const int64_t short_teams =
        stage == Stage::Summarize && plan.has_short_bags ? layout.bags * stretches : 0;
    Queue(stream, RunTeams<Pass, Stored, kCount, Kernel>,
          teams.piece_blocks + CeilDiv(short_teams << teams.short_bits, kThreads), kThreads, kernel,
          plan, teams, states.data());
  }
}

/// Whether heads and the tensors at `addresses` can be read in vectors.
template <class Stored>
bool IsWide(const TeamKernel& kernel, std::initializer_list<const void*> addresses) {
  bool is_wide = kernel.width % kWide<Stored> == 0 && IsAligned(kernel.x, 16);
  for (const void* address : addresses) is_wide = is_wide && IsAligned(address, 16);
  return is_wide;
}

template <template <class, class> class Pass, class Kernel>
void RunPass(Device device, const Kernel& kernel, bool writes,
             std::initializer_list<const void*> addresses) {
  const Stream stream(device);
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class Stored>(Stored) {
    IsWide<Stored>(kernel, addresses)
        ? QueueStages<Pass, Stored, kWide<Stored>>(stream, kernel, writes)
        : QueueStages<Pass, Stored, 1>(stream, kernel, writes);
  });
}

/// Each head of a row has 2^lane_bits lanes, or if x is shared the whole row has.
template <class Stored, int kCount>
__global__ void __launch_bounds__(kThreads)
    FindGradientsOfRows(const __grid_constant__ SoftmaxSumGradientKernel kernel, BagFinder finder,
                        Divider by_length, Divider teams_in_row, int lane_bits) {
  using T = Widened<Stored>;
  using Values = Bundle<T, kCount>;
  constexpr int kLoads = 2;
  const Layout& layout = kernel.layout;
  const int64_t team = ThreadIndex() >> lane_bits, number = team / teams_in_row;
  const int lanes = 1 << lane_bits, rank = threadIdx.x & (lanes - 1);
  const int64_t member = Least(number, layout.rows - 1), row = layout.RowOf(member);
  const int64_t bag = layout.owners.data ? layout.owners[row]
                      : finder.marks     ? finder.BagOf(member)
                      : finder.offsets   ? finder.Bisect(member, 0, finder.bags)
                                         : member / by_length;
  const int64_t first_head = team - number * teams_in_row.divisor(), width = kernel.width;
  const int64_t first = (row * teams_in_row.divisor() + first_head) * width;
  const auto* const x = static_cast<const Stored*>(kernel.x) + first;
#pragma unroll 1
  for (int64_t turn = 0; turn < (kernel.shares_x ? kernel.heads : 1); ++turn) {
    const int64_t own = row * kernel.heads + first_head + turn;
    const int64_t of_bag = bag * kernel.heads + first_head + turn;
    const auto* const grad = static_cast<const Stored*>(kernel.grad) + of_bag * width;
    const auto* const means = static_cast<const T*>(kernel.means) + of_bag * width;
    const auto score = static_cast<T>(static_cast<const Stored*>(kernel.scores)[own]);
    T sum = 0;
#pragma unroll 1
    for (int64_t c = rank * kCount; c < width && number == member; c += kLoads * lanes * kCount) {
      Values values[kLoads] = {}, centres[kLoads] = {}, grads[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const int64_t at = Least(c + i * lanes * kCount, width - kCount);
        if (kernel.score_grad) values[i] = LoadWidened<kCount>(x + at);
        if (kernel.score_grad) centres[i] = LoadWidened<kCount>(means + at);
        grads[i] = LoadWidened<kCount>(grad + at);
      }
      const T weight = WeightOf<T>(score, static_cast<const T*>(kernel.norms) + of_bag * 2);
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const int64_t at = c + i * lanes * kCount;
        if (at >= width) break;
        const Values x_grad = Values::Of([&](int k) { return grads[i][k] * weight; });
#pragma unroll
        for (int k = 0; k < kCount; ++k)
          sum += HalfScoreGradient(values[i][k], centres[i][k], x_grad[k]);
        if (kernel.x_grad == nullptr) continue;
        Stored* const to = static_cast<Stored*>(kernel.x_grad) + first + at;
        StoreRounded(to, turn > 0 ? x_grad + LoadWidened<kCount>(to) : x_grad);
      }
    }
    for (int gap = 1; gap < lanes; gap *= 2) sum += __shfl_xor_sync(kAllLanes, sum, gap);
    if (kernel.score_grad && rank == 0 && number == member)
      static_cast<Stored*>(kernel.score_grad)[own] = Stored(2 * sum);
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const StandardizeKernel& kernel) {
  cuda::RunPass<cuda::StandardizePass>(
      device, kernel, kernel.out != nullptr,
      {kernel.weight, kernel.bias, kernel.mean_scale, kernel.moments, kernel.out});
}

void RunOnCuda(Device device, const StandardizeGradientKernel& kernel) {
  cuda::RunPass<cuda::StandardizeGradientPass>(
      device, kernel, kernel.out != nullptr,
      {kernel.weight, kernel.mean_scale, kernel.moments, kernel.out, kernel.grad, kernel.shares});
}

void RunOnCuda(Device device, const SoftmaxSumKernel& kernel) {
  cuda::RunPass<cuda::SoftmaxSumPass>(device, kernel, false, {kernel.out, kernel.means});
}

void RunOnCuda(Device device, const SoftmaxSumGradientKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const Layout& layout = kernel.layout;
  const BagFinder finder = layout.offsets && layout.rows > Policy::kSearchedRows
                               ? FinderFor(layout, device)
                               : BagFinder{nullptr, layout.offsets, layout.bags};
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class Stored>(Stored) {
    const bool is_wide = IsWide<Stored>(kernel, {kernel.grad, kernel.means, kernel.x_grad});
    const int64_t vectors = kernel.width / (is_wide ? kWide<Stored> : 1);
    const int lane_bits =
        BitsFor(Least<int64_t>(vectors > 4 ? CeilDiv(vectors, 2) : vectors, kWarp));
    const int64_t teams_in_row = kernel.shares_x ? 1 : kernel.heads;
    Queue(stream,
          is_wide ? FindGradientsOfRows<Stored, kWide<Stored>> : FindGradientsOfRows<Stored, 1>,
          CeilDiv(layout.rows * teams_in_row << lane_bits, kThreads), kThreads, kernel, finder,
          Divider(layout.longest), Divider(teams_in_row), lane_bits);
  });
}

}  // namespace sheaf::detail
