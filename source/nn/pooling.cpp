#include "sheaf/nn/pooling.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "sheaf/core/attention/softmax_sum.h"
#include "sheaf/core/copy/copy.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/order/order.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"
#include "sheaf/nn/gated.h"
#include "sheaf/nn/node.h"
#include "sheaf/nn/use_check.h"
#include "sheaf/operations/segmented.h"
#include "sheaf/tensor/record.h"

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

XTensor LogMeanExp(const XTensor& x, const Segments& bags) {
  return ReduceLogSumExp(x, bags, {.empty = 0}) - Log(Maximum(Lengths(x, bags), 1));
}

/// log(mean(exp(r x))) / r. The values are measured from their peak, in halves, so nothing
/// overflows; and the gradient is not taken through those steps, which would scale it by 1 / r.
XTensor SoftMaximum(const XTensor& x, const XTensor& r, const Segments& bags) {
  constexpr const char* kName = "LogSumExpPooling";
  const XTensor peak = ReduceMax(Detach(x), bags, {.empty = 0});
  const XTensor base = Where(Less(Abs(peak), HUGE_VAL), peak, 0);
  const XTensor halves = Map(kName, Formula::HalfDifference, {x, Expand(base, bags)});
  const XTensor logits = halves * (Detach(r) * 2);
  const XTensor excess = LogMeanExp(logits, bags) / Detach(r);
  return Record(
      kName, base + excess, {x, r}, {logits, excess, r},
      [bags](const Step& step, Saved exponents, Saved rise, Saved sharpness) {
        const XTensor weights = Softmax(exponents, bags);
        if (step.input == 0) return weights * Expand(step.grad, bags);
        const XTensor mean = ReduceSum(Map(kName, Formula::Mask, {exponents, weights}), bags);
        return ReduceSum((mean / sharpness - rise) / sharpness, 0, {.weights = step.grad});
      },
      Decomposition({x, r}, [bags, base](Saved values, Saved sharpness) {
        return LogMeanExp((values - Expand(base, bags)) * sharpness, bags) / sharpness;
      }));
}

/// mean(abs(x)^p)^(1/p). Powers are taken relative to the peak, and in the gradient to the result.
XTensor PowerMean(const XTensor& x, const XTensor& p, const Segments& bags) {
  constexpr const char* kName = "NormPooling";
  const auto relative = [bags](const XTensor& values, const XTensor& sizes) {
    return values / Expand(NonzeroOr1(sizes), bags);
  };
  const XTensor peak = ReduceMax(Abs(Detach(x)), bags, {.empty = 0});
  const auto plain = [=](Saved values, Saved order) {
    const XTensor mean = ReduceMean(Power(relative(Abs(values), peak), order), bags, {.empty = 0});
    return peak * Power(NonzeroOr1(mean), 1 / order);
  };
  const XTensor y = plain(Detach(x), Detach(p));
  const XTensor signed_ratios = relative(Detach(x), y);
  return Record(
      kName, y, {x, p}, {signed_ratios, y, p},
      [bags](const Step& step, Saved relative_x, Saved result, Saved order) {
        const XTensor ratios = Abs(relative_x);
        if (step.input == 0) {
          return Sign(relative_x) * Power(ratios, order - 1) *
                 Expand(step.grad / Lengths(ratios, bags), bags);
        }
        const XTensor rises = Map(kName, Formula::ExponentGradient, {1, ratios, order});
        const XTensor slopes = ReduceMean(rises, bags, {.empty = 0}) / order * result;
        return ReduceSum(slopes, 0, {.weights = step.grad});
      },
      Decomposition({x, p}, plain));
}

}  // namespace

Pooling::Pooling(Function function) : function_(std::move(function)) {}

XTensor Pooling::operator()(const XTensor& x, const Segments& bags) const {
  if (!function_) Fail("Pooling", "it has no function");
  CheckFloat("Pooling", x);
  if (x.order() != 2 || x.dim(0) != bags.rows()) {
    Fail("Pooling", "shape ", x.shape(), " is not a matrix of the bags' ", bags.rows(), " rows");
  }
  const UseCheck check("Pooling", *this, x);
  if (!Bags::Of(bags)->overlaps()) return function_(x, bags);
  // Each member gets a row of its own, so that it can be weighted within its bag.
  return function_(GatherMembers(SliceUp("Pooling", x, Axes(bags))).x,
                   Bags::Of(bags)->OfMembers(x.device()));
}

int64_t Pooling::OutputWidth(int64_t width) const {
  const std::vector<XTensor> own = parameters();
  const Shape shape{0, Positive("Pooling", "width", width)};
  const XTensor rows = own.empty() ? Zeros(shape) : ZerosLike(own[0], shape);
  // Asking must not change what dropout draws next.
  std::vector<std::pair<Generator*, Generator>> drawn;
  for (const auto& member : ModuleAccess::NodeOf(*this)->All()) {
    if (member.generator) drawn.emplace_back(member.generator.get(), *member.generator);
  }
  const NoGrad no_grad;
  const XTensor pooled = (*this)(rows, Segments());
  for (const auto& [generator, before] : drawn) {
    if (generator->state() != before.state()) *generator = before;
  }
  if (pooled.order() != 2)
    Fail("Pooling", "its result, of shape ", pooled.shape(), ", is no matrix");
  return pooled.dim(1);
}

SumPooling::SumPooling() : Pooling(ByReduction(Reduction::Sum)) { Describe(*this, "SumPooling"); }
MeanPooling::MeanPooling() : Pooling(ByReduction(Reduction::Mean)) {
  Describe(*this, "MeanPooling");
}
MaxPooling::MaxPooling() : Pooling(ByReduction(Reduction::Max)) { Describe(*this, "MaxPooling"); }

LogSumExpPooling::LogSumExpPooling(int64_t width, double r) {
  constexpr const char* kName = "LogSumExpPooling";
  Describe(*this, kName);
  const XTensor raw =
      RegisterParameter("sharpness", BeforeSoftplus(kName, width, Positive(kName, "r", r)));
  set_function([raw](const XTensor& x, const Segments& bags) {
    CheckInput(kName, x, raw);
    return Cast(SoftMaximum(AtLeast32Bits(x), Softplus(AtLeast32Bits(raw)), bags), x.dtype());
  });
}

NormPooling::NormPooling(int64_t width, double p) {
  constexpr const char* kName = "NormPooling";
  Describe(*this, kName);
  const XTensor raw =
      RegisterParameter("order", BeforeSoftplus(kName, width, Positive(kName, "p - 1", p - 1)));
  set_function([raw](const XTensor& x, const Segments& bags) {
    CheckInput(kName, x, raw);
    return Cast(PowerMean(AtLeast32Bits(x), Softplus(AtLeast32Bits(raw)) + 1, bags), x.dtype());
  });
}

TopKPooling::TopKPooling(int64_t k) {
  Describe(*this, "TopKPooling", "k ", k);
  set_function([k = Positive("TopKPooling", "k", k)](const XTensor& x, const Segments& bags) {
    // A k far above the bags' lengths is worth a wait for the longest, or padding would fill
    // memory.
    constexpr int64_t kMostPadding = 16;
    const bool is_far = k / kMostPadding > bags.rows() / std::max<int64_t>(bags.size(), 1);
    const int64_t kept = is_far ? std::min(k, Bags::Of(bags)->Longest()) : k;
    const auto [values, indices] = TopK(x, kept, bags, {.empty = 0});
    const XTensor is_member = Cast(GreaterOrEqual(indices, 0), x.dtype());
    return ReduceMean(values, 1, {.empty = 0, .weights = is_member});
  });
}

QuantilePooling::QuantilePooling(double q) {
  Describe(*this, "QuantilePooling", "q ", q);
  set_function([q = Share("QuantilePooling", "q", q)](const XTensor& x, const Segments& bags) {
    return ReduceQuantile(x, q, bags, {.empty = 0});
  });
}

SizePooling::SizePooling()
    : Pooling([](const XTensor& x, const Segments& bags) {
        return Cast(Log1p(Lengths(x, bags)), x.dtype());
      }) {
  Describe(*this, "SizePooling");
}

AttentionPooling::AttentionPooling(int64_t width, Generator& generator,
                                   const AttentionOptions& options) {
  Describe(*this, "AttentionPooling");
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
  scores_ = [=](const XTensor& x) {
    return gate ? GatedScores(x, content, *gate, score) : score(content(x));
  };
  set_function([scores = scores_, heads](const XTensor& x, const Segments& bags) {
    if (heads == 1) return SoftmaxSum(x, scores(x), bags);
    return Reshape(SoftmaxSum(Unsqueeze(x, 1), scores(x), bags), {bags.size(), heads * x.dim(1)});
  });
}

ConcatenatedPooling::ConcatenatedPooling(const std::vector<Pooling>& parts) {
  Describe(*this, "ConcatenatedPooling");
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
  Describe(*this, kName);
  const XTensor empty = RegisterParameter("empty", Zeros({Positive(kName, "width", width)}));
  set_function(
      [empty, inner = RegisterModule("pooling", pooling)](const XTensor& x, const Segments& bags) {
        const XTensor pooled = inner(x, bags);
        CheckInput(kName, pooled, empty);
        return Where(Equal(Lengths(x, bags), 0), empty, pooled);
      });
}

}  // namespace sheaf::nn
