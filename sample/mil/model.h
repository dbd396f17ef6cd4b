// The network: an encoder for instances, a pooling over each bag and a linear classifier.
#pragma once

#include <sheaf/sheaf.h>

#include <vector>

namespace mil {

enum class Pool { Max, Mean, LogSumExp, Attention, Median, TopK };

class Model {
 public:
  Model(int64_t features, Pool pool, sheaf::Generator& generator, sheaf::Device device);

  /// Turns `[instances, features]` into a logit for each bag. With `noise`, dropout is on.
  sheaf::XTensor Logits(const sheaf::XTensor& features, const sheaf::Segments& bags,
                        sheaf::Generator* noise = nullptr) const;

  std::vector<sheaf::XTensor> parameters() const;

 private:
  sheaf::XTensor Pooled(const sheaf::XTensor& h, const sheaf::Segments& bags) const;

  Pool pool_;
  std::vector<sheaf::nn::Linear> encoder_;
  sheaf::nn::Linear content_, gate_, score_;  // Gated attention (Ilse, Tomczak and Welling, 2018).
  sheaf::nn::Linear classifier_;
};

}  // namespace mil
