#include "mil/cli/teamwork.h"

#include <filesystem>

namespace mil {

void CheckEachRankCanRead(const std::string& path, const Ranks& ranks) {
  if (std::error_code absent;
      ranks.are_several() && (path == "-" || std::filesystem::is_other(path, absent)))
    Place{path}.Refuse("each rank reads this for itself, so it must be a file and not a pipe");
}

void RequireSameData(Dataset& data, const Ranks& ranks) {
  if (!ranks.are_several()) return;
  Parcel all;
  all(data.schema.features, data.splits);
  for (Bag& bag : data.bags)
    all(bag.name, bag.group, bag.fold, bag.labels, bag.parts, bag.size, bag.rows,
        bag.contents.digest);
  ranks.RequireSame(data.path, Text(data.size(), " bags of ", data.instances(), " rows and ",
                                    data.width(), " features, with the ", all.Checksum()));
}

std::optional<std::string> IdleRanksNote(const Dataset& data, const BatchLimits& limits) {
  const int ranks = data.ranks->size;
  const int64_t rows = std::min(data.instances() / data.size(), limits.sample);
  const int64_t bags = std::clamp<int64_t>(limits.rows / rows, 1, limits.bags);
  if (bags >= ranks) return std::nullopt;
  return Text("a step has fewer bags than the ", ranks, " ranks, so some wait; raise ",
              limits.bags < ranks ? "--batch-bags" : "",
              limits.bags < ranks && limits.rows / rows < ranks ? " and " : "",
              limits.rows / rows < ranks ? "--batch-rows" : "");
}

}  // namespace mil
