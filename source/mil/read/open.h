// Bags in files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sheaf/mil/dataset.h"

namespace sheaf::mil {

/// How a file is written, and what its columns are. The options are named as sheaf-mil's flags are,
/// and its manual says more of each. A column goes by its name, or by its number from 1. Whatever
/// is left open is inferred from the file.
struct FileOptions {
  std::string bags = {};  ///< A folder with a file for each bag that the table names.
  bool mixed_encoders = false;

  std::string bag_column = {};
  std::string instance_column = {};
  std::string group_column = {};
  std::string fold_column = {};
  std::string merge_by = {};
  std::vector<std::string> label_column = {};
  std::string time_column = {};  ///< For survival, with one of the next two.
  std::string event_column = {};
  std::string censored_column = {};
  std::optional<int> event_value = {};  ///< Whether 0 or 1 stands for an event in that column.
  std::vector<std::string> ignore_column = {};
  std::vector<std::string> feature_column = {};
  std::vector<std::string> category_column = {};

  /// Tables to join, in order, each as `FILE:KEY`, or `FILE:KEY=OTHER` if the key has two names.
  std::vector<std::string> link = {};
  /// The sample's date, before which its linked rows must be, or `none`. Further names are of the
  /// dates of tables that have several.
  std::vector<std::string> as_of = {};
  std::vector<std::string> split_column = {};
  std::string splits = {};  ///< A file of a split, or a folder of them.

  std::string encoding = {};  ///< One of iconv's names.
  std::optional<bool> header = {};
  std::optional<char> separator = {};
  std::optional<char> decimal = {};

  std::string task = {};  ///< `classification` or `regression`.
  std::string positive_class = {};
  std::string label_case = {};  ///< `keep` or `ignore`.

  bool skip_unlabelled = false;
  bool ignore_weights = false;
  bool all_features = false;
  bool no_groups = false;
  bool no_splits = false;
  bool keep_spellings = false;

  std::string by = {};  ///< A column such as the site. A report gives the scores for each value.
  std::string x_column = {};  ///< With the next, where a table's instances lie, for heat maps.
  std::string y_column = {};
};

/// The bags of delimited text, of JSON, of a relational ARFF file, of a table of labels for
/// `options.bags`, or, for predicting, of a folder. Only the options are checked here; each job
/// reads the files.
Dataset Open(const std::filesystem::path& path, const FileOptions& options = {});

}  // namespace sheaf::mil
