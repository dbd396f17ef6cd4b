#pragma once

#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

/// The state of a gated recurrent unit after each row, as it goes through each bag of a partition.
/// `input_parts`, `[rows, 3 width]`, is the inputs' part of the gates; the states' part comes from
/// `weight`, `[3 width, width]`, and `bias`. `initial` is `[bags, width]`. All are Float32 or
/// Float64.
XTensor Recur(const XTensor& input_parts, const XTensor& weight, const XTensor& bias,
              const XTensor& initial, const Segments& bags, bool is_reversed);

}  // namespace sheaf::detail
