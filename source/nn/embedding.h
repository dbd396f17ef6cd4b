// Tables of learnt vectors.
#pragma once

#include "sheaf/core/random/random.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/nn/module.h"

namespace sheaf::nn {

/// The options of Embedding, given by name.
struct EmbeddingOptions {
  /// The table's gradient holds only the rows that were used, which GradientRows names, and
  /// optimisers touch only those. On a GPU, a call that is recorded waits for their number.
  Flag sparse = false;
};

/// A learnt vector for each of the integers in [0, count).
class Embedding : public Module {
 public:
  /// Draws the vectors from the standard normal distribution.
  Embedding(int64_t count, int64_t width, Generator& generator,
            const EmbeddingOptions& options = {});

  /// Turns integers of shape `[...]` into `[..., width]`.
  XTensor operator()(const XTensor& indices) const;

  /// The vectors, of shape `[count, width]`.
  const XTensor& weight() const { return weight_; }

 private:
  XTensor weight_;
  bool is_sparse_;
};

/// The options of EmbeddingBag, given by name.
struct EmbeddingBagOptions {
  /// Sum, Mean or Max.
  Reduction reduction = Reduction::Mean;
  /// As for Embedding.
  Flag sparse = false;
};

/// Reduces bags of an Embedding's vectors, which it reads in place.
class EmbeddingBag : public Module {
 public:
  /// Draws the vectors from the standard normal distribution.
  EmbeddingBag(int64_t count, int64_t width, Generator& generator,
               const EmbeddingBagOptions& options = {});

  /// Turns a vector of integers, which are the rows of `bags`, into `[bags, width]`. An empty bag
  /// gives zeros. A sum or a mean can have `weights`, one for each integer.
  XTensor operator()(const XTensor& indices, const Segments& bags,
                     const XTensor& weights = {}) const;

  /// The vectors, of shape `[count, width]`.
  const XTensor& weight() const { return weight_; }

 private:
  XTensor weight_;
  EmbeddingBagOptions options_;
};

}  // namespace sheaf::nn
