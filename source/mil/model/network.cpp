#include "sheaf/mil/model/network.h"

#include <algorithm>
#include <cmath>

#include "sheaf/core/matrix/product.h"
#include "sheaf/mil/model/junction.h"
#include "sheaf/mil/model/normalise.h"
#include "sheaf/mil/nested/inputs.h"

namespace sheaf::mil {

namespace {

/// Rows in BFloat16 are multiplied as they are, which MatrixMul would refuse beside Float32
/// weights.
XTensor ViewOf(const nn::Linear& layer, const XTensor& inputs) {
  if (inputs.dtype() == DataType::Float32) return layer(inputs);
  return detail::RecordProduct(
      inputs, layer.weight(),
      {.transpose_b = true, .bias = layer.bias(), .activation = Activation::Rectify});
}

bool TakesEarlyMaxima(const Architecture& architecture) {
  std::vector<std::string> early = architecture.pools;
  std::erase_if(early, PoolsOnlyLastView);
  return architecture.hidden.size() > 1 && early.size() == 1 && early[0] == "max";
}

}  // namespace

bool Architecture::Pools(std::string_view name) const {
  return std::ranges::count(pools, name) != 0;
}

Network::Network(int64_t features, const Tasks& tasks, const Architecture& architecture,
                 Generator& generator, double usual_rows)
    : weighs_by_width_(architecture.weighs_by_width),
      takes_early_maxima_(TakesEarlyMaxima(architecture)),
      dropout_(RegisterModule("dropout", nn::Dropout(architecture.dropout, generator))) {
  for (int64_t member = 0; member < architecture.members; ++member) {
    const std::string prefix = member == 0 ? "" : Text("member", member, '.');
    std::vector<nn::Linear>& layers = members_.emplace_back();
    Indices views;
    for (const int64_t width : architecture.hidden) {
      const int64_t inputs = views.empty() ? features : views.back();
      layers.push_back(RegisterModule(
          Text(prefix, "layer", layers.size()),
          nn::Linear(inputs, width, generator, {.activation = Activation::Rectify})));
      views.insert(views.end(), layers.size() < architecture.hidden.size() ? 2 : 1, width);
    }
    for (const std::string& pool : architecture.pools)
      AddHeads(prefix, pool, views, tasks, usual_rows, generator);
  }
  if (architecture.input_dropout > 0)
    input_dropout_ =
        RegisterModule("input_dropout", nn::Dropout(architecture.input_dropout, generator));
}

Network Network::For(const Schema& schema, const Coding& coding, const Tasks& tasks,
                     const Architecture& architecture, Generator& generator, double usual_rows) {
  if (schema.width > 0) return {schema.width, tasks, architecture, generator, usual_rows};
  Network network(0, tasks, {.input_dropout = 0, .members = 0}, generator);
  network.nested_.emplace(network.RegisterModule(
      "nested", NestedNetwork(LayoutOf(schema.tree, coding), FirstOutput(tasks, tasks.size()),
                              {architecture.hidden.back(), architecture.members,
                               architecture.dropout, architecture.input_dropout},
                              generator)));
  network.head_weights_.assign(architecture.members, 1);
  return network;
}

/// For the last member, whose views have these `widths`.
void Network::AddHeads(const std::string& prefix, const std::string& pool, const Indices& widths,
                       const Tasks& tasks, double usual_rows, Generator& generator) {
  const size_t count = PoolsOnlyLastView(pool) ? 1 : widths.size();
  for (size_t view = widths.size() - count; view < widths.size(); ++view) {
    const std::string name = Text(prefix, pool, view);
    const Head head(pool, widths[view], tasks, usual_rows, generator);
    RegisterModule(name, head.pooling());
    RegisterModule(name + "_head", head.linear());
    heads_.push_back({head, (members_.size() - 1) * widths.size() + view});
    head_weights_.push_back(weighs_by_width_ ? std::sqrt(static_cast<float>(widths[view]))
                                             : 1 / static_cast<float>(count));
  }
}

XTensor Network::InputMask(int64_t rows) const {
  // Drawing a mask for all of a slide would take as long as its first layer.
  constexpr int64_t kMaskRows = 128;
  if (!input_dropout_ || !training()) return {};
  return (*input_dropout_)(
      Ones({std::min(rows, kMaskRows), members_[0][0].weight().dim(1)}, device()));
}

Encoded Network::Encode(const XTensor& inputs) const {
  Encoded views;
  for (const std::vector<nn::Linear>& layers : members_) {
    views.push_back(ViewOf(layers[0], inputs));
    for (size_t layer = 1; layer < layers.size(); ++layer) {
      views.push_back(Normalised(views.back()));
      views.push_back(layers[layer](dropout_(views.back())));
    }
  }
  return views;
}

XTensor Network::Heads(const Encoded& encoded, const Segments& bags) const {
  std::vector<XTensor> outputs;
  outputs.reserve(heads_.size());
  for (const auto& [head, view] : heads_) outputs.push_back(head.Answer(encoded[view], bags));
  return Stack(outputs);
}

XTensor Network::HeadsOfRows(const XTensor& inputs, const Segments& bags,
                             const Indices& lengths) const {
  if (const int64_t spare = inputs.dim(0) - bags.rows(); spare > 0) {
    Indices padded = lengths;
    padded.push_back(spare);
    return Slice(HeadsOfRows(inputs, Segments::FromLengths(padded), padded), 0, bags.size(), 1);
  }
  if (!takes_early_maxima_) return Heads(Encode(inputs), bags);
  const Junction junction(lengths, inputs.device());
  Encoded views;  // All but each member's last are pooled already.
  for (const std::vector<nn::Linear>& layers : members_) {
    XTensor rows = inputs;
    for (const nn::Linear& layer : std::span(layers).first(layers.size() - 1)) {
      const auto [rectified, normalised, next] =
          junction(detail::RecordProduct(rows, layer.weight(), {.transpose_b = true},
                                         rows.dtype() != DataType::Float32),
                   layer.bias(), dropout_);
      views.insert(views.end(), {rectified, normalised});
      rows = next;
    }
    views.push_back(ViewOf(layers.back(), rows));
  }
  const size_t each = views.size() / members_.size();
  std::vector<XTensor> outputs;
  outputs.reserve(heads_.size());
  for (const auto& [head, view] : heads_)
    outputs.push_back((view + 1) % each == 0 ? head.Answer(views[view], bags)
                                             : head.AnswerPooled(views[view]));
  return Stack(outputs);
}

Condensed Network::Condense(const Encoded& piece) const {
  Condensed rows;
  for (const auto& [head, view] : heads_) rows.push_back(head.Condensed(piece[view]));
  return rows;
}

XTensor Network::HeadsOfPieces(const std::vector<Condensed>& pieces, int64_t rows) const {
  std::vector<XTensor> outputs;
  for (size_t h = 0; h < heads_.size(); ++h) {
    std::vector<XTensor> parts;
    parts.reserve(pieces.size());
    for (const Condensed& piece : pieces) parts.push_back(piece[h]);
    outputs.push_back(heads_[h].head.AnswerInPieces(Concatenate(parts), rows));
  }
  return Stack(outputs);
}

XTensor Network::Answer(const XTensor& heads) const {
  return ReduceMean(
      heads, 0,
      {.weights = FromVector(head_weights_, {std::ssize(head_weights_)}, heads.device())});
}

XTensor Network::AttentionScores(const Encoded& encoded) const {
  std::vector<XTensor> scores;
  for (const auto& [head, view] : heads_) {
    if (head.attention()) scores.push_back(head.attention()->Scores(encoded[view]));
  }
  return scores.empty() ? XTensor() : Concatenate(scores, 1);
}

}  // namespace sheaf::mil
