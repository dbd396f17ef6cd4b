// The network: an encoder for instances, and heads that each answer for the bag.
#pragma once

#include <sheaf/sheaf.h>

#include <optional>
#include <string>
#include <vector>

namespace mil {

/// The names that Architecture::pools may hold, in alphabetical order.
std::vector<std::string> PoolNames();

struct Architecture {
  std::vector<int64_t> hidden = {256, 64};  ///< The widths of the encoder's layers.
  std::vector<std::string> pools = {"attention", "max"};
  double dropout = 0.25;  ///< Between layers.
  /// The share of its bag's mean that is taken from each instance. What a whole bag has in common,
  /// such as a scanner or a backbone, tells bags apart more often than it tells classes apart.
  double centring = 0.4;
};

/// The encoder's views of the instances, each `[instances, width]`: every layer's output, and
/// between layers that output with each row brought to the same length.
using Encoded = std::vector<sheaf::XTensor>;

/// Each pooling has a head on the last view. All but attention have one on each earlier view too,
/// as in MI-Net's deep supervision: a wide, shallow view learns from fewer bags.
class Network : public sheaf::nn::Module {
 public:
  Network(int64_t features, int64_t outputs, const Architecture& architecture,
          sheaf::Generator& generator);

  Encoded Encode(const sheaf::XTensor& features, const sheaf::Segments& bags) const;

  /// Each head's outputs, `[heads, bags, outputs]`. Heads are trained apart.
  sheaf::XTensor Heads(const Encoded& encoded, const sheaf::Segments& bags) const;

  /// The heads' mean, `[bags, outputs]`, in which each pooling has the same say.
  sheaf::XTensor Answer(const Encoded& encoded, const sheaf::Segments& bags) const;

  /// Each instance's share of its bag's attention; undefined without that pooling.
  sheaf::XTensor Attention(const Encoded& encoded, const sheaf::Segments& bags) const;

 private:
  struct Head {
    size_t view;
    sheaf::nn::Pooling pool;
    sheaf::nn::Linear answer;
    float say;  ///< Its weight in the answer.
  };

  double centring_;
  sheaf::nn::Dropout dropout_;
  std::vector<sheaf::nn::Linear> layers_;
  std::vector<Head> heads_;
  std::optional<sheaf::nn::AttentionPooling> attention_;
};

}  // namespace mil
