#include "mil/cli/teamwork.h"

#include <algorithm>
#include <filesystem>

#include "mil/data/rank_copies.h"

namespace mil {

void CheckEachRankCanRead(const std::string& path, const Ranks& ranks) {
  if (std::error_code absent;
      ranks.are_several() && (path == "-" || std::filesystem::is_other(path, absent)))
    Place{path}.Refuse("each rank reads this for itself, so it must be a file and not a pipe");
}

void RequireSameData(Dataset& data, const Ranks& ranks) {
  if (!ranks.are_several()) return;
  if (!data.in_memory()) RequireSameCopies(data, ranks);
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
  const bool lacks_bags = limits.bags < ranks, lacks_rows = limits.rows / rows < ranks;
  if (ranks == 1 || !(lacks_bags || lacks_rows)) return std::nullopt;
  return Text("a step has fewer bags than the ", ranks, " ranks, so some wait; raise ",
              lacks_bags ? "--batch-bags" : "", lacks_bags && lacks_rows ? " and " : "",
              lacks_rows ? "--batch-rows" : "");
}

}  // namespace mil
