// torch_scatter's functions. The row `scatter` runs the row that its option `reduce` names along
// the dimension `dim`, where the result has `size` places, and gives torch_scatter's own results
// and types. The array `start` is what its `out` holds. `scatter_choice` also gives the places of
// extremes and modes, and `scatter_in_slices` takes the keys of a sum in place of bags. Nothing is
// rounded to the caller's type before the end.
#include "sheaf/operations/scatter_rows.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/take.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/operations/arrangement.h"
#include "sheaf/operations/promote.h"
#include "sheaf/operations/rows.h"
#include "sheaf/operations/scatter_kernels.h"
#include "sheaf/operations/sentinels.h"
#include "sheaf/operations/slice_sums.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// torch_scatter's guard against log(0), which an exact result has no need of.
constexpr double kUsualEpsilon = 1e-12;

const Operation& ReduceOf(const Options& options) {
  if (options.reduce == nullptr) Fail("scatter", "needs the option `reduce`");
  return *options.reduce;
}

bool IsExtreme(const Operation& reduce) {
  return reduce.reduction == Reduction::Max || reduce.reduction == Reduction::Min;
}

bool AddsEpsilon(const Options& options) {
  const std::string_view name = ReduceOf(options).name;
  if (name != "logsumexp" && name != "log_softmax") return false;
  if (!(options.epsilon >= 0)) Fail("scatter", "eps is ", options.epsilon, ", not 0 or more");
  return options.epsilon > kUsualEpsilon;
}

Type TypeOfScatter(const Options& options, Type input, Type default_float) {
  const Operation& reduce = ReduceOf(options);
  if (options.dtype) return *options.dtype;
  if (IsFloating(input) || reduce.gives == Gives::Total || reduce.name == "mean") return input;
  if (reduce.name == "std") return default_float;
  OperandTypes operands;
  operands.Add(reduce.arrays[0], input);
  return TypeOfResult(reduce, options, operands, default_float);
}

/// Whether it is known, without waiting for a GPU, that any `count` of the integers add up to less
/// than half of what Int64 holds.
bool SumsSafely(const XTensor& x, int64_t count) {
  if (!x.defined() || x.dtype() != DataType::Int64) return true;
  if (x.device().is_cuda()) return false;
  const auto* const all = x.data<int64_t>();
  std::atomic<uint64_t> digits = 0;
  ParallelRanges(x.size(), 1, [all, &digits](int64_t begin, int64_t end) {
    // The highest bit that differs from the one below it bounds the magnitude.
    uint64_t own = 0;
    for (int64_t i = begin; i < end; ++i) {
      const auto bits = static_cast<uint64_t>(all[i]);
      own |= bits ^ bits << 1;
    }
    digits |= own;
  });
  return std::bit_width(digits.load()) + std::bit_width(static_cast<uint64_t>(count)) <= 62;
}

/// One call, on rows in bags along dimension 0.
class Scattering {
 public:
  /// `start` may be undefined.
  Scattering(const Options& options, Segments bags, XTensor x, XTensor start)
      : options_(options), bags_(std::move(bags)), x_(std::move(x)), start_(std::move(start)) {}

  /// The results of the row `reduce`, for these options.
  Tensors Run(const Operation& reduce, Options options) const {
    const Arrays results = Promoted({&reduce, std::move(options), bags_}, {x_});
    Tensors tensors;
    for (const Array& y : results) tensors.push_back(y.bits);
    return tensors;
  }

  /// The values, and the rows that they came from if those are wanted.
  Tensors Extremes(bool wants_rows) const {
    const bool are_smallest = ReduceOf(options_).reduction == Reduction::Min;
    const auto limited = Bags::Of(bags_)->is_scattered() ? LimitsAsEmpty : HeldAtLimits;
    const auto start_wins = [&](const XTensor& values) {
      const XTensor wins =
          are_smallest ? LessOrEqual(start_, values) : GreaterOrEqual(start_, values);
      return IsFloat(start_.dtype()) ? LogicalOr(wins, IsNan(start_)) : wins;
    };
    if (!wants_rows && !start_.defined())
      return limited(Run(ReduceOf(options_), {.empty = 0}), are_smallest);
    if (!wants_rows) {
      // Any start is at least as good as the limit that an empty bag gives.
      const XTensor values = Run(ReduceOf(options_), {})[0];
      if (IsTracked(x_) || IsTracked(start_)) return {Where(start_wins(values), start_, values)};
      return {are_smallest ? Minimum(start_, values) : Maximum(start_, values)};
    }
    const Sliced in = SliceUp("scatter", x_, Axes(bags_));
    const Folded found = FoldOnce(in, Fold::ArgExtreme, {.smallest = are_smallest},
                                  IsTracked(x_) ? Extra::OnlyIndices : Extra::CompactIndices);
    const XTensor rows = Converted(found.extra, DataType::Int64);
    const XTensor values = IsTracked(x_) ? Take("scatter", in, rows) : found.values;
    if (!start_.defined()) return limited({values, rows}, are_smallest);
    const XTensor stays = LogicalOr(start_wins(values), Less(rows, 0));
    return {Where(stays, start_, values), Where(stays, -1, rows)};
  }

  /// The start counts for the totals, but not for the numbers of members.
  XTensor Means() const {
    if (!IsFloat(x_.dtype())) return WholeMeans();
    if (!start_.defined()) return Run(ReduceOf(options_), {.empty = 0})[0];
    const XTensor means = Run(ReduceOf(options_), {.empty = 0, .dtype = Wider()})[0];
    return means + Cast(start_, means.dtype()) / Maximum(Counts(means.dtype()), 1);
  }

  /// They are 0 for fewer than two members.
  XTensor Deviations() const {
    XTensor plain = Run(ReduceOf(options_), {.empty = 0, .dtype = Wider()})[0];
    if (options_.correction.value_or(0) == 0) return plain;
    const XTensor counts = Counts(DataType::Float64);
    return plain * Cast(Sqrt(counts / Maximum(counts - *options_.correction, 1)), plain.dtype());
  }

  /// The start is one more member of each bag.
  XTensor WithStart() const {
    const Options options = {.dtype = options_.dtype};
    if (!start_.defined()) return Run(ReduceOf(options_), options)[0];
    const XTensor own = Counting(bags_.size(), DataType::Int64, x_.device());
    const XTensor keys = Concatenate({own, BagOfRows(bags_, x_.device())});
    const Scattering joined(options_, own.size() > 0 ? KeySplit(keys, own.size()) : bags_,
                            Concatenate({start_, x_}), {});
    return joined.Run(ReduceOf(options_), options)[0];
  }

  XTensor LogSumExps() const {
    XTensor y = WithStart();
    const Stash::Pause pause;
    if (AddsEpsilon(options_)) {
      const XTensor peaks = ReduceMax(Cast(x_, y.dtype()), bags_);
      y = ReduceLogSumExp(Stack({y, peaks + std::log(options_.epsilon)}), 0);
    }
    y = MadeFinite(y);
    if (!start_.defined()) return y;
    return Where(Greater(Counts(DataType::Int64), 0), y, Cast(start_, y.dtype()));
  }

  XTensor Shares() const {
    XTensor y = Run(ReduceOf(options_), {})[0];
    if (!AddsEpsilon(options_)) return y;
    return y - Log1p(Exp(Expand(ReduceMax(y, bags_), bags_)) * options_.epsilon);
  }

 private:
  XTensor Counts(DataType dtype) const { return Unsqueeze(Lengths(bags_, x_.device(), dtype), 1); }

  /// The type for a result that is worked on further.
  std::optional<Type> Wider() const {
    return IsHalf(x_.dtype()) ? std::optional(Type::Float32) : std::nullopt;
  }

  XTensor WholeMeans() const {
    const XTensor totals = Run(OperationNamed("sum"), {})[0];
    const XTensor starts = start_.defined() ? Cast(start_, DataType::Int64) : start_;
    const XTensor estimates = SumsSafely(x_, bags_.rows()) && SumsSafely(start_, 1)
                                  ? XTensor()
                                  : ReduceMean(Cast(x_, DataType::Float64), bags_, {.empty = 0});
    const XTensor lengths = Lengths(bags_, x_.device());
    LaunchLoop(
        x_.device(),
        WholeMeansKernel{totals.size(), Divider(x_.dim(1)), options_.truncates,
                         lengths.data<int64_t>(), static_cast<int64_t*>(DataOrNull(starts)),
                         static_cast<double*>(DataOrNull(estimates)), totals.data<int64_t>()});
    return totals;
  }

  const Options& options_;
  Segments bags_;
  XTensor x_, start_;
};

/// The same values, in a type that has arithmetic.
XTensor Numbers(const Array& x) {
  if (!x.defined()) return {};
  return x.type == Type::Bool ? Cast(x.bits, DataType::Int32) : Widened(x);
}

/// Each bag's value for its members. Those in no bag get `start`, or 0.
XTensor Gathered(const Arrangement& along, const XTensor& y, const XTensor& start) {
  XTensor values = along.FromMembers(Expand(along.RowsOfBags(y), along.bags()));
  if (!start.defined()) return values;
  const XTensor ones =
      Filled(y.shape(), DataType::Bool, y.device(), {"scatter", 1, DataType::Bool});
  return Where(along.FromMembers(Expand(along.RowsOfBags(ones), along.bags())), values, start);
}

/// The values, and for `scatter_choice` their places.
Tensors Scattered(const Invocation& call, const XTensor& x, const XTensor& start) {
  const Options& options = call.options;
  const Operation& reduce = ReduceOf(options);
  const int dim = CheckDim("scatter", options.dim.value(), x.shape());
  const int64_t size = options.size.value();
  if (reduce.name == "expand")
    return {Gathered(Arrangement(BagsOf(call), x.shape(), dim, size, x.dim(dim)), x, start)};
  if (reduce.keeps_shape) {
    const Arrangement along(BagsOf(call), x.shape(), dim, x.dim(dim), size);
    return {
        along.FromMembers(Scattering(options, along.bags(), along.RowsOfMembers(x), {}).Shares())};
  }
  Arrangement along(BagsOf(call), x.shape(), dim, x.dim(dim), size);
  along.Cut();
  const Scattering scatter(options, along.bags(), along.RowsOfMembers(x),
                           start.defined() ? along.RowsOfBags(start) : start);
  const bool wants_places = call.operation->results.size() > 1;
  Tensors found;
  if (IsExtreme(reduce)) {
    found = scatter.Extremes(wants_places);
  } else if (reduce.name == "mean") {
    found = {scatter.Means()};
  } else if (reduce.name == "std") {
    found = {scatter.Deviations()};
  } else if (reduce.name == "logsumexp") {
    found = {scatter.LogSumExps()};
  } else if (reduce.gives == Gives::Total) {
    found = {scatter.WithStart()};
  } else {
    found = scatter.Run(reduce,
                        {.empty = 0, .q = options.q, .qs = options.qs, .method = options.method});
  }
  const auto count = options.qs ? std::optional(std::ssize(*options.qs)) : std::nullopt;
  if (!wants_places) return {along.FromBags(found[0], count)};
  return {along.FromBags(found[0]), along.FromBags(along.PlacesOf(found.at(1)))};
}

/// Whether a gradient can do with what the forward pass of `reduce` has stashed.
bool UsesStash(const Options& options, bool has_start) {
  return !has_start && !AddsEpsilon(options);
}

Arrays EvaluateScatter(const Invocation& call, const Arrays& arrays) {
  const Array &x = arrays.at(0), start = arrays.size() > 1 ? arrays[1] : Array();
  std::optional<Stash::Pause> pause;
  if (!UsesStash(call.options, start.defined())) pause.emplace();
  const Tensors found = Scattered(call, Numbers(x), Numbers(start));
  Arrays results(found.begin(), found.end());
  results[0] = Narrowed(found[0], TypeOfScatter(call.options, x.type, call.default_float));
  return results;
}

Arrays EvaluateInSlices(const Invocation& call, const Arrays& arrays) {
  const Array& x = arrays.at(0);
  const Type type = TypeOfScatter(call.options, x.type, call.default_float);
  const XTensor terms = IsFloating(type) ? Cast(Numbers(x), CarrierOf(type)) : Numbers(x);
  const int dim = CheckDim("scatter", call.options.dim.value(), terms.shape());
  return {
      Narrowed(SumsInSlices(terms, Widened(arrays.at(1)), dim, call.options.size.value()), type)};
}

void OutlineScatter(const Sketch& sketch, std::vector<Outline>& results) {
  const Options& options = sketch.options;
  results[0].type = TypeOfScatter(options, sketch.arrays[0]->type, sketch.default_float);
  for (Outline& y : results) {
    if (!ReduceOf(options).keeps_shape) y.shape.at(options.dim.value()) = options.size;
    if (options.qs) y.shape.insert(y.shape.begin(), std::ssize(*options.qs));
  }
}

void StashScatter(const Sketch& sketch, Stashing& stash) {
  const Options& options = sketch.options;
  const Operation& reduce = ReduceOf(options);
  const bool is_top = IsExtreme(reduce) && sketch.operation->results.size() > 1;
  const Operation& inner = is_top ? OperationNamed("topk") : reduce;
  if (inner.stash == nullptr || !UsesStash(options, sketch.Has("start"))) return;
  if (IsExtreme(reduce)) {
    // There may be spare bags.
    Outline all = *sketch.arrays[0];
    all.shape.at(options.dim.value()) = options.size + 2;
    stash.slices = all.size();
  }
  inner.stash({&inner, {}, {}, sketch.bags, {sketch.arrays[0]}}, stash);
  stash.reads_values |= IsExtreme(reduce) || reduce.name == "logsumexp";
  stash.reads_result = reduce.keeps_shape && options.dim.value() == 0;
}

}  // namespace

std::vector<Operation> ScatterRows() {
  using enum Parameter::Role;
  const std::vector<Parameter> arrays = {{"x", Operand, true}, {"start"}};
  // clang-format off
  return {
      {.name = "scatter", .arrays = arrays,
       .options = Takes({"reduce", "dim", "size", "truncates", "correction", "epsilon", "q", "qs",
                         "method", "dtype"}),
       .domain = Domain::Bags, .evaluate = EvaluateScatter, .outline = OutlineScatter,
       .stash = StashScatter},
      {.name = "scatter_choice", .arrays = arrays, .options = Takes({"reduce", "dim", "size"}),
       .domain = Domain::Bags, .results = {"values", "places"}, .evaluate = EvaluateScatter,
       .outline = OutlineScatter, .stash = StashScatter},
      {.name = "scatter_in_slices", .arrays = {arrays[0], {"keys", Exact, true}},
       .options = Takes({"reduce", "dim", "size", "dtype"}), .domain = Domain::Nothing,
       .evaluate = EvaluateInSlices, .outline = OutlineScatter},
      {.name = "first_equal", .arrays = {{"keys", Exact, true}}, .options = Takes({"size"}),
       .domain = Domain::Nothing, .gives = Gives::Other,
       .run = [](const Invocation& call, const Tensors& in) {
         return Tensors{FirstPlaces(in[0], call.options.size.value())};
       }},
      {.name = "from_indptr", .arrays = {{"indptr", Exact, true}},
       .options = Takes({"size", "rows"}), .domain = Domain::Nothing, .results = {"offsets"},
       .gives = Gives::Other,
       .group = [](const Invocation& call, const Tensors& in) {
         return BagsOfIndptr(in[0], call.options.rows.value());
       },
       .outline = [](const Sketch& sketch, std::vector<Outline>& y) {
         y[0] = {{sketch.options.size * 2 + 2}, Type::Int32};
       }}};
  // clang-format on
}

}  // namespace sheaf::operations
