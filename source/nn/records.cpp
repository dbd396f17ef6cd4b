#include "sheaf/nn/records.h"

#include <string>

#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/reduce/several.h"
#include "sheaf/core/reduce/standardize.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/nn/checks.h"
#include "sheaf/nn/pooling.h"

namespace sheaf::nn {

using namespace detail;

namespace {

constexpr const char* kRecordEncoder = "RecordEncoder";

bool HoldsNothing(const RecordLayout& layout) {
  return layout.numbers == 0 && layout.tokens == 0 && layout.lists.empty();
}

void CheckFits(const RecordLayout& layout, const Records& records) {
  const XTensor& numbers = records.numbers;
  if (numbers.defined() && (numbers.order() != 2 || numbers.dim(1) != layout.numbers))
    Fail(kRecordEncoder, "the numbers have shape ", numbers.shape(), ", but a record has ",
         layout.numbers);
  if (!numbers.defined() && layout.numbers > 0)
    Fail(kRecordEncoder, "the numbers are missing, of which a record has ", layout.numbers);
  if (records.tokens.defined() != (layout.tokens > 0))
    Fail(kRecordEncoder, layout.tokens > 0 ? "the tokens are missing" : "the layout has no tokens");
  if (records.lists.size() != layout.lists.size())
    Fail(kRecordEncoder, "there are ", records.lists.size(), " lists, but a record has ",
         layout.lists.size());
}

void CheckSameRecords(int64_t some, int64_t others) {
  if (some != others)
    Fail(kRecordEncoder, "one part of a level is for ", some, " records, and another for ", others);
}

}  // namespace

RecordEncoder::RecordEncoder(const RecordLayout& layout, int64_t width, Generator& generator,
                             const RecordEncoderOptions& options)
    : layout_(layout),
      reductions_(options.reductions),
      bias_(Zeros({Positive(kRecordEncoder, "width", width)})),
      dropout_(RegisterModule("dropout", Dropout(options.dropout, generator))) {
  // A record has several tokens, and a rare one must not be mere noise.
  constexpr double kTokenDeviation = 0.25;
  using enum Reduction;
  Positive(kRecordEncoder, "the number of reductions", std::ssize(reductions_));
  for (const Reduction reduction : reductions_) {
    if (reduction != Sum && reduction != Mean && reduction != Max && reduction != Min)
      Fail(kRecordEncoder, "each reduction must be Sum, Mean, Max or Min");
  }
  if (layout.numbers < 0 || layout.tokens < 0)
    Fail(kRecordEncoder, "the layout has ", layout.numbers, " numbers and ", layout.tokens,
         " tokens");
  int64_t inputs = layout.numbers;
  for (const RecordLayout& list : layout.lists) {
    lists_.push_back(RegisterModule("list" + std::to_string(lists_.size()),
                                    RecordEncoder(list, width, generator, options)));
    inputs += 1 + (HoldsNothing(list) ? 0 : std::ssize(reductions_) * width);
  }
  if (layout.tokens > 0) {
    tokens_.emplace(RegisterModule(
        "tokens", EmbeddingBag(layout.tokens, width, generator, {.reduction = Sum})));
    Detach(tokens_->weight()) *= kTokenDeviation;
  }
  if (inputs > 0) {
    dense_.emplace(RegisterModule("dense", Linear(inputs, width, generator)));
  } else if (tokens_) {
    bias_ = RegisterParameter("bias", bias_);
  }
  for (int64_t layer = 1; layer < Positive(kRecordEncoder, "layers", options.layers); ++layer) {
    if (HoldsNothing(layout)) break;
    layers_.push_back(
        RegisterModule("layer" + std::to_string(layer),
                       Linear(width, width, generator, {.activation = Activation::Rectify})));
  }
}

XTensor RecordEncoder::Pooled(size_t list, const Records& records) const {
  const Segments& bags = records.bags;
  const XTensor& like = dense_->weight();
  XTensor size = SizePooling()(Zeros({bags.rows(), 0}, like.device(), like.dtype()), bags);
  if (HoldsNothing(layout_.lists[list])) return size;
  const XTensor rows = lists_[list](records);
  CheckSameRecords(rows.dim(0), bags.rows());
  const XTensor pooled = Reshape(ReduceSeveral(rows, reductions_, bags, {.empty = 0}),
                                 {bags.size(), std::ssize(reductions_) * rows.dim(1)});
  return Concatenate({dropout_(Standardize(pooled, 1)), size}, 1);
}

XTensor RecordEncoder::operator()(const Records& records) const {
  if (HoldsNothing(layout_)) Fail(kRecordEncoder, "the layout holds nothing to encode");
  CheckFits(layout_, records);
  std::vector<XTensor> inputs;
  if (layout_.numbers > 0) inputs.push_back(records.numbers);
  for (size_t list = 0; list < lists_.size(); ++list) {
    inputs.push_back(Pooled(list, records.lists[list]));
    CheckSameRecords(inputs[0].dim(0), inputs.back().dim(0));
  }
  XTensor x = !dense_ ? bias_ : (*dense_)(inputs.size() == 1 ? inputs[0] : Concatenate(inputs, 1));
  if (tokens_) {
    const int64_t count = records.tokens.size();
    const XTensor sums = (*tokens_)(
        records.tokens,
        records.token_bags ? *records.token_bags : Segments::FromOffsets(Range(count + 1), count),
        records.weights);
    if (dense_) CheckSameRecords(x.dim(0), sums.dim(0));
    x = sums + x;
  }
  x = Rectify(x);
  // This short way keeps a deep list's gradient alive, whatever becomes of the units above it.
  for (size_t list = 0; list < lists_.size(); ++list) {
    const XTensor& pooled = inputs[inputs.size() - lists_.size() + list];
    if (const int64_t end = pooled.dim(1) - 1; end > 0)
      x = x + Slice(pooled, end - x.dim(1), end, 1);
  }
  for (const Linear& layer : layers_) x = layer(dropout_(x));
  return x;
}

std::vector<int64_t> HashedTrigrams(std::string_view text, int64_t count) {
  constexpr uint64_t kMark = 256;
  Positive("HashedTrigrams", "count", count);
  std::vector<int64_t> tokens;
  tokens.reserve(text.size());
  uint64_t window = kMark;
  for (size_t i = 0; i <= text.size(); ++i) {
    const uint64_t byte = i < text.size() ? static_cast<unsigned char>(text[i]) : kMark;
    window = (window << 9 | (byte >= 'A' && byte <= 'Z' ? byte + 32 : byte)) & ((1 << 27) - 1);
    // The upper bits of this product depend on all of the window's.
    const uint64_t hash = (window * 0x9e3779b97f4a7c15) >> 24;
    if (i > 0) tokens.push_back(static_cast<int64_t>(hash % static_cast<uint64_t>(count)));
  }
  return tokens;
}

}  // namespace sheaf::nn
