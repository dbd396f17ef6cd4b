// The network: an encoder for instances, and for each pooling a head that answers for the bag.
#pragma once

#include <sheaf/sheaf.h>

#include <optional>
#include <string>
#include <vector>

namespace mil {

/// The names that Architecture::pools may hold.
std::vector<std::string> PoolNames();

struct Architecture {
  std::vector<int64_t> hidden = {256, 128, 64};  ///< The widths of the encoder's layers.
  std::vector<std::string> pools = {"attention"};
  double dropout = 0.25;
};

class Network : public sheaf::nn::Module {
 public:
  Network(int64_t features, int64_t outputs, const Architecture& architecture,
          sheaf::Generator& generator);

  /// Turns `[instances, features]` into `[instances, hidden.back()]`.
  sheaf::XTensor Encode(const sheaf::XTensor& features) const;

  /// Each head's outputs, `[heads, bags, outputs]`. Heads are trained apart, and averaged to
  /// predict.
  sheaf::XTensor Heads(const sheaf::XTensor& encoded, const sheaf::Segments& bags) const;

  /// Each instance's share of its bag's attention; undefined without that pooling.
  sheaf::XTensor Attention(const sheaf::XTensor& encoded, const sheaf::Segments& bags) const;

 private:
  sheaf::nn::Sequential encoder_;
  std::shared_ptr<sheaf::Generator> noise_;
  std::vector<sheaf::nn::Pooling> pools_;
  std::vector<sheaf::nn::Linear> heads_;
  std::optional<sheaf::nn::AttentionPooling> attention_;
};

}  // namespace mil
