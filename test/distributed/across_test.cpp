// Every rank makes all the data from one seed, and compares a reduction of its own rows across the
// ranks with that of the whole.
#include <mpi.h>

#include <numeric>

#include "distributed/ranks.h"

namespace {

int64_t dealt_bytes = 0;

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): MPI's profiling interface.
int MPI_Alltoallv(const void* from, const int* counts, const int* starts, MPI_Datatype type,
                  void* to, const int* to_counts, const int* to_starts, MPI_Datatype to_type,
                  MPI_Comm ranks) {
  dealt_bytes += std::reduce(counts, counts + sheaf::Group::World().size());
  return PMPI_Alltoallv(from, counts, starts, type, to, to_counts, to_starts, to_type, ranks);
}

namespace sheaf::test {
namespace {

using enum Reduction;
using enum DataType;

constexpr std::array kReductions = {Sum, Mean, Max, Min, Variance, Std, LogSumExp, Median};

enum class Grouping { Dimension, Everything, Offsets, Keys, Edges };

/// Some consecutive rows of a case, with what goes with them.
struct Rows {
  template <class Function>
  XTensor Reduce(const Function& function) const {
    if (bags) return function(*bags);
    return grouping == Grouping::Dimension ? function(0) : function();
  }

  Grouping grouping;
  XTensor x;
  std::optional<Segments> bags;
  ReduceOptions options;
};

class Across : public OnRanks {
 protected:
  int64_t Draw(int64_t count) { return static_cast<int64_t>(generator_() % count); }

  /// Makes `own` and `all`. Values repeat, and unless `is_tame` a few are infinite or NaN.
  void MakeCase(int seed, DataType dtype, bool is_tame, bool is_weighted) {
    generator_ = Generator(seed);
    const auto grouping = static_cast<Grouping>(Draw(5));
    const int64_t rows = std::array{0, 1, 7, 40, 300}[Draw(5)], width = 1 + Draw(3),
                  bags = 1 + Draw(6);
    std::vector<double> values(rows * width), weights(rows);
    const std::array odd = {HUGE_VAL, -HUGE_VAL, std::nan(""), -0.0};
    for (double& value : values)
      value = !is_tame && Draw(60) == 0
                  ? odd[Draw(4)]
                  : static_cast<double>(Draw(seed % 2 ? 9 : 999) - 4) / (is_tame ? 7 : 1);
    for (double& weight : weights)
      weight = !is_tame && Draw(400) == 0 ? -1 : static_cast<double>(Draw(4)) / (seed % 3 ? 1 : 10);
    std::vector<int64_t> keys(rows), cuts = {0, rows};
    for (int64_t& key : keys) key = Draw(bags);
    for (int r = 1; r < size; ++r) cuts.push_back(Draw(3) == 0 ? 0 : Draw(rows + 1));
    std::ranges::sort(cuts);
    if (grouping == Grouping::Offsets) {
      for (int r = 0; r < size; ++r) std::sort(keys.begin() + cuts[r], keys.begin() + cuts[r + 1]);
    }
    const XTensor x = Cast(FromVector(values, {rows, width}, device()), dtype);
    const XTensor w = Cast(FromVector(weights, {rows, 1}, device()), dtype);
    const XTensor mask = Draw(3) == 0
                             ? Less(Uniform({rows, Draw(2) ? width : 1}, generator_, device()), 0.6)
                             : XTensor();
    ReduceOptions options{.keep_dim = grouping == Grouping::Dimension && Draw(2) == 0,
                          .skip_nan = Draw(2) == 0};
    if (Draw(2) == 0) options.empty = -7;
    const auto between = [&](int64_t begin, int64_t end, bool is_own) {
      Rows some{grouping, Clone(Slice(x, begin, end)), {}, options};
      if (mask.defined()) some.options.mask = Slice(mask, begin, end);
      if (is_weighted) some.options.weights = Clone(Slice(w, begin, end));
      const XTensor targets = Slice(Vector(keys), begin, end),
                    sources = Range(end - begin, device());
      if (grouping == Grouping::Keys || grouping == Grouping::Offsets)
        some.bags = KeySplit(targets, bags);
      if (grouping == Grouping::Offsets && is_own)
        some.bags = Segments::FromLengths(some.bags->lengths());
      if (grouping == Grouping::Edges) {
        some.bags = Segments::FromEdges(
            Reshape(Stack({sources, sources}, 1), {2 * (end - begin)}),
            Reshape(Stack({targets, Mod(targets * 2, bags)}, 1), {2 * (end - begin)}), end - begin,
            bags);
      }
      return some;
    };
    own = between(cuts[rank], cuts[rank + 1], true);
    all = between(0, rows, false);
  }

  void Compare(const XTensor& found, const XTensor& wanted, double tolerance) {
    ExpectClose(found, wanted, tolerance);
    RequireSameBits(found);
  }

  /// The first and second derivatives, where each rank's root has another factor.
  void CompareGradients(const XTensor& found, const XTensor& wanted) {
    const XTensor seed = Uniform(found.shape(), generator_, device(), Float64);
    const auto derivatives = [&](const Rows& rows, const XTensor& y, double factor) {
      std::vector<XTensor> inputs = {rows.x};
      if (rows.options.weights.defined() && rows.options.weights.requires_grad())
        inputs.push_back(rows.options.weights);
      const XTensor finite = Where(Less(Abs(y), HUGE_VAL), y, 0);
      std::vector<XTensor> grads =
          Gradients(ReduceSum(Sin(finite) * seed) * factor, inputs, {.create_graph = true});
      for (const XTensor& second : Gradients(ReduceSum(grads[0] * grads[0]), inputs))
        grads.push_back(second);
      return grads;
    };
    const std::vector<XTensor> a = derivatives(own, found, rank + 1),
                               b = derivatives(all, wanted, size * (size + 1) / 2.0);
    for (size_t i = 0; i < a.size(); ++i) {
      SCOPED_TRACE("derivative " + std::to_string(i));
      ExpectClose(AllGather(Detach(a[i]), group) + 1, b[i] + 1, 1e-8);
    }
  }

  void Track(bool weights_too) {
    for (Rows* rows : {&own, &all}) {
      rows->x.set_requires_grad(true);
      if (weights_too) rows->options.weights.set_requires_grad(true);
    }
  }

  XTensor Found(Reduction reduction) const {
    return own.Reduce([&](const auto&... over) {
      return ReduceAcross(own.x, reduction, over..., group, own.options);
    });
  }

  XTensor Wanted(Reduction reduction) const {
    return all.Reduce([&](const auto&... over) {
      if (reduction == Sum) return ReduceSum(all.x, over..., all.options);
      if (reduction == Mean) return ReduceMean(all.x, over..., all.options);
      if (reduction == Max) return ReduceMax(all.x, over..., all.options);
      if (reduction == Min) return ReduceMin(all.x, over..., all.options);
      if (reduction == Variance) return ReduceVariance(all.x, over..., all.options);
      if (reduction == Std) return ReduceStd(all.x, over..., all.options);
      if (reduction == LogSumExp) return ReduceLogSumExp(all.x, over..., all.options);
      return ReduceMedian(all.x, over..., all.options);
    });
  }

  XTensor Found(const Quantiles& q) const {
    return own.Reduce(
        [&](const auto&... over) { return QuantileAcross(own.x, q, over..., group, own.options); });
  }

  XTensor Wanted(const Quantiles& q) const {
    return all.Reduce(
        [&](const auto&... over) { return ReduceQuantile(all.x, q, over..., all.options); });
  }

  /// This rank's share of some values, dealt out in turn.
  template <Element T>
  XTensor Dealt(const std::vector<T>& values) const {
    std::vector<T> some;
    for (size_t i = rank; i < values.size(); i += size) some.push_back(values[i]);
    return Vector(some);
  }

  Rows own, all;

 private:
  Generator generator_{0};
};
SHEAF_INSTANTIATE(Across);

TEST_P(Across, ABagsRowsMayLieOnAnyRanks) {
  const XTensor x = Dealt<float>({9, 1, 4, 2, 8, 3}), weights = Dealt<float>({9, 1, 1, 1, 1, 0});
  const Segments bags = KeySplit(Dealt<int64_t>({0, 0, 2, 0, 2, 2}), 3);
  EXPECT_THAT(ReduceAcross(x, Sum, bags, group), Holds({12, 0, 15}));
  EXPECT_THAT(ReduceAcross(x, Max, bags, group, {.empty = -1}), Holds({9, -1, 8}));
  EXPECT_THAT(ReduceAcross(x, Variance, bags, group, {.correction = 1}),
              Holds({19, kNaN, 7}, 1e-6));
  EXPECT_THAT(QuantileAcross(x, {0.25, 0.5}, bags, group), Holds({1.5, kNaN, 3.5, 2, kNaN, 4}));
  EXPECT_THAT(QuantileAcross(x, 0.5, bags, group, {.weights = weights}), Holds({9, kNaN, 4}));
  EXPECT_THAT(ReduceAcross(x, Mean, group), Holds({4.5}));
}

TEST_P(Across, ReductionsEqualThoseOfTheJoinedRows) {
  for (int seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    const Reduction reduction = kReductions[seed % 8];
    const bool is_exact = reduction == Max || reduction == Min || reduction == Median;
    const bool takes_integers = reduction == Sum || reduction == Max || reduction == Min;
    const DataType dtype =
        std::array{Float32, Float64, BFloat16, Int32, Bool}[seed / 8 % (takes_integers ? 5 : 3)];
    const bool is_float = dtype != Int32 && dtype != Bool;
    MakeCase(seed, dtype, false,
             is_float && seed % 7 < 3 && (reduction == Sum || reduction == Mean));
    if (reduction == Std && seed % 5 == 0) own.options.correction = all.options.correction = 1;
    if (dtype == Bool) own.options.empty = all.options.empty = 1;
    const double rounding = dtype == Float32 ? 2e-6 : dtype == Float64 ? 1e-14 : 1e-2;
    Compare(Found(reduction), Wanted(reduction), is_exact || !is_float ? 0 : rounding);
  }
}

TEST_P(Across, QuantilesAreExact) {
  using enum QuantileMethod;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const DataType dtype = std::array{Float32, Float64, Float16, Int32, Int64}[seed % 5];
    const bool is_float = seed % 5 < 3, is_weighted = is_float && seed % 11 < 4;
    MakeCase(seed, dtype, false, is_weighted);
    if (!is_weighted) {
      own.options.method = all.options.method = std::array{
          Lower, Higher, Nearest, InvertedCdf, Linear, Midpoint, Weibull}[Draw(is_float ? 7 : 4)];
    }
    const double q = static_cast<double>(Draw(101)) / 100;
    Generator generator(seed);
    const Quantiles quantiles = seed % 13 == 0 ? Quantiles{0, q, 1}
                                : seed % 13 == 1
                                    ? Quantiles(Uniform(Wanted(q).shape(), generator, device()))
                                : seed % 13 == 2 ? Quantiles(std::vector<double>())
                                                 : Quantiles(q);
    Compare(Found(quantiles), Wanted(quantiles), 0);
  }
}

TEST_P(Across, GradientsEqualThoseOfTheJoinedRows) {
  for (int seed = 0; seed < 320; ++seed) {
    SCOPED_TRACE(seed);
    const Reduction reduction = kReductions[seed % 8];
    const bool is_weighted =
        seed % 7 < 3 && (reduction == Sum || reduction == Mean || reduction == Median);
    MakeCase(seed / 8 + 1000 * (seed % 8), Float64, true, is_weighted);
    Track(is_weighted && reduction != Median);
    const XTensor found = Found(reduction), wanted = Wanted(reduction);
    Compare(found, wanted, 1e-13);
    CompareGradients(found, wanted);
  }
}

TEST_P(Across, AVarianceIsCurvedWhereARanksValuesAreEqual) {
  const XTensor x = Full({2}, rank, device()).set_requires_grad(true);
  const XTensor first = Gradients(ReduceAcross(x, Variance, group), {x}, {.create_graph = true})[0];
  EXPECT_THAT(Gradients(first, {x}, {.seed = Vector({1, 0})})[0], Holds({0.5, -0.5}, 1e-6));
}

TEST_P(Across, ATensorOfQuantilesGetsAGradient) {
  const XTensor q = Full({}, 0.625, device()).set_requires_grad(true);
  Backward(QuantileAcross(Dealt<float>({0, 1, 4, 9, 16}), q, group));
  EXPECT_THAT(q.grad(), Holds({20}));
}

TEST_P(Across, OtherDimensionsAndEdgeWeightsAreHonoured) {
  Generator generator(1);
  const XTensor x = Normal({2, 3, 9}, generator, device());
  const XTensor some = Slice(x, 9 * rank / size, 9 * (rank + 1) / size, 2);
  Compare(ReduceAcross(some, Std, -1, group), ReduceStd(x, -1), 1e-6);
  Compare(ReduceAcross(some, Mean, Dims{0, 2}, group), ReduceMean(x, Dims{0, 2}), 1e-6);
  Compare(QuantileAcross(some, 0.3, Dims{0, 2}, group), ReduceQuantile(x, 0.3, Dims{0, 2}), 0);
  const Segments edges =
      Segments::FromEdges(Dealt<int64_t>({0, 1, 1}), Dealt<int64_t>({0, 0, 1}), 2, 2);
  EXPECT_THAT(
      ReduceAcross(Vector({4, 8}), Mean, edges, group, {.edge_weights = Dealt<float>({3, 1, 2})}),
      Holds({5, 8}));
}

TEST_P(Across, ShapesWithoutElementsOrDimensionsWork) {
  const XTensor number = Full({}, rank, device()), numbers = Range(size, device(), Float32);
  for (const Reduction reduction : kReductions) {
    SCOPED_TRACE(static_cast<int>(reduction));
    const XTensor wanted = ReduceSegmented(numbers, Segments::FromLengths({size}), reduction);
    Compare(ReduceAcross(number, reduction, group), Squeeze(wanted, 0), 1e-6);
    Compare(AllReduce(number, reduction, group), Squeeze(wanted, 0), 1e-6);
    const XTensor no_columns = Zeros({rank, 0}, device()).set_requires_grad(true);
    const XTensor y = ReduceAcross(no_columns, reduction, 0, group);
    EXPECT_EQ(y.shape(), Shape{0});
    EXPECT_EQ(Gradients(ReduceSum(y), {no_columns})[0].shape(), no_columns.shape());
    EXPECT_EQ(
        ReduceAcross(Zeros({0, 2}, device()), reduction, Segments::FromOffsets({0}), group).shape(),
        (Shape{0, 2}));
  }
}

TEST_P(Across, LongSlicesAndManyBagsAreExact) {
  Generator generator(2);
  constexpr int64_t kRows = 400'000;
  const XTensor x = Normal({kRows, 2}, generator, device()),
                w = Uniform({kRows}, generator, device());
  const auto some = [&](const XTensor& y) {
    return Slice(y, kRows * rank / size, kRows * (rank + 1) / size);
  };
  for (const int64_t bags : {1, 3, 20'000}) {
    const XTensor keys = Cast(Uniform({kRows}, generator, device()) * bags, Int64);
    const Segments mine = KeySplit(some(keys), bags), joined = KeySplit(keys, bags);
    Compare(QuantileAcross(some(x), 0.37, mine, group), ReduceQuantile(x, 0.37, joined), 0);
    Compare(QuantileAcross(some(x), 0.9, mine, group, {.weights = some(w)}),
            ReduceQuantile(x, 0.9, joined, {.weights = w}), 0);
  }
}

TEST_P(Across, AResultThatFitsIsRight) {
  const auto of = [&](Reduction reduction, const auto& values) {
    return ReduceAcross(Dealt(values), reduction, group);
  };
  using Floats = std::vector<float>;
  using Doubles = std::vector<double>;
  EXPECT_THAT(of(Sum, Floats{3e38, -3e38, 1e38, 3e38, -3e38, -1e38, 3e38, -2e38}),
              Holds({1e38}, 1e-6));
  EXPECT_THAT(of(Mean, Floats(7, 3e38)), Holds({3e38}, 1e-6));
  EXPECT_THAT(of(Mean, Doubles(7, 1e308)), Holds({1e308}, 1e-15));
  EXPECT_THAT(of(Std, Floats{3e38, -3e38}), Holds({3e38}, 1e-6));
  EXPECT_THAT(of(Std, Doubles{1.5e308, -1.5e308, -1.5e308, 1.5e308}), Holds({1.5e308}, 1e-15));
  EXPECT_THAT(of(Std, Doubles{1e-200, 3e-200}), Holds({1e-200}, 1e-15));
  EXPECT_THAT(of(Variance, Floats(7, 0.1)), Holds({0}));
  EXPECT_THAT(of(Variance, Floats{1e7, 1e7 + 1, 1e7 + 1, 1e7 + 1, 1e7 + 2, 1e7 + 4, 1e7 + 5}),
              Holds({20.0 / 7}, 1e-6));
  EXPECT_THAT(of(LogSumExp, Floats{1000, 1000, -kInf}), Holds({1000 + std::log(2)}, 1e-7));
  EXPECT_THAT(ReduceAcross(Dealt<float>({1e-30, 3e-30}), Mean, group,
                           {.weights = Dealt<float>({1e-30, 1e-30})}),
              Holds({2e-30}, 1e-6));
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::lowest();
  EXPECT_EQ(
      QuantileAcross(Dealt<int64_t>({kLowest, ~kLowest, 5}), 0, group,
                     {.method = QuantileMethod::Lower, .mask = Dealt<bool>({true, true, false})})
          .Item<int64_t>(),
      kLowest);
}

TEST_P(Across, WhatCannotBeHonouredIsRefused) {
  const XTensor x = Vector({1, 2});
  EXPECT_REFUSED(ReduceAcross(x, Mode, group), "the mode would need all the rows");
  EXPECT_REFUSED(ReduceAcross(x, Max, group, {.weights = x}), "does not take the option `weights`");
  EXPECT_REFUSED(ReduceAcross(Cast(x, Int32), Mean, group), "needs a floating-point tensor");
  EXPECT_REFUSED(ReduceAcross(Cast(x, Int32), Max, group, {.empty = 0.5}), "0.5");
  EXPECT_REFUSED(QuantileAcross(x, 1.5, group), "is not between 0 and 1");
  EXPECT_REFUSED(QuantileAcross(Cast(x, Int32), 0.5, group), "cannot interpolate");
}

TEST(Traffic, DoesNotGrowWithTheRows) {
  const Group group = Group::World();
  if (group.size() == 1) GTEST_SKIP() << "this needs several ranks";
  const auto bytes_for = [&](int64_t rows) {
    Generator generator(group.rank());
    const XTensor x = Normal({rows, 3}, generator), weights = Uniform({rows}, generator);
    dealt_bytes = 0;
    for (const Reduction reduction : kReductions) ReduceAcross(x, reduction, 0, group);
    QuantileAcross(x, 0.1, 0, group, {.weights = weights});
    return dealt_bytes;
  };
  const int64_t few = bytes_for(5);
  EXPECT_GT(few, 0);
  EXPECT_EQ(bytes_for(500'000), few);
}

}  // namespace
}  // namespace sheaf::test
