// What the user, or a trained model, says about a file.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mil {

/// What a column can be, besides a feature.
enum Role { kBag, kLabel, kInstance, kGroup, kFold, kRoleCount };

inline constexpr std::array<std::string_view, kRoleCount> kRoleNames = {"bag", "label", "instance",
                                                                        "group", "fold"};

/// What each column of a table is. Columns count from 0.
struct Columns {
  static constexpr int kNone = -1;

  bool has(Role role) const { return roles[role] != kNone; }

  int count = 0;
  std::vector<std::string> names = {};  ///< Empty without a header.
  std::array<int, kRoleCount> roles = {kNone, kNone, kNone, kNone, kNone};
  std::vector<int> features = {};  ///< In the order in which the network takes them.
};

/// The features that a model was trained on, and the columns that they came from.
struct Schema {
  int64_t width = 0;
  std::vector<std::string> features;  ///< Empty if they had no names.
  Columns columns;
};

struct ReadOptions {
  std::string encoding;  ///< One of iconv's, or empty for UTF-8.
  std::optional<char> separator;
  std::optional<char> decimal;
  std::optional<bool> header;
  std::array<std::string, kRoleCount> columns;  ///< By name, or by number from 1.
  std::vector<std::string> ignored;             ///< The same.
  std::vector<std::string> features;  ///< The same; those that would be left out by default.
  std::string bags;                   ///< The folder of a labels table's bags.
  bool fold_case = false;             ///< Whether labels are read in lower case.
  bool needs_labels = true;           ///< Without this, labels are not read.
  std::optional<Schema> expected;     ///< What a trained model needs,
  std::vector<std::string> expected_classes;  ///< and its classes.
};

}  // namespace mil
