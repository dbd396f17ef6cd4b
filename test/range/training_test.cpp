// If the result of a layer, a loss, clipping or a step fits its type, it is right.
#include "range/range.h"

namespace sheaf::test {
namespace {

using Learning = AtEveryScale;
SHEAF_AT_EVERY_SCALE(Learning);

TEST_P(Learning, LayerNorm) {
  for (const int64_t width : {3, 40, 300}) {
    const nn::LayerNorm layer(width);
    layer.MoveTo(device());
    layer.CastTo(format().dtype);
    for (const int exponent : Exponents()) {
      const Wides x = Draw(width, exponent);
      const Wides g = Draw(width, std::max(exponent - 2, 0));
      const auto mean_of = [&](const auto& term) {
        Wide sum = 0;
        for (int64_t i = 0; i < width; ++i) sum += term(i);
        return sum / width;
      };
      const Wide mean = mean_of([&](int64_t i) { return x[i]; });
      const Wide spread =
          std::sqrt(mean_of([&](int64_t i) { return std::pow(x[i] - mean, 2); }) + 1e-5L);
      Wides y = x;
      for (Wide& value : y) value = (value - mean) / spread;
      const Wide g_mean = mean_of([&](int64_t i) { return g[i]; });
      const Wide g_y_mean = mean_of([&](int64_t i) { return g[i] * y[i]; });
      Wides grad = g;
      for (int64_t i = 0; i < width; ++i) grad[i] = (g[i] - g_mean - y[i] * g_y_mean) / spread;
      OnEachTarget([&] {
        const XTensor input = Variable(x, {width});
        const XTensor found = layer(input);
        Backward(found, Tensor(g, {width}));
        EXPECT_TRUE(Near(Read(found), y, Largest(y))) << exponent;
        EXPECT_TRUE(Near(Read(input.grad()), grad, Largest(g) / spread)) << exponent;
      });
    }
  }
}

TEST_P(Learning, Losses) {
  constexpr int64_t kRows = 500;
  using Loss = std::function<XTensor(const XTensor&, const XTensor&)>;
  // `term` gives the loss of one pair, and its slope for the first of them.
  const auto check = [&](const char* name, const Loss& loss, const auto& term,
                         bool probabilities = false) {
    for (const int exponent : Exponents()) {
      // Most terms are small, so that the mean fits where the others do not.
      Wides a = Draw(kRows, exponent - 12);
      Wides b = probabilities ? Draw(kRows, 0, 0) : Draw(kRows, exponent - 12);
      a[7] = Draw(1, exponent, 0.8)[0];
      if (!probabilities) b[7] = -a[7];
      Wide mean = 0;
      Wides slopes;
      for (int64_t i = 0; i < kRows; ++i) {
        const auto [value, slope] = term(a[i], b[i]);
        mean += value / kRows;
        slopes.push_back(slope / kRows);
      }
      OnEachTarget([&] {
        const XTensor input = Variable(a, {kRows});
        const XTensor found = loss(input, Tensor(b, {kRows}));
        Backward(found);
        EXPECT_TRUE(Near(Read(found), {mean})) << name << " at 2^" << exponent;
        EXPECT_TRUE(Near(Read(input.grad()), slopes, Largest(slopes)))
            << name << " at 2^" << exponent;
      });
    }
  };
  const auto softplus = [](Wide x) {
    return std::max<Wide>(x, 0) + std::log1p(std::exp(-std::abs(x)));
  };
  const auto sigmoid = [](Wide x) { return 1 / (1 + std::exp(-x)); };
  check("squares", nn::MeanSquaredError,
        [](Wide a, Wide b) { return std::pair((a - b) * (a - b), 2 * (a - b)); });
  check(
      "Huber", [](auto& a, auto& b) { return nn::HuberLoss(a, b, 8); },
      [](Wide a, Wide b) {
        const Wide slope = std::clamp<Wide>(a - b, -8, 8);
        return std::pair(slope * (a - b - slope / 2), slope);
      });
  check(
      "binary", [](auto& a, auto& b) { return nn::BinaryCrossEntropyWithLogits(a, b); },
      [&](Wide a, Wide b) {
        return std::pair(b * softplus(-a) + (1 - b) * softplus(a), sigmoid(a) - b);
      },
      true);
  check(
      "classes",
      [&](auto& a, auto& b) {
        return nn::CrossEntropyWithLogits(Stack({a, b}, 1),
                                          Ones({kRows}, device(), DataType::Int64));
      },
      [&](Wide a, Wide b) { return std::pair(softplus(a - b), sigmoid(a - b)); });
}

TEST_P(Learning, ClipGradNorm) {
  for (const int exponent : Exponents()) {
    for (const int limit_exponent : {exponent - 1, exponent / 2, 8 - format().top}) {
      Wides grads = Draw(100, exponent);
      const std::vector<XTensor> parameters = {Variable(Wides(30), {30}),
                                               Variable(Wides(70), {70})};
      Backward(Concatenate(parameters), Tensor(grads, {100}));
      Wide norm = 0;
      for (const Wide grad : grads) norm = std::hypot(norm, grad);
      const double limit = std::ldexp(1.0, limit_exponent);
      for (Wide& grad : grads) grad *= std::min<Wide>(1, limit / norm);
      SCOPED_TRACE(testing::Message() << "2^" << exponent << " to 2^" << limit_exponent);
      EXPECT_THAT(nn::ClipGradNorm(parameters, limit), Holds({static_cast<double>(norm)}, 1e-5));
      EXPECT_TRUE(Near(Read(Concatenate({parameters[0].grad(), parameters[1].grad()})), grads));
    }
  }
}

TEST_P(Learning, Optimisers) {
  if (format().digits < 24) {
    nn::Adam adam({Variable({1}, {1})});
    EXPECT_REFUSED(adam.Step(), "keep parameters in Float32");
    return;
  }
  constexpr int64_t kSize = 19;
  // The gradients go from scale to scale, and are 0 in the last step. Moments stay normal numbers.
  for (const std::vector<int>& steps :
       std::vector<std::vector<int>>{{0, 0}, {2, 2, 3}, {3, 1}, {4, 4}, {5, 5}, {5, 4, 3}}) {
    std::vector<Wides> grads;
    grads.reserve(steps.size() + 1);
    for (const int step : steps) grads.push_back(Draw(kSize, Exponents()[step] - (step == 0), 0.5));
    grads.emplace_back(kSize);
    const auto run = [&](const auto& make) {
      const XTensor x = Variable(Wides(kSize), {kSize});
      nn::Optimizer optimizer = make(std::vector{x});
      for (const Wides& grad : grads) {
        Backward(x, Tensor(grad, {kSize}));
        optimizer.Step();
        optimizer.ClearGrad();
        optimizer.set_state(optimizer.state());
      }
      return Read(x);
    };
    for (const double epsilon : {0.0, 1e-30, 1e-8}) {
      Wides adam(kSize);
      Wides sgd(kSize);
      for (int64_t i = 0; i < kSize; ++i) {
        Wide mean = 0;
        Wide square = 0;
        Wide velocity = 0;
        for (size_t t = 1; t <= grads.size(); ++t) {
          const Wide g = grads[t - 1][i];
          mean = 0.9L * mean + 0.1L * g;
          square = 0.999L * square + 0.001L * g * g;
          adam[i] -= 0.01L * mean / (1 - std::pow(0.9L, t)) /
                     (std::sqrt(square / (1 - std::pow(0.999L, t))) + epsilon);
          velocity = 0.9L * velocity + g;
          sgd[i] -= 0.125L * (g + 0.9L * velocity);
        }
      }
      SCOPED_TRACE(testing::PrintToString(steps) + " with epsilon " +
                   testing::PrintToString(epsilon));
      OnEachTarget([&] {
        EXPECT_TRUE(Near(run([&](const auto& x) {
                           return nn::Adam(x, {.learning_rate = 0.01, .epsilon = epsilon});
                         }),
                         adam, 8 * Largest(adam)));
        EXPECT_TRUE(Near(run([](const auto& x) {
                           return nn::Sgd(
                               x, {.learning_rate = 0.125, .momentum = 0.9, .nesterov = true});
                         }),
                         sgd));
      });
    }
  }
}

SHEAF_ON_BOTH_DEVICES(WorkedExtremes);

XTensor InFloat16(const XTensor& x) { return Cast(x, DataType::Float16); }

TEST_P(WorkedExtremes, LayerNormOfLargeOrEqualNumbers) {
  const nn::LayerNorm layer(2, 0.25);
  layer.MoveTo(device());
  EXPECT_THAT(layer(Vector({2e19F, -2e19F})), Holds({1, -1}, 1e-6));
  const XTensor x = Leaf({3e38F, 3e38F});
  EXPECT_THAT(layer(x), Holds({0, 0}));
  Backward(layer(x), Vector({1, 0}));
  EXPECT_THAT(x.grad(), Holds({1, -1}));
}

TEST_P(WorkedExtremes, LogSoftmaxOfHugeAndTinyGradientsSideBySide) {
  const XTensor x = Zeros({2, 4}, device()).set_requires_grad(true);
  Backward(LogSoftmax(x, 1),
           Reshape(Vector({3e38F, 3e38F, -3e38F, -3e38F, 4e-30F, 0, 0, 0}), {2, 4}));
  EXPECT_THAT(x.grad(), Holds({3e38, 3e38, -3e38, -3e38, 3e-30, -1e-30, -1e-30, -1e-30}, 1e-6));
}

TEST_P(WorkedExtremes, ANormAboveFloat16IsClipped) {
  const XTensor x = InFloat16(Zeros({4}, device())).set_requires_grad(true);
  Backward(x, InFloat16(Full({4}, 40000, device())));
  EXPECT_THAT(nn::ClipGradNorm({x, x}, 1), Holds({80000}));
  EXPECT_THAT(x.grad(), Holds({0.5, 0.5, 0.5, 0.5}));
}

TEST_P(WorkedExtremes, ABiasBringsAProductBackIntoFloat16) {
  const auto full = [&](const Shape& shape, double value) {
    return Full(shape, value, device(), DataType::Float16);
  };
  for (const Activation activation : {Activation::None, Activation::Rectify}) {
    const XTensor y = MatrixMul(full({2048, 2}, 187), full({2, 1024}, 187),
                                {.bias = full({1024}, -10000), .activation = activation});
    EXPECT_THAT(Stack({ReduceMin(y), ReduceMax(y)}), Holds({59936, 59936}));
  }
  // The gradient of a matrix that serves two others is 90000 - 60000.
  const XTensor shared = full({1, 1, 1}, 1).set_requires_grad(true);
  Backward(MatrixMul(shared, InFloat16(Reshape(Vector({300, -200}), {2, 1, 1}))),
           full({2, 1, 1}, 300));
  EXPECT_THAT(shared.grad(), Holds({30000}));
}

TEST_P(WorkedExtremes, GradientsInFloat16AreRoundedOnce) {
  const auto gradient = [&](const auto& run, const std::vector<float>& seed) {
    const XTensor x = InFloat16(Vector({1})).set_requires_grad(true);
    Backward(run(x), InFloat16(Vector(seed)));
    return x.grad();
  };
  const XTensor pair = InFloat16(Vector({300, -300}));
  EXPECT_THAT(gradient([&](auto& w) { return ReduceSum(Unsqueeze(pair, 0), 0, {.weights = w}); },
                       {300, 300}),
              Holds({0}));
  EXPECT_THAT(gradient([&](auto& x) { return pair / x; }, {300, 300}), Holds({0}));
  EXPECT_THAT(gradient([&](auto& x) { return x / (1 / pair); }, {300, 300}), Holds({0}));
  EXPECT_THAT(gradient([&](auto& x) { return Power(x, pair); }, {300, 300}), Holds({0}));
  EXPECT_THAT(gradient([&](auto& x) { return Softplus(x - 19); }, {60000}),
              Holds({60000 * std::exp(-18)}, 1e-3));

  const XTensor middle = InFloat16(Ones({2, 1}, device())).set_requires_grad(true);
  const XTensor seed = Reshape(Vector({4e4, 4e4, 0, 0, -3e4, -3e4, 0, 0}), {2, 2, 2});
  Backward(BroadcastTo(middle, {2, 2, 2}), InFloat16(seed));
  EXPECT_THAT(middle.grad(), Holds({20000, 0}));
}

TEST_P(WorkedExtremes, AdamWithoutEpsilonStepsByItsRate) {
  OnEachTarget([&] {
    const XTensor x = Leaf({0, 0, 0, 0});
    Backward(x, Vector({1e-17F, -1e-30F, 3e38F, 0}));
    nn::Adam({x}, {.learning_rate = 0.5, .epsilon = 0}).Step();
    EXPECT_THAT(x, Holds({-0.5, 0.5, -0.5, 0}, 1e-6));
  });
}

TEST_P(WorkedExtremes, TheMomentsOfADeadUnitReachZero) {
  const XTensor x = Leaf({1});
  nn::Adam adam({x}, {.beta1 = 0.5, .beta2 = 0.5});
  for (int step = 0; step < 120; ++step) {
    Backward(x, Vector({step == 0 ? 1.0F : 0.0F}));
    adam.Step();
    adam.ClearGrad();
  }
  EXPECT_THAT(adam.state().at("0.mean"), Holds({0}));
  EXPECT_THAT(adam.state().at("0.square"), Holds({0}));
}

TEST_P(WorkedExtremes, InfinitiesStayWhatTheyAre) {
  OnEachTarget([&] {
    const XTensor x = Vector({3e38F, 3e38F, -kInf, kInf, -kInf, kInf, 1});
    const Segments bags = Segments::FromLengths({3, 2, 2, 0});
    EXPECT_THAT(ReduceSum(x, bags, {.empty = kNaN}), Holds({-kInf, kNaN, kInf, kNaN}));
    EXPECT_THAT(ReduceSum(x, bags, {.weights = Vector({1, 1, 1, 1, 1, 1e-40F, 1})}),
                Holds({-kInf, kNaN, kInf, 0}));
    EXPECT_THAT(ReduceStd(x, bags), Holds({kNaN, kNaN, kNaN, kNaN}));
    EXPECT_THAT(nn::MeanSquaredError(Vector({1, kInf}), Vector({0, 0})), Holds({kInf}));
    EXPECT_THAT(nn::HuberLoss(Vector({1, -kInf}), Vector({0, 0})), Holds({kInf}));
  });
}

}  // namespace
}  // namespace sheaf::test
