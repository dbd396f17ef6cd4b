#include "mil/model.h"

#include <algorithm>
#include <array>

namespace mil {

using namespace sheaf;

namespace {

constexpr std::array<int64_t, 3> kWidths = {256, 128, 64};
constexpr int64_t kAttentionWidth = 64;
constexpr double kDropout = 0.25;
constexpr int64_t kTop = 3;

/// For each feature, the mean of a bag's kTop largest values, or of all if it has fewer.
XTensor MeanOfTop(const XTensor& h, const Segments& bags) {
  std::vector<float> counts;
  for (const int64_t length : bags.lengths())
    counts.push_back(static_cast<float>(std::min(length, kTop)));
  return ReduceSum(TopK(h, kTop, bags, {.empty = 0}).values, 1) /
         FromVector(counts, {bags.size(), 1}, h.device());
}

}  // namespace

Model::Model(int64_t features, Pool pool, Generator& generator, Device device)
    : pool_(pool),
      content_(kWidths.back(), kAttentionWidth, generator, {.activation = Activation::Tanh}),
      gate_(kWidths.back(), kAttentionWidth, generator, {.activation = Activation::Sigmoid}),
      score_(kAttentionWidth, 1, generator),
      classifier_(kWidths.back(), 1, generator) {
  for (const nn::Linear& layer : {content_, gate_, score_, classifier_}) layer.MoveTo(device);
  for (const int64_t width : kWidths) {
    encoder_
        .emplace_back(features, width, generator,
                      nn::LinearOptions{.activation = Activation::Rectify})
        .MoveTo(device);
    features = width;
  }
}

XTensor Model::Logits(const XTensor& features, const Segments& bags, Generator* noise) const {
  XTensor h = features;
  for (const nn::Linear& layer : encoder_) {
    if (noise != nullptr) h = Dropout(h, kDropout, *noise);
    h = layer(h);
  }
  return classifier_(Pooled(h, bags));
}

XTensor Model::Pooled(const XTensor& h, const Segments& bags) const {
  switch (pool_) {
    case Pool::Max:
      return ReduceMax(h, bags);
    case Pool::Mean:
      return ReduceMean(h, bags);
    case Pool::LogSumExp:
      return ReduceLogSumExp(h, bags);
    case Pool::Median:
      return ReduceMedian(h, bags);
    case Pool::TopK:
      return MeanOfTop(h, bags);
    case Pool::Attention:
      break;
  }
  const XTensor scores = score_(content_(h) * gate_(h));
  return ReduceSum(h, bags, {.weights = Softmax(scores, bags)});
}

std::vector<XTensor> Model::parameters() const {
  std::vector<nn::Linear> layers = encoder_;
  layers.insert(layers.end(), {content_, gate_, score_, classifier_});
  std::vector<XTensor> all;
  for (const nn::Linear& layer : layers) all.insert(all.end(), {layer.weight(), layer.bias()});
  return all;
}

}  // namespace mil
