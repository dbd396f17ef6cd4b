// A column of labels, as what other columns are held against.
#pragma once

#include "sheaf/mil/data/facts.h"

namespace sheaf::mil {

class Outcome {
 public:
  /// Of the bags' labels at `position`.
  Outcome(const Cohort& data, size_t position, bool is_time);

  const Fact& labels() const { return labels_; }
  bool is_amount() const { return is_amount_; }
  int64_t distinct() const { return std::ssize(sets_); }
  /// The share of the bags that have this one's label.
  double ShareOf(int64_t bag) const;

  /// How unlike two of these bags' labels are, on average: 0 if all are the same, and 1 if they are
  /// as unlike as any two bags'.
  double SpreadAmong(const Indices& bags) const;

  // Neither of these is said of so few bags that one of some `columns` could do it by chance.

  /// Whether `fact` is the label in other words, in other units or with a little jitter.
  bool IsCopiedBy(const Fact& fact, int64_t columns) const;
  /// Whether cuts of one of the two give the other, as they give `high` of a score.
  bool IsPartedBy(const Fact& fact, int64_t columns) const;

  /// Whether many bags have their very label in `fact`, as with two endpoints of survival.
  bool IsOftenEqualTo(const Fact& fact) const;

 private:
  double MeanDistance(const Indices& bags) const;
  bool RisesOrFallsWith(const Fact& fact) const;

  Fact labels_;
  std::vector<Indices> sets_;
  bool is_amount_;
  Indices set_of_;
  std::vector<double> ranks_;  ///< For each bag, the share of those with a lower label.
  double mean_distance_ = 0;
};

}  // namespace sheaf::mil
