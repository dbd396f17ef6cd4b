// A task is a tile of short bags or a piece of a long one. It goes through a bag's members once for
// each few vectors of a head, whose sums stay in registers.
#include <vector>

#include "sheaf/core/edges/kernels.h"
#include "sheaf/core/edges/policy.h"
#include "sheaf/tensor/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/edges/cpu/walk.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/edges/passes.inc"

/// Some members of a bag, and the rows where their sums go.
template <class T>
struct MemberRange {
  Piece piece;
  T *sums, *second_sums;
};

/// Mends a range's dots, and its sums if they are those of a whole bag.
template <class T>
HWY_NOINLINE void Mend(const WalkKernel& kernel, const MemberRange<T>& range) {
  const Piece& piece = range.piece;
  for (int64_t c = 0; SumsOf(kernel.pass) > 0 && piece.slot < 0 && c < kernel.layout.inner; ++c)
    range.sums[c] = kernel.MendedSum<T>(range.sums[c], piece.bag, c);
  for (int64_t member = piece.begin; HasDots(kernel.pass) && member < piece.end; ++member) {
    const int64_t row = kernel.layout.members[member];
    T* const dots = static_cast<T*>(kernel.dots) + kernel.PlaceOf(member) * kernel.heads;
    for (int64_t head = 0; head < kernel.heads && !kernel.Hides(piece.bag, member, row); ++head)
      dots[head] = kernel.MendedDot<T>(dots[head], row, piece.bag, head);
  }
}

/// Walks `kVectors` vectors from `column` on, each of `lanes` lanes. They are within one head, or
/// else each lane `kIsHead`. `probe` stays 0 for as long as all the results are finite.
template <WalkPass kPass, int kVectors, bool kIsHead, class T>
HWY_INLINE void WalkColumns(const WalkKernel& kernel, const MemberRange<T>& range, int64_t head,
                            int64_t column, Pack<T>& probe, int64_t lanes = Pack<T>::kLanes) {
  using V = Pack<T>;
  const Piece& piece = range.piece;
  const int64_t inner = kernel.layout.inner;
  const int64_t* const members = kernel.layout.members;
  const T* const others = static_cast<const T*>(kernel.others) + column;
  const T* const weights = static_cast<const T*>(kernel.weights);
  const auto at = [&](const void* row, int64_t first, int k) SHEAF_IN_LANES {
    return V::Load(static_cast<const T*>(row) + first + column + k * V::kLanes, lanes);
  };
  const V slope = kernel.slope;
  constexpr bool kConvolves = kPass == WalkPass::Convolution;
  const T scale =
      kConvolves ? kernel.OrOne<T>(kernel.bag_factors, piece.bag) : static_cast<T>(kernel.scale);
  Walker<kPass, V> walkers[kVectors];
#pragma GCC unroll 8
  for (int k = 0; k < kVectors; ++k) {
    if (kPass > WalkPass::Convolution) walkers[k].own = at(kernel.own, piece.bag * inner, k);
    if (Rectifies(kPass) && kernel.vector) walkers[k].vector = at(kernel.vector, 0, k);
  }
  for (int64_t member = piece.begin; member < piece.end; ++member) {
    const T* const other = others + members[member] * inner;
    const int64_t ahead = std::min(member + WalkPolicy::kRowsAhead, kernel.layout.rows - 1);
    const T* const later = others + members[ahead] * inner;
    const int64_t cell = kernel.PlaceOf(member) * kernel.heads + head;
    if (kernel.places && column == 0) {
      const int64_t later_cell = kernel.places[ahead] * kernel.heads;
      if (weights) __builtin_prefetch(weights + later_cell);
      if (HasDots(kPass)) __builtin_prefetch(static_cast<T*>(kernel.dots) + later_cell, 1);
    }
    V weight = 1;
    if (SumsOf(kPass) > 0 && weights)
      weight = kIsHead ? V::Load(weights + cell, lanes) : V(weights[cell]);
    if constexpr (kConvolves) {
      if (kernel.Skips(piece.bag, members[member])) continue;
      weight = weight * kernel.OrOne<T>(kernel.row_factors, members[member]);
    }
    V dot = 0;
#pragma GCC unroll 8
    for (int k = 0; k < kVectors; ++k) {
      if (k * sizeof(V) % 64 == 0) __builtin_prefetch(later + k * V::kLanes, 0, 2);
      dot = walkers[k].Add(V::Load(other + k * V::kLanes, lanes), weight, slope, dot);
    }
    if constexpr (HasDots(kPass)) {
      T* const out = static_cast<T*>(kernel.dots) + cell;
      if (kernel.Hides(piece.bag, member, members[member])) {
        std::fill_n(out, kIsHead ? lanes : 1, -std::numeric_limits<T>::infinity());
      } else if (kIsHead) {
        (dot * scale).Store(out, lanes);
        probe = probe + dot * scale * 0;
      } else {
        const T part = hn::GetLane(hn::SumOfLanes(typename V::Tag(), dot.raw)) * scale;
        *out = column == head * kernel.width ? part : *out + part;
        probe = probe + V(*out) * 0;
      }
    }
  }
  if (SumsOf(kPass) == 0) return;
  const bool adds_rest = kConvolves && kernel.IsFirst(piece);
#pragma GCC unroll 8
  for (int k = 0; k < kVectors; ++k) {
    if (adds_rest && kernel.own)
      walkers[k].Add(at(kernel.own, piece.bag * inner, k), kernel.LoopWeight<T>(piece.bag), slope,
                     0);
    const V bias = adds_rest && kernel.bias ? at(kernel.bias, 0, k) : V(0);
    const int64_t to = column + k * V::kLanes;
    const V sum = walkers[k].Sum(scale, bias);
    sum.Store(range.sums + to, lanes);
    probe = probe + sum * 0;
    if (SumsOf(kPass) > 1) (walkers[k].second_sum * scale).Store(range.second_sums + to, lanes);
  }
}

template <WalkPass kPass, class T>
void WalkRange(const WalkKernel& kernel, const MemberRange<T>& range) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  Pack<T> probe = 0;
  for (int64_t head = 0; kernel.width == 1 && head < kernel.heads; head += kLanes) {
    WalkColumns<kPass, 1, true>(kernel, range, head, head, probe,
                                std::min(kLanes, kernel.heads - head));
  }
  for (int64_t head = 0, column = 0; kernel.width > 1 && head < kernel.heads; ++head) {
    const int64_t end = (head + 1) * kernel.width;
    if constexpr (kLanes > 1) {
      constexpr int kMost = kPass <= WalkPass::Convolution || SumsOf(kPass) == 0 ? 8 : 4;
      for (; column + kMost * kLanes <= end; column += kMost * kLanes)
        WalkColumns<kPass, kMost, false>(kernel, range, head, column, probe);
      for (; column + 2 * kLanes <= end; column += 2 * kLanes)
        WalkColumns<kPass, 2, false>(kernel, range, head, column, probe);
    }
    for (; column < end; column = std::min(column + kLanes, end))
      WalkColumns<kPass, 1, false>(kernel, range, head, column, probe, end - column);
  }
  if (!Rectifies(kPass) && !All(IsNumber(probe))) Mend(kernel, range);
}

/// Adds up the pieces of each cut bag. A slot of `partials` has a row for each of a column's sums.
template <class T>
void JoinPieces(const WalkKernel& kernel, const Plan& plan, const T* partials) {
  const int64_t inner = kernel.layout.inner;
  const int64_t pitch = SumsOf(kernel.pass) * inner;
  ParallelFor(plan.most.cuts, plan.most.slots * pitch, [&](int64_t i) {
    const CutBag cut = plan.CutAt(kernel.layout, i);
    std::vector<double> totals(pitch);
    for (int64_t slot = cut.slot; slot < cut.slot + cut.pieces; ++slot) {
      for (int64_t c = 0; c < pitch; ++c) totals[c] += partials[slot * pitch + c];
    }
    for (int64_t c = 0; c < pitch; ++c) {
      T* const out = static_cast<T*>(c < inner ? kernel.sums : kernel.second_sums);
      out[cut.bag * inner + c % inner] = kernel.MendedSum<T>(static_cast<T>(totals[c]), cut.bag, c);
    }
  });
}

template <class T>
void WalkAll(const WalkKernel& kernel, void (*walk)(const WalkKernel&, const MemberRange<T>&)) {
  const Layout& layout = kernel.layout;
  const int64_t inner = layout.inner;
  const int sums = SumsOf(kernel.pass);
  const Plan plan = PlanFor(layout, Device::Cpu(), WalkPolicy::CpuGrain(layout));
  const Scratch<T> partials(Device::Cpu(), plan.most.slots * sums * inner);
  const auto row = [&](void* rows, int64_t number) {
    return rows ? static_cast<T*>(rows) + number * inner : nullptr;
  };
  const int64_t work = (layout.rows + layout.bags) * (inner + Pack<T>::kLanes);
  ParallelFor(plan.most.tiles + plan.most.slots, work, [&](int64_t task) {
    if (const int64_t slot = task - plan.most.tiles; slot >= 0) {
      return walk(kernel, {plan.PieceAt(layout, slot), row(partials.data(), slot * sums),
                           row(partials.data(), slot * sums + sums / 2)});
    }
    const Tile tile = plan.TileAt(layout, task);
    for (int64_t bag = tile.bag; bag < tile.bag_end; ++bag) {
      walk(kernel, {{bag, layout.offsets[bag], layout.offsets[bag + 1], -1},
                    row(kernel.sums, bag),
                    row(kernel.second_sums, bag)});
    }
  });
  JoinPieces(kernel, plan, partials.data());
}

}  // namespace

void RunWalk(const WalkKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    VisitPass(kernel.pass, [&]<class P>(P) { WalkAll<T>(kernel, WalkRange<P::value, T>); });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunWalk);
void RunOnCpu(const WalkKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunWalk)(kernel); }

}  // namespace sheaf::detail
#endif
