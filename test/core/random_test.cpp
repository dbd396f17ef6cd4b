#include <algorithm>
#include <cmath>
#include <tuple>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Random);

constexpr int64_t kCount = 100000;

/// Kolmogorov and Smirnov's statistic, which exceeds 2 by chance less than once in a thousand
/// times.
double DistanceFrom(double (*cdf)(double), std::vector<double> values) {
  std::sort(values.begin(), values.end());
  double most = 0;
  for (int64_t i = 0; i < kCount; ++i) {
    most = std::max(most, std::abs(cdf(values[i]) - static_cast<double>(i) / kCount));
  }
  return most * std::sqrt(kCount);
}

TEST_P(Random, FollowsItsDistributions) {
  Generator generator(1);
  const auto flat = [](double x) { return x; };
  const auto bell = [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; };
  for (const DataType dtype : {DataType::Float32, DataType::Float64}) {
    EXPECT_LT(DistanceFrom(flat, ValuesOf(Uniform({kCount}, generator, device(), dtype))), 2);
    EXPECT_LT(DistanceFrom(bell, ValuesOf(Normal({kCount}, generator, device(), dtype))), 2);
  }
}

TEST_P(Random, DependsOnTheSeedAlone) {
  Generator here(5);
  Generator there(5);
  EXPECT_EQ(ValuesOf(Uniform({999}, here)), ValuesOf(Uniform({999}, there, device())));
  Generator resumed(there.state());
  EXPECT_EQ(ValuesOf(Normal({999}, there, device())), ValuesOf(Normal({999}, resumed, device())));
}

TEST_P(Random, NormalNumbersAreTheTransformOfTheirHashes) {
  // A draw is the hash of a state that advances by this step.
  constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  const auto hash = [](uint64_t bits) { return Generator(bits - kStep)(); };
  for (const auto& [dtype, digits, tolerance] :
       {std::tuple(DataType::Float32, 24, 4e-6), std::tuple(DataType::Float64, 53, 1e-13)}) {
    Generator generator(3);
    const uint64_t key = Generator(3)();
    const std::vector<double> values = ValuesOf(Normal({kCount + 3}, generator, device(), dtype));
    const auto fraction = [kept = digits](uint64_t bits) {
      return std::ldexp(static_cast<double>(bits >> (64 - kept)), -kept);
    };
    for (size_t i = 0; i < values.size(); ++i) {
      const uint64_t bits = hash(key + i * kStep);
      const double radius = std::sqrt(-2 * std::log1p(-fraction(bits)));
      ASSERT_NEAR(values[i], radius * std::cos(2 * M_PI * fraction(hash(bits))), tolerance) << i;
    }
  }
}

TEST_P(Random, SuccessiveTensorsAreUncorrelated) {
  Generator generator(0);
  const XTensor a = Normal({kCount}, generator, device());
  const XTensor b = Normal({kCount}, generator, device());
  EXPECT_NEAR(ReduceMean(a * b).Item<float>(), 0, 4 / std::sqrt(kCount));
}

TEST_P(Random, DropoutDropsItsShareAndScalesTheRest) {
  Generator generator(2);
  const XTensor ones = Ones({kCount}, device());
  const std::vector<float> kept = Dropout(ones, 0.2, generator).ToVector<float>();
  const int64_t dropped = std::count(kept.begin(), kept.end(), 0);
  EXPECT_NEAR(dropped, 20000, 500);
  EXPECT_EQ(std::count(kept.begin(), kept.end(), 1.25), kCount - dropped);
  EXPECT_THAT(Dropout(Vector({1, kInf}), 1, generator), Holds({0, 0}));
  EXPECT_REFUSED(Dropout(ones, 1.5, generator), "the rate 1.5");
  EXPECT_REFUSED(Uniform({1}, generator, device(), DataType::Int32), "not Int32");
}

TEST_P(Random, DropoutOf16BitFloatsRoundsOnce) {
  // The nearest BFloat16 to 7 / 0.9 is 7.78125. A scale that was rounded first would give 7.75.
  Generator generator(2);
  XTensor x = Cast(Ones({100}, device()) * 7, DataType::BFloat16).set_requires_grad(true);
  const XTensor kept = Dropout(x, 0.1, generator);
  EXPECT_EQ(kept.dtype(), DataType::BFloat16);
  EXPECT_THAT(ReduceMax(Cast(kept, DataType::Float32)), Holds({7.78125}));
  Backward(ReduceSum(kept * 7));
  EXPECT_EQ(Cast(x.grad(), DataType::Float32).ToVector<float>(),
            Cast(kept, DataType::Float32).ToVector<float>());

  // This scale, 2^17, is more than a Float16 holds.
  const XTensor small = Cast(Ones({1 << 21}, device()) / 1024, DataType::Float16);
  EXPECT_THAT(ReduceMax(Cast(Dropout(small, 1 - 0x1p-17, generator), DataType::Float32)),
              Holds({128}));
}

}  // namespace
}  // namespace sheaf::test
