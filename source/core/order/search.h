// Looking numbers up among sorted ones. These have no gradient.
#pragma once

#include <optional>

#include "sheaf/core/reduce/over.h"

namespace sheaf {

/// The options of SearchSorted, given by name.
struct SearchOptions {
  /// Gives the place after the elements that equal a value, and not before them.
  Flag right = false;
};

/// For each of the `values`, the Int64 place at which it would go into the ascending vector
/// `sorted`, as in NumPy. NaN comes last. The order of `sorted` is not checked.
XTensor SearchSorted(const XTensor& sorted, const XTensor& values,
                     const SearchOptions& options = {});

/// The options of Windows, given by name.
struct WindowOptions {
  /// A row may be at most so much earlier than its query; by default, any amount.
  std::optional<Scalar> span = {};
};

/// A bag for each query q: the rows with the key `at_keys[q]` whose time is strictly before
/// `at_times[q]`, from the earliest to the latest. Keys are any integers, and nothing need be
/// sorted. A time of NaN is in no window. The bags are ranges, as of Segments::FromRanges. On a GPU
/// it always waits.
Segments Windows(const XTensor& keys, const XTensor& times, const XTensor& at_keys,
                 const XTensor& at_times, const WindowOptions& options = {});

}  // namespace sheaf
