#include "support/testing.h"

namespace {

using namespace sheaf;
using testing::ElementsAre;

TEST(Networks, AGraphLayerSumsEachNodesNeighbours) {
  const XTensor nodes = FromVector<float>({1, 10, 100}, {3, 1});
  const XTensor senders = FromVector<int64_t>({0, 2, 1}, {3});
  const Segments by_receiver = KeySplit(FromVector<int64_t>({1, 1, 0}, {3}), 3);
  EXPECT_THAT(ReduceSum(Gather(nodes, senders), by_receiver).ToVector<float>(),
              ElementsAre(10, 101, 0));
}

TEST(Networks, CausalSelfAttentionSeesOnlyThePast) {
  Generator generator(1);
  const nn::LayerNorm norm(8);
  const nn::Linear project(8, 24, generator);
  const auto attend = [&](const XTensor& x) {  // [time, 8], in two heads of 4.
    const int64_t time = x.dim(0);
    const std::vector<XTensor> qkv =
        Split(Transpose(Reshape(project(norm(x)), {time, 6, 4}), 0, 1), {2, 2, 2});
    const XTensor scores = MatrixMul(qkv[0], qkv[1], {.transpose_b = true}) / 2;
    const XTensor is_past = LessOrEqual(Range(time), Unsqueeze(Range(time), 1));
    const XTensor heads = MatrixMul(Softmax(Where(is_past, scores, -HUGE_VAL), -1), qkv[2]);
    return x + Reshape(Transpose(heads, 0, 1), {time, 8});
  };
  const XTensor x = Normal({5, 8}, generator).set_requires_grad(true);
  Backward(ReduceSum(Slice(attend(x), 2, 3)));
  EXPECT_THAT(Greater(ReduceNorm(x.grad(), 1), 0).ToVector<bool>(),
              ElementsAre(true, true, true, false, false));
}

TEST(Networks, AnOperationCanHaveAGradientOfYourOwn) {
  const CustomOperation straight_through(
      "StraightThrough", [](const auto& inputs) { return Round(inputs[0]); },
      [](const GradientCall& call) { return call.grad; });
  const XTensor x = FromVector<float>({1.7F}, {1}).set_requires_grad(true);
  Backward(Power(straight_through({x}), 2));
  EXPECT_EQ(x.grad().Item<float>(), 4);
}

TEST(Networks, AHandWrittenOptimiserUpdatesInPlace) {
  const XTensor x = Full({}, 3).set_requires_grad(true);
  Backward(x * x);
  const NoGrad no_grad;
  x -= 0.25 * x.grad();
  EXPECT_EQ(x.Item<float>(), 1.5);
}

TEST(Networks, AModelIsSavedAndLoadedByName) {
  const test::TemporaryFolder folder;
  Generator generator(1);
  const nn::Linear trained(3, 2, generator);
  Save(folder / "model.safetensors", trained);
  const nn::Linear loaded(3, 2, generator);
  Load(folder / "model.safetensors", loaded);
  EXPECT_EQ(loaded.bias().ToVector<float>(), trained.bias().ToVector<float>());
}

}  // namespace
