// What the user, or a trained model, says about a file.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

struct ReadOptions : FeatureOptions {
  /// The setting that chooses a label's column.
  Setting SettingOfLabel(size_t label) const {
    if (!is_survival) return {kRoleSettings[kLabel]};
    return {label == 0                ? "time_column"
            : marks_censoring == true ? "censored_column"
                                      : "event_column"};
  }
  Setting SettingOf(Role role) const {
    return role == kLabel ? SettingOfLabel(0) : Setting{kRoleSettings[role]};
  }

  std::string encoding;  ///< One of iconv's, or empty for UTF-8.
  std::optional<char> separator;
  std::optional<bool> header;
  std::array<std::string, kRoleCount> columns;  ///< By name, or by number from 1.
  std::vector<std::string> more_labels, split_columns, ignored, coded;  ///< The same.
  std::vector<std::string> features;      ///< The same; those that would be left out by default.
  std::string stratum;                    ///< The same.
  std::array<std::string, 2> place;       ///< The same.
  std::string bags;                       ///< The folder of a labels table's bags.
  std::string splits;                     ///< A file of a split, or a folder of them.
  std::vector<std::string> links, as_of;  ///< As in FileOptions.
  bool fold_case = false;                 ///< Whether labels are read in lower case.
  bool needs_labels = true;               ///< Without this, labels are not read.
  bool skips_unlabelled = false;          ///< Otherwise a bag without a label is refused.
  bool mixes_encoders = false;            ///< Whether files may name different encoders.
  std::vector<std::string> expected_classes;  ///< Those of a trained model's first label.

  std::optional<bool> marks_censoring;  ///< As in Columns; by default as for the model.
  bool is_sure_of_events = false;       ///< Whether that holds whatever the column's name.
  bool ignores_weights = false;         ///< Otherwise an ARFF file with weights is refused.
  /// Whether nothing is found, joined or left out unasked. A checkpoint of format 1 or 2 needs it.
  bool is_literal = false;

  // These are as in Purpose.
  bool locates = true;
  bool draws = false;
  int64_t memory = 0;
  const Ranks* team = &Alone();
  std::function<void(const Source&)> on_kept;
};

}  // namespace sheaf::mil
