#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Mixed);

XTensor Rounded(const XTensor& x) {
  return Cast(Cast(Detach(x), DataType::BFloat16), DataType::Float64);
}

double GapOf(const XTensor& found, const XTensor& wanted) {
  EXPECT_EQ(found.dtype(), DataType::Float32);
  const XTensor exact = Cast(wanted, DataType::Float64);
  return (ReduceNorm(Cast(found, DataType::Float64) - exact) / ReduceNorm(exact)).Item<double>();
}

TEST_P(Mixed, AProductAndItsGradientsAreThoseOfTheRoundedFactors) {
  Generator generator(1);
  for (const int64_t rows : {3, 300, 5000}) {
    for (const bool has_bias : {false, true}) {
      const XTensor x = Normal({rows, 70}, generator, device()).set_requires_grad(true);
      const XTensor w = Normal({70, 90}, generator, device()).set_requires_grad(true);
      const XTensor bias = Normal({90}, generator, device()).set_requires_grad(has_bias);
      const XTensor seed = Normal({rows, 90}, generator, device());
      XTensor y;
      {
        const MixedPrecision mixed(DataType::BFloat16);
        y = MatrixMul(x, w, {.bias = bias, .activation = Activation::Rectify});
      }
      Backward(y, seed);
      const XTensor before = Where(Greater(y, 0), seed, 0);
      EXPECT_LT(
          GapOf(y, Rectify(MatrixMul(Rounded(x), Rounded(w)) + Cast(bias, DataType::Float64))),
          1e-5);
      EXPECT_LT(GapOf(x.grad(), MatrixMul(Rounded(before), Rounded(w), {.transpose_b = true})),
                1e-5);
      EXPECT_LT(GapOf(w.grad(), MatrixMul(Rounded(x), Rounded(before), {.transpose_a = true})),
                1e-5);
      if (has_bias) {
        EXPECT_LT(GapOf(bias.grad(), ReduceSum(before, 0)), 1e-6);
      }
    }
  }
}

TEST_P(Mixed, ConvolutionAttentionAndSecondDerivativesStayCloseToFloat32) {
  Generator generator(1);
  const XTensor x = Normal({2, 3, 8, 8}, generator, device()).set_requires_grad(true);
  const XTensor w = Normal({4, 3, 3, 3}, generator, device()) * 0.2;
  const Segments bags = Segments::FromLengths({20, 4});
  const std::vector<std::function<XTensor()>> operations = {
      [&] { return Convolve2d(x, w); },
      [&] {
        const XTensor rows = Reshape(x, {24, 2, 8});
        return Attention(rows, rows, rows, bags);
      },
      [&] { return MatrixMul(x, x * 0.1, {.activation = Activation::Tanh}); }};
  for (const auto& operation : operations) {
    const auto all = [&](DataType factors) {
      const MixedPrecision mixed(factors);
      const XTensor y = operation();
      const XTensor first = Gradients(ReduceSum(y * y), {x}, {.create_graph = true})[0];
      return std::vector{y, first, Gradients(ReduceSum(first * first), {x})[0]};
    };
    const std::vector<XTensor> found = all(DataType::BFloat16);
    const std::vector<XTensor> wanted = all(DataType::Float32);
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_THAT(GapOf(found[i], wanted[i]), testing::AllOf(testing::Gt(1e-4), testing::Lt(3e-2)))
          << i;
  }
}

TEST_P(Mixed, TouchesNothingElse) {
  const XTensor x = Leaf({1.001F});
  const XTensor outside = MatrixMul(x, x);
  const MixedPrecision mixed(DataType::BFloat16);
  Backward(outside);
  EXPECT_THAT(x.grad(), Holds({2 * 1.001F}));
  EXPECT_THAT(ReduceSum(x), Holds({1.001F}));
  for (const DataType dtype : {DataType::Float64, DataType::Float16})
    EXPECT_GT(ValuesOf(MatrixMul(Cast(x, dtype), Cast(x, dtype)))[0], 1.001);
  {
    const MixedPrecision off(DataType::Float32);
    EXPECT_THAT(MatrixMul(x, x), Holds({1.001F * 1.001F}));
  }
  EXPECT_REFUSED(const MixedPrecision half(DataType::Float16), "needs BFloat16");
  EXPECT_THAT(MatrixMul(x, x), Holds({1}));
}

}  // namespace
}  // namespace sheaf::test
