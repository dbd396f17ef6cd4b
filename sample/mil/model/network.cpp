#include "mil/model/network.h"

#include <functional>
#include <map>
#include "mil/model/tune.h"

namespace mil {

using namespace sheaf;

namespace {

constexpr int64_t kTop = 3;
constexpr const char* kAttention = "attention";

const std::map<std::string, std::function<nn::Pooling(int64_t width)>>& PlainPools() {
  static const std::map<std::string, std::function<nn::Pooling(int64_t)>> pools = {
      {"lse", [](int64_t width) { return nn::LogSumExpPooling(width); }},
      {"max", [](int64_t) { return nn::MaxPooling(); }},
      {"mean", [](int64_t) { return nn::MeanPooling(); }},
      {"median", [](int64_t) { return nn::QuantilePooling(); }},
      {"topk", [](int64_t) { return nn::TopKPooling(kTop); }}};
  return pools;
}

nn::Sequential Encoder(int64_t inputs, const Architecture& architecture, Generator& generator) {
  std::vector<nn::Layer> layers;
  for (const int64_t width : architecture.hidden) {
    layers.emplace_back(
        nn::Dropout(layers.empty() ? Tune("IDROP", .25) : architecture.dropout, generator));
    layers.emplace_back(nn::Linear(inputs, width, generator, {.activation = Activation::Rectify}));
    inputs = width;
  }
  layers.emplace_back(nn::Dropout(Tune("ODROP", 0), generator));
  return nn::Sequential(layers);
}

}  // namespace

std::vector<std::string> PoolNames() {
  std::vector<std::string> names = {kAttention};
  for (const auto& pool : PlainPools()) names.push_back(pool.first);
  return names;
}

Network::Network(int64_t features, int64_t outputs, const Architecture& architecture,
                 Generator& generator)
    : encoder_(RegisterModule("encoder", Encoder(features, architecture, generator))),
      noise_(RegisterGenerator("noise", Generator(generator()))) {
  const int64_t width = architecture.hidden.back();
  for (const std::string& name : architecture.pools) {
    heads_.push_back(RegisterModule(name + "_head", nn::Linear(width, outputs, generator)));
    if (name == kAttention)
      attention_.emplace(width, generator, nn::AttentionOptions{.hidden = (int64_t)Tune("AH", 64)});
    pools_.push_back(RegisterModule<nn::Pooling>(
        name, name == kAttention ? *attention_ : PlainPools().at(name)(width)));
  }
}

XTensor Network::Encode(const XTensor& features) const {
  static const double noise = Tune("NOISE", 0);
  if (!training() || noise == 0) return encoder_(features);
  const XTensor noisy = Uniform(features.shape(), *noise_, features.device());
  noisy -= 0.5;
  noisy *= noise * 3.464;
  return encoder_(noisy += features);
}

XTensor Network::Heads(const XTensor& encoded, const Segments& bags) const {
  std::vector<XTensor> outputs;
  for (size_t i = 0; i < heads_.size(); ++i) outputs.push_back(heads_[i](pools_[i](encoded, bags)));
  return Stack(outputs);
}

XTensor Network::Attention(const XTensor& encoded, const Segments& bags) const {
  return attention_ ? Softmax(attention_->Scores(encoded), bags) : XTensor();
}

}  // namespace mil
