// BagNorm and BatchNorm. The table checks Standardize itself.
#include <cmath>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Norms);

TEST_P(Norms, BagNormKeepsBagsApart) {
  const nn::BagNorm norm(1, {.epsilon = 3, .mean_scale = true});
  norm.MoveTo(device());
  const XTensor x = Reshape(Vector({1, 10, 3, 7}), {4, 1});
  const Segments bags = KeySplit(Vector<int64_t>({0, 1, 0, 3}), 4);
  EXPECT_THAT(norm(x, bags), Holds({-0.5, 0, 0.5, 0}, 1e-6));

  const auto one = [&](float value) { return Vector({value}); };
  norm.set_state({{"weight", one(2)}, {"bias", one(1)}, {"mean_scale", one(0.5)}});
  EXPECT_THAT(
      norm(x, bags),
      Holds({1, 1 + 10 / std::sqrt(28.0), 1 + 4 / std::sqrt(5.0), 1 + 7 / std::sqrt(15.25)}, 1e-6));
  EXPECT_REFUSED(norm(x, Segments::FromLengths({3})), "is not a matrix of the bags' 3 rows");
  EXPECT_REFUSED(norm(x, Segments::FromLists({{0, 1}, {1}}, 4)), "exactly one bag");
}

TEST_P(Norms, BatchNormTrainsOnTheBatchAndEvaluatesOnItsRunningStatistics) {
  const nn::BatchNorm norm(2, {.epsilon = 3, .momentum = 0.5});
  norm.MoveTo(device());
  const XTensor x = Reshape(Vector({1, 8, 3, 8}), {2, 2});
  EXPECT_THAT(norm(x), Holds({-0.5, 0, 0.5, 0}, 1e-6));
  EXPECT_THAT(norm.running_mean(), Holds({1, 4}));
  EXPECT_THAT(norm.running_variance(), Holds({1.5, 0.5}));
  EXPECT_REFUSED(norm(Slice(x, 0, 1)), "at least two values");
  EXPECT_REFUSED(norm(Reshape(x, {4, 1})), "is not [batch, 2, ...]");

  const TemporaryFolder folder;
  SaveTensors(folder / "norm.safetensors", norm.state());
  const nn::BatchNorm loaded(2, {.epsilon = 3});
  loaded.MoveTo(device());
  loaded.set_state(LoadTensors(folder / "norm.safetensors").tensors);
  loaded.set_training(false);
  const double second = 4 / std::sqrt(3.5);
  EXPECT_THAT(loaded(x), Holds({0, second, 2 / std::sqrt(4.5), second}, 1e-6));
  EXPECT_THAT(loaded.running_mean(), Holds({1, 4}));
  EXPECT_THAT(loaded.state().at("num_batches_tracked"), Holds({1}));
}

TEST_P(Norms, BatchNormTakesChannelsAndHasGradientsInBothModes) {
  Generator generator(1);
  const nn::BatchNorm norm(3, {.momentum = 1});
  norm.MoveTo(device());
  norm.CastTo(DataType::Float64);
  const XTensor x = Normal({4, 3, 20, 9}, generator, device(), DataType::Float64) * 5 + 100;
  const Dims others{0, 2, 3};
  const XTensor wanted = (x - ReduceMean(x, others, {.keep_dim = true})) /
                         Sqrt(ReduceVariance(x, others, {.keep_dim = true}) + 1e-5);
  EXPECT_LT(ReduceMax(Abs(norm(x) - wanted)).Item<double>(), 1e-12);
  EXPECT_THAT(norm.running_mean(), Holds(ValuesOf(ReduceMean(x, others)), 1e-12));
  EXPECT_THAT(norm.running_variance(),
              Holds(ValuesOf(ReduceVariance(x, others, {.correction = 1})), 1e-12));

  std::vector<XTensor> inputs = norm.parameters();
  inputs.push_back(Normal({3, 3, 2}, generator, device(), x.dtype()).set_requires_grad(true));
  for (const bool training : {true, false}) {
    norm.set_training(training);
    const auto run = [&](const std::vector<XTensor>& in) { return norm(in.back()); };
    EXPECT_EQ(GradCheck(run, {inputs.back()}, {.order = 2}).message, "") << training;
    const XTensor seed = Normal(inputs.back().shape(), generator, device(), x.dtype());
    const XTensor y = run(inputs);
    const XTensor of_weight = ReduceSum(Detach(y) * seed, Dims{0, 2});
    const std::vector<XTensor> grads = Gradients(y, inputs, {.seed = seed});
    EXPECT_THAT(grads[0], Holds(ValuesOf(of_weight), 1e-10));
    EXPECT_THAT(grads[1], Holds(ValuesOf(ReduceSum(seed, Dims{0, 2})), 1e-10));
  }
}

/// A short bag, and one that is cut, whose columns alternate between two values.
class TeamsAtTheLimits : public OnBothDevices {
 protected:
  XTensor Alternating(const std::vector<float>& low, const std::vector<float>& high) const {
    return Where(Equal(Mod(Reshape(Range(kRows, device()), {kRows, 1}), 2), 0), Vector(low),
                 Vector(high));
  }

  static constexpr int64_t kRows = 20002;
  const Segments bags = Segments::FromLengths({2, kRows - 2});
};
SHEAF_INSTANTIATE(TeamsAtTheLimits);

TEST_P(TeamsAtTheLimits, StandardizeLosesNothingToScaleOrOffset) {
  const XTensor x = Alternating({-3e38F, 1e-30F, 16777214, 3e38F}, {3e38F, 3e-30F, 16777215, 3e38F})
                        .set_requires_grad(true);
  const XTensor y = Standardize(x, bags, {.epsilon = 0});
  const XTensor wanted = Alternating({-1, -1, -1, 0}, {1, 1, 1, 0});
  EXPECT_LT(ReduceMax(Abs(y - wanted)).Item<float>(), 1e-5);
  // Moving all the rows of a bag alike changes nothing.
  const XTensor grad = Gradients(y, {x}, {.seed = Ones(y.shape(), device())})[0];
  EXPECT_LT(ReduceMax(Abs(grad * Vector({1, 1e-30F, 1, 1}))).Item<float>(), 1e-5);
  EXPECT_THAT(Standardize(Vector({1e-25F, 3e-25F}), Segments::FromLengths({2, 0}), {.epsilon = 4}),
              Holds({-5e-26, 5e-26}, 1e-6));
}

TEST_P(TeamsAtTheLimits, SoftmaxSumDoesNotOverflow) {
  const XTensor x = Alternating({3e38F, 1}, {3e38F, 3});
  const auto pooled = [&](float low, float high) {
    return SoftmaxSum(x, Alternating({low}, {high}), bags);
  };
  EXPECT_THAT(pooled(3e38F, 3e38F), Holds({3e38, 2, 3e38, 2}, 1e-5));
  EXPECT_THAT(pooled(-kInf, -3e38F), Holds({3e38, 3, 3e38, 3}, 1e-5));
  EXPECT_THAT(pooled(kInf, 3e38F), Holds({3e38, 1, 3e38, 1}, 1e-5));
  EXPECT_THAT(pooled(-kInf, -kInf), Holds({0, 0, 0, 0}));
  EXPECT_THAT(pooled(0, kNaN), Holds({kNaN, kNaN, kNaN, kNaN}));
}

TEST_P(TeamsAtTheLimits, BadArgumentsAreNamed) {
  const XTensor x = Ones({kRows, 4}, device());
  const XTensor three = Ones({3}, device());
  EXPECT_REFUSED(SoftmaxSum(x, three, bags), "scores of shape [3] are neither");
  EXPECT_REFUSED(SoftmaxSum(x, Slice(x, 0, 2, 1), bags), "[rows, 1, width]");
  EXPECT_REFUSED(SoftmaxSum(x, x, Segments::FromLengths({5})), "the bags are for 5 rows");
  EXPECT_REFUSED(Standardize(x), "say what to work over");
  EXPECT_REFUSED(Standardize(x, bags, {.epsilon = -1}), "epsilon is -1");
  EXPECT_REFUSED(Standardize(x, bags, {.bias = three}), "the bias of shape [3] does not broadcast");
  EXPECT_REFUSED(Standardize(x, bags, {.mean_scale = x}), "varies along");
  EXPECT_REFUSED(MatrixMul(x, Ones({3, 4, 2}, device()), bags), "for each of 2 bags");
  EXPECT_REFUSED(MatrixMul(three, Ones({2, 4, 2}, device()), bags), "is not a matrix of the bags'");
}

}  // namespace
}  // namespace sheaf::test
