// The network: an encoder for instances, and heads that each answer for the bag.
#pragma once

#include <sheaf/sheaf.h>

#include <optional>
#include <string>
#include <vector>

#include "mil/data/task.h"

namespace mil {

/// The names that Architecture::pools may hold, in alphabetical order.
std::vector<std::string> PoolNames();

struct Architecture {
  bool Pools(std::string_view name) const;

  std::vector<int64_t> hidden = {256, 64};  ///< The widths of the encoder's layers.
  std::vector<std::string> pools = {"attention", "max"};
  double dropout = 0.25;       ///< Between layers.
  double input_dropout = 0.1;  ///< Of the features.
  /// The share of its bag's mean that is taken from each instance. What a whole bag has in common,
  /// such as a scanner or a backbone, tells bags apart more often than it tells classes apart.
  double centring = 0.4;
  /// Whether a head's say is the root of its view's width. Otherwise each pooling has the same.
  bool weighs_by_width = true;
  int64_t members = 1;  ///< Networks that see the same batches, from different weights.
};

/// The encoder's views of the instances, each `[instances, width]`: every layer's output, and
/// between layers that output with each row brought to the same length; for each member in turn.
using Encoded = std::vector<sheaf::XTensor>;

/// Each pooling has a head on the last view. All but attention and the transformer have one on each
/// earlier view too, as in MI-Net's deep supervision: a wide, shallow view learns from fewer bags.
class Network : public sheaf::nn::Module {
 public:
  /// A sum is divided by `usual_rows`, which is kept with the weights.
  Network(int64_t features, const Tasks& tasks, const Architecture& architecture,
          sheaf::Generator& generator, double usual_rows = 1);

  /// Centres `features` and leaves some out, in place.
  Encoded Encode(const sheaf::XTensor& features, const sheaf::Segments& bags) const;

  /// Each row's views as they would be in an average bag, whose mean is 0. Not for training.
  Encoded EncodeUncentred(const sheaf::XTensor& features) const;

  int64_t heads() const { return std::ssize(heads_); }

  /// Each head's outputs, `[heads, bags, outputs]`. Heads are trained apart.
  sheaf::XTensor Heads(const Encoded& encoded, const sheaf::Segments& bags) const;

  /// The heads' weighted mean, `[bags, outputs]`.
  sheaf::XTensor Answer(const Encoded& encoded, const sheaf::Segments& bags) const;

  /// Each instance's share of its bag's attention; undefined without that pooling.
  sheaf::XTensor Attention(const Encoded& encoded, const sheaf::Segments& bags) const;

 private:
  struct Head {
    size_t view;
    sheaf::nn::Pooling::Function answer;
    float say;  ///< Its weight in the answer.
  };

  void AddHeads(const std::string& prefix, const std::string& pool, const Indices& widths,
                const Tasks& tasks, double usual_rows, sheaf::Generator& generator);

  double centring_;
  bool weighs_by_width_;
  sheaf::nn::Dropout dropout_;
  std::optional<sheaf::nn::Dropout> input_dropout_;
  std::vector<std::vector<sheaf::nn::Linear>> members_;  ///< Their layers.
  std::vector<Head> heads_;
  std::vector<sheaf::nn::AttentionPooling> attentions_;  ///< Each member's, or none.
};

}  // namespace mil
