#include "sheaf/mil/jobs/job.h"

#include "sheaf/mil/data/tree.h"
#include "sheaf/mil/jobs/resources.h"

namespace sheaf::mil {
namespace {

/// Refuses bags that the ranks have read differently.
void RequireSameData(Cohort& data, const Ranks& ranks) {
  if (!ranks.are_several()) return;
  Parcel all;
  all(data.schema.features, data.splits);
  for (Bag& bag : data.bags)
    all(bag.name, bag.group, bag.fold, bag.labels, bag.parts, bag.size, bag.rows,
        bag.contents.digest);
  for (int64_t bag = 0; bag < data.size() && data.has_trees(); ++bag) {
    uint64_t digest = DigestOfTree(data, bag);
    all(digest);
  }
  ranks.RequireSame(data.path, Text(data.size(), " bags of ", data.instances(), " rows and ",
                                    data.width(), " features, with the ", all.Checksum()));
}

}  // namespace

Notices NoticesFor(const RunOptions& run) {
  const auto watch = [&run](std::string_view stage) -> Meter {
    if (!run.on_progress) return {};
    run.on_progress(stage, 0);
    return [&run, name = std::string(stage)](double share) { run.on_progress(name, share); };
  };
  return Notices({.listen = run.on_notice, .watch = watch, .stop = run.stop});
}

Cohort ReadFor(const Dataset& data, Purpose purpose, const Job& job) {
  if (job.memory.value_or(0) < 0) throw InputError(Text(Setting{"memory"}, " is negative"));
  purpose.is_literal = job.is_literal;
  purpose.locates = job.locates || !purpose.uses.trains;
  purpose.draws = job.draws;
  purpose.memory = job.memory ? *job.memory : HostMemoryForBags(job.ranks);
  Cohort cohort = data.origin().Read(purpose, job.notices);
  for (int64_t b = 0; b < cohort.size(); ++b) cohort.bags[b].position = b;
  RequireSameData(cohort, job.ranks);
  if (job.on_read) job.on_read(cohort);
  KeepBags(cohort, purpose.uses, job.notices);
  if (purpose.needs_labels() && cohort.instances() == 0)
    Place{cohort.path}.Refuse("none of the bags to be used has any rows");
  if (purpose.uses.trains) cohort.DropEmptyBags();
  return cohort;
}

}  // namespace sheaf::mil
