// Features that hold words: which texts are categories, and which of them are the same one.
#pragma once

#include <cstdint>

#include "sheaf/mil/base/notices.h"

namespace sheaf::mil {

/// The same for spellings of one category, such as `lung` and `Lung`, or `1` and `1.0`. Symbols of
/// one or two letters differ by their case, as those of atoms and alleles do.
std::string CategoryKey(std::string_view name);

/// Whether a column's distinct texts are mostly amounts or dates in one notation, as `5 mg` and
/// `12 mg` are, and not categories such as `<18`, `18-34` and `65+`.
bool AreSpoiltNumbers(const std::vector<std::string>& texts);

/// What one feature holds in the bags that a model is given.
struct SeenCategories {
  std::string column;               ///< As messages name it.
  std::vector<std::string> values;  ///< Distinct, and none missing.
  std::vector<int64_t> rows;        ///< How many have each.
  int64_t bags = 0;                 ///< How many there are in all.
};

/// What becomes of a value that a model does not have as it is spelled.
struct Unseen {
  bool is_literal = false;  ///< It counts as missing, however it is spelled and however common.
  bool is_allowed = false;  ///< Whether most of a column may be unseen.
};

/// Each value's place among a model's `known` categories, which are in order, or -1 if it is to
/// count as missing. Throws an InputError if the column is mostly unseen.
std::vector<int> PlacesAmong(const std::vector<std::string>& known, const SeenCategories& seen,
                             const Unseen& rule, Notices& notices);

}  // namespace sheaf::mil
