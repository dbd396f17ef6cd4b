// Reductions over ranges that never list their members. The places are reduced in pairs, level by
// level, and each range is then made of a few nodes of that tree. Every step is a recorded
// operation, which gives the gradients.
#pragma once

#include "sheaf/core/fold/slicing.h"

namespace sheaf::detail {

/// Whether these are the slices of ranges, which the functions below need.
bool AreRanges(const Sliced& in);

/// With the weights of `in`, if it has any.
XTensor SumOfRanges(const Sliced& in, bool is_mean, const Number& empty);
XTensor DispersionOfRanges(const Sliced& in, double correction, bool root, const Number& empty);

XTensor LogSumExpOfRanges(const Sliced& in, const Number& empty);
XTensor CountOfRanges(const Sliced& in);

/// The row of each slice's first extreme, or of its first or last element; -1 if it is empty.
XTensor ExtremeRowsOfRanges(const Sliced& in, bool smallest);
XTensor EndRowsOfRanges(const Sliced& in, bool is_last);

/// The elements in those rows.
XTensor TakeFromRanges(const Sliced& in, const XTensor& rows, const Number& empty);

}  // namespace sheaf::detail
