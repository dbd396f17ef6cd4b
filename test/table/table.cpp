// Every operation, with its reference. table_test.cpp runs each row on both devices.
#include <algorithm>
#include <cmath>

#include "table/case.h"
#include "table/reference.h"

namespace sheaf::test {
namespace {

namespace ref = reference;

/// An operation that reads the same on tensors and on doubles.
template <class Function>
Case Both(const std::string& name, Function function) {
  if constexpr (std::is_invocable_v<Function, double>) {
    return Unary(name, function, function).Within(2);
  } else {
    return Binary(name, function, function).Within(2);
  }
}

XTensor QuantileOf(const Quantiles& q, const ReduceOptions& options, const XTensor& x,
                   const auto&... over) {
  return ReduceQuantile(x, q, over..., options);
}

SortResult TopKOf(int64_t k, const TopKOptions& options, const XTensor& x, const auto&... over) {
  return TopK(x, k, over..., options);
}

double FirstAbove0(const auto& begin, const auto& end) {
  const auto found = std::find_if(begin, end, [](double x) { return x > 0; });
  return found == end ? 1 : *found;
}

std::vector<Case> Elementwise() {
  const auto same = [](double x) { return x; };
  // Dropout's reference is the mask that the same seed gives to ones.
  const auto dropout = [](const XTensor& x) {
    Generator generator(3);
    return Dropout(x, 0.5, generator);
  };
  const auto masked = [dropout](const Problem& problem) {
    Array result = problem.inputs[0];
    const std::vector<float> mask = dropout(Ones(result.shape)).ToVector<float>();
    for (size_t i = 0; i < mask.size(); ++i)
      result.values[i] = mask[i] == 0 ? 0 : 2 * result.values[i];
    return result;
  };
  return {
      Both("Add", [](const auto& a, const auto& b) { return a + b; }).WithIntegers(),
      Both("Subtract", [](const auto& a, const auto& b) { return a - b; }).WithIntegers(),
      Both("Multiply", [](const auto& a, const auto& b) { return a * b; }).WithIntegers(),
      Both("Divide", [](const auto& a, const auto& b) { return a / b; }),
      Both("Negate", [](const auto& x) { return -x; }).WithIntegers(),
      Both("AddNumber", [](const auto& x) { return 3 + x; }).WithIntegers(),
      Both("SubtractFromNumber", [](const auto& x) { return 2 - x; }).WithIntegers(),
      Both("MultiplyByNumber", [](const auto& x) { return x * -3; }).WithIntegers(),
      Both("DivideByNumber", [](const auto& x) { return x / 3; }),
      Both("DivideNumber", [](const auto& x) { return 2 / (x * x + 1); }),
      Unary(
          "ScaleAndShift", [](const auto& x) { return ScaleAndShift(x, 3, 2); },
          [](double x) { return 3 * x + 2; })
          .WithIntegers(),
      Unary("Rectify", Rectify, [](double x) { return x <= 0 ? 0 : x; }).Exact(),
      Unary("Sigmoid", Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }).Within(4),
      Unary("Tanh", Tanh, [](double x) { return std::tanh(x); }).Within(4),
      Unary("Clone", Clone, same).WithIntegers().Exact().AlsoOn({300000}),
      Unary(
          "To", [](const auto& x) { return To(To(x, Device::Cpu()), x.device()); }, same)
          .WithIntegers()
          .WithoutThreads()
          .Exact(),
      Unary(
          "Cast", [](const auto& x) { return Cast(x, DataType::Float64); }, same)
          .WithIntegers()
          .Exact(),
      Unary(
          "Reshape",
          [](const auto& x) {
            return Reshape(Reshape(x, {1, -1}), x.shape());
          },
          same)
          .WithIntegers()
          .WithoutThreads()
          .Exact(),
      {"Dropout", UnaryProblems, [=](const Call& call) { return dropout(call.in[0]); }, masked},
  };
}

std::vector<Case> Reductions() {
  const auto norm = [](const char* name, double p) {
    return Reduction(name, OVER(ReduceNorm(x..., {.p = p})),
                     [p](auto& s) { return ref::Norm(s, p); })
        .Within(128);
  };
  const auto from_the_end = [](auto scan) {
    return [scan](Sample sample) {
      std::ranges::reverse(sample.x);
      std::vector<double> values = scan(sample);
      std::ranges::reverse(values);
      return values;
    };
  };
  return {
      Reduction("ReduceSum", OVER(ReduceSum(x...)), ref::Sum).WithBools(),
      Reduction("ReduceMean", OVER(ReduceMean(x...)), ref::Mean),
      Reduction("ReduceProduct", OVER(ReduceProduct(x...)), ref::Multiplied)
          .Within(512)
          .WithoutGradient(),
      Reduction("ShortProduct", OVER(ReduceProduct(x...)), ref::Multiplied, ShortProblems),
      Transform("CumulativeSum", ALONG(CumulativeSum(x...)), ref::CumulativeSum)
          .WithBools()
          .Within(128),
      Transform("ReversedCumulativeSum", ALONG(CumulativeSum(x..., {.reverse = true})),
                from_the_end(ref::CumulativeSum))
          .WithIntegers()
          .Within(128),
      Transform("CumulativeLogSumExp", ALONG(CumulativeLogSumExp(x...)), ref::CumulativeLogSumExp)
          .Within(128)
          .NearZeroAsNearOne(),
      Transform("ReversedCumulativeLogSumExp", ALONG(CumulativeLogSumExp(x..., {.reverse = true})),
                from_the_end(ref::CumulativeLogSumExp))
          .Within(128)
          .NearZeroAsNearOne(),
      Reduction("WeightedSum", OVER(ReduceSum(x..., {.weights = call.in[1]})), ref::Sum,
                WeightedProblems)
          .Within(64),
      Reduction("WeightedMean", OVER(ReduceMean(x..., {.weights = call.in[1]})), ref::Mean,
                WeightedProblems)
          .Within(64),
      Reduction("ReduceMax", OVER(ReduceMax(x...)), [](auto& s) { return ref::Extreme(s, false); })
          .WithBools()
          .Exact(),
      Reduction("ReduceMin", OVER(ReduceMin(x...)), [](auto& s) { return ref::Extreme(s, true); })
          .WithBools()
          .Exact(),
      Reduction("ArgMax", OVER(ArgMax(x...)), [](auto& s) { return ref::ArgExtreme(s, false); })
          .WithBools()
          .WithoutGradient()
          .Exact(),
      Reduction("ArgMin", OVER(ArgMin(x...)), [](auto& s) { return ref::ArgExtreme(s, true); })
          .WithBools()
          .WithoutGradient()
          .Exact(),
      Reduction("ReduceFirst", OVER(ReduceFirst(x..., {.empty = 1})),
                [](auto& s) { return s.x.empty() ? 1 : s.x.front(); })
          .WithBools()
          .WithoutThreads()
          .Exact(),
      Reduction("ReduceLast", OVER(ReduceLast(x..., {.empty = 1})),
                [](auto& s) { return s.x.empty() ? 1 : s.x.back(); })
          .WithBools()
          .WithoutThreads()
          .Exact(),
      Reduction("FirstAbove0",
                OVER(ReduceFirst(x..., {.empty = 1, .mask = Greater(call.in[0], 0)})),
                [](auto& s) { return FirstAbove0(s.x.begin(), s.x.end()); })
          .WithIntegers()
          .WithoutGradient()
          .Exact(),
      Reduction("LastAbove0", OVER(ReduceLast(x..., {.empty = 1, .mask = Greater(call.in[0], 0)})),
                [](auto& s) { return FirstAbove0(s.x.rbegin(), s.x.rend()); })
          .WithIntegers()
          .WithoutGradient()
          .Exact(),
      Reduction("ReduceVariance", OVER(ReduceVariance(x..., {.correction = 1})),
                [](auto& s) { return ref::Variance(s, 1); })
          .Within(64),
      Reduction("ReduceStd", OVER(ReduceStd(x...)),
                [](auto& s) { return std::sqrt(ref::Variance(s, 0)); }),
      Reduction("ReduceLogSumExp", OVER(ReduceLogSumExp(x...)), ref::LogSumExp)
          .Within(64)
          .NearZeroAsNearOne(),
      norm("ReduceNorm", 2),
      norm("ReduceNorm1", 1),
      norm("ReduceNorm3", 3),
      norm("ReduceNormInfinity", HUGE_VAL),
      Transform("Softmax", ALONG(Softmax(x...)), ref::Softmax).Within(128),
      Transform("LogSoftmax", ALONG(LogSoftmax(x...)), ref::LogSoftmax)
          .Within(64)
          .NearZeroAsNearOne(),
      Case{"Expand", ExpandProblems,
           [](const Call& call) { return Expand(call.in[0], std::get<Segments>(call.over)); },
           ref::Expand}
          .WithIntegers()
          .Exact(),
  };
}

std::vector<Case> OrderStatistics() {
  using enum QuantileMethod;
  const auto quantile = [](const char* name, double q, QuantileMethod method) {
    return Reduction(
               name, OVER(QuantileOf(q, {.method = method}, x...)),
               [=](auto& s) { return ref::Quantile(s, q, method); }, OrderProblems)
        .Within(2)
        .NearZeroAsNearOne();
  };
  // Integers have no NaN for an empty slice.
  const auto lower = [](const Sample& s) { return s.x.empty() ? 7 : ref::Quantile(s, 0.6, Lower); };
  const auto mode = [](const char* name, XTensor ModeResult::*found, double ref::Mode::*wanted) {
    return Reduction(
               name, OVER(ReduceMode(x..., {.empty = 7}).*found),
               [=](auto& s) { return ref::ModeOf(s).*wanted; }, OrderProblems)
        .WithIntegers()
        .Exact();
  };
  const auto part = [](const SortResult& result, bool indices) {
    return indices ? result.indices : result.values;
  };
  const auto sort = [=](const char* name, bool descending, bool indices) {
    return Transform(
               name, ALONG(part(Sort(x..., {.descending = descending}), indices)),
               [=](auto& s) { return ref::Sorted(s, descending, indices); }, SortProblems)
        .WithIntegers()
        .Exact();
  };
  const auto top = [=](const char* name, int64_t k, bool smallest, bool indices) {
    return Case{name, OrderProblems, ALONG(part(TopKOf(k, {.smallest = smallest}, x...), indices)),
                [=](const Problem& problem) { return ref::TopK(problem, k, smallest, indices); }}
        .WithIntegers()
        .Exact();
  };
  return {
      mode("Mode", &ModeResult::values, &ref::Mode::value),
      mode("ModeIndices", &ModeResult::indices, &ref::Mode::index).WithoutGradient(),
      mode("ModeCounts", &ModeResult::counts, &ref::Mode::count).WithoutGradient(),
      Reduction(
          "Median", OVER(ReduceMedian(x...)), [](auto& s) { return ref::Quantile(s, 0.5, Linear); },
          OrderProblems)
          .Within(1),
      quantile("QuantileLinear", 0.37, Linear),
      quantile("QuantileHigher", 0.25, Higher).Exact(),
      quantile("QuantileNearest", 0.5, Nearest).Exact(),
      quantile("QuantileMidpoint", 0.99, Midpoint),
      quantile("QuantileWeibull", 0.1, Weibull),
      quantile("QuantileInvertedCdf", 0.75, InvertedCdf).Exact(),
      Reduction("QuantileLower", OVER(QuantileOf(0.6, {.empty = 7, .method = Lower}, x...)), lower,
                OrderProblems)
          .WithIntegers()
          .Exact(),
      Reduction(
          "WeightedQuantile", OVER(QuantileOf(0.43, {.weights = call.in[1]}, x...)),
          [](auto& s) { return ref::WeightedQuantile(s, 0.43); }, WeightedOrderProblems)
          .Exact(),
      Case{"QuantileOfEachSlice", OwnQuantileProblems, OVER(QuantileOf(call.in[1], {}, x...)),
           ref::OwnQuantiles}
          .Within(2)
          .NearZeroAsNearOne(),
      sort("Sort", false, false),
      sort("SortDescendingIndices", true, true).WithoutGradient(),
      top("TopK", 3, false, false),
      top("TopOne", 1, false, false),
      top("TopManyIndices", 200, false, true).WithoutGradient(),
      top("TopKSmallestIndices", 5, true, true).WithoutGradient(),
  };
}

std::vector<Case> Others() {
  const auto activated = [](const char* name, Activation activation, double (*function)(double)) {
    const auto product = [](Problem problem) {
      for (double& value : problem.inputs[0].values) value *= 0x1p-12;
      return ref::Product(problem, false, true);
    };
    return Case{
        name, [] { return ProductProblems(false, true, true); },
        [=](const Call& call) {
          return MatrixMul(call.in[0] * 0x1p-12, call.in[1], {false, true, call.in[2], activation});
        },
        [=](const Problem& problem) {
          Array result = product(problem);
          for (double& value : result.values) value = function(value);
          return result;
        }}
        .Within(128)
        .CancellingIn(product);
  };
  const auto batched = [](const char* name, bool turned) {
    return Case{name, [=] { return BatchedProblems(turned); },
                [=](const Call& call) {
                  return MatrixMul(call.in[0], call.in[1], {turned, turned});
                },
                [=](const Problem& problem) { return ref::BatchedProduct(problem, turned); }}
        .Within(128);
  };
  const auto product = [](const char* name, bool a, bool b, bool bias) {
    return Case{name, [=] { return ProductProblems(a, b, bias); },
                [=](const Call& call) {
                  return MatrixMul(call.in[0], call.in[1], {a, b, bias ? call.in[2] : XTensor()});
                },
                [=](const Problem& problem) { return ref::Product(problem, a, b); }}
        .Within(128);
  };
  return {
      Case{"Gather", GatherProblems,
           [](const Call& call) { return Gather(call.in[0], call.in[1]); }, ref::Gather}
          .WithIntegers()
          .Exact(),
      product("MatrixMul", false, false, false),
      product("MatrixMulTransposeA", true, false, true),
      product("MatrixMulTransposeB", false, true, true),
      product("MatrixMulTransposeBoth", true, true, false),
      batched("BatchedMatrixMul", false),
      batched("BatchedMatrixMulTransposed", true),
      activated("MatrixMulRectify", Activation::Rectify, [](double x) { return x <= 0 ? 0 : x; }),
      activated("MatrixMulSigmoid", Activation::Sigmoid,
                [](double x) { return 1 / (1 + std::exp(-x)); }),
      activated("MatrixMulTanh", Activation::Tanh, [](double x) { return std::tanh(x); }),
      {"BinaryCrossEntropy", SameShapeProblems,
       [](const Call& call) { return nn::BinaryCrossEntropyWithLogits(call.in[0], call.in[1]); },
       ref::BinaryCrossEntropy},
  };
}

}  // namespace

const std::vector<Case>& Table() {
  static const std::vector<Case> table = [] {
    std::vector<Case> all;
    for (const auto& family :
         {Elementwise(), MathFunctions(), Reductions(), Combinations(), OrderStatistics(),
          Rearrangements(), Indexing(), Images(), Attentions(), OverEdges(), Layers(), Bagwise(),
          Recurrences(), RandomDraws(), Others()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    const std::vector<Case> statistics = Statistics(all);
    all.insert(all.end(), statistics.begin(), statistics.end());
    for (const auto& family : {Omissions(all), MoreLosses(all)})
      all.insert(all.end(), family.begin(), family.end());
    return all;
  }();
  return table;
}

}  // namespace sheaf::test
