#include "mil/model/network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mil/data/error.h"

namespace mil {

using namespace sheaf;

namespace {

constexpr int64_t kTopK = 3;
constexpr int64_t kAttentionWidth = 32;
constexpr const char* kAttention = "attention";

constexpr const char* kTransformer = "transformer";
constexpr const char* kInstanceMax = "instance";

/// Each feature's sum, on the scale of its mean in a usual bag. Without the shift a head that
/// counts would need a large bias, which is learnt slowly.
class ScaledSum : public nn::Pooling {
 public:
  explicit ScaledSum(double usual_rows) {
    const XTensor rows = RegisterBuffer("usual_rows", Full({}, usual_rows));
    set_function(
        [rows](const XTensor& x, const Segments& bags) { return ReduceSum(x, bags) / rows - 1; });
  }
};

/// One block of a transformer, in which a bag's instances see each other, and then attention.
class Transformer : public nn::Pooling {
 public:
  Transformer(int64_t width, Generator& generator) {
    const auto norm = RegisterModule("norm", nn::LayerNorm(width));
    const auto attend =
        RegisterModule("attend", nn::SelfAttention(width, std::gcd(width, 4), generator));
    const auto feed = RegisterModule(
        "feed",
        nn::Sequential{nn::LayerNorm(width),
                       nn::Linear(width, 2 * width, generator, {.activation = Activation::Rectify}),
                       nn::Linear(2 * width, width, generator)});
    const auto pool =
        RegisterModule("pool", nn::AttentionPooling(width, generator, {.hidden = kAttentionWidth}));
    set_function([=](const XTensor& x, const Segments& bags) {
      const XTensor informed = x + attend(norm(x), bags);
      return pool(informed + feed(informed), bags);
    });
  }
};

nn::Pooling PoolNamed(const std::string& name, int64_t width, double usual_rows,
                      Generator& generator) {
  if (name == "lse") return nn::LogSumExpPooling(width);
  if (name == "mean") return nn::MeanPooling();
  if (name == "median") return nn::QuantilePooling();
  if (name == "topk") return nn::TopKPooling(kTopK);
  if (name == "sum") return ScaledSum(usual_rows);
  if (name == kTransformer) return Transformer(width, generator);
  return nn::MaxPooling();
}

/// 1 for each output, but 0 for the negative one of two classes: no instance can speak for that.
std::vector<float> PositiveOutputs(const Tasks& tasks) {
  std::vector<float> mask;
  for (const Task& task : tasks) {
    mask.push_back(task.is_binary() ? 0 : 1);
    mask.insert(mask.end(), task.outputs() - 1, 1);
  }
  return mask;
}

void Centre(const XTensor& features, const Segments& bags, double share) {
  constexpr int64_t kLongBag = 256;
  const XTensor shifts = ReduceMean(features, bags) * share;
  if (bags.rows() < kLongBag * bags.size()) {
    features -= Expand(shifts, bags);
    return;
  }
  int64_t bag = 0, first = 0;
  for (const int64_t length : bags.lengths()) {
    Slice(features, first, first + length) -= Slice(shifts, bag, bag + 1);
    first += length;
    ++bag;
  }
}

/// Drawing a mask for all of a slide would take as long as its first layer, so the rows of a long
/// batch take those of one mask in turn.
void DropInPlace(const XTensor& features, const nn::Dropout& dropout) {
  constexpr int64_t kMaskRows = 128;
  const int64_t rows = features.dim(0), width = features.dim(1), period = std::min(rows, kMaskRows),
                whole = rows - rows % period;
  const XTensor mask = dropout(Ones({period, width}, features.device()));
  Reshape(Slice(features, 0, whole), {-1, period, width}) *= mask;
  if (whole < rows) Slice(features, whole, rows) *= Slice(mask, 0, rows - whole);
}

/// Gives each row a mean square of 1, so that only its direction counts.
XTensor Normalised(const XTensor& rows) {
  const XTensor lengths = ReduceNorm(rows, 1, {.keep_dim = true});
  return rows * (std::sqrt(rows.dim(1)) / (lengths + 0.1));
}

}  // namespace

std::vector<std::string> PoolNames() {
  return {kAttention, kInstanceMax, "lse", "max", "mean", "median", "sum", "topk", kTransformer};
}

bool Architecture::Pools(std::string_view name) const {
  return std::ranges::count(pools, name) != 0;
}

Network::Network(int64_t features, const Tasks& tasks, const Architecture& architecture,
                 Generator& generator, double usual_rows)
    : centring_(architecture.centring),
      weighs_by_width_(architecture.weighs_by_width),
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

/// For the last member, whose views have these `widths`.
void Network::AddHeads(const std::string& prefix, const std::string& pool, const Indices& widths,
                       const Tasks& tasks, double usual_rows, Generator& generator) {
  const size_t count = pool == kAttention || pool == kTransformer ? 1 : widths.size();
  for (size_t view = widths.size() - count; view < widths.size(); ++view) {
    const std::string name = Text(prefix, pool, view);
    const nn::Pooling pooling = RegisterModule<nn::Pooling>(
        name, pool == kAttention
                  ? attentions_.emplace_back(widths[view], generator,
                                             nn::AttentionOptions{.hidden = kAttentionWidth})
                  : PoolNamed(pool, widths[view], usual_rows, generator));
    const nn::Linear linear = RegisterModule(
        name + "_head", nn::Linear(widths[view], FirstOutput(tasks, tasks.size()), generator));
    Head head{(members_.size() - 1) * widths.size() + view,
              [=](const XTensor& x, const Segments& bags) { return linear(pooling(x, bags)); },
              weighs_by_width_ ? std::sqrt(static_cast<float>(widths[view]))
                               : 1 / static_cast<float>(count)};
    if (pool == kInstanceMax) {
      head.answer = [=, mask = PositiveOutputs(tasks)](const XTensor& x, const Segments& bags) {
        return pooling(linear(x), bags) * FromVector(mask, {std::ssize(mask)}, x.device());
      };
    }
    heads_.push_back(head);
  }
}

Encoded Network::Encode(const XTensor& features, const Segments& bags) const {
  if (centring_ > 0) Centre(features, bags, centring_);
  if (input_dropout_ && training()) DropInPlace(features, *input_dropout_);
  return EncodeUncentred(features);
}

Encoded Network::EncodeUncentred(const XTensor& features) const {
  Encoded views;
  for (const std::vector<nn::Linear>& layers : members_) {
    views.push_back(layers[0](features));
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
  for (const Head& head : heads_) outputs.push_back(head.answer(encoded[head.view], bags));
  return Stack(outputs);
}

XTensor Network::Answer(const Encoded& encoded, const Segments& bags) const {
  std::vector<float> says(heads_.size());
  std::ranges::transform(heads_, says.begin(), &Head::say);
  return ReduceMean(Heads(encoded, bags), 0,
                    {.weights = FromVector(says, {std::ssize(says)}, encoded[0].device())});
}

XTensor Network::Attention(const Encoded& encoded, const Segments& bags) const {
  std::vector<XTensor> shares;
  shares.reserve(attentions_.size());
  const size_t views = encoded.size() / members_.size();
  for (const nn::AttentionPooling& attention : attentions_)
    shares.push_back(Softmax(attention.Scores(encoded[(shares.size() + 1) * views - 1]), bags));
  return shares.empty() ? XTensor() : ReduceMean(Stack(shares), 0);
}

}  // namespace mil
