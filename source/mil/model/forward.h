// A trained network at work on batches. A long bag goes through it in pieces, so the memory that it
// takes does not grow with the bag.
#pragma once

#include "sheaf/mil/model/inputs.h"
#include "sheaf/mil/model/pipeline.h"
#include "sheaf/mil/nested/inputs.h"

namespace sheaf::mil {

/// Use it under NoGrad, with the network in evaluation mode.
class Forward {
 public:
  /// Gets the views of a batch's rows from `first` on.
  using Visit = std::function<void(int64_t first, const Encoded& views)>;

  Forward(const Pipeline& model, const Cohort& data, Device device, int64_t batch_rows);

  /// The most rows that it takes at once. A batch of more must be one bag.
  int64_t most_rows() const { return most_rows_; }

  /// Each head's outputs, `[heads, bags, outputs]`. `visit` sees the views that they come from.
  XTensor Heads(const Batch& batch, const Visit& visit = {});

  /// Encodes the rows a piece at a time. Unless it `centres` them, each is as it would be in an
  /// average bag, whose mean is 0.
  void Encode(const Batch& batch, bool centres, const Visit& visit);

 private:
  const Network& network_;
  int64_t most_rows_;
  Inputs inputs_;
  std::optional<NestedInputs> records_;  ///< For samples without a matrix, which have no views.
};

}  // namespace sheaf::mil
