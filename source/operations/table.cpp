// The table of operations. operation.h says what a row's fields mean.
#include <algorithm>

#include "sheaf/core/attention/attention.h"
#include "sheaf/core/attention/kernels.h"
#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/order/order.h"
#include "sheaf/core/reduce/several.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/scan/scan.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/slices.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/operations/convolution_rows.h"
#include "sheaf/operations/edge_rows.h"
#include "sheaf/operations/layer_rows.h"
#include "sheaf/operations/range_rows.h"
#include "sheaf/operations/rank_rows.h"
#include "sheaf/operations/rows.h"
#include "sheaf/operations/scatter_rows.h"
#include "sheaf/operations/words.h"

namespace sheaf::operations {
namespace {

using namespace detail;
using Outlines = std::vector<Outline>;

// What the rows run.

template <auto normalize>
Tensors Normalizing(const Invocation& call, const Tensors& in) {
  return {normalize(in[0], Axes(call.over), {.mask = in[1], .skip_nan = call.options.skip_nan})};
}

template <auto scan>
Tensors Scanning(const Invocation& call, const Tensors& in) {
  return {scan(in[0], Axes(call.over), {.reverse = call.options.reverse})};
}

XTensor ValuesOfMode(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return ReduceModeOver(x, over, options).values;
}

Tensors RunMode(const Invocation& call, const Tensors& in) {
  const auto [values, indices, counts] = ReduceMode(in[0], call.over, ReduceOptionsOf(call, in));
  return {values, indices, counts};
}

Tensors RunQuantile(const Invocation& call, const Tensors& in) {
  const Options& options = call.options;
  const XTensor& each = in.back();
  if (options.q.has_value() + options.qs.has_value() + each.defined() != 1)
    Fail("quantile", "needs q, in one of its three forms");
  const Quantiles q = options.q    ? Quantiles(*options.q)
                      : options.qs ? Quantiles(*options.qs)
                                   : Quantiles(each);
  return {ReduceQuantile(in[0], q, call.over, ReduceOptionsOf(call, in))};
}

Tensors RunSeveral(const Invocation& call, const Tensors& in) {
  return {ReduceSeveral(in[0], call.options.reductions, call.over, ReduceOptionsOf(call, in))};
}

Tensors RunSort(const Invocation& call, const Tensors& in) {
  const auto [values, indices] = Sort(in[0], call.over, {.descending = call.options.descending});
  return {values, indices};
}

Tensors RunTop(const Invocation& call, const Tensors& in) {
  const Options& options = call.options;
  const auto [values, indices] = TopK(in[0], options.k.value(), call.over,
                                      {options.smallest, options.empty, in[1], options.skip_nan});
  return {values, indices};
}

Tensors RunAttention(const Invocation& call, const Tensors& in) {
  return {Attention(in[0], in[1], in[2], BagsOf(call),
                    {call.key_bags, call.options.causal, call.options.scale})};
}

/// The same bags with no tables of their own, as a compiler may overwrite what an operation gives.
Bags::Given Bare(const Invocation& call) { return Bags::Of(BagsOf(call))->given(); }

Tensors RunSplit(const Invocation& call, const Tensors& in) {
  const Bags bags(Bare(call));
  if (!bags.given().keys.defined()) Fail(call.operation->name, "needs bags of keys or of edges");
  Tensors tables = {AsWords(bags.SplitOn(in[0].device()))};
  if (call.operation->results.size() > 1) tables.push_back(AsWords(bags.MembersOn(in[0].device())));
  return tables;
}

Tensors RunTranspose(const Invocation& call, const Tensors& in) {
  const Device device = in[0].device();
  const Bags bags(Bare(call));
  if (!bags.has_sources()) Fail(call.operation->name, "needs bags of edges");
  const std::shared_ptr<const Bags> back = bags.TransposedOn(device);
  return {AsWords(back->SplitOn(device)), AsWords(back->MembersOn(device))};
}

Segments GroupKeys(const Invocation& call, const Tensors& in) {
  const int64_t size = call.options.size.value();
  if (size != 0 || in[0].order() != 1) return KeySplit(in[0], size);
  return SplitSlices(Reshape(in[0], {1, in[0].size(), 1}), 0);
}

/// The size counts the bags of all the slices.
Segments GroupSlices(const Invocation& call, const Tensors& in) {
  const int64_t slices = std::max<int64_t>(in[0].dim(0) * in[0].dim(2), 1);
  return SplitSlices(in[0], call.options.size.value() / slices);
}

template <bool kAreLengths>
Segments GroupConsecutive(const Invocation& call, const Tensors& in) {
  const int64_t rows = call.options.rows.value();
  if (rows == -1) return kAreLengths ? Segments::FromLengths(in[0]) : Segments::FromOffsets(in[0]);
  return kAreLengths ? Segments::FromLengths(in[0], rows) : Segments::FromOffsets(in[0], rows);
}

// The shapes of their results.

void AddAxis(const Sketch& sketch, const Length& length, Outlines& results) {
  for (Outline& y : results) y.shape.insert(y.shape.begin() + sketch.AddedAxis(), length);
}

Outline Words(const Length& count) { return {{count}, Type::Int32}; }

/// The input's size. For `split_edges` and `transpose_edges` it is twice the number of edges.
Length InputSize(const Sketch& sketch) { return sketch.arrays[0]->size(); }

void OutlineKeys(const Sketch& sketch, Outlines& results) {
  results[0] = Words(WordsOfKeys(InputSize(sketch), sketch.options.size));
}

// What their gradients read.

template <Fold kFold>
void States(const Sketch& /*sketch*/, Stashing& stash) {
  stash.Add(stash.slices * (FieldsOf(kFold) * stash.width));
}

template <int kBytes>
void Positions(const Sketch& /*sketch*/, Stashing& stash) {
  stash.Add(stash.slices * kBytes);
}

bool Omits(const Sketch& sketch) { return sketch.Has("mask") || sketch.options.skip_nan; }

void StashMean(const Sketch& sketch, Stashing& stash) {
  if (sketch.Has("weights") || sketch.Has("edge_weights")) {
    States<Fold::WeightedMean>(sketch, stash);
    stash.reads_values = stash.wanted > 1;
  } else if (Omits(sketch)) {
    Positions<8>(sketch, stash);
  }
}

void StashQuantiles(const Sketch& sketch, Stashing& stash) {
  Positions<16>(sketch, stash);
  // The counts of what is kept, and the slopes for the quantiles' own gradient.
  if (Omits(sketch)) Positions<8>(sketch, stash);
  if (sketch.Has("quantiles")) Positions<8>(sketch, stash);
}

void StashSeveral(const Sketch& sketch, Stashing& stash) {
  const std::vector<Reduction>& all = sketch.options.reductions;
  const Length slices = stash.slices / std::max<int64_t>(std::ssize(all), 1);
  const auto count = [&](Reduction a, Reduction b) {
    return std::ranges::count(all, a) + std::ranges::count(all, b);
  };
  const int64_t moments = count(Reduction::Variance, Reduction::Std);
  const int64_t extremes = count(Reduction::Max, Reduction::Min);
  if (std::ranges::count(all, Reduction::Median) > 0) {
    stash.Add(slices * 16);
    if (Omits(sketch)) stash.Add(slices * 8);
  }
  if (stash.width == 4) {
    if (moments > 0) stash.Add(slices * (Summary::kSaved * 4));
    if (extremes > 0) stash.Add(slices * 8);
    return;
  }
  // Float64 takes its reductions one by one.
  if (Omits(sketch) && std::ranges::count(all, Reduction::Mean) > 0) stash.Add(slices * 8);
  for (int i = 0; i < moments; ++i) stash.Add(slices * (FieldsOf(Fold::Moments) * 8));
  for (int i = 0; i < extremes; ++i) stash.Add(slices * 4);
}

void StashAttention(const Sketch& sketch, Stashing& stash) {
  Outline heads = *sketch.arrays[0];
  if (!heads.shape.empty()) heads.shape.pop_back();
  // Two numbers for each query and head, and what a GPU pads their values with.
  stash.Add(heads.size() * ((2 + AttentionKernel::kVectorElements - 1) * stash.width));
  stash.reads_values = true;
}

/// The options of every reduction that gives values, and these.
std::vector<const Option*> Reducing(std::initializer_list<std::string_view> more = {}) {
  std::vector<const Option*> options = Takes({"keepdims", "empty", "skip_nan"});
  for (const std::string_view name : more) options.push_back(&OptionNamed(name));
  return options;
}

std::vector<Operation> Rows() {
  using enum Parameter::Role;
  const Parameter x{"x", Operand, true}, weights{"weights"}, mask{"mask", Exact};
  const std::vector<Parameter> weighted = {x, weights, {"edge_weights"}, mask};
  const Parameter keys{"keys", Exact, true}, sources{"sources", Exact, true};
  // clang-format off
  return {
      {.name = "sum", .function = "ReduceSum", .arrays = weighted, .options = Reducing({"dtype"}),
       .gives = Gives::Total, .digits = Digits::Linear, .autocast = Autocast::Widens,
       .is_linear = true, .reduction = Reduction::Sum, .reduce = ReduceSumOver},
      {.name = "mean", .function = "ReduceMean", .arrays = weighted, .options = Reducing({"dtype"}),
       .digits = Digits::Linear, .is_linear = true,
       .reduction = Reduction::Mean, .reduce = ReduceMeanOver, .stash = StashMean},
      {.name = "prod", .function = "ReduceProduct", .arrays = {x, mask}, .options = Reducing(),
       .gives = Gives::Total, .autocast = Autocast::Widens, .reduction = Reduction::Product,
       .reduce = ReduceProductOver},
      {.name = "max", .function = "ReduceMax", .arrays = {x, mask}, .options = Reducing(),
       .gives = Gives::Element, .reduction = Reduction::Max,
       .reduce = ReduceMaxOver, .stash = Positions<4>},
      {.name = "min", .function = "ReduceMin", .arrays = {x, mask}, .options = Reducing(),
       .gives = Gives::Element, .reduction = Reduction::Min,
       .reduce = ReduceMinOver, .stash = Positions<4>},
      {.name = "argmax", .function = "ArgMax", .arrays = {x, mask},
       .options = Takes({"keepdims", "skip_nan"}), .results = {"indices"}, .gives = Gives::Index,
       .reduction = Reduction::IndexOfMax, .reduce = ArgMaxOver},
      {.name = "argmin", .function = "ArgMin", .arrays = {x, mask},
       .options = Takes({"keepdims", "skip_nan"}), .results = {"indices"}, .gives = Gives::Index,
       .reduction = Reduction::IndexOfMin, .reduce = ArgMinOver},
      {.name = "var", .function = "ReduceVariance", .arrays = {x, mask, weights},
       .options = Reducing({"correction", "dtype"}), .digits = Digits::Differences,
       .reduction = Reduction::Variance, .reduce = ReduceVarianceOver,
       .stash = States<Fold::Moments>},
      {.name = "std", .function = "ReduceStd", .arrays = {x, mask, weights},
       .options = Reducing({"correction", "dtype"}), .digits = Digits::Differences,
       .reduction = Reduction::Std, .reduce = ReduceStdOver, .stash = States<Fold::Moments>},
      {.name = "logsumexp", .function = "ReduceLogSumExp", .arrays = {x, mask},
       .options = Reducing(), .autocast = Autocast::Widens,
       .reduction = Reduction::LogSumExp, .reduce = ReduceLogSumExpOver,
       .stash = States<Fold::LogSumExp>},
      {.name = "norm", .function = "ReduceNorm", .arrays = {x, mask}, .options = Reducing({"p"}),
       .autocast = Autocast::Widens, .reduction = Reduction::Norm, .reduce = ReduceNormOver,
       .stash = [](const Sketch& sketch, Stashing& stash) {
         States<Fold::Norm>(sketch, stash);
         OwnValues(sketch, stash);
       }},
      {.name = "first", .function = "ReduceFirst", .arrays = {x, mask}, .options = Reducing(),
       .gives = Gives::Element, .reduction = Reduction::First, .reduce = ReduceFirstOver,
       .stash = Positions<8>},
      {.name = "last", .function = "ReduceLast", .arrays = {x, mask}, .options = Reducing(),
       .gives = Gives::Element, .reduction = Reduction::Last, .reduce = ReduceLastOver,
       .stash = Positions<8>},
      {.name = "mode", .function = "ReduceMode", .arrays = {x, mask}, .options = Reducing(),
       .results = {"values", "indices", "counts"}, .gives = Gives::Element,
       .reduction = Reduction::Mode, .reduce = ValuesOfMode, .run = RunMode, .stash = Positions<8>},
      {.name = "median", .function = "ReduceMedian", .arrays = {x, weights, mask},
       .options = Reducing({"method", "dtype"}), .gives = Gives::Rank,
       .reduction = Reduction::Median, .reduce = ReduceMedianOver, .stash = StashQuantiles},
      {.name = "quantile", .function = "ReduceQuantile",
       .arrays = {x, weights, mask, {"quantiles", Fraction}},
       .options = Reducing({"q", "qs", "method", "dtype"}), .gives = Gives::Rank,
       .run = RunQuantile,
       .outline = [](const Sketch& sketch, Outlines& y) {
         const std::optional<std::vector<double>>& list = sketch.options.qs;
         if (list) y[0].shape.insert(y[0].shape.begin(), std::ssize(*list));
       },
       .stash = StashQuantiles},
      {.name = "several", .function = "ReduceSeveral", .arrays = {x, mask},
       .options = Takes({"reductions", "empty", "correction", "skip_nan"}),
       .digits = Digits::OfEach, .run = RunSeveral,
       .outline = [](const Sketch& sketch, Outlines& y) {
         AddAxis(sketch, std::ssize(sketch.options.reductions), y);
       },
       .stash = StashSeveral},
      {.name = "topk", .function = "TopK", .arrays = {x, mask},
       .options = Takes({"k", "smallest", "empty", "skip_nan"}),
       .results = {"values", "indices"}, .gives = Gives::Element, .run = RunTop,
       .outline = [](const Sketch& sketch, Outlines& y) { AddAxis(sketch, sketch.options.k, y); },
       .stash = Positions<8>},
      {.name = "sort", .function = "Sort", .arrays = {x}, .options = Takes({"descending"}),
       .results = {"values", "indices"}, .gives = Gives::Element, .keeps_shape = true,
       .run = RunSort, .stash = Positions<8>},
      {.name = "softmax", .function = "Softmax", .arrays = {x, mask},
       .options = Takes({"skip_nan"}), .digits = Digits::Differences, .autocast = Autocast::Widens,
       .keeps_shape = true, .run = Normalizing<SoftmaxOver>,
       .stash = OwnValues},
      {.name = "log_softmax", .function = "LogSoftmax", .arrays = {x, mask},
       .options = Takes({"skip_nan"}), .digits = Digits::Differences, .autocast = Autocast::Widens,
       .keeps_shape = true, .run = Normalizing<LogSoftmaxOver>,
       .stash = OwnValues},
      {.name = "cumsum", .function = "CumulativeSum", .arrays = {x}, .options = Takes({"reverse"}),
       .gives = Gives::Total, .autocast = Autocast::Widens, .is_linear = true, .keeps_shape = true,
       .run = Scanning<CumulativeSumOver>},
      {.name = "logcumsumexp", .function = "CumulativeLogSumExp", .arrays = {x},
       .options = Takes({"reverse"}), .autocast = Autocast::Widens, .keeps_shape = true,
       .run = Scanning<CumulativeLogSumExpOver>, .stash = States<Fold::LogSumExp>},
      {.name = "expand", .function = "Expand", .arrays = {{"y", Operand, true}},
       .domain = Domain::Bags, .gives = Gives::Element, .is_linear = true,
       .run = [](const Invocation& call, const Tensors& in) {
         return Tensors{Expand(in[0], BagsOf(call))};
       },
       .outline = [](const Sketch& sketch, Outlines& y) {
         if (!y[0].shape.empty()) y[0].shape[0] = sketch.bags[0].rows;
       }},
      {.name = "attention", .function = "Attention",
       .arrays = {{"queries", Operand, true}, {"keys", Operand, true}, {"values", Operand, true}},
       .options = Takes({"causal", "scale", "dtype"}), .domain = Domain::Bags,
       .autocast = Autocast::Follows, .run = RunAttention,
       .outline = [](const Sketch& sketch, Outlines& y) {
         const std::vector<Length>& values = sketch.arrays.at(2).value().shape;
         if (!y[0].shape.empty() && !values.empty()) y[0].shape.back() = values.back();
       },
       .stash = StashAttention},

      // The input of `lengths` only says on which device.
      {.name = "lengths", .function = "Lengths", .arrays = {{"like", Exact, true}},
       .domain = Domain::Bags, .gives = Gives::Other,
       .run = [](const Invocation& call, const Tensors& in) {
         return Tensors{Lengths(BagsOf(call), in[0].device())};
       },
       .outline = [](const Sketch& sketch, Outlines& y) { y[0].shape = {sketch.bags[0].size}; }},

      // These give the tables of bags.
      {.name = "from_keys", .function = "KeySplit", .arrays = {keys}, .options = Takes({"size"}),
       .domain = Domain::Nothing, .results = {"keys"}, .gives = Gives::Other, .group = GroupKeys,
       .outline = OutlineKeys},
      {.name = "from_slices", .arrays = {keys}, .options = Takes({"size"}),
       .domain = Domain::Nothing, .results = {"keys"}, .gives = Gives::Other, .group = GroupSlices,
       .outline = OutlineKeys},
      {.name = "from_offsets", .function = "Segments::FromOffsets",
       .arrays = {{"offsets", Exact, true}}, .options = Takes({"rows"}), .domain = Domain::Nothing,
       .results = {"offsets"}, .gives = Gives::Other, .group = GroupConsecutive<false>,
       .outline = [](const Sketch& sketch, Outlines& y) { y[0] = Words(InputSize(sketch) * 2); }},
      {.name = "from_lengths", .function = "Segments::FromLengths",
       .arrays = {{"lengths", Exact, true}}, .options = Takes({"rows"}), .domain = Domain::Nothing,
       .results = {"offsets"}, .gives = Gives::Other, .group = GroupConsecutive<true>,
       .outline = [](const Sketch& sketch, Outlines& y) {
         y[0] = Words(InputSize(sketch) * 2 + 2);
       }},
      {.name = "from_edges", .function = "Segments::FromEdges",
       .arrays = {sources, {"targets", Exact, true}}, .options = Takes({"size", "rows"}),
       .domain = Domain::Nothing, .results = {"keys", "sources"}, .gives = Gives::Other,
       .group = [](const Invocation& call, const Tensors& in) {
         const Options& options = call.options;
         return Segments::FromEdges(in[0], in[1], options.rows.value(), options.size.value());
       },
       .outline = [](const Sketch& sketch, Outlines& y) {
         OutlineKeys(sketch, y);
         y[1] = Words(InputSize(sketch) * 2);
       }},
      {.name = "split_keys", .arrays = {keys}, .domain = Domain::Bags, .results = {"split"},
       .gives = Gives::Other, .run = RunSplit,
       .outline = [](const Sketch& sketch, Outlines& y) {
         y[0] = Words((sketch.bags[0].size + 1 + sketch.bags[0].rows) * 2);
       }},
      {.name = "split_edges", .arrays = {sources}, .domain = Domain::Bags,
       .results = {"split", "members"}, .gives = Gives::Other, .run = RunSplit,
       .outline = [](const Sketch& sketch, Outlines& y) {
         y = {Words(sketch.bags[0].size * 2 + 2 + InputSize(sketch)), Words(InputSize(sketch))};
       }},
      {.name = "transpose_edges", .arrays = {sources}, .domain = Domain::Bags,
       .results = {"back_split", "back_members"}, .gives = Gives::Other, .run = RunTranspose,
       .outline = [](const Sketch& sketch, Outlines& y) {
         y = {Words(sketch.bags[0].rows * 2 + 2 + InputSize(sketch)), Words(InputSize(sketch))};
       }}};
  // clang-format on
}

}  // namespace

const std::vector<Operation>& Operations() {
  static const auto* const table = [] {
    auto* const all = new std::vector<Operation>;
    for (const auto& rows : {Rows(), RankRows(), RangeRows(), LayerRows(), EdgeRows(),
                             ConvolutionRows(), ScatterRows()})
      all->insert(all->end(), rows.begin(), rows.end());
    return all;
  }();
  return *table;
}

}  // namespace sheaf::operations
