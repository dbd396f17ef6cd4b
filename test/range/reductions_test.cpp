// If the result of a reduction fits its type, it is right; and so is its gradient.
#include <numeric>

#include "range/range.h"

namespace sheaf::test {
namespace {

/// The result for one slice, what its error is measured against, and its slope for each element.
struct Answer {
  Wide value, size = 0;
  Wides slopes = {};
};

template <class Term>
Wides EachOf(const Wides& x, const Term& term) {
  Wides terms(x.size());
  for (size_t i = 0; i < x.size(); ++i) terms[i] = term(i);
  return terms;
}

Wide TotalOf(const Wides& x) { return std::accumulate(x.begin(), x.end(), 0.0L); }

Answer DotOf(const Wides& x, const Wides& w) {
  return {TotalOf(EachOf(x, [&](size_t i) { return x[i] * w[i]; })),
          TotalOf(EachOf(x, [&](size_t i) { return std::abs(x[i] * w[i]); })), w};
}

Answer SumOf(const Wides& x, const Wides& /*w*/) { return DotOf(x, Wides(x.size(), 1)); }

Answer WeightedMeanOf(const Wides& x, const Wides& w) {
  return DotOf(x, EachOf(w, [&, total = TotalOf(w)](size_t i) { return w[i] / total; }));
}

Answer MeanOf(const Wides& x, const Wides& /*w*/) { return WeightedMeanOf(x, Wides(x.size(), 1)); }

Answer VarianceOf(const Wides& x, const Wides& w) {
  const Wides gaps = EachOf(x, [&, mean = MeanOf(x, w).value](size_t i) { return x[i] - mean; });
  return {WeightedMeanOf(EachOf(x, [&](size_t i) { return gaps[i] * gaps[i]; }), Wides(x.size(), 1))
              .value,
          0, EachOf(x, [&](size_t i) { return 2 * gaps[i] / x.size(); })};
}

Answer DeviationOf(const Wides& x, const Wides& w) {
  Answer answer = VarianceOf(x, w);
  answer.value = std::sqrt(answer.value);
  for (Wide& slope : answer.slopes) slope = answer.value == 0 ? 0 : slope / (2 * answer.value);
  return answer;
}

/// The norm, or with `of_mean` the root of the mean of the powers.
Answer NormOf(const Wides& x, Wide p, bool of_mean = false) {
  const Wide count = of_mean ? x.size() : 1;
  const Wide sum = TotalOf(EachOf(x, [&](size_t i) { return std::pow(std::abs(x[i]), p); }));
  const Wide norm = std::pow(sum / count, 1 / p);
  return {norm, norm / std::min<Wide>(p, 1), EachOf(x, [&](size_t i) {
            return x[i] == 0 ? 0
                             : std::copysign(std::pow(std::abs(x[i]) / norm, p - 1), x[i]) / count;
          })};
}

/// log(sum(exp(r x)) / count) / r
Answer LogSumExpOf(const Wides& x, Wide r = 1, Wide count = 1) {
  const Wide peak = *std::max_element(x.begin(), x.end());
  const Wides terms = EachOf(x, [&](size_t i) { return std::exp(r * (x[i] - peak)); });
  const Wide sum = TotalOf(terms);
  return {peak + std::log(sum / count) / r, 1, EachOf(x, [&](size_t i) { return terms[i] / sum; })};
}

Answer MedianOf(Wides x) {
  std::sort(x.begin(), x.end());
  return {(x[(x.size() - 1) / 2] + x[x.size() / 2]) / 2};
}

class Reducing : public AtEveryScale {
 protected:
  using Run = std::function<XTensor(const XTensor& x, const XTensor& w, const Segments& bags)>;
  using Reference = std::function<Answer(const Wides& x, const Wides& w)>;

  /// On short and long bags, of rows that take each kernel. The weights go through the scales in
  /// another order than the values.
  void Check(const Run& run, const Reference& reference) {
    const std::vector<int> exponents = Exponents();
    for (size_t turn = 0; turn < 2 * exponents.size() && !HasFailure(); ++turn) {
      const int64_t width = std::array{1, 3, 16}[turn % 3];
      const int exponent = exponents[turn % exponents.size()];
      const int weight_exponent = exponents[(turn < 7 ? turn : 3 * turn + 1) % exponents.size()];
      SCOPED_TRACE(testing::Message()
                   << "2^" << exponent << " by 2^" << weight_exponent << ", width " << width);
      const Segments bags =
          Segments::FromLengths({1, 2, 3, 6, 40, 9000 / width / (turn % 2 ? 1 : 20)});
      Wides x = Draw(bags.rows() * width, exponent);
      // With the positive numbers first, partial sums overflow where totals do not.
      std::sort(x.begin() + 6 * width, x.begin() + 12 * width, std::greater<>());
      std::sort(x.begin() + 12 * width, x.begin() + 52 * width, std::greater<>());
      const Wides w = Draw(bags.rows(), weight_exponent, 0.1);
      OnEachTarget([&] { CheckOnce(run, reference, x, w, bags); });
    }
  }

  template <class M>
  void CheckPooling(const M& pooling, const Reference& reference) {
    pooling.MoveTo(device());
    pooling.CastTo(format().dtype);
    Check(
        [&](auto& x, auto&, auto& bags) {
          return Reshape(Concatenate(PoolEachColumn(pooling, x, bags), 1), {bags.size(), -1});
        },
        reference);
  }

 private:
  static std::vector<XTensor> PoolEachColumn(const nn::Pooling& pool, const XTensor& x,
                                             const Segments& bags) {
    std::vector<XTensor> columns = Split(x, std::vector<int64_t>(x.dim(1), 1), 1);
    for (XTensor& column : columns) column = pool(column, bags);
    return columns;
  }

  void CheckOnce(const Run& run, const Reference& reference, const Wides& x, const Wides& w,
                 const Segments& bags) const {
    const int64_t width = std::ssize(x) / bags.rows();
    const XTensor input = Variable(x, {bags.rows(), width});
    const XTensor y = run(input, Tensor(w, {bags.rows()}), bags);
    Backward(y, Ones(y.shape(), device(), y.dtype()));
    const Wides values = Read(y);
    const Wides grads = Read(input.grad());
    int64_t first = 0;
    int64_t cell = 0;
    for (const int64_t length : bags.lengths()) {
      const Wides weights(w.begin() + first, w.begin() + first + length);
      for (int64_t column = 0; column < width; ++column, ++cell) {
        const auto slice = [&](const Wides& all) {
          return EachOf(weights, [&](int64_t i) { return all[(first + i) * width + column]; });
        };
        const Answer answer = reference(slice(x), weights);
        ASSERT_TRUE(Near({values[cell]}, {answer.value}, answer.size)) << length << " rows";
        // A norm that overflows has no gradient, and one of subnormal numbers has few digits.
        const bool is_normal = std::abs(values[cell]) >= std::ldexp(1.0L, 2 - format().top);
        if (answer.slopes.empty() || std::isinf(values[cell]) || (rounds_result_ && !is_normal))
          continue;
        ASSERT_TRUE(Near(slice(grads), answer.slopes, Largest(answer.slopes)))
            << "the gradient of " << length << " rows";
      }
      first += length;
    }
  }

 protected:
  bool rounds_result_ = false;  ///< The gradient is made from the result.
};

SHEAF_AT_EVERY_SCALE(Reducing);

TEST_P(Reducing, Sum) {
  Check([](auto& x, auto&, auto& bags) { return ReduceSum(x, bags); }, SumOf);
  Check([](auto& x, auto& w, auto& bags) { return ReduceSum(x, bags, {.weights = w}); }, DotOf);
}

TEST_P(Reducing, Mean) {
  Check([](auto& x, auto&, auto& bags) { return ReduceMean(x, bags); }, MeanOf);
  Check([](auto& x, auto& w, auto& bags) { return ReduceMean(x, bags, {.weights = w}); },
        WeightedMeanOf);
}

TEST_P(Reducing, Moments) {
  Check([](auto& x, auto&, auto& bags) { return ReduceVariance(x, bags); }, VarianceOf);
  Check([](auto& x, auto&, auto& bags) { return ReduceStd(x, bags); }, DeviationOf);
}

TEST_P(Reducing, Several) {
  const auto only = [](Reduction reduction) {
    return
        [=](auto& x, auto&, auto& bags) { return Squeeze(ReduceSeveral(x, {reduction}, bags), 1); };
  };
  Check(only(Reduction::Sum), SumOf);
  Check(only(Reduction::Mean), MeanOf);
  Check(only(Reduction::Variance), VarianceOf);
  Check(only(Reduction::Std), DeviationOf);
}

TEST_P(Reducing, OverEdges) {
  const auto edges_of = [](const XTensor& x, const Segments& bags) {
    return Segments::FromEdges(Range(bags.rows(), x.device()),
                               Expand(Range(bags.size(), x.device()), bags), bags.rows(),
                               bags.size());
  };
  Check([&](auto& x, auto& w,
            auto& bags) { return ReduceSum(x, edges_of(x, bags), {.edge_weights = w}); },
        DotOf);
  Check([&](auto& x, auto& w,
            auto& bags) { return ReduceMean(x, edges_of(x, bags), {.edge_weights = w}); },
        WeightedMeanOf);
  Check([&](auto& x, auto&, auto& bags) { return ReduceStd(x, edges_of(x, bags)); }, DeviationOf);
}

TEST_P(Reducing, Norm) {
  for (const double p : {0.0625, 1.0, 2.0, 3.0}) {
    Check([=](auto& x, auto&, auto& bags) { return ReduceNorm(x, bags, {.p = p}); },
          [=](auto& x, auto&) { return NormOf(x, p); });
  }
}

TEST_P(Reducing, LogSumExpAndMedian) {
  Check([](auto& x, auto&, auto& bags) { return ReduceLogSumExp(x, bags); },
        [](auto& x, auto&) { return LogSumExpOf(x); });
  Check([](auto& x, auto&, auto& bags) { return ReduceMedian(x, bags); },
        [](auto& x, auto&) { return MedianOf(x); });
}

TEST_P(Reducing, Poolings) {
  const auto learnt = [](const nn::Module& layer) {
    return std::log1p(std::exp(Read(layer.parameters()[0])[0]));
  };
  const nn::LogSumExpPooling soft(1, 3);
  CheckPooling(soft, [&](auto& x, auto&) { return LogSumExpOf(x, learnt(soft), x.size()); });
  CheckPooling(nn::TopKPooling(3), [](Wides x, auto& w) {
    std::sort(x.rbegin(), x.rend());
    x.resize(std::min<size_t>(x.size(), 3));
    return Answer{MeanOf(x, w).value, Largest(x)};
  });
  rounds_result_ = true;
  const nn::NormPooling norm(1, 3);
  CheckPooling(norm, [&](auto& x, auto&) { return NormOf(x, 1 + learnt(norm), true); });
}

TEST_P(Reducing, ProductOfLargeAndSmallFactors) {
  const int far = format().top - 4;
  Wides x;
  for (const int exponent : {far, far, far, -far, -far, -far})
    x.push_back(Draw(1, exponent, 0.5)[0]);
  for (const size_t count : {6, 5, 4}) {
    const Wides factors(x.begin(), x.begin() + static_cast<int64_t>(count));
    const Wide product = std::accumulate(factors.begin(), factors.end(), 1.0L, std::multiplies<>());
    OnEachTarget([&] {
      const XTensor input = Variable(factors, {std::ssize(factors)});
      const XTensor y = ReduceProduct(input);
      Backward(y);
      EXPECT_TRUE(Near(Read(y), {product}));
      EXPECT_TRUE(Near(Read(input.grad()),
                       EachOf(factors, [&](size_t i) { return product / factors[i]; })));
    });
  }
}

TEST_P(Reducing, CumulativeSumComesBackIntoRange) {
  Wides x = Draw(600, format().top, 0.5);
  for (size_t i = 0; i < 300; ++i) x[599 - i] = -x[i];
  Wides wanted(x.size());
  std::partial_sum(x.begin(), x.end(), wanted.begin());
  EXPECT_TRUE(Near(Read(CumulativeSum(Tensor(x, {600}))), wanted, Largest(wanted)));
}

TEST_P(Reducing, GradientsOfWeightsAndOfBroadcastFactors) {
  // Each product overflows, and they nearly cancel.
  const Wide big = std::ldexp(1.0L, format().top / 2 + 1);
  const XTensor x = Tensor({big, -big * 0.875, 0, 0}, {2, 2});
  const XTensor seed = Tensor({big, big}, {2});
  const auto gradient = [&](const std::function<XTensor(const XTensor&)>& run, const Shape& shape) {
    const XTensor w = Variable({1, 1}, shape);
    Backward(run(w), seed);
    return Read(w.grad());
  };
  const Wide total = big * big / 8;
  const Segments twice = Segments::FromLists({{0, 0}}, 2);
  OnEachTarget([&] {
    EXPECT_TRUE(
        Near(gradient([&](auto& w) { return ReduceSum(x, 0, {.weights = w}); }, {2}), {total, 0}));
    EXPECT_TRUE(Near(gradient([&](auto& w) { return ReduceSum(x * w, 0); }, {2, 1}), {total, 0}));
    EXPECT_TRUE(Near(gradient([&](auto& w) { return ReduceMean(x, 0, {.weights = w}); }, {2}),
                     {total / 4, -total / 4}));
    EXPECT_TRUE(Near(
        gradient([&](auto& w) { return Squeeze(ReduceSum(x, twice, {.weights = w}), 0); }, {2}),
        {2 * total, 0}));
  });
}

}  // namespace
}  // namespace sheaf::test
