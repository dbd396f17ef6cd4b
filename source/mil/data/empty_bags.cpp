#include "sheaf/mil/data/empty_bags.h"

namespace sheaf::mil {

void NoteEmptyBags(const Cohort& data, Notices& notices) {
  if (data.missing != 0)
    notices.Add("missing_values", data.missing,
                " values are missing; each stands for its feature's mean in the training bags");
  std::vector<std::string> empty, blank;
  for (const Bag& bag : data.bags) {
    if (!bag.contents.has_values) (bag.size == 0 ? empty : blank).push_back(Quoted(bag.name));
  }
  if (!empty.empty())
    notices.Warn(
        "empty_bags",
        "these bags have no rows, and are neither trained on nor predicted: ", Listed(empty, ", "));
  if (!blank.empty())
    notices.Warn("blank_bags",
                 "these bags have only missing values, so their predictions say nothing of them: ",
                 Listed(blank, ", "));
}

}  // namespace sheaf::mil
