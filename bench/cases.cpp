// The table of operations: how Sheaf runs each, and what it should give. A new reduction takes a
// row here, and one in cases.py for its peer.
#include "cases.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "sheaf/tensor/state.h"

namespace bench {
namespace {

using namespace sheaf;

double SumOf(const Sample& sample, const auto& term) {
  return std::accumulate(sample.values.begin(), sample.values.end(), 0.0,
                         [&](double sum, float v) { return sum + term(v); });
}

double Sum(Sample& sample) { return SumOf(sample, std::identity()); }

double Variance(Sample& sample) {
  const auto n = static_cast<double>(sample.values.size());
  return SumOf(sample, [mean = Sum(sample) / n](double v) { return (v - mean) * (v - mean); }) / n;
}

double LogSumExp(Sample& sample) {
  return std::log(SumOf(sample, [](float v) { return std::exp(v); }));
}

double PlaceOfMax(Sample& sample) {
  return static_cast<double>(std::ranges::max_element(sample.values) - sample.values.begin());
}

double Median(Sample& sample) {
  std::vector<float>& x = sample.values;
  const auto upper = x.begin() + std::ssize(x) / 2;
  std::nth_element(x.begin(), upper, x.end());
  return x.size() % 2 ? *upper : (*upper + *std::max_element(x.begin(), upper)) / 2.0;
}

double WeightedMedian(Sample& sample) {
  const auto& [x, weights] = sample;
  // Halves the candidates around a pivot, as sorting the longest slices would take seconds.
  std::vector<std::pair<float, float>> pairs(x.size());
  for (size_t i = 0; i < x.size(); ++i) pairs[i] = {x[i], weights[i]};
  double wanted = std::accumulate(weights.begin(), weights.end(), 0.0) / 2;
  auto first = pairs.begin();
  for (auto last = pairs.end(); last - first > 1;) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last);
    const double below =
        std::accumulate(first, middle, 0.0, [](double sum, auto p) { return sum + p.second; });
    (below >= wanted ? last : first) = middle;
    if (below < wanted) wanted -= below;
  }
  return first->first;
}

double Mode(Sample& sample) {
  std::vector<float>& x = sample.values;
  std::sort(x.begin(), x.end());
  auto best = std::equal_range(x.begin(), x.end(), x[0]);
  for (auto run = best; run.second != x.end();) {
    run = {run.second,
           std::find_if(run.second, x.end(), [&](float v) { return v != *run.second; })};
    if (run.second - run.first > best.second - best.first) best = run;
  }
  return *best.first;
}

/// Makes the operands of an operation around reductions, and its job.
struct Operands {
  XTensor Integers(int64_t count, int64_t limit) {
    return Cast(Uniform({count}, generator, x.device(), DataType::Float64) * limit,
                DataType::Int64);
  }
  XTensor Floats(const Shape& shape) { return Normal(shape, generator, x.device()); }
  XTensor Mask() { return Less(Uniform(x.shape(), generator, x.device()), 0.9); }

  /// Times `function(x, indices)`.
  Job With(const XTensor& indices, XTensor (*function)(const XTensor&, const XTensor&)) const {
    return JobFor(spec, {x}, detail::BytesOf(indices),
                  [=](const Tensors& in) { return function(in[0], indices); });
  }
  /// Times `function(inputs, bags)`, with the making of `count` bags from random keys.
  Job InBags(const Tensors& inputs, XTensor (*function)(const Tensors&, const Segments&)) {
    const XTensor keys = Integers(x.dim(0), spec.count);
    return JobFor(spec, inputs, detail::BytesOf(keys), [=, count = spec.count](const Tensors& in) {
      const DeferChecks defer;
      return function(in, KeySplit(keys, count));
    });
  }
  /// The same with the making of a random graph, in which a node has `count` edges on average.
  Job OverEdges(const Tensors& inputs, XTensor (*function)(const Tensors&, const Segments&)) {
    const int64_t nodes = x.dim(0);
    const XTensor sources = Integers(nodes * spec.count, nodes);
    const XTensor targets = Integers(nodes * spec.count, nodes);
    return JobFor(spec, inputs, 2 * detail::BytesOf(sources), [=](const Tensors& in) {
      const DeferChecks defer;
      return function(in, Segments::FromEdges(sources, targets, nodes, nodes));
    });
  }
  /// Times `forward(inputs)`, with a gradient for each.
  Job Of(const Tensors& inputs, const Forward& forward) const {
    return JobFor(spec, inputs, 0, forward);
  }

  const Spec& spec;
  const XTensor& x;
  Generator generator = Generator(4);
};

Case Around(const char* name, Job (*prepare)(Operands&)) {
  return {.name = name, .around = [prepare](const Spec& spec, const XTensor& x) {
            Operands operands{spec, x};
            return prepare(operands);
          }};
}

Case Unary(const char* name, XTensor (*function)(const XTensor&)) {
  return {.name = name, .around = [function](const Spec& spec, const XTensor& x) {
            return JobFor(spec, {x}, 0, [function](const Tensors& in) { return function(in[0]); });
          }};
}

Job LayerNormJob(Operands& o) {
  const nn::LayerNorm layers[] = {nn::LayerNorm(o.x.dim(1)), nn::LayerNorm(o.x.dim(1))};
  for (const nn::LayerNorm& layer : layers) layer.MoveTo(o.x.device());
  layers[1].CastTo(DataType::Float64);
  return o.Of({o.x}, [layers](const Tensors& in) {
    const nn::LayerNorm& layer = layers[in[0].dtype() == DataType::Float64 ? 1 : 0];
    for (const XTensor& parameter : layer.parameters()) parameter.ClearGrad();
    return layer(in[0]);
  });
}

Job ScatterJob(Operands& o) {
  const XTensor rows = o.Integers(o.x.dim(0) / 4, o.x.dim(0));
  return JobFor(o.spec, {o.x, o.Floats({rows.size(), o.x.dim(1)})}, detail::BytesOf(rows),
                [rows](const Tensors& in) { return Scatter(in[0], rows, in[1]); });
}

Job TopKJob(Operands& o) {
  return o.Of({o.x}, [k = o.spec.count](const Tensors& in) { return TopK(in[0], k, 1).values; });
}

const std::vector<Case>& Cases() {
  using X = const XTensor&;
  // clang-format off
  static const std::vector<Case> cases = {
      {.name = "sum", .reduce = [](const auto&... a) { return ReduceSum(a...); },
       .families = kDense | kSegment | kWhole | kEdges | kSkipNan | kSweep,
       .reference = Sum, .is_sum = true, .forward_only = true},
      {.name = "weighted-sum", .reduce = [](const auto&... a) { return ReduceSum(a...); },
       .families = kEdges | kSweep, .is_sum = true, .is_weighted = true},
      {.name = "mean", .reduce = [](const auto&... a) { return ReduceMean(a...); },
       .families = kSkipNan},
      {.name = "max", .reduce = [](const auto&... a) { return ReduceMax(a...); },
       .families = kDense | kSegment | kWhole | kEdges | kSkipNan | kSweep,
       .reference = [](Sample& s) -> double { return std::ranges::max(s.values); },
       .saves_indices = true},
      {.name = "argmax", .reduce = [](const auto&... a) { return ArgMax(a...); },
       .families = kDense | kSweep, .reference = PlaceOfMax, .is_exact = true},
      {.name = "first", .reduce = [](const auto&... a) { return ReduceFirst(a...); },
       .families = kDense, .reference = [](Sample& s) -> double { return s.values.front(); },
       .is_exact = true},
      {.name = "last", .reduce = [](const auto&... a) { return ReduceLast(a...); },
       .families = kDense, .reference = [](Sample& s) -> double { return s.values.back(); },
       .is_exact = true},
      {.name = "variance", .reduce = [](const auto&... a) { return ReduceVariance(a...); },
       .families = kDense | kSkipNan | kSweep, .reference = Variance},
      {.name = "logsumexp", .reduce = [](const auto&... a) { return ReduceLogSumExp(a...); },
       .families = kDense | kSkipNan | kSweep, .reference = LogSumExp},
      {.name = "softmax",
       .reduce = [](X x, const auto& over, const ReduceOptions& options) {
         return Softmax(x, over, {options.mask, options.skip_nan});
       },
       .families = kWhole | kSkipNan | kSweep,
       .around = Unary("softmax", [](X x) { return Softmax(x, 1); }).around},
      {.name = "several",
       .reduce = [](X x, const auto&... a) {
         using R = Reduction;
         return ReduceSeveral(x, {R::Mean, R::Max, R::Min, R::Std}, a...);
       },
       .families = kWhole | kSweep},
      {.name = "median", .reduce = [](const auto&... a) { return ReduceMedian(a...); },
       .families = kWhole | kSkipNan | kQuantile | kSweep,
       .reference = Median, .forward_only = true},
      {.name = "weighted-median", .reduce = [](const auto&... a) { return ReduceMedian(a...); },
       .families = kQuantile, .reference = WeightedMedian, .is_weighted = true},
      // The mode has a family of its own, and also returns indices and counts.
      {.name = "mode", .reduce = [](const auto&... a) { return ReduceMode(a...).values; },
       .reference = Mode, .is_exact = true, .result_sizes = 5},

      Unary("gelu", [](X x) { return Gelu(x); }),
      Unary("mod", [](X x) { return Mod(x, 0.75); }),
      Unary("pad", [](X x) { return Pad(x, 1, 2, 1); }),
      Unary("transpose", [](X x) { return Transpose(x, 0, 1); }),
      Unary("swap-heads", [](X x) { return Permute(x, {0, 2, 1, 3}); }),
      Unary("cumulative-sum", [](X x) { return CumulativeSum(x, 1); }),
      Unary("cumulative-logsumexp", [](X x) { return CumulativeLogSumExp(x, 1); }),
      Unary("sort", [](X x) { return Sort(x, 1).values; }),
      Unary("max-apart", [](X x) { return ReduceMax(x, Dims{0, 2}); }),
      Around("top-1", TopKJob),
      Around("top-8", TopKJob),
      Around("top-1000", TopKJob),
      Around("layer-norm", LayerNormJob),
      Around("scatter", ScatterJob),
      Around("gather", [](Operands& o) {
        return o.With(o.Integers(o.spec.count, o.x.dim(0)),
                      [](X x, X rows) { return Gather(x, rows); });
      }),
      Around("gather-columns", [](Operands& o) {
        return o.With(o.Integers(o.x.dim(1) / 4, o.x.dim(1)),
                      [](X x, X columns) { return Gather(x, columns, {.dim = 1}); });
      }),
      Around("take-along", [](Operands& o) {
        const Shape shape = {o.x.dim(0), o.x.dim(1) / 4};
        return o.With(Reshape(o.Integers(shape.size(), o.x.dim(1)), shape),
                      [](X x, X places) { return TakeAlong(x, places, 1); });
      }),
      Around("cross-entropy", [](Operands& o) {
        return o.With(o.Integers(o.x.dim(0), o.x.dim(1)),
                      [](X x, X labels) { return nn::CrossEntropyWithLogits(x, labels); });
      }),
      Around("masked-mean", [](Operands& o) {
        return o.With(o.Mask(), [](X x, X mask) { return ReduceMean(x, 1, {.mask = mask}); });
      }),
      Around("masked-softmax", [](Operands& o) {
        return o.With(o.Mask(), [](X x, X mask) { return Softmax(x, 1, {.mask = mask}); });
      }),
      Around("non-zero", [](Operands& o) {
        return o.With(Greater(o.x, 1), [](X /*x*/, X flags) { return NonZero(flags); });
      }),
      Around("tan", [](Operands& o) {
        return o.Of({Tanh(o.x)}, [](const Tensors& in) { return Tan(in[0]); });
      }),
      Around("power", [](Operands& o) {
        return o.Of({Abs(o.x) + 0.5}, [](const Tensors& in) { return Power(in[0], 1.7); });
      }),
      Around("concatenate", [](Operands& o) {
        return o.Of({o.x, o.x + 1}, [](const Tensors& in) { return Concatenate(in, 1); });
      }),
      Around("product", [](Operands& o) {
        return o.Of({o.x, o.Floats({o.x.dim(0), o.x.dim(2), o.spec.count})},
                    [](const Tensors& in) { return MatrixMul(in[0], in[1]); });
      }),
      Around("softmax-sum", [](Operands& o) {
        return o.InBags({o.x, o.Floats({o.x.dim(0), 1})}, [](const Tensors& in, const Segments& bags) {
          return SoftmaxSum(in[0], in[1], bags);
        });
      }),
      Around("standardize", [](Operands& o) {
        const Tensors inputs = {o.x, o.Floats({o.x.dim(1)}), o.Floats({o.x.dim(1)})};
        return o.InBags(inputs, [](const Tensors& in, const Segments& bags) {
          return Standardize(in[0], bags, {.weight = in[1], .bias = in[2]});
        });
      }),
      Around("propagate", [](Operands& o) {
        return o.OverEdges({o.x}, [](const Tensors& in, const Segments& edges) {
          return Propagate(in[0], edges, {.loops = Loops::Add, .normalize = true});
        });
      }),
      Around("edge-attention", [](Operands& o) {
        const Tensors inputs = {o.x, o.Floats(o.x.shape()), o.Floats(o.x.shape())};
        return o.OverEdges(inputs, [](const Tensors& in, const Segments& edges) {
          return AttendOverEdges(in[0], in[1], in[2], edges);
        });
      }),
      Around("bag-product", [](Operands& o) {
        const Tensors inputs = {o.x, o.Floats({o.spec.count, o.x.dim(1), o.x.dim(1)})};
        return o.InBags(inputs, [](const Tensors& in, const Segments& bags) {
          return MatrixMul(in[0], in[1], bags);
        });
      }),
  };
  // clang-format on
  return cases;
}

}  // namespace

const Case& CaseOf(const std::string& name) {
  for (const Case& row : Cases()) {
    if (row.name == name) return row;
  }
  throw std::runtime_error("the table of cases has no " + name);
}

std::vector<std::string> ReductionsIn(unsigned families) {
  std::vector<std::string> names;
  for (const Case& row : Cases()) {
    if ((row.families & families) == families) names.emplace_back(row.name);
  }
  return names;
}

}  // namespace bench
