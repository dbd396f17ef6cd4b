// What a table's columns are, and which of them a model takes.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sheaf/mil/base/notices.h"
#include "sheaf/mil/data/tree_schema.h"

namespace sheaf::mil {

/// What a column can be, besides a feature, a further label or a split.
enum Role { kBag, kLabel, kInstance, kGroup, kFold, kMerge, kRoleCount };

inline constexpr std::array kRoles = {kBag, kLabel, kInstance, kGroup, kFold, kMerge};
inline constexpr std::array<std::string_view, kRoleCount> kRoleNames = {
    "bag", "label", "instance", "group", "fold", "merged bag"};
inline constexpr std::array<std::string_view, kRoleCount> kRoleSettings = {
    "bag_column", "label_column", "instance_column", "group_column", "fold_column", "merge_by"};

/// What each column of a table is. Columns count from 0.
struct Columns {
  static constexpr int kNone = -1;

  bool has(Role role) const { return roles[role] != kNone; }
  bool has_places() const { return place[0] != kNone; }
  /// The first label's column and the others'.
  std::vector<int> labels() const;
  /// All that have a job and are not features.
  std::vector<int> Described() const;

  int count = 0;
  std::vector<std::string> names = {};  ///< Empty without a header.
  std::array<int, kRoleCount> roles = {kNone, kNone, kNone, kNone, kNone, kNone};
  std::vector<int> more_labels = {};  ///< For survival the label is the time, and this the event.
  std::vector<int> splits = {};
  std::vector<int> features = {};  ///< In the order in which the network takes them.
  std::vector<int> coded = {};  ///< The features that are categories even where they are numbers.
  std::vector<int> spare = {};  ///< Those without a job, which may yet hold subjects or splits.
  std::vector<int> fields =
      {};                      ///< Those among them that are features of the bag's tree, in order.
  std::set<int> wanted = {};   ///< As features, by a setting or a model.
  std::set<int> ignored = {};  ///< By a setting.
  // These may have another job too, or be features.
  int stratum = kNone;                        ///< By whose values the scores are broken down.
  int subject = kNone;                        ///< Whose bags have one history.
  std::array<int, 2> place = {kNone, kNone};  ///< An instance's x and y.

  bool marks_censoring = false;  ///< For survival: whether 1 stands for a censored time.
};

/// The features that a model was trained on, and the columns that they came from.
struct Schema {
  /// How many features there are before each with categories becomes one for each.
  int64_t Sources() const;
  /// Which of those an input of the network comes from.
  int64_t SourceOf(int64_t input) const;

  int64_t width = 0;
  std::vector<std::string> features;  ///< Empty if they had no names.
  Columns columns;
  std::map<int64_t, std::vector<std::string>> categories = {};  ///< In order, by feature.
  /// Whether names mean only what they spell, as they did for models of formats 1 and 2.
  bool is_literal = false;
  TreeSchema tree = {};  ///< What the bags hold besides a matrix of instances, if anything.
};

/// How a table's columns become features.
struct FeatureOptions {
  std::optional<Schema> expected;  ///< What a trained model needs.
  std::optional<char> decimal;
  bool is_survival = false;  ///< Whether the two labels are a time and an event.
  bool finds_groups = true;  ///< Of subjects and of copies, beyond the group's column.
  bool finds_splits = true;
  bool takes_folds = true;          ///< Whether a column of numbered folds is of use.
  bool takes_all_features = false;  ///< Even ids and outcomes.
  bool keeps_spellings = false;     ///< Whether `p0` is not `P0`, and `[Unknown]` is a name.
  bool allows_unseen = false;       ///< Whether most of a column's categories may be new.
};

/// A column's name without letter case, spaces or punctuation.
std::string PlainName(std::string_view name);

/// A column's name, or without a header its number.
std::string TitleOf(const Columns& columns, int column);

/// A column for a message, such as `column 3 ("mass")`.
std::string ColumnName(const Columns& columns, int column);

}  // namespace sheaf::mil
