// The kernels that do several steps at once, against the same steps one by one in Float64.
#include <hwy/targets.h>

#include <array>
#include <cmath>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Fused);

XTensor Exact(const XTensor& x) {
  return Cast(To(Detach(x), Device::Cpu()), DataType::Float64).set_requires_grad(x.requires_grad());
}

void ExpectClose(const XTensor& found, const XTensor& wanted, double tolerance = 2e-5) {
  ASSERT_EQ(found.shape(), wanted.shape());
  const double size = ReduceMax(Abs(wanted), {.empty = 0}).Item<double>();
  EXPECT_LE(ReduceMax(Abs(Exact(found) - wanted), {.empty = 0}).Item<double>(),
            tolerance * std::max(size, 1e-2));
}

/// Compares the results, their gradients and the gradients of those.
void ExpectSame(const XTensor& y, const std::vector<XTensor>& inputs, const XTensor& exact,
                const std::vector<XTensor>& exact_inputs) {
  ExpectClose(y, exact);
  const auto penalty = [](const XTensor& result, const std::vector<XTensor>& of, bool recorded) {
    const std::vector<XTensor> grads =
        Gradients(ReduceSum(Sin(result)), of, {.create_graph = recorded, .keep_graph = true});
    return recorded ? Gradients(ReduceSum(Sin(grads[0])), of) : grads;
  };
  for (const bool recorded : {false, true}) {
    const std::vector<XTensor> found = penalty(y, inputs, recorded);
    const std::vector<XTensor> wanted = penalty(exact, exact_inputs, recorded);
    for (size_t i = 0; i < found.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "input " << i << (recorded ? ", twice" : ""));
      ExpectClose(found[i], wanted[i], recorded ? 1e-3 : 1e-4);
    }
  }
}

TEST_P(Fused, AttentionPoolingIsItsFormula) {
  const std::vector<std::vector<int64_t>> all_lengths = {{5}, {0, 3, 1, 0, 700}, {40, 4200}};
  for (const auto& lengths : all_lengths) {
    for (const auto& [width, hidden, heads] :
         {std::array<int64_t, 3>{3, 5, 1}, {70, 33, 4}, {300, 16, 2}, {8, 8, 5}}) {
      SCOPED_TRACE(testing::Message() << lengths.size() << " bags of width " << width);
      Generator generator(1);
      const Segments bags = Segments::FromLengths(lengths);
      const nn::AttentionPooling pool(width, generator, {.hidden = hidden, .heads = heads});
      pool.MoveTo(device());
      std::vector<XTensor> in = pool.parameters();
      in.insert(in.begin(),
                Normal({bags.rows(), width}, generator, device()).set_requires_grad(true));
      std::vector<XTensor> e(in.size());
      std::ranges::transform(in, e.begin(), Exact);
      const XTensor gated = Tanh(MatrixMul(e[0], Transpose(e[1])) + e[2]) *
                            Sigmoid(MatrixMul(e[0], Transpose(e[3])) + e[4]);
      const XTensor weights = Softmax(MatrixMul(gated, Transpose(e[5])), bags);
      const XTensor exact = ReduceSum(Unsqueeze(weights, 2) * Unsqueeze(e[0], 1), bags);
      ExpectSame(pool(in[0], bags), in, Reshape(exact, {bags.size(), -1}), e);
    }
  }
}

TEST_P(Fused, ALayerGivesAnyOfItsGradientsAndAddsThemUp) {
  Generator generator(1);
  for (const int64_t rows : {4, 900, 4200}) {
    for (unsigned wanted = 1; wanted < 8; ++wanted) {
      SCOPED_TRACE(testing::Message() << rows << " rows, inputs " << wanted);
      std::vector<XTensor> in = {Normal({rows, 45}, generator, device()),
                                 Normal({45, 45}, generator, device()) / 8,
                                 Normal({45}, generator, device())};
      std::vector<XTensor> e;
      std::array<std::vector<XTensor>, 2> asked;
      for (int i = 0; i < 3; ++i) {
        e.push_back(Exact(in[i].set_requires_grad((wanted >> i & 1) != 0)));
        if (e[i].requires_grad()) asked[0].push_back(in[i]), asked[1].push_back(e[i]);
      }
      const auto layer = [&](Activation activation) {
        return MatrixMul(in[0], in[1], {.bias = in[2], .activation = activation});
      };
      const XTensor sum = MatrixMul(e[0], e[1]) + e[2];
      ExpectSame(layer(Activation::Tanh) + layer(Activation::Sigmoid) + layer(Activation::None),
                 asked[0], Tanh(sum) + Sigmoid(sum) + sum, asked[1]);
    }
  }
}

// The sizes lie around those of a register block, a panel, a tile and a slab. Products of small
// whole numbers are exact.
TEST(Products, AreExactOnEveryKernelOfTheCpu) {
  std::vector<std::array<int64_t, 3>> sizes = {
      {2050, 3, 9}, {7, 5, 2100}, {200, 3700, 270}, {13, 257, 64}, {12, 300, 128}};
  for (int64_t i = 1; i <= 67; ++i) sizes.push_back({1 + i % 13, 1 + i * 5 % 37, i});
  Generator generator(1);
  for (const auto& [rows, depth, columns] : sizes) {
    const auto draw = [&](const Shape& shape) { return Round(Normal(shape, generator)); };
    const XTensor a = draw({rows, depth});
    const XTensor b = draw({depth, columns});
    const XTensor bias = draw({columns});
    XTensor wanted = BroadcastTo(bias, {rows, columns});
    for (int64_t k = 0; k < depth; ++k) wanted += Slice(a, k, k + 1, 1) * Slice(b, k, k + 1);
    for (const int64_t disabled : std::array<int64_t, 3>{0, HWY_AVX2 - 1, HWY_AVX2 * 2 - 1}) {
      hwy::DisableTargets(disabled);
      for (unsigned turn = 0; turn < 8; ++turn) {
        const auto given = [&](const XTensor& x, bool turned) {
          return Cast(turned ? Transpose(x) : x, turn & 4 ? DataType::Float64 : DataType::Float32);
        };
        const bool ta = (turn & 1) != 0;
        const bool tb = (turn & 2) != 0;
        const XTensor found = MatrixMul(given(a, ta), given(b, tb),
                                        {ta, tb, given(bias, false), Activation::Rectify});
        EXPECT_EQ(ValuesOf(found), ValuesOf(Rectify(wanted)))
            << rows << " x " << depth << " x " << columns << ", turn " << turn;
      }
    }
    hwy::DisableTargets(0);
  }
}

}  // namespace
}  // namespace sheaf::test
