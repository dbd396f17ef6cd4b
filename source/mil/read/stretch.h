// A stretch of a file's rows with their numbers read, which is what threads do side by side.
#pragma once

#include <exception>

#include "sheaf/mil/data/features.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/read/options.h"
#include "sheaf/mil/read/table.h"

namespace sheaf::mil {

struct Stretch {
  struct Row {
    int64_t line = 0;
    size_t end = 0;  ///< Of its fields in `texts`.
    bool has_values = true;
    bool opens_bag = false;  ///< Whether its bag must be a new one.
  };

  Stretch(std::string_view file, const Columns& layout, NumberReader reader);

  void Add(const Record& record, bool opens_bag = false, bool has_values = true);

  std::string_view path;
  const Columns* columns;
  std::vector<int> described;
  std::vector<char> is_coded;  ///< For each feature.
  NumberReader numbers;

  std::vector<Row> rows;
  FeatureRows features;
  /// The fields of the features that are not numbers, and of the columns that are described or
  /// spare, with their columns.
  std::vector<std::pair<int, std::string>> texts;
  std::vector<std::string> strata;            ///< For each row, if a column gives them.
  std::vector<std::array<double, 2>> places;  ///< The same.
  std::exception_ptr fault;                   ///< What was wrong after these rows.
};

}  // namespace sheaf::mil
