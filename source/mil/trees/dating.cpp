#include "sheaf/mil/trees/dating.h"

#include <algorithm>

#include "sheaf/mil/data/names.h"

namespace sheaf::mil {
namespace {

using Leaves = std::vector<const Leaf*>;

/// A birth says nothing of when a row was written.
bool HoldsDates(const Leaf& field) {
  return field.parsed->dates > field.parsed->words && !Name(field.own_name()).IsBirth();
}

bool CountsTime(const Leaf& field) {
  return field.parsed->numbers > field.parsed->words && Name(field.own_name()).IsClock();
}

int64_t Filled(const Leaf& field) {
  return field.parsed->numbers + field.parsed->dates + field.parsed->words;
}

/// Keeps those of which it `holds`, unless that is none.
void Prefer(Leaves& fields, const std::function<bool(const Leaf*)>& holds) {
  if (std::ranges::any_of(fields, holds)) std::erase_if(fields, std::not_fn(holds));
}

/// The samples that have a later value in a field than their own date.
Indices SamplesWithLater(const BranchPath& trail, const Leaf& field, const SampleDates& dates) {
  const auto time = [&](int64_t row) { return dates.TimeAt(field, row); };
  const Indices latest = OneRowOfEach(
      trail, [&](int64_t row) { return !std::isnan(time(row)); },
      [&](int64_t a, int64_t b) { return time(b) > time(a) ? b : a; });
  Indices samples = Count(std::ssize(latest));
  std::erase_if(samples, [&](int64_t sample) {
    return latest[sample] < 0 || !(time(latest[sample]) > dates.values[sample]);
  });
  return samples;
}

SampleDates DatesIn(const Leaf& field, int64_t samples) {
  SampleDates dates = {&field, field.parsed->dates == 0};
  for (int64_t sample = 0; sample < samples; ++sample)
    dates.values.push_back(dates.TimeAt(field, sample));
  return dates;
}

/// Whether a field is in the samples themselves, or in a record beside their date.
bool IsBesideDate(const BranchPath& trail, const Leaf& field, const SampleDates& dates) {
  return trail.is_root() && dates.field->record().starts_with(field.record());
}

void CheckNoneIsLater(Branch& root, const Leaf& own, const Cohort& data, Notices& notices) {
  const SampleDates dates = DatesIn(own, root.rows);
  ForEachBranch(root, [&](const BranchPath& trail) {
    for (const Leaf& field : trail.branch().fields) {
      if (trail.branch().is_unused || IsBesideDate(trail, field, dates) ||
          (trail.is_root() && (field.is_unused || field.table == 0)) ||
          !(dates.are_numbers ? Lower(field.own_name()) == Lower(own.own_name())
                              : HoldsDates(field)))
        continue;
      const Indices later = SamplesWithLater(trail, field, dates);
      if (later.empty()) continue;
      const std::string message =
          Text(later.size(), " samples, such as ", Quoted(data.bags[later[0]].name),
               ", have rows whose ", Quoted(trail.PathOf(field)), " is after their own ",
               Quoted(own.name), ", and those may give the label away; ",
               Setting{"as_of", EscapeControls(own.name)}, " hides them, and ",
               Setting{"as_of", "none"}, " allows them");
      // Someone has put a document together, whereas a table has all that ever happened.
      if (field.table != 0) Place{data.path}.Refuse(message);
      notices.Warn("later_rows", message);
    }
  });
}

class DateChooser {
 public:
  DateChooser(const SampleDates& dates, const TreeOptions& options, const Place& place)
      : dates_(dates), names_(options.as_of), place_(place) {
    names_[0] = dates.field->own_name();
  }

  void Visit(const BranchPath& trail) {
    const Branch& branch = trail.branch();
    if (branch.is_unused) return;
    std::map<std::string_view, Leaves> records;
    for (const Leaf& field : branch.fields) {
      if (!IsBesideDate(trail, field, dates_) && Filled(field) != 0)
        records[field.record()].push_back(&field);
    }
    const Leaf* of_rows = nullptr;
    for (const auto& [record, fields] : records) {
      const auto is_unused = [](const Leaf* field) { return field->is_unused; };
      if (trail.is_root() && std::ranges::all_of(fields, is_unused)) continue;
      const Leaf* const date = DateAmong(trail, fields, record.empty());
      if (date == nullptr) continue;
      // Rows without a date of their own take that of a record, as a result takes its race's.
      const bool dates_rows = !trail.is_root() && of_rows == nullptr;
      if (dates_rows) of_rows = date;
      dated_by[dates_rows ? trail.row_path : PathIn(trail.row_path, record)] = date->name;
    }
    const auto is_above = [&](const auto& dated) {
      return trail.row_path.starts_with(dated.first);
    };
    if (!trail.is_root() && branch.rows != 0 && std::ranges::none_of(dated_by, is_above))
      undated.push_back(Quoted(trail.row_path));
  }

  void CheckNamesAreUsed() const {
    for (size_t i = 1; i < names_.size(); ++i) {
      if (!used_.contains(i))
        place_.Refuse(Setting{"as_of"}, ' ', Quoted(names_[i]),
                      " is the date of no list or record");
    }
  }

  std::map<std::string, std::string> dated_by;
  std::vector<std::string> undated;

 private:
  const Leaf* Checked(const BranchPath& trail, const Leaf* field) const {
    const ParsedCells& holds = *field->parsed;
    if (2 * (dates_.are_numbers ? holds.numbers : holds.dates) <= Filled(*field))
      place_.Refuse(Quoted(trail.PathOf(*field)), " should date its rows, but it does not hold ",
                    dates_.are_numbers ? "numbers" : "dates such as 2024-03-31", ", as ",
                    Quoted(dates_.field->name), " does; correct it, or name another with a second ",
                    Setting{"as_of"});
    CheckOrderOfDays(*field, trail.PathOf(*field), place_);
    return field;
  }

  const Leaf* DateAmong(const BranchPath& trail, const Leaves& fields, bool are_of_list) {
    for (size_t i = names_.size(); i-- > 0;) {
      for (const Leaf* field : fields) {
        if (!IsCalled(names_[i], trail.PathOf(*field), *field)) continue;
        used_.insert(i);
        return Checked(trail, field);
      }
    }
    int64_t rows = 0;
    for (const Leaf* field : fields) rows = std::max(rows, Filled(*field));
    const auto is_complete = [&](const Leaf* field) { return Filled(*field) == rows; };
    Leaves found = fields;
    // A date that some records lack is that of a later event, such as a death. To hide those
    // records would tell which they are.
    std::erase_if(found, [&](const Leaf* field) {
      const Name name(field->own_name());
      const bool is_unread = are_of_list && name.IsDate() && !name.IsBirth() && !field->is_unused;
      return !(HoldsDates(*field) || is_unread) || !(are_of_list || is_complete(field));
    });
    Prefer(found, [](const Leaf* field) { return HoldsDates(*field); });
    Prefer(found, [](const Leaf* field) { return !field->is_unused; });
    Prefer(found, is_complete);
    if (found.empty()) return nullptr;
    std::ranges::sort(found, {}, &Leaf::name);
    if (found.size() > 1 && std::ranges::any_of(found, [&](const Leaf* field) {
          return !SamplesWithLater(trail, *field, dates_).empty();
        }))
      place_.Refuse("both ", Quoted(trail.PathOf(*found[0])), " and ",
                    Quoted(trail.PathOf(*found[1])),
                    " could say when a row was known; name one with a second ", Setting{"as_of"});
    return Checked(trail, found[0]);
  }

  const SampleDates& dates_;
  std::vector<std::string> names_;
  Place place_;
  std::set<size_t> used_;
};

}  // namespace

void CheckOrderOfDays(const Leaf& field, const std::string& path, const Place& place) {
  if (field.parsed->doubtful_date.empty()) return;
  place.Refuse("in ", Quoted(path), ", dates such as ", Quoted(field.parsed->doubtful_date),
               " could start with the day or the month; write them as 2024-03-31");
}

SampleDates DatesOfSamples(Branch& root, const Cohort& data, const TreeOptions& options) {
  const Place place{data.path};
  const TreeSchema* const expected = options.expected();
  std::string name = !options.as_of.empty() ? options.as_of[0] : expected ? expected->as_of : "";
  if (name == "none") name.clear();
  if (name.empty() && options.as_of.size() > 1)
    place.Refuse(Setting{"as_of", "none"}, " excludes any other ", Setting{"as_of"});
  if (expected != nullptr && name.empty() != expected->as_of.empty())
    place.Refuse("the model was trained on ", name.empty() ? "earlier" : "all the", " rows of ",
                 "each sample; leave out ", Setting{"as_of"});
  if (name.empty()) return {};
  const Leaf* field = root.FieldNamed(name);
  for (const Leaf& other : root.fields) {
    if (field == nullptr && IsCalled(name, other.name, other)) field = &other;
  }
  if (field == nullptr)
    place.Refuse("the samples have no field ", Quoted(name), " for their dates; name it with ",
                 Setting{"as_of"});
  if (field->is_label)
    place.Refuse(Quoted(name), " is a label, so the rows that ", Setting{"as_of"},
                 " leaves would give it away");
  CheckOrderOfDays(*field, field->name, place);
  SampleDates dates = DatesIn(*field, root.rows);
  for (int64_t sample = 0; sample < root.rows; ++sample) {
    if (std::isnan(dates.values[sample]))
      data.PlaceOf(data.bags[sample])
          .Refuse("the ", Quoted(field->name), " of sample ", Quoted(data.bags[sample].name),
                  " is ",
                  field->cells.Has(sample) ? Quoted(field->cells.TextAt(sample)) : "missing",
                  ", but ", Setting{"as_of"}, " needs a date such as 2024-03-31, or a number");
  }
  return dates;
}

std::map<std::string, std::string> ChooseDates(Branch& root, const SampleDates& dates,
                                               const Cohort& data, const TreeOptions& options,
                                               Notices& notices) {
  if (dates.field == nullptr) {
    std::set<std::string_view> of_samples = {""};
    for (const Leaf& field : root.fields) {
      if (field.is_label) of_samples.insert(field.record());
    }
    for (const Leaf& field : root.fields) {
      if (options.as_of.empty() && !field.is_label &&
          (field.table == 0 || of_samples.contains(field.record())) &&
          (HoldsDates(field) || CountsTime(field)))
        CheckNoneIsLater(root, field, data, notices);
    }
    return {};
  }
  DateChooser chooser(dates, options, {data.path});
  ForEachBranch(root, [&](const BranchPath& trail) { chooser.Visit(trail); });
  chooser.CheckNamesAreUsed();
  if (chooser.dated_by.empty())
    Place{data.path}.Refuse("no list or record has a date for ", Setting{"as_of"},
                            " to go by; name theirs with a second ", Setting{"as_of"});
  if (!chooser.undated.empty())
    notices.Add("undated", "these lists have no dates, so each sample sees all their rows: ",
                Listed(chooser.undated, ", "), "; a second ", Setting{"as_of"}, " names a date");
  return std::move(chooser.dated_by);
}

const Leaf* ClockOf(const Branch& list) {
  Leaves found;
  for (const Leaf& field : list.fields) {
    if (!field.is_unused && field.record_size == 0 && (HoldsDates(field) || CountsTime(field)))
      found.push_back(&field);
  }
  Prefer(found, [](const Leaf* field) { return HoldsDates(*field); });
  // Such as a year, a month and a day, none of which gives the order.
  if (found.empty() || (found.size() > 1 && !HoldsDates(*found[0]))) return nullptr;
  return std::ranges::min(found, {}, [](const Leaf* field) {
    return std::pair(-Filled(*field), std::string_view(field->name));
  });
}

}  // namespace sheaf::mil
