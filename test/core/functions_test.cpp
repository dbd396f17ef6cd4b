#include <sstream>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Functions);

TEST_P(Functions, HoldAtTheEdgesOfTheirDomains) {
  OnEachTarget([&] {
    EXPECT_THAT(Exp(Vector({88.7F, 88.8F, -100, -110})),
                Holds({std::exp(88.7F), kInf, std::exp(-100.0F), 0}, 1e-6));
    EXPECT_THAT(Log(Vector({1e-42F, 0, -1})), Holds({std::log(1e-42F), -kInf, kNaN}, 1e-6));
    EXPECT_THAT(Log1p(Vector({1e-20F, -1, -2})), Holds({1e-20, -kInf, kNaN}, 1e-6));
    EXPECT_THAT(Round(Vector({0.5, 1.5, -2.5, 0.49999997F, 3e9})), Holds({0, 2, -2, 0, 3e9}));
    EXPECT_THAT(Power(Vector({-2, -2, 0, 3}), Vector({3, 0.5, 0, 4})),
                Holds({-8, kNaN, 1, 81}, 1e-7));
    EXPECT_THAT(Maximum(Vector({1, kNaN}), Vector({kNaN, 1})), Holds({kNaN, kNaN}));
    EXPECT_THAT(Minimum(Vector({1, kNaN}), Vector({kNaN, 1})), Holds({kNaN, kNaN}));
  });
}

TEST_P(Functions, HaveStatedGradientsAtKinks) {
  const auto gradient = [&](const std::vector<float>& at,
                            const std::function<XTensor(XTensor)>& function) {
    const XTensor x = Leaf(at);
    Backward(ReduceSum(function(x)));
    return x.grad();
  };
  EXPECT_THAT(gradient({0}, Abs), Holds({0}));
  EXPECT_THAT(gradient({1.2F}, [](const XTensor& x) { return Floor(x) + Ceil(x) + Round(x); }),
              Holds({0}));
  EXPECT_THAT(gradient({-1, 1, 2}, HardTanH), Holds({1, 1, 0}));
  EXPECT_THAT(gradient({0, 1}, [](const XTensor& x) { return Maximum(x, 2 * x); }), Holds({1, 2}));
  EXPECT_THAT(gradient({0}, [](const XTensor& x) { return Power(x, 0) + Power(x, x + 2); }),
              Holds({0}));
  EXPECT_THAT(
      gradient({-kInf, kInf}, [](const XTensor& x) { return Gelu(x) + Silu(x) + Softplus(x); }),
      Holds({0, 3}));
}

TEST_P(Functions, WorkOnTruths) {
  const XTensor a = Vector<bool>({false, false, true, true});
  const XTensor b = Vector<bool>({false, true, false, true});
  EXPECT_THAT(LogicalAnd(a, b), Holds({0, 0, 0, 1}));
  EXPECT_THAT(LogicalOr(a, b), Holds({0, 1, 1, 1}));
  EXPECT_THAT(Where(a, LogicalNot(b), true), Holds({1, 1, 1, 0}));
  EXPECT_REFUSED(Where(Vector({1}), a, b), "Where: needs Bool, as comparisons give, not Float32");
  EXPECT_REFUSED(Less(a, Vector<int32_t>({1})), "Bool and Int32");
  EXPECT_REFUSED(Clip(Vector({1}), 2, 1), "the bounds 2 and 1 are not in order");
}

TEST_P(Functions, ProductsOverflowOnlyIfTheirResultDoes) {
  const XTensor x =
      Expand(Vector<double>({0x1p900, 0x1p-900, 3}), Segments::FromLengths({5000, 5000, 1}));
  EXPECT_THAT(ReduceProduct(x), Holds({3}));
  EXPECT_THAT(ReduceProduct(Vector<int32_t>({1 << 20, -3, 1 << 20}), Segments::FromLengths({3, 0})),
              Holds({-0x3p40, 1}));
  const XTensor factors = Leaf({2, 0, 3, 0, 0, 1e-30F, 1e-30F});
  Backward(ReduceSum(ReduceProduct(factors, Segments::FromLengths({3, 2, 2}))));
  EXPECT_THAT(factors.grad(), Holds({0, 6, 0, 0, 0, 1e-30, 1e-30}, 1e-6));
}

TEST_P(Functions, SixteenBitFloatsRoundOnceToTheNearest) {
  for (const DataType half : {DataType::Float16, DataType::BFloat16}) {
    // Every positive finite number, against its definition, and the points between neighbours.
    const int digits = half == DataType::Float16 ? 10 : 7;
    const int bias = half == DataType::Float16 ? 15 : 127;
    std::vector<double> exact((2 * bias + 1) << digits);
    for (int i = 0; i < std::ssize(exact); ++i) {
      const int exponent = std::max(i >> digits, 1);
      exact[i] = std::ldexp(i - ((exponent - 1) << digits), exponent - bias - digits);
    }
    std::vector<double> given = {kNaN, -HUGE_VAL, exact.back() * (1 + std::ldexp(1, -digits - 1))};
    std::vector<double> wanted = {kNaN, -HUGE_VAL, HUGE_VAL};
    for (size_t i = 0; i + 1 < exact.size(); ++i) {
      const double middle = (exact[i] + exact[i + 1]) / 2;
      given.insert(given.end(), {-exact[i], middle * (1 - 1e-12), middle, middle * (1 + 1e-12)});
      wanted.insert(wanted.end(), {-exact[i], exact[i], exact[i + i % 2], exact[i + 1]});
    }
    EXPECT_THAT(Cast(Cast(Vector(given), half), DataType::Float64), Holds(wanted)) << half;
    Generator generator(1);
    EXPECT_THAT(Less(ReduceMax(Uniform({20000}, generator, device(), half)), 1), Holds({1}));
    EXPECT_THAT(Equal(Full({1}, 0.1, device(), half), 0.1), Holds({1}));
  }
}

TEST_P(Functions, SixteenBitFloatsAccumulateInFloat32) {
  const XTensor ones = Ones({70000}, device(), DataType::Float16);
  EXPECT_THAT(ReduceMean(ones), Holds({1}));
  EXPECT_THAT(ReduceSum(ones / 4, Segments::FromLengths({65536, 4464})), Holds({16384, 1116}));
  EXPECT_THAT(ArgMax(Concatenate({ones, ones * 2})), Holds({70000}));
  EXPECT_THAT(MatrixMul(Slice(ones, 0, 8192), Slice(ones, 0, 8192)), Holds({8192}));
}

TEST_P(Functions, ShapesAreCheckedAndNamed) {
  const XTensor x = Zeros({2, 3}, device());
  EXPECT_THAT(OneHot(Vector<int32_t>({2, 0}), 3), Holds({0, 0, 1, 1, 0, 0}));
  EXPECT_EQ(MatrixMul(x, Vector({1, 2, 3})).shape(), Shape{2});
  EXPECT_EQ(MatrixMul(Vector({1, 2}), Stack({x, x, x, x})).shape(), Shape({4, 3}));
  EXPECT_REFUSED(OneHot(Vector<int32_t>({3}), 3), "index 3 at position 0");
  EXPECT_REFUSED(Slice(x, 1, 4, 1), "[1, 4) is not a range in dimension 1 of shape [2, 3]");
  EXPECT_REFUSED(Split(x, {1, 1}, 1), "the lengths [1, 1] do not make up");
  EXPECT_REFUSED(Concatenate({x, Transpose(x)}),
                 "shapes [2, 3] and [3, 2] differ outside dimension 0");
  EXPECT_REFUSED(Stack({}), "there are no tensors");
  EXPECT_REFUSED(Permute(x, {1, -1}), "[1, -1] does not name each dimension");
  EXPECT_REFUSED(Squeeze(x, 0), "is not of length 1");
  EXPECT_REFUSED(Unsqueeze(x, 3), "dimension 3 cannot be added");
  EXPECT_REFUSED(MatrixMul(Stack({x, x}), Stack({x, x, x}), {.transpose_b = true}),
                 "do not broadcast");
}

TEST_P(Functions, PrintingIsAbridged) {
  const auto text = [&](const XTensor& x) {
    std::ostringstream out;
    out << x;
    return out.str().substr(0, out.str().find(" on "));
  };
  EXPECT_EQ(text(Reshape(Vector({1, -2.5, 3, kInf}), {2, 2})),
            "[[   1, -2.5],\n [   3,  inf]] (Float32 [2, 2]");
  EXPECT_EQ(text(Range(5000, device())), "[0, 1, 2, ..., 4997, 4998, 4999] (Int64 [5000]");
  EXPECT_EQ(text(Full({}, true, device(), DataType::Bool)), "true (Bool []");
  EXPECT_EQ(text(Zeros({1000000000, 0}, device())), "[] (Float32 [1000000000, 0]");
  EXPECT_EQ(text({}), "undefined");
}

TEST_P(Functions, WrappedMemoryIsSharedAndNeverTakenOver) {
  auto memory = std::make_shared<XTensor>(Vector({1, 2, 3}));
  const std::weak_ptr<XTensor> alive = memory;
  {
    const XTensor head = Wrap(memory->data<float>(), {2}, device(), memory);
    Wrap(memory->data<float>() + 1, {2}, device()) += head;
    EXPECT_THAT(*memory, Holds({1, 3, 5}));
    const XTensor x = Leaf({0, 0});
    for (int pass = 0; pass < 2; ++pass)
      Backward(x + x, Wrap(memory->data<float>(), {2}, device()));
    memory.reset();
    EXPECT_THAT(head, Holds({1, 3}));
  }
  EXPECT_TRUE(alive.expired());
  EXPECT_REFUSED(Wrap<float>(nullptr, {1}, device()), "is not memory on");
  float on_host = 0;
  if (device().is_cuda()) {
    EXPECT_REFUSED(Wrap(&on_host, {1}, device()), "is not memory on cuda:0");
  }

  const XTensor buffer = Pinned({1 << 20}, device());
  const XTensor copy = Clone(To(buffer, device()));
  buffer += 1;
  EXPECT_THAT(ReduceMax(copy), Holds({0}));
}

}  // namespace
}  // namespace sheaf::test
