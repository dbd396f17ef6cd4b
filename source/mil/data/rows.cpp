#include "sheaf/mil/data/rows.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {

Stored Reread(const Cohort& data, const Source& source) {
  Stored stored = data.read_file(source.file);
  if (stored.features.shape() != Shape{source.size, data.width()} ||
      stored.Digest() != source.digest)
    Place{source.file}.Refuse("the file changed while it was in use; restore it, or start again");
  return stored;
}

Instances RowsOf(const Cohort& data, int64_t bag) {
  if (data.is_table()) return Instances(data.table, data.bags[bag].rows);
  std::vector<XTensor> parts;
  for (const Source& source : data.bags[bag].sources) {
    if (source.size == 0) continue;
    const Stored stored = source.kept.features.defined() ? source.kept : Reread(data, source);
    parts.push_back(Cast(stored.features, DataType::Float32));
  }
  return Instances(parts.size() == 1 ? parts[0] : Concatenate(parts));
}

void Deal(Cohort& data, const Ranks& team, const Indices& sizes) {
  if (!team.are_several()) return;
  Indices largest_first = Count(data.size()), loads(team.size);
  SortBy(largest_first, [&](int64_t a, int64_t b) { return sizes[a] > sizes[b]; });
  for (const int64_t bag : largest_first) {
    const auto least = std::ranges::min_element(loads);
    data.bags[bag].owner = static_cast<int>(least - loads.begin());
    *least += sizes[bag];
  }
}

Indices OwnOf(const Cohort& data, const Ranks& team, std::span<const int64_t> some) {
  Indices own(some.begin(), some.end());
  std::erase_if(own, [&](int64_t bag) { return data.bags[bag].owner != team.rank; });
  return own;
}

void ForEachSummary(const Cohort& data, const Ranks& team, const Indices& some,
                    const std::function<void(size_t, const Summary&)>& visit) {
  constexpr size_t kSharedBytes = 16 << 20;
  const bool is_shared = team.are_several() && data.has_matrix() && !data.is_table();
  const size_t step = is_shared ? kSharedBytes / (data.width() * sizeof(FeatureSummary)) + 1 : 1;
  for (size_t first = 0; first < some.size(); first += step) {
    std::vector<Summary> summaries(std::min(step, some.size() - first));
    for (size_t i = 0; i < summaries.size(); ++i) {
      const Bag& bag = data.bags[some[first + i]];
      if (!data.has_matrix() || (is_shared && bag.owner != team.rank)) continue;
      summaries[i] = bag.summary.empty() ? Summarize(RowsOf(data, some[first + i])) : bag.summary;
    }
    if (is_shared) {
      team.Share(
          summaries.size(), [&](size_t i) { return data.bags[some[first + i]].owner; },
          [&](size_t i, Parcel& parcel) { parcel(summaries[i]); });
    }
    for (size_t i = 0; i < summaries.size(); ++i) visit(first + i, summaries[i]);
  }
}

void AddRows(const Examined& rows, Source& source, Bag& bag, Cohort& data) {
  source.size = rows.count;
  bag.size += rows.count;
  bag.contents.Merge(rows.contents);
  bag.summary.resize(rows.summary.size());
  for (size_t f = 0; f < rows.summary.size(); ++f) {
    data.missing += rows.count - std::llround(rows.summary[f].count);
    bag.summary[f].Merge(rows.summary[f]);
  }
}

}  // namespace sheaf::mil
