// Times the aggregates that the ridge model takes, for bench/aggregates.py. The arguments are a
// table of samples, a link to their rows, and the .npy file to write the aggregates to.
#include <sheaf/mil_read.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "sheaf/mil/jobs/job.h"
#include "sheaf/mil/nested/blocks.h"
#include "sheaf/mil/ridge/regressors.h"

using namespace sheaf;
using namespace sheaf::mil;

namespace {

/// In the words of the table and of pandas.
nlohmann::json Described(const Block& block, const TreeSchema& schema, const Coding& coding) {
  constexpr std::array kNames = {"size", "share", "count", "sum",   "mean",
                                 "min",  "max",   "std",   "first", "last"};
  const std::vector<TreeField>& fields = schema.levels[block.level].fields;
  nlohmann::json described = {{"latest", block.latest}};
  for (const Statistic one : block.of_rows) described["of_rows"] += kNames[static_cast<int>(one)];
  for (const Statistic one : block.statistics)
    described["statistics"] += kNames[static_cast<int>(one)];
  for (const int number : block.numbers) described["numbers"] += fields[number].name;
  if (block.by == kNoField) return described;
  described["by"] = fields[block.by].name;
  const FieldCoding& by = coding[block.level].fields[block.by];
  if (by.bands > 0) described["bands"] = {by.bands, by.centres[0], by.spreads[0]};
  for (int64_t c = 0; c < block.categories && by.bands == 0; ++c)
    described["categories"] += by.words.at(c);
  return described;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: sheaf-bench-aggregates FILE LINK OUT.npy");
  Notices notices;
  const Cohort data =
      ReadFor(Open(argv[1], {.link = {argv[2]}}), {.uses = {.trains = true}}, {notices});
  const Indices bags = Count(data.size());
  const Coding coding = CodingOf(data, bags);
  Regressors regressors{BlocksFor(data.schema.tree, coding, true)};
  std::erase_if(regressors.blocks, [](const Block& block) { return block.level == 0; });
  XTensor aggregates;
  std::vector<double> seconds;
  while (seconds.size() < 7) {
    const auto start = std::chrono::steady_clock::now();
    aggregates = AggregatesOf(regressors, Coder(coding, data), Alone(), bags);
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  SaveNpy(argv[3], aggregates);
  std::ranges::sort(seconds);
  nlohmann::json result = {{"seconds", seconds[seconds.size() / 2]}};
  for (const Block& block : regressors.blocks)
    result["blocks"] += Described(block, data.schema.tree, coding);
  std::cout << result << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
