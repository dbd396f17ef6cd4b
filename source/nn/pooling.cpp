#include "sheaf/nn/pooling.h"

#include <cmath>
#include <optional>

#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/order/order.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/slicing.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/nn/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::nn {

using namespace detail;

namespace {

/// The bags' lengths as a column, in a type that can count them.
XTensor Lengths(const XTensor& x, const Segments& bags) {
  const DataType dtype = IsHalf(x.dtype()) ? DataType::Float32 : x.dtype();
  return View(Bags::Of(bags)->LengthsOn(x.device(), dtype), {bags.size(), 1});
}

/// A vector of which Softplus is `value` everywhere.
XTensor BeforeSoftplus(const char* layer, int64_t width, double value) {
  return Full({Positive(layer, "width", width)}, value + std::log(-std::expm1(-value)));
}

Pooling::Function ByReduction(Reduction reduction) {
  return [reduction](const XTensor& x, const Segments& bags) {
    return ReduceSegmented(x, bags, reduction, {.empty = 0});
  };
}

}  // namespace

Pooling::Pooling(Function function) : function_(std::move(function)) {}

XTensor Pooling::operator()(const XTensor& x, const Segments& bags) const {
  if (!function_) Fail("Pooling", "it has no function");
  CheckFloat("Pooling", x);
  if (x.order() != 2 || x.dim(0) != bags.rows()) {
    Fail("Pooling", "shape ", x.shape(), " is not a matrix of the bags' ", bags.rows(), " rows");
  }
  if (Bags::Of(bags)->is_partition()) return function_(x, bags);
  // Each member gets a row of its own, so that it can be weighted within its bag.
  return function_(SliceUp("Pooling", x, Axes(bags)).x,
                   Segments::FromOffsets(Bags::Of(bags)->offsets()));
}

SumPooling::SumPooling() : Pooling(ByReduction(Reduction::Sum)) {}
MeanPooling::MeanPooling() : Pooling(ByReduction(Reduction::Mean)) {}
MaxPooling::MaxPooling() : Pooling(ByReduction(Reduction::Max)) {}

LogSumExpPooling::LogSumExpPooling(int64_t width, double r) {
  constexpr const char* kName = "LogSumExpPooling";
  const XTensor raw =
      RegisterParameter("sharpness", BeforeSoftplus(kName, width, Positive(kName, "r", r)));
  set_function([raw](const XTensor& x, const Segments& bags) {
    CheckInput(kName, x, raw);
    const XTensor sharpness = Softplus(raw);
    const XTensor log_length = Cast(Log(Maximum(Lengths(x, bags), 1)), x.dtype());
    return (ReduceLogSumExp(x * sharpness, bags, {.empty = 0}) - log_length) / sharpness;
  });
}

NormPooling::NormPooling(int64_t width, double p) {
  constexpr const char* kName = "NormPooling";
  const XTensor raw =
      RegisterParameter("order", BeforeSoftplus(kName, width, Positive(kName, "p - 1", p - 1)));
  set_function([raw](const XTensor& x, const Segments& bags) {
    CheckInput(kName, x, raw);
    const XTensor order = Softplus(raw) + 1;
    // Powers are taken relative to the peak, so none overflows. The result does not depend on it.
    const XTensor sizes = Abs(x);
    const XTensor peak = ReduceMax(Detach(sizes), bags, {.empty = 0});
    const XTensor is_zero = Equal(peak, 0);
    const XTensor mean =
        ReduceMean(Power(sizes / Expand(Where(is_zero, 1, peak), bags), order), bags, {.empty = 0});
    return peak * Power(Where(is_zero, 1, mean), 1 / order);
  });
}

TopKPooling::TopKPooling(int64_t k) {
  set_function([k = Positive("TopKPooling", "k", k)](const XTensor& x, const Segments& bags) {
    const int64_t kept = std::min(k, Bags::Of(bags)->LayoutOn(x.device(), 1).longest);
    const XTensor counts = Clip(Lengths(x, bags), 1, k);
    return Cast(
        ReduceSum(Cast(TopK(x, kept, bags, {.empty = 0}).values, counts.dtype()), 1) / counts,
        x.dtype());
  });
}

QuantilePooling::QuantilePooling(double q) {
  set_function([q = Share("QuantilePooling", "q", q)](const XTensor& x, const Segments& bags) {
    return ReduceQuantile(x, q, bags, {.empty = 0});
  });
}

SizePooling::SizePooling()
    : Pooling([](const XTensor& x, const Segments& bags) {
        return Cast(Log1p(Lengths(x, bags)), x.dtype());
      }) {}

AttentionPooling::AttentionPooling(int64_t width, Generator& generator,
                                   const AttentionOptions& options) {
  const int64_t hidden = Positive("AttentionPooling", "hidden", options.hidden);
  const int64_t heads = Positive("AttentionPooling", "heads", options.heads);
  const Linear content =
      RegisterModule("content", Linear(width, hidden, generator, {.activation = Activation::Tanh}));
  std::optional<Linear> gate;
  if (options.gated)
    gate = RegisterModule("gate",
                          Linear(width, hidden, generator, {.activation = Activation::Sigmoid}));
  // A bias would cancel in the softmax.
  const Linear score = RegisterModule("score", Linear(hidden, heads, generator, {.bias = false}));
  scores_ = [=](const XTensor& x) { return score(gate ? content(x) * (*gate)(x) : content(x)); };
  set_function([scores = scores_, heads](const XTensor& x, const Segments& bags) {
    const XTensor weights = Softmax(scores(x), bags);
    if (heads == 1) return ReduceSum(x, bags, {.weights = weights});
    std::vector<XTensor> pooled(heads);
    for (int64_t head = 0; head < heads; ++head)
      pooled[head] = ReduceSum(x, bags, {.weights = Slice(weights, head, head + 1, 1)});
    return Concatenate(pooled, 1);
  });
}

ConcatenatedPooling::ConcatenatedPooling(const std::vector<Pooling>& parts) {
  if (parts.empty()) Fail("ConcatenatedPooling", "there are no parts");
  for (size_t i = 0; i < parts.size(); ++i) RegisterModule(std::to_string(i), parts[i]);
  set_function([parts](const XTensor& x, const Segments& bags) {
    std::vector<XTensor> pooled;
    pooled.reserve(parts.size());
    for (const Pooling& part : parts) pooled.push_back(part(x, bags));
    return Concatenate(pooled, 1);
  });
}

LearntEmptyPooling::LearntEmptyPooling(const Pooling& pooling, int64_t width) {
  constexpr const char* kName = "LearntEmptyPooling";
  const XTensor empty = RegisterParameter("empty", Zeros({Positive(kName, "width", width)}));
  set_function(
      [empty, inner = RegisterModule("pooling", pooling)](const XTensor& x, const Segments& bags) {
        const XTensor pooled = inner(x, bags);
        CheckInput(kName, pooled, empty);
        return Where(Equal(Lengths(x, bags), 0), empty, pooled);
      });
}

}  // namespace sheaf::nn
