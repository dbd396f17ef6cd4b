// The network for nested samples.
#pragma once

#include "sheaf/sheaf.h"

namespace sheaf::mil {

/// Each member is an encoder of whole samples, with a head.
class NestedNetwork : public nn::Module {
 public:
  struct Options {
    int64_t width = 0, members = 1;
    double dropout = 0;
    double input_dropout = 0;  ///< Of the numbers and the tokens.
  };

  NestedNetwork(const nn::RecordLayout& layout, int64_t outputs, const Options& options,
                Generator& generator);

  Device device() const { return members_[0].head.weight().device(); }

  /// Each member's outputs, `[members, samples, outputs]`.
  XTensor Heads(nn::Records records) const;

 private:
  struct Member {
    nn::RecordEncoder encoder;
    nn::Linear hidden, head;
  };

  void Thin(nn::Records& records) const;

  nn::Dropout dropout_, input_dropout_;
  std::vector<Member> members_;
};

}  // namespace sheaf::mil
