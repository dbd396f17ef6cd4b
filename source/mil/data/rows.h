// The rows of a cohort's bags, wherever they lie.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// Reads a file again, and refuses it if its values have changed. Any thread may call it.
Stored Reread(const Cohort& data, const Source& source);

/// The rows of a bag that has some, on the CPU.
Instances RowsOf(const Cohort& data, int64_t bag);

/// Gives each bag an owner in the `team`, so that these `sizes` come out about even.
void Deal(Cohort& data, const Ranks& team, const Indices& sizes);

/// Those of `some` bags that this rank of the `team` owns.
Indices OwnOf(const Cohort& data, const Ranks& team, std::span<const int64_t> some);

/// Calls `visit(i, summary)` for each `some[i]` in turn, on every rank of the `team`.
void ForEachSummary(const Cohort& data, const Ranks& team, const Indices& some,
                    const std::function<void(size_t, const Summary&)>& visit);

/// Adds the rows of one of its sources to a bag, and their missing values to the cohort's.
void AddRows(const Examined& rows, Source& source, Bag& bag, Cohort& data);

}  // namespace sheaf::mil
