#include "sheaf/mil/nested/nested_network.h"

#include "sheaf/mil/base/text.h"

namespace sheaf::mil {

NestedNetwork::NestedNetwork(const nn::RecordLayout& layout, int64_t outputs,
                             const Options& options, Generator& generator)
    : dropout_(RegisterModule("dropout", nn::Dropout(options.dropout, generator))),
      input_dropout_(
          RegisterModule("input_dropout", nn::Dropout(options.input_dropout, generator))) {
  const int64_t width = options.width;
  for (int64_t member = 0; member < options.members; ++member) {
    members_.push_back(
        {RegisterModule(Text("encoder", member),
                        nn::RecordEncoder(layout, width, generator, {.dropout = options.dropout})),
         RegisterModule(Text("hidden", member),
                        nn::Linear(width, width, generator, {.activation = Activation::Rectify})),
         RegisterModule(Text("head", member), nn::Linear(width, outputs, generator))});
  }
}

void NestedNetwork::Thin(nn::Records& records) const {
  for (XTensor* inputs : {&records.numbers, &records.weights}) {
    if (inputs->defined()) *inputs = input_dropout_(*inputs);
  }
  for (nn::Records& list : records.lists) Thin(list);
}

XTensor NestedNetwork::Heads(nn::Records records) const {
  Thin(records);
  std::vector<XTensor> outputs;
  outputs.reserve(members_.size());
  for (const auto& [encoder, hidden, head] : members_) {
    const XTensor x = dropout_(encoder(records));
    outputs.push_back(head(x + hidden(x)));
  }
  return Stack(outputs);
}

}  // namespace sheaf::mil
