// Bags as plain tensors, so that a compiled program groups once and passes the tables on.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "sheaf/operations/evaluate.h"

namespace sheaf::operations {

/// The tables of bags. Each is a vector of Int32 words, whatever it holds, as a compiler may have
/// no 64-bit integers. The first three are checked copies of what the bags were made from. The
/// others can be worked out from those: the split of the keys, each edge's row in that order, and
/// the same two for the transposed edges, which gradients read.
inline constexpr std::array<std::string_view, 7> kTables = {
    "offsets", "keys", "sources", "split", "members", "back_split", "back_members"};

/// A tensor for each of kTables, or an undefined one.
using Tables = std::array<XTensor, kTables.size()>;

/// The bags' own checked tables, or with `all` every one that they can have. None may be changed.
Tables TablesOf(const Segments& bags, bool all);

/// While the result is held, so are the bags, and Restored finds them by their checked tables.
std::shared_ptr<const void> Lend(const Segments& bags);

/// The bags whose tables these are, for work on `device`, and without any of it. The sizes of the
/// tables are checked, but what they hold is trusted. They must outlive the bags.
Segments Restored(const Tables& tables, int64_t size, int64_t rows, Device device);

/// Gives an invocation its bags, if any, and then those of its keys. Each has a Tables, and two
/// sizes: the number of bags and that of rows.
void RestoreBags(Invocation& invocation, const Arrays& tables, const std::vector<int64_t>& sizes,
                 Device device);

/// The name of an operation that makes the same bags, and copies of its arrays.
std::pair<std::string_view, Arrays> RecipeOf(const Segments& bags);

}  // namespace sheaf::operations
