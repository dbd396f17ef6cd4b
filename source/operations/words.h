// The tables of bags, as the operations that make them give them.
#pragma once

#include "sheaf/operations/tables.h"

namespace sheaf::operations {

/// The memory of a vector of Int32 or Int64, as Int32.
XTensor AsWords(const XTensor& x);

/// The place of a table's name in kTables.
size_t SlotOf(std::string_view table);

/// How many words so many checked keys take.
Length WordsOfKeys(const Length& count, const Length& bags);

/// The checked tables of these names, of new bags. All their bytes are set.
Tensors CheckedTables(const Segments& bags, const std::vector<std::string_view>& names);

}  // namespace sheaf::operations
