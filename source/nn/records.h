// Layers for nested data: records of numbers, categories, texts and lists of further records.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sheaf/nn/layers.h"

namespace sheaf::nn {

/// What each record of one kind holds.
struct RecordLayout {
  int64_t numbers = 0;                   ///< How many it has.
  int64_t tokens = 0;                    ///< How many there are, of which it has any number.
  std::vector<RecordLayout> lists = {};  ///< Those of the records in each of its lists.
};

/// Some records of one kind, by columns. What their layout does not have is left undefined.
struct Records {
  /// In a list: a bag for each record above, whose rows are these records.
  Segments bags = {};
  XTensor numbers = {};  ///< `[records, numbers]`.
  /// Integers that stand for categories, or for the pieces of a text.
  XTensor tokens = {};
  /// A bag of those for each record. Without it, each record has one.
  std::optional<Segments> token_bags = {};
  XTensor weights = {};  ///< Each token's; by default 1.
  std::vector<Records> lists = {};
};

/// The options of RecordEncoder, given by name.
struct RecordEncoderOptions {
  /// How a list is pooled: any of Sum, Mean, Max and Min. The logarithm of 1 plus its length
  /// follows.
  std::vector<Reduction> reductions = {Reduction::Mean, Reduction::Max};
  int64_t layers = 1;  ///< At each level.
  double dropout = 0;  ///< Of the pooled lists, and between layers.
};

/// Turns each record into a vector (Pevny and Somol, 2017). The records of a list have an encoder
/// of their own. They are pooled, and the result is standardised; an empty list gives 0. A linear
/// map of the numbers and the pooled lists is added to the tokens' vectors and rectified. Each
/// list's last reduction is then added to that.
class RecordEncoder : public Module {
 public:
  /// Every level has the same `width`.
  RecordEncoder(const RecordLayout& layout, int64_t width, Generator& generator,
                const RecordEncoderOptions& options = {});

  /// `[records, width]`.
  XTensor operator()(const Records& records) const;

 private:
  XTensor Pooled(size_t list, const Records& records) const;

  RecordLayout layout_;
  std::vector<Reduction> reductions_;
  XTensor bias_;
  std::vector<RecordEncoder> lists_;
  std::optional<Linear> dense_;
  std::optional<EmbeddingBag> tokens_;
  std::vector<Linear> layers_;
  Dropout dropout_;
};

/// Tokens in [0, count) for a text: a hash of each three bytes in a row, with a mark before the
/// first byte and after the last. ASCII letters count as lower case. The hashes never change.
std::vector<int64_t> HashedTrigrams(std::string_view text, int64_t count);

}  // namespace sheaf::nn
