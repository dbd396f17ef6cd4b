#include "sheaf/core/fold/cpu/job.h"

#include <utility>

#include "sheaf/core/fold/cpu/refold.h"

namespace sheaf::detail {

FoldJob::FoldJob(const FoldKernel& given, int64_t lanes, int64_t bytes)
    : kernel(given),
      layout(given.layout),
      abreast(CpuFoldPolicy::RowsAbreast(given, lanes)),
      prefetch_rows(CpuFoldPolicy::kPrefetchBytes / SizeOf(given.dtype) / layout.inner),
      plan(PlanFor(layout, Device::Cpu(), CpuFoldPolicy::GrainOf(layout, abreast))),
      piece_tasks(layout.inner == 1 ? CeilDiv(plan.most.pieces(), lanes) : plan.most.pieces()),
      kept(Device::Cpu(), (FieldsOf(given.fold) + given.omission.any() + IsIndexed(given.fold)) *
                              plan.most.slots * layout.inner * bytes) {}

void FoldJob::Run(Task task, Joiner join) const {
  const int64_t chunks = CeilDiv(layout.inner, CpuFoldPolicy::kColumns);
  // Tiles and pieces are shared out apart, as one can take many times as long as the other.
  for (const auto& units :
       {std::pair(int64_t{0}, plan.most.tiles), std::pair(plan.most.tiles, piece_tasks)}) {
    ParallelFor(units.second * chunks, (layout.rows + layout.bags) * layout.inner, [&](int64_t i) {
      task(*this, units.first + i / chunks, i % chunks * CpuFoldPolicy::kColumns);
    });
  }
  ParallelFor(plan.most.cuts, plan.most.slots * layout.inner * FieldsOf(kernel.fold),
              [&](int64_t i) { join(*this, plan.CutAt(layout, i)); });
  if (has_unsound_states) RefoldWhereNotFinite(kernel);
}

}  // namespace sheaf::detail
