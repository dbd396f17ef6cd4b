#include "sheaf/mil/model/heads.h"

#include <cmath>
#include <numeric>

namespace sheaf::mil {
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

Segments OneBag(const XTensor& rows) { return Segments::FromLengths({rows.dim(0)}); }

}  // namespace

std::vector<std::string> PoolNames() {
  return {kAttention, kInstanceMax, "lse", "max", "mean", "median", "sum", "topk", kTransformer};
}

bool PoolsOnlyLastView(const std::string& pool) {
  return pool == kAttention || pool == kTransformer;
}

Head::Head(const std::string& pool, int64_t width, const Tasks& tasks, double usual_rows,
           Generator& generator)
    : pool_(pool),
      attention_(pool == kAttention ? std::optional(nn::AttentionPooling(
                                          width, generator, {.hidden = kAttentionWidth}))
                                    : std::nullopt),
      pooling_(attention_ ? *attention_ : PoolNamed(pool, width, usual_rows, generator)),
      linear_(width, FirstOutput(tasks, tasks.size()), generator),
      positives_(PositiveOutputs(tasks)) {}

XTensor Head::Answer(const XTensor& view, const Segments& bags) const {
  if (pool_ != kInstanceMax) return AnswerPooled(pooling_(view, bags));
  return pooling_(linear_(view), bags) *
         FromVector(positives_, {std::ssize(positives_)}, view.device());
}

XTensor Head::AnswerPooled(const XTensor& pooled) const {
  const MixedPrecision exact(DataType::Float32);  // Rounding so few rows would only cost time.
  return linear_(pooled);
}

XTensor Head::Sharpness() const { return Softplus(pooling_.named_parameters().at("sharpness")); }

XTensor Head::Condensed(const XTensor& piece) const {
  const ReduceOptions as_row{.keep_dim = true};
  if (pool_ == "max") return ReduceMax(piece, 0, as_row);
  if (pool_ == "mean" || pool_ == "sum") return ReduceSum(piece, 0, as_row);
  if (pool_ == "topk") return TopK(piece, std::min(kTopK, piece.dim(0)), 0).values;
  if (pool_ == "lse") return ReduceLogSumExp(piece * Sharpness(), 0, as_row);
  if (pool_ == kInstanceMax) return Gather(piece, ArgMax(linear_(piece), 0));
  if (pool_ != kAttention) return piece;
  // The piece's weighted mean, and the logarithm of its weight.
  const XTensor scores = attention_->Scores(piece);
  return Concatenate({MatrixMul(Softmax(scores, 0), piece, {.transpose_a = true}),
                      ReduceLogSumExp(scores, 0, as_row)},
                     1);
}

XTensor Head::AnswerInPieces(const XTensor& condensed, int64_t rows) const {
  const ReduceOptions as_row{.keep_dim = true};
  if (pool_ == "mean") return linear_(ReduceSum(condensed, 0, as_row) / rows);
  if (pool_ == "lse")
    return linear_((ReduceLogSumExp(condensed, 0, as_row) - std::log(rows)) / Sharpness());
  if (pool_ != kAttention) return Answer(condensed, OneBag(condensed));
  const int64_t width = condensed.dim(1) - 1;
  return linear_(MatrixMul(Softmax(Slice(condensed, width, width + 1, 1), 0),
                           Slice(condensed, 0, width, 1), {.transpose_a = true}));
}

}  // namespace sheaf::mil
