#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Math);

TEST_P(Math, ANumberOnTheLeftStaysThere) {
  EXPECT_THAT(2 - Vector({4}), Holds({-2}));
  EXPECT_THAT(2 / Vector({4}), Holds({0.5}));
}

TEST_P(Math, IntegersStayExact) {
  EXPECT_EQ((Vector<int64_t>({1}) + (INT64_MAX - 2)).Item<int64_t>(), INT64_MAX - 1);
  EXPECT_EQ((Vector<int64_t>({3037000499}) * 3037000499).Item<int64_t>(), 9223372030926249001);
}

TEST_P(Math, UpdatesInPlaceBroadcastAndMayAlias) {
  const XTensor x = Reshape(Vector({1, 2, 3, 4}), {2, 2});
  x += Vector({10, 20});
  x -= 1;
  x *= x;
  x /= 2;
  EXPECT_THAT(x, Holds({50, 220.5, 72, 264.5}));
  Assign(x, Vector({7, 8}));
  EXPECT_THAT(x, Holds({7, 8, 7, 8}));
}

TEST_P(Math, CastRoundsTowardZeroAndSaturates) {
  const XTensor x = Vector({-1.9F, 0.5F, 3e9F, -kInf, kNaN});
  EXPECT_THAT(Cast(x, DataType::Int32), Holds({-1, 0, INT32_MAX, INT32_MIN, 0}));
  EXPECT_THAT(Cast(x, DataType::Int64), Holds({-1, 0, 3e9, -0x1p63, 0}));
  EXPECT_THAT(Cast(x, DataType::Bool), Holds({1, 1, 1, 1, 1}));
  EXPECT_THAT(Cast(Vector<int64_t>({INT64_MAX, -5}), DataType::Int32), Holds({INT32_MAX, -5}));
}

TEST_P(Math, CastHandsTheGradientBackInTheInputsType) {
  const XTensor x = Leaf({1, 2});
  Backward(ReduceSum(Cast(x, DataType::Float64) * 3));
  EXPECT_EQ(x.grad().ToVector<float>(), std::vector<float>({3, 3}));
  EXPECT_FALSE(Cast(x, DataType::Int32).requires_grad());
}

TEST_P(Math, ProductsAreExactInFloat32UnlessTf32IsAllowed) {
  const XTensor x = Full({256, 256}, 1 + 0x1p-14, device());
  const XTensor ones = Ones({256, 256}, device());
  EXPECT_THAT(ReduceMax(MatrixMul(x, ones)), Holds({256 + 0x1p-6}));
  SetTf32Allowed(true);
  const XTensor rounded = ReduceMax(MatrixMul(x, ones));
  SetTf32Allowed(false);
  // TF32 is allowed and not promised, and only GPUs have it.
  EXPECT_THAT(rounded, Holds({256 + 0x1p-6}, device().is_cuda() ? 0x1p-13 : 0));
}

TEST_P(Math, ProductsAddToAnEarlierGradientWithoutChangingOthers) {
  for (const int64_t size : {2, 300}) {
    const XTensor x = Ones({size, size}, device()).set_requires_grad(true);
    const XTensor other = Ones({size, size}, device()).set_requires_grad(true);
    Backward(ReduceSum(MatrixMul(x, x) + (x + other) + MatrixMul(x, x, {.transpose_a = true})));
    const auto n = static_cast<double>(size);
    EXPECT_THAT(x.grad(), Holds(std::vector<double>(size * size, 4 * n + 1)));
    EXPECT_THAT(other.grad(), Holds(std::vector<double>(size * size, 1)));
  }
}

TEST_P(Math, RefusesMismatchedArguments) {
  const XTensor x = Zeros({2, 3}, device());
  const XTensor integers = Range(3, device(), DataType::Int32);
  EXPECT_REFUSED(x + Zeros({2}, device()), "Add: shapes [2, 3] and [2] do not broadcast");
  EXPECT_REFUSED(x * integers, "Float32 and Int32");
  EXPECT_REFUSED(x - XTensor(), "Subtract: the tensor is undefined");
  EXPECT_REFUSED(integers * 0.5, "Int32 cannot hold the number 0.5");
  EXPECT_REFUSED(integers + (int64_t{1} << 31), "Int32 cannot hold the number 2147483648");
  EXPECT_REFUSED(integers / 2, "Divide: needs a floating-point tensor");
  EXPECT_REFUSED(Sigmoid(integers), "Sigmoid: needs a floating-point tensor");
  EXPECT_REFUSED(-Vector<bool>({true}), "not Bool");
  EXPECT_REFUSED(Zeros({3}, device()) += x, "[2, 3] does not broadcast to [3]");
  EXPECT_REFUSED(MatrixMul(x, x), "shapes [2, 3] and [2, 3]");
  EXPECT_REFUSED(MatrixMul(x, x, {.transpose_b = true, .bias = x}),
                 "bias has shape [2, 3], not [2]");
  EXPECT_REFUSED(Reshape(x, {4}), "has 6 elements, but [4] has 4");
  EXPECT_REFUSED(Reshape(x, {4, -1}), "[4, -1]");
  EXPECT_REFUSED(Reshape(x, {-1, -1}), "[-1, -1]");
  EXPECT_REFUSED(Gather(x, integers), "Gather: index 2 at position 2 is not in [0, 2)");
  EXPECT_REFUSED(Gather(x, -integers), "index -2");
  if (device().is_cuda()) {
    EXPECT_REFUSED(x + Zeros({3}), "on cuda:0 and cpu");
  }
}

TEST_P(Math, ModNeverTraps) {
  EXPECT_THAT(Mod(Vector<int32_t>({-7, 7, 5, INT32_MIN}), Vector<int32_t>({3, -3, 0, -1})),
              Holds({-1, 1, 0, 0}));
  EXPECT_THAT(Mod(Vector({5.5, 1, kInf, 2}), Vector({2, 0, 2, kInf})), Holds({1.5, kNaN, kNaN, 2}));
}

TEST_P(Math, TheDivisorOfModGetsMinusTheQuotient) {
  const XTensor a = Leaf({7.5, -7.5, 0.5, 9});
  const XTensor b = Leaf({2});
  Backward(Mod(a, b), Vector({1, 10, 100, 1000}));
  EXPECT_THAT(a.grad(), Holds({1, 10, 100, 1000}));
  EXPECT_THAT(b.grad(), Holds({-3 + 30 - 4000}));
}

}  // namespace
}  // namespace sheaf::test
