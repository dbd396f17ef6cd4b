// Nested samples as their network takes them.
#pragma once

#include "sheaf/mil/nested/credits.h"

namespace sheaf::mil {

/// The records of a tree's samples.
nn::RecordLayout LayoutOf(const TreeSchema& schema, const Coding& coding);

/// A number is standardised, for its key's word if it has a key. Tokens stand for categories,
/// bands, missing numbers and a text's trigrams. It refers to the coding and the cohort.
class NestedInputs {
 public:
  NestedInputs(const Coding& coding, const Cohort& data, Device device)
      : coder_(coding, data), device_(device) {}

  /// It takes less of a history than the aggregates do.
  nn::Records Take(std::span<const int64_t> bags) const;

  /// Adds each value of the `bags`' whole `tree` times the gradient of `answer`, which gives one
  /// number for their records.
  void Credit(std::span<const int64_t> bags, const CodedTree& tree,
              const std::function<XTensor(const nn::Records&)>& answer, Credits& credits) const;

 private:
  /// One level's inputs, and where they come from.
  struct Trace {
    XTensor numbers, weights;
    std::vector<int> number_fields, token_fields;
    Indices token_offsets;
  };

  nn::Records RecordsOf(const CodedTree& tree, int level, std::vector<Trace>* traces) const;

  Coder coder_;
  Device device_;
};

}  // namespace sheaf::mil
