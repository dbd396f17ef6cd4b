// Large products in Float32, which some GPUs make of split factors: their accuracy, their range,
// and what is added to them.
#include <cmath>

#include "sheaf/core/matrix/product.h"
#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(LargeProducts);

/// The norm of the difference over that of `exact`.
double RelativeErrorOf(const XTensor& found, const XTensor& exact) {
  const XTensor gap = Cast(found, DataType::Float64) - exact;
  return std::sqrt(ReduceSum(gap * gap).Item<double>() / ReduceSum(exact * exact).Item<double>());
}

TEST_P(LargeProducts, KeepTheDigitsOfFloat32WithTheirGradients) {
  Generator generator(1);
  // A GPU has more tiles than blocks for the last, and cuts the depth of the weights' gradients.
  for (const auto& [rows, depth, columns] :
       {std::array{1030, 260, 136}, {600, 1028, 4}, {2100, 4, 200}, {20000, 36, 60}}) {
    const XTensor seed = Normal({rows, columns}, generator, device());
    const std::vector<XTensor> given = {
        Uniform({rows, depth}, generator, device()), Normal({columns, depth}, generator, device()),
        Normal({columns}, generator, device()), Normal({depth, columns}, generator, device())};
    const auto results = [&](DataType dtype) {
      std::vector<XTensor> in = given;
      for (XTensor& x : in) x = Detach(Cast(x, dtype)).set_requires_grad(true);
      const XTensor y = detail::AddProduct(
          MatrixMul(in[0], in[1], {.transpose_b = true, .bias = in[2]}), in[0], in[3], false);
      std::vector<XTensor> all = Gradients(y, in, {.seed = Cast(seed, dtype)});
      all.push_back(Detach(y));
      return all;
    };
    const std::vector<XTensor> found = results(DataType::Float32);
    const std::vector<XTensor> exact = results(DataType::Float64);
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_LT(RelativeErrorOf(found[i], exact[i]), 1.5e-6)
          << "result " << i << " of " << rows << " rows";
  }
}

TEST_P(LargeProducts, TakeInfinitiesAndTheLargestNumber) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const XTensor first = Unsqueeze(Vector<float>({kInf, -kInf, kNaN, kLargest, 0x1p-100, 3}), 1);
  const XTensor a =
      Concatenate({Concatenate({first, Zeros({6, 63}, device())}, 1), Ones({2000, 64}, device())});
  const XTensor b =
      Concatenate({Vector<float>({0.5, -2, 0}), Ones({61}, device())}) * Ones({64, 1}, device());
  // clang-format off
  const std::vector<float> rows = {kInf, -kInf, kNaN,
                                   -kInf, kInf, kNaN,
                                   kNaN, kNaN, kNaN,
                                   kLargest / 2, -kInf, 0,
                                   0x1p-101, -0x1p-99, 0,
                                   1.5, -6, 0,
                                   32, -128, 0};
  // clang-format on
  const std::vector<double> wanted(rows.begin(), rows.end());
  const auto corner = [](const XTensor& y) { return Slice(Slice(y, 0, 7), 0, 3, 1); };
  EXPECT_THAT(corner(MatrixMul(a, b)), Holds(wanted));
  EXPECT_THAT(corner(MatrixMul(a, Transpose(b), {.transpose_b = true})), Holds(wanted));
  // Here the depth is long, and only one part of it has an infinity.
  const XTensor deep = MatrixMul(Concatenate({Slice(a, 0, 1), Slice(a, 6, 2006)}),
                                 Ones({2001, 16}, device()), {.transpose_a = true});
  EXPECT_THAT(Slice(Slice(deep, 0, 2), 0, 1, 1), Holds({kInf, 2000}));
}

TEST_P(LargeProducts, LeaveAnAddendThatIsStillHeldAsItWas) {
  const XTensor y = Ones({2, 2}, device());
  EXPECT_THAT(detail::AddProduct(y, y, y, true), Holds({3, 3, 3, 3}));
  EXPECT_THAT(y, Holds({1, 1, 1, 1}));
}

}  // namespace
}  // namespace sheaf::test
