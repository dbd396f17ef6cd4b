// What the name of a column, or of a class, says about it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sheaf::mil {

/// A name as its words, in lower case: `PatientID` and `patient id` are both `patient` and `id`.
class Name {
 public:
  explicit Name(std::string_view name);

  /// Such as `id`, `row_id` or `scan_uuid`.
  bool IsId() const;
  /// Such as `index`, or pandas' `Unnamed: 0`.
  bool IsIndex() const;
  /// Such as `patient` or `donor`, which could also head a yes or a no.
  bool IsSubject() const;
  /// Such as `Patient ID` or `mouse_no`.
  bool IsSubjectId() const;
  /// Such as `age` or `tumour_size`.
  bool IsMeasurement() const;

  /// Such as `name` or `filename`.
  bool IsName() const;

  /// Such as `order_date` or `timestamp`.
  bool IsDate() const;
  /// Such as `dob` or `birth_date`.
  bool IsBirth() const;
  /// Such as those of dates, `time` or `minute`, which says when, but not `minutes`.
  bool IsClock() const;

  /// Such as `split` or `partition`.
  bool IsSplit() const;
  /// Such as `fold`, `kfold` or `fold_3`.
  bool IsFold() const;

  /// Such as `months`, `os_time` or `survival`.
  bool IsTime() const;
  /// Such as `event`, `vital_status` or `censorship`, but also `status` and `os`.
  bool IsEvent() const;
  /// Whether 1 would mean that an event was seen, as under `dead`, or not, as under `censorship`.
  std::optional<bool> MeaningOfOne() const;
  /// Whether it is known only after follow-up, whatever the task: `survival_months`, `censorship`.
  bool IsOutcome() const;
  /// Whether it is so beside a time of survival: those, events, and such as `time`.
  bool IsOutcomeOfSurvival() const;

  /// 1 for a class such as `tumor` or `MUT`, -1 for one such as `normal` or `WT`, and otherwise 0.
  int Sign() const;

  /// Whether it has a telling word of `other`'s, as `pdl1_score` has of `pdl1_high`.
  bool Recalls(const Name& other) const;

 private:
  // Each list is of words with a space between them.
  bool Is(std::string_view list) const;
  bool Has(std::string_view list) const;

  std::vector<std::string> words_;
  std::string joined_;
};

}  // namespace sheaf::mil
