#include "mil/model/network.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "mil/data/error.h"

namespace mil {

using namespace sheaf;

namespace {

constexpr int64_t kTopK = 3;
constexpr int64_t kAttentionWidth = 32;
constexpr const char* kAttention = "attention";

const std::map<std::string, std::function<nn::Pooling(int64_t width)>>& PlainPools() {
  static const std::map<std::string, std::function<nn::Pooling(int64_t)>> pools = {
      {"lse", [](int64_t width) { return nn::LogSumExpPooling(width); }},
      {"max", [](int64_t) { return nn::MaxPooling(); }},
      {"mean", [](int64_t) { return nn::MeanPooling(); }},
      {"median", [](int64_t) { return nn::QuantilePooling(); }},
      {"topk", [](int64_t) { return nn::TopKPooling(kTopK); }}};
  return pools;
}

/// Gives each row a mean square of 1, so that only its direction counts.
XTensor Normalised(const XTensor& rows) {
  const XTensor lengths = ReduceNorm(rows, 1, {.keep_dim = true});
  return rows * (std::sqrt(rows.dim(1)) / (lengths + 0.1));
}

}  // namespace

std::vector<std::string> PoolNames() {
  std::vector<std::string> names = {kAttention};
  for (const auto& pool : PlainPools()) names.push_back(pool.first);
  return names;
}

Network::Network(int64_t features, int64_t outputs, const Architecture& architecture,
                 Generator& generator)
    : centring_(architecture.centring),
      dropout_(RegisterModule("dropout", nn::Dropout(architecture.dropout, generator))) {
  std::vector<int64_t> views;
  for (const int64_t width : architecture.hidden) {
    const int64_t inputs = views.empty() ? features : views.back();
    layers_.push_back(
        RegisterModule(Text("layer", layers_.size()),
                       nn::Linear(inputs, width, generator, {.activation = Activation::Rectify})));
    views.insert(views.end(), layers_.size() < architecture.hidden.size() ? 2 : 1, width);
  }
  for (const std::string& name : architecture.pools) {
    const bool attends = name == kAttention;
    if (attends)
      attention_.emplace(views.back(), generator, nn::AttentionOptions{.hidden = kAttentionWidth});
    const size_t count = attends ? 1 : views.size();
    for (size_t view = views.size() - count; view < views.size(); ++view) {
      const nn::Pooling pool = attends ? *attention_ : PlainPools().at(name)(views[view]);
      heads_.push_back(
          {view, RegisterModule(Text(name, view), pool),
           RegisterModule(Text(name, view, "_head"), nn::Linear(views[view], outputs, generator)),
           1 / static_cast<float>(count)});
    }
  }
}

Encoded Network::Encode(const XTensor& features, const Segments& bags) const {
  Encoded views = {layers_[0](features - Expand(ReduceMean(features, bags) * centring_, bags))};
  for (size_t layer = 1; layer < layers_.size(); ++layer) {
    views.push_back(Normalised(views.back()));
    views.push_back(layers_[layer](dropout_(views.back())));
  }
  return views;
}

XTensor Network::Heads(const Encoded& encoded, const Segments& bags) const {
  std::vector<XTensor> outputs;
  outputs.reserve(heads_.size());
  for (const Head& head : heads_)
    outputs.push_back(head.answer(head.pool(encoded[head.view], bags)));
  return Stack(outputs);
}

XTensor Network::Answer(const Encoded& encoded, const Segments& bags) const {
  std::vector<float> says(heads_.size());
  std::ranges::transform(heads_, says.begin(), &Head::say);
  return ReduceMean(Heads(encoded, bags), 0,
                    {.weights = FromVector(says, {std::ssize(says)}, encoded[0].device())});
}

XTensor Network::Attention(const Encoded& encoded, const Segments& bags) const {
  return attention_ ? Softmax(attention_->Scores(encoded.back()), bags) : XTensor();
}

}  // namespace mil
