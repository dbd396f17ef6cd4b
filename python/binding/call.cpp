#include "call.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "promote.h"
#include "sentinels.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/tensor/fail.h"

namespace sheaf::python {
namespace {

using namespace detail;

/// The enumerator that is named `word`; `names` are in the order of the enumerators.
template <class Enum>
Enum Named(const char* what, std::string_view word, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, word);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string all;
  for (const std::string_view name : names) all.append(all.empty() ? "" : ", ").append(name);
  Fail(what, '"', word, "\" is not one of ", all);
}

struct Arguments {
  ReduceOptions Options() const {
    return {.keep_dim = call.keep_dim,
            .empty = call.empty,
            .weights = arrays[kWeights],
            .edge_weights = arrays[kEdgeWeights],
            .mask = arrays[kMask],
            .skip_nan = call.skip_nan};
  }

  /// The same, with the call's number as one of them.
  ReduceOptions With(std::optional<double> ReduceOptions::*option) const {
    ReduceOptions options = Options();
    options.*option = call.number;
    return options;
  }

  const Call& call;
  const Tensors& arrays;
  const XTensor& x;
  Axes over;
};

using Operation = Tensors (*)(const Arguments&);

template <auto reduce>
Tensors Plain(const Arguments& a) {
  return {reduce(a.x, a.over, a.Options())};
}

template <auto reduce, auto option>
Tensors Numbered(const Arguments& a) {
  return {reduce(a.x, a.over, a.With(option))};
}

template <auto normalize>
Tensors Normalized(const Arguments& a) {
  return {normalize(a.x, a.over, {.mask = a.arrays[kMask], .skip_nan = a.call.skip_nan})};
}

template <auto scan>
Tensors Scanned(const Arguments& a) {
  return {scan(a.x, a.over, {.reverse = a.call.flag})};
}

/// Extremes, in the manner of torch_scatter's that the call's word names, if any.
Tensors AsAsked(const Call& call, Tensors extremes, bool are_smallest) {
  if (call.words.empty()) return extremes;
  return (call.words == "csr" ? HeldAtLimits : LimitsAsEmpty)(std::move(extremes), are_smallest);
}

template <auto reduce, bool kIsSmallest>
Tensors Extreme(const Arguments& a) {
  return AsAsked(a.call, Plain<reduce>(a), kIsSmallest);
}

Tensors Quantile(const Arguments& a) {
  ReduceOptions options = a.Options();
  if (!a.call.words.empty()) {
    options.method = Named<QuantileMethod>(
        "method", a.call.words,
        {"linear", "lower", "higher", "nearest", "midpoint", "weibull", "inverted_cdf"});
  }
  if (a.call.name == "median") return {ReduceMedianOver(a.x, a.over, options)};
  const Quantiles q = a.call.number      ? Quantiles(*a.call.number)
                      : a.call.quantiles ? Quantiles(*a.call.quantiles)
                                         : Quantiles(a.arrays[kQuantiles]);
  return {ReduceQuantileOver(a.x, q, a.over, options)};
}

Tensors Several(const Arguments& a) {
  std::vector<Reduction> reductions;
  for (const std::string_view word : WordsOf(a.call)) {
    reductions.push_back(
        Named<Reduction>("reductions", word, {"sum", "mean", "max", "min", "var", "std"}));
  }
  return {ReduceSeveralOver(a.x, reductions, a.over, a.With(&ReduceOptions::correction))};
}

Tensors Mode(const Arguments& a) {
  const auto [values, indices, counts] = ReduceModeOver(a.x, a.over, a.Options());
  return {values, indices, counts};
}

Tensors Sorted(const Arguments& a) {
  const auto [values, indices] = SortOver(a.x, a.over, {.descending = a.call.flag});
  return {values, indices};
}

Tensors Top(const Arguments& a) {
  const auto [values, indices] = TopKOver(
      a.x, a.call.count, a.over, {a.call.flag, a.call.empty, a.arrays[kMask], a.call.skip_nan});
  return AsAsked(a.call, {values, indices}, a.call.flag);
}

Tensors Attended(const Arguments& a) {
  BagAttentionOptions options = {.causal = a.call.flag, .scale = a.call.number};
  if (a.call.bags.size() > 1) options.key_bags = a.call.bags[1];
  return {Attention(a.x, a.arrays[kWeights], a.arrays[kEdgeWeights], a.call.bags.at(0), options)};
}

Operation OperationNamed(std::string_view name) {
  static const std::unordered_map<std::string_view, Operation> operations = {
      {"sum", Plain<ReduceSumOver>},
      {"prod", Plain<ReduceProductOver>},
      {"mean", Plain<ReduceMeanOver>},
      {"max", Extreme<ReduceMaxOver, false>},
      {"min", Extreme<ReduceMinOver, true>},
      {"argmax", Plain<ArgMaxOver>},
      {"argmin", Plain<ArgMinOver>},
      {"logsumexp", Plain<ReduceLogSumExpOver>},
      {"var", Numbered<ReduceVarianceOver, &ReduceOptions::correction>},
      {"std", Numbered<ReduceStdOver, &ReduceOptions::correction>},
      {"norm", Numbered<ReduceNormOver, &ReduceOptions::p>},
      {"softmax", Normalized<SoftmaxOver>},
      {"log_softmax", Normalized<LogSoftmaxOver>},
      {"cumsum", Scanned<CumulativeSumOver>},
      {"logcumsumexp", Scanned<CumulativeLogSumExpOver>},
      {"median", Quantile},
      {"quantile", Quantile},
      {"several", Several},
      {"mode", Mode},
      {"sort", Sorted},
      {"topk", Top},
      {"attention", Attended},
      {"expand", [](const Arguments& a) { return Tensors{Expand(a.x, a.call.bags.at(0))}; }},
      {"firsts",
       [](const Arguments& a) { return Tensors{FirstsAlong("Scatter", a.x, a.call.count)}; }},
      {"lengths",
       [](const Arguments& a) { return Tensors{Lengths(a.call.bags.at(0), a.x.device())}; }}};
  const auto found = operations.find(name);
  if (found == operations.end()) Fail(name, "there is no such operation");
  return found->second;
}

}  // namespace

std::vector<std::string_view> WordsOf(const Call& call) {
  std::vector<std::string_view> words;
  for (std::string_view rest = call.words; !rest.empty();) {
    words.push_back(rest.substr(0, rest.find(',')));
    rest.remove_prefix(std::min(rest.size(), words.back().size() + 1));
  }
  return words;
}

DataType FloatNamed(std::string_view name) {
  return Named<DataType>("dtype", name, {"float32", "float64", "float16", "bfloat16"});
}

Tensors Evaluate(const Call& call, Tensors arrays) {
  arrays.resize(kPlaces);
  if (call.dtype) return Promoted(call, std::move(arrays));
  std::optional<Dims> dims;
  const Axes over = !call.bags.empty()       ? Axes(call.bags[0])
                    : !call.axes             ? Axes()
                    : call.axes->size() == 1 ? Axes(call.axes->front())
                                             : Axes(dims.emplace(*call.axes));
  return OperationNamed(call.name)({call, arrays, arrays[kInput], over});
}

}  // namespace sheaf::python
