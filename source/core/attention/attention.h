#pragma once

#include <optional>

#include "sheaf/core/segment/segments.h"

namespace sheaf {

/// The options of Attention, given by name.
struct BagAttentionOptions {
  /// The bags of the keys and values, as many as there are of the queries; they may overlap. By
  /// default they are the queries' own.
  std::optional<Segments> key_bags = {};
  /// The last query of a bag sees all its keys, the one before it all but the last, and so on.
  bool causal = false;
  /// What the dot products are multiplied by; by default 1 / sqrt(width).
  std::optional<double> scale = {};
};

/// For each query and head, the mean of the values in its bag, weighted by the softmax of the
/// query's dot products with their keys. A query that sees no key gets zeros. The tensors are
/// `[rows, heads, width]`, or for one head `[rows, width]`, and the values may have a width of
/// their own. Each query must be in exactly one bag.
///
/// Memory is linear in the rows, forward and backward. A NaN or an infinity, also among the dot
/// products, can spread through its bag and head, and no further.
XTensor Attention(const XTensor& queries, const XTensor& keys, const XTensor& values,
                  const Segments& bags, const BagAttentionOptions& options = {});

}  // namespace sheaf
