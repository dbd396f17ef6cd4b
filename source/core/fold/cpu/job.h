#pragma once

#include <atomic>

#include "sheaf/core/fold/cpu/policy.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {

/// The part of a fold on the CPU that is the same for every reducer: its plan and its tasks.
struct FoldJob {
  using Task = void (*)(const FoldJob& job, int64_t unit, int64_t column);
  using Joiner = void (*)(const FoldJob& job, const CutBag& cut);

  /// For vectors of `lanes` numbers, which are computed in `bytes` bytes each.
  FoldJob(const FoldKernel& given, int64_t lanes, int64_t bytes);

  /// Calls `task` for each tile, and each piece or vector of them, and then `join` for each cut
  /// bag.
  void Run(Task task, Joiner join) const;

  const FoldKernel& kernel;
  const Layout layout;
  const int64_t abreast;
  const int64_t prefetch_rows;
  const Plan plan;
  const int64_t piece_tasks;
  const Storage kept;  ///< The states of pieces; one more plane if the fold is indexed.
  mutable std::atomic<bool> has_unsound_states = false;
};

/// Runs a kernel that leaves elements out. Those are built apart.
void FoldOmitting(const FoldKernel& kernel);

}  // namespace sheaf::detail
