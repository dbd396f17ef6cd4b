// The heads of a network: each pools one view of a bag's instances, and answers for the bag.
#pragma once

#include <optional>

#include "sheaf/mil/data/task.h"

namespace sheaf::mil {

/// The names of the poolings, in alphabetical order.
std::vector<std::string> PoolNames();

/// Whether a pooling has a head on the last view alone.
bool PoolsOnlyLastView(const std::string& pool);

class Head {
 public:
  /// For a view of this `width`. A sum is divided by `usual_rows`, which is kept with the weights.
  Head(const std::string& pool, int64_t width, const Tasks& tasks, double usual_rows,
       Generator& generator);

  const nn::Pooling& pooling() const { return pooling_; }
  const nn::Linear& linear() const { return linear_; }
  /// The same pooling, if it is attention.
  const std::optional<nn::AttentionPooling>& attention() const { return attention_; }

  /// `[bags, outputs]`.
  XTensor Answer(const XTensor& view, const Segments& bags) const;
  /// The same from what its pooling gives.
  XTensor AnswerPooled(const XTensor& pooled) const;

  /// A few rows that stand for a piece of a long bag. A median and a transformer need them all.
  XTensor Condensed(const XTensor& piece) const;
  /// `[1, outputs]` for a bag of so many `rows`, from its condensed pieces end to end.
  XTensor AnswerInPieces(const XTensor& condensed, int64_t rows) const;

 private:
  /// The r of the pooling `lse`, for each unit.
  XTensor Sharpness() const;

  std::string pool_;
  std::optional<nn::AttentionPooling> attention_;
  nn::Pooling pooling_;
  nn::Linear linear_;
  std::vector<float> positives_;  ///< Which outputs an instance can speak for.
};

}  // namespace sheaf::mil
