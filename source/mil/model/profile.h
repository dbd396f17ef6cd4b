// What a model knows of its training bags, to notice other data and those very bags. It holds no
// name, row or value of them.
#pragma once

#include "sheaf/mil/data/rows.h"

namespace sheaf::mil {

struct Profile {
  /// Of one of the matrix's columns, or after those of a tree's numbers. Each bag counts the same,
  /// whatever its rows.
  struct Feature {
    double mean = 0, deviation = 0;
    /// Above every bag's root mean square distance from the mean, in deviations. It is 0 if too few
    /// bags have values to tell what is usual.
    double reach = 0;
    double least = 0;  ///< A power of 2 below every bag's root mean square, or 0.
    /// How many bags are half a deviation or more from the mean. Of a sparse feature, few are.
    double varied = 0;
  };

  std::vector<Feature> features;
  /// Among the bags, the root mean square and the largest of the distances of their means from the
  /// features' means.
  double usual = 0, furthest = 0;
  Indices digests;  ///< Of each bag's contents, in order.
  std::string encoder;
};

/// How many features the profile of such data has.
int64_t ProfiledIn(const Schema& schema);

// Every rank of the `team` takes part in these.

Profile ProfileOf(const Cohort& data, const Ranks& team, const Indices& bags);

/// Each of `bags`' distance from the training bags, where theirs is about 1, or NaN if it has no
/// number to judge by. Unless it `allows_shift`, refuses another encoder's features, and bags of
/// which most are far from them.
std::vector<double> NoveltyOf(const Profile& profile, const Cohort& data, const Ranks& team,
                              const Indices& bags, bool allows_shift, Notices& notices);

/// Unless it `allows` them, refuses training bags among `bags`. Bags with few possible contents may
/// be alike by chance, and are then let pass.
void CheckAreHeldOut(const Profile& profile, const Cohort& data, const Ranks& team,
                     const Indices& bags, bool allows, Notices& notices);

}  // namespace sheaf::mil
