#pragma once

#include "sheaf/core/segment/segments.h"
#include "sheaf/nn/layers.h"

namespace sheaf::nn {

/// The options of SelfAttention, given by name.
struct SelfAttentionOptions {
  bool causal = false;  ///< Whether a row sees only itself and the rows before it in its bag.
  bool bias = true;     ///< Whether the four layers have biases.
};

/// Attention among the rows of each bag, between the Linear layers `query`, `key`, `value` and
/// `output`.
class SelfAttention : public Module {
 public:
  /// For rows of `width` features, which are divided equally among the heads.
  SelfAttention(int64_t width, int64_t heads, Generator& generator,
                const SelfAttentionOptions& options = {});

  /// Keeps the shape `[rows, width]`.
  XTensor operator()(const XTensor& x, const Segments& bags) const;

 private:
  int64_t heads_;
  bool causal_;
  Linear query_, key_, value_, output_;
};

}  // namespace sheaf::nn
