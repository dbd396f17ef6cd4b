// The CPU's team is a thread with a few vectors. A task is a tile of short bags or a piece of a
// long one, and takes its columns from left to right.
#include <utility>

#include "sheaf/core/fused/team_kernels.h"
#include "sheaf/core/map/cpu/blocks.h"
#include "sheaf/core/map/formula.h"
#include "sheaf/tensor/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/fused/cpu/teams.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

// clang-format off
#include "sheaf/core/map/formulas.inc"
#include "sheaf/core/fused/team_passes.inc"
// clang-format on

using Policy = TeamPolicy;

/// Where a team works.
struct Place : Assignment {
  int64_t RowOf(int64_t member) const { return members ? members[member] : member; }

  const int64_t* members;
  int64_t inner, head, column;
  int64_t columns;  ///< That are left in its head.
};

/// Several vectors are whole, and a single one need not be.
template <class T, int kVectors>
struct Team : Place {
  using V = Pack<T>;
  static constexpr int kCount = kVectors;

  HWY_INLINE int64_t lanes() const { return kCount > 1 ? V::kLanes : columns; }

  template <class Make>
  HWY_INLINE auto Each(const Make& make) const {
    return Bundle<decltype(make(0)), kCount>::Of(make);
  }
  HWY_INLINE auto Load(const T* from) const {
    return Each([&](int k) SHEAF_IN_LANES { return V::Load(from + k * V::kLanes, lanes()); });
  }
  HWY_INLINE void Keep(T* to, const Bundle<V, kCount>& values) const {
#pragma GCC unroll 4
    for (int k = 0; k < kCount; ++k) values[k].Store(to + k * V::kLanes, lanes());
  }
  HWY_INLINE void KeepOne(T* to, V value) const { *to = hn::GetLane(value.raw); }
  HWY_INLINE bool IsAnywhere(Mask<T> condition) const { return !All(!condition); }

  template <class Total, class Read, class Term>
  HWY_INLINE Total Fold(const Total& start, const Read& read, const Term& term) const {
    Total total = start;
    for (int64_t member = begin; member < end;) {
      Total group = start;
      for (const int64_t stop = std::min(member + Policy::kGroupRows, end); member < stop; ++member)
        group = group + term(read(RowOf(member)));
      total = total + group;
    }
    return total;
  }

  template <class Read, class Value>
  HWY_INLINE void Write(T* out, const Read& read, const Value& value) const {
    for (int64_t member = begin; member < end; ++member) {
      const int64_t row = RowOf(member);
      Keep(out + row * inner + column, value(read(row)));
    }
  }
};

template <class T>
HWY_INLINE void PrefetchLines(const void* tensor, int64_t first, int64_t count) {
  for (int64_t c = 0; tensor != nullptr && c < count; c += kPerLine<T>)
    __builtin_prefetch(static_cast<const T*>(tensor) + first + c, 0, 2);
}

/// What each kernel reads and writes in `count` columns of a row.
template <class T>
HWY_INLINE void PrefetchRow(const StandardizeKernel& kernel, int64_t row, int64_t column,
                            int64_t count) {
  PrefetchLines<T>(kernel.x, row * kernel.layout.inner + column, count);
  PrefetchLines<T>(kernel.out, row * kernel.layout.inner + column, count);
}

template <class T>
HWY_INLINE void PrefetchRow(const StandardizeGradientKernel& kernel, int64_t row, int64_t column,
                            int64_t count) {
  PrefetchRow<T>(static_cast<const StandardizeKernel&>(kernel), row, column, count);
  PrefetchLines<T>(kernel.grad, row * kernel.layout.inner + column, count);
}

template <class T>
HWY_INLINE void PrefetchRow(const SoftmaxSumKernel& kernel, int64_t row, int64_t column,
                            int64_t count) {
  PrefetchLines<T>(kernel.scores, row * kernel.heads, 1);
  PrefetchLines<T>(kernel.x, row * kernel.pitch() + column,
                   std::min(count, kernel.pitch() - column));
}

template <template <class, class> class Pass, class T, class Kernel>
class Job {
 public:
  explicit Job(const Kernel& kernel)
      : kernel_(kernel),
        plan_(PlanFor(kernel.layout, Device::Cpu(), GrainOf(kernel.layout))),
        states_(Device::Cpu(),
                plan_.most.slots * Pass<T, Team<T, 1>>::kFields * kernel.layout.inner) {}

  void Run(Stage stage) const {
    const Layout& layout = kernel_.layout;
    const int64_t tiles = stage == Stage::Summarize ? plan_.most.tiles : 0;
    const int64_t across = CeilDiv(layout.inner, Policy::kColumns);
    const int64_t rows = stage == Stage::Summarize ? layout.rows + layout.bags
                         : stage == Stage::Join    ? plan_.most.slots
                                                   : plan_.most.slots * plan_.piece_rows;
    ParallelFor((tiles + Assignment::CountOf(plan_.most, stage)) * across,
                rows * std::max(layout.inner, Pack<T>::kLanes), [&](int64_t task) {
                  const int64_t unit = task / across, column = task % across * Policy::kColumns;
                  if (unit >= tiles)
                    return RunRows(Assignment::Of(layout, plan_, stage, unit - tiles), stage,
                                   column);
                  const Tile tile = plan_.TileAt(layout, unit);
                  for (int64_t bag = tile.bag; bag < tile.bag_end; ++bag)
                    RunRows(Assignment::Whole(layout, bag), stage, column);
                });
  }

 private:
  static Grain GrainOf(const Layout& layout) {
    const int64_t tile = std::max(Policy::kPieceRows, Policy::kTileElements / layout.inner);
    return {Policy::kPieceRows, tile + Policy::kPieceRows, Policy::kPieceRows};
  }

  void RunRows(const Assignment& rows, Stage stage, int64_t column) const {
    constexpr int64_t kWidest = Policy::kVectors * Pack<T>::kLanes;
    const Layout& layout = kernel_.layout;
    const int64_t end = std::min(column + Policy::kColumns, layout.inner);
    constexpr int64_t kFetched = Policy::kFetchedBytes / sizeof(T);
    for (int64_t head = column / kernel_.width, fetched = 0; column < end; ++head) {
      for (const int64_t stop = std::min((head + 1) * kernel_.width, end); column < stop;) {
        if (stage != Stage::Join && column >= fetched) {
          fetched = std::min(column + kFetched, end);
          Prefetch(rows, column, fetched - column);
        }
        const Place place{rows,         stage == Stage::Join ? nullptr : layout.members,
                          layout.inner, head,
                          column,       stop - column};
        place.columns >= kWidest ? RunTeam<Policy::kVectors>(place, stage)
                                 : RunTeam<1>(place, stage);
        column += place.columns >= kWidest ? kWidest : std::min(place.columns, Pack<T>::kLanes);
      }
    }
  }

  /// Asks for some columns of all the rows at once, as a team would wait for each in turn. If those
  /// are whole rows, it keeps a few ahead, into the next bag.
  HWY_INLINE void Prefetch(const Assignment& rows, int64_t column, int64_t columns) const {
    const Layout& layout = kernel_.layout;
    const int64_t ahead = columns == layout.inner ? Policy::kRowsAhead : 0;
    const int64_t end = std::min(rows.end + ahead, layout.rows);
    for (int64_t member = rows.begin + ahead; member < end; ++member)
      PrefetchRow<T>(kernel_, layout.RowOf(member), column, columns);
  }

  /// Local copies cannot alias what is written.
  template <int kVectors>
  HWY_NOINLINE void RunTeam(const Place& place, Stage stage) const {
    const Team<T, kVectors> team{place};
    const Kernel kernel = kernel_;
    RunStage<Pass<T, Team<T, kVectors>>>(team, kernel, stage, states_.data(), plan_.piece_rows);
  }

  const Kernel& kernel_;
  Plan plan_;
  Scratch<T> states_;
};

template <template <class, class> class Pass, class Kernel>
void RunPass(const Kernel& kernel, bool writes) {
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    const Job<Pass, T, Kernel> job(kernel);
    job.Run(Stage::Summarize);
    job.Run(Stage::Join);
    if (writes) job.Run(Stage::Write);
  });
}

template <class T>
HWY_INLINE void FindGradientsOfRow(const SoftmaxSumGradientKernel& kernel, int64_t row,
                                   int64_t bag) {
  using V = Pack<T>;
  const int64_t width = kernel.width;
  for (int64_t head = 0; head < kernel.heads; ++head) {
    const int64_t own = row * kernel.heads + head, of_bag = bag * kernel.heads + head;
    const V weight = WeightOf<V>(static_cast<const T*>(kernel.scores)[own],
                                 static_cast<const T*>(kernel.norms) + of_bag * 2);
    const int64_t first = (kernel.shares_x ? row : own) * width;
    const T* const grad = static_cast<const T*>(kernel.grad) + of_bag * width;
    if (kernel.score_grad) {
      const T* const x = static_cast<const T*>(kernel.x) + first;
      const T* const means = static_cast<const T*>(kernel.means) + of_bag * width;
      V sum = 0;
      for (int64_t c = 0; c < width; c += V::kLanes) {
        sum = sum + HalfScoreGradient(V::Load(x + c, width - c), V::Load(means + c, width - c),
                                      V::Load(grad + c, width - c) * weight);
      }
      static_cast<T*>(kernel.score_grad)[own] =
          2 * hn::GetLane(hn::SumOfLanes(typename V::Tag(), sum.raw));
    }
    if (kernel.x_grad == nullptr) continue;
    T* const to = static_cast<T*>(kernel.x_grad) + first;
    for (int64_t c = 0; c < width; c += V::kLanes) {
      const V earlier = kernel.shares_x && head > 0 ? V::Load(to + c, width - c) : V(0);
      (V::Load(grad + c, width - c) * weight + earlier).Store(to + c, width - c);
    }
  }
}

template <class T>
void FindGradientsOfRows(const SoftmaxSumGradientKernel kernel, int64_t begin, int64_t end) {
  const Layout& layout = kernel.layout;
  int64_t bag = layout.owners.data ? 0 : BagOf(layout, begin);
  for (int64_t member = begin; member < end; ++member) {
    if (layout.owners.data) {
      bag = layout.owners[member];
    } else {
      while (layout.Begin(bag + 1) <= member) ++bag;
    }
    if (layout.members) {
      const int64_t later = layout.members[std::min(member + Policy::kRowsAhead, end - 1)];
      PrefetchLines<T>(kernel.scores, later * kernel.heads, 1);
      PrefetchLines<T>(kernel.score_grad, later * kernel.heads, 1);
      PrefetchLines<T>(kernel.x_grad, later * kernel.pitch(), kernel.pitch());
      if (kernel.score_grad) PrefetchLines<T>(kernel.x, later * kernel.pitch(), kernel.pitch());
    }
    FindGradientsOfRow<T>(kernel, layout.RowOf(member), bag);
  }
}

}  // namespace

void RunStandardize(const StandardizeKernel& kernel) {
  RunPass<StandardizePass>(kernel, kernel.out != nullptr);
}
void RunStandardizeGradient(const StandardizeGradientKernel& kernel) {
  RunPass<StandardizeGradientPass>(kernel, kernel.out != nullptr);
}
void RunSoftmaxSum(const SoftmaxSumKernel& kernel) { RunPass<SoftmaxSumPass>(kernel, false); }
void RunSoftmaxSumGradient(const SoftmaxSumGradientKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    ParallelRanges(kernel.layout.rows, kernel.layout.inner + MapPolicy::kRowSteps,
                   [&](int64_t begin, int64_t end) { FindGradientsOfRows<T>(kernel, begin, end); });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunStandardize);
HWY_EXPORT(RunStandardizeGradient);
HWY_EXPORT(RunSoftmaxSum);
HWY_EXPORT(RunSoftmaxSumGradient);

void RunOnCpu(const StandardizeKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunStandardize)(kernel); }
void RunOnCpu(const StandardizeGradientKernel& kernel) {
  HWY_DYNAMIC_DISPATCH(RunStandardizeGradient)(kernel);
}
void RunOnCpu(const SoftmaxSumKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunSoftmaxSum)(kernel); }
void RunOnCpu(const SoftmaxSumGradientKernel& kernel) {
  HWY_DYNAMIC_DISPATCH(RunSoftmaxSumGradient)(kernel);
}

}  // namespace sheaf::detail
#endif
