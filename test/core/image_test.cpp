#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Pictures);

TEST_P(Pictures, TheFirstOfEqualMaximaGetsTheGradientOfEachWindow) {
  const XTensor x = Leaf({1, 5, 5, -kInf, -kInf});
  const XTensor y = MaxPool2d(Reshape(x, {1, 1, 1, 5}), {1, 2}, {.stride = 1, .padding = {0, 1}});
  EXPECT_THAT(y, Holds({1, 5, 5, 5, -kInf, -kInf}));
  Backward(y, Ones(y.shape(), device()));
  EXPECT_THAT(x.grad(), Holds({1, 2, 1, 1, 1}));
}

TEST_P(Pictures, TheLayerHasTheNamesAndLayoutsOfPyTorchs) {
  Generator generator(1);
  const nn::Conv2d layer(2, 1, {1, 2}, generator, {.stride = 2});
  layer.set_state({{"weight", FromVector<float>({1, 2, 3, 4}, {1, 2, 1, 2})}, {"bias", Ones({1})}});
  layer.MoveTo(device());
  EXPECT_THAT(layer(Reshape(Range(8, device(), DataType::Float32), {1, 2, 1, 4})),
              Holds({1 + 2 + 12 + 20, 1 + 2 + 6 + 18 + 28}));
  EXPECT_EQ(nn::Conv2d(1, 1, 3, generator, {.bias = false}).parameters().size(), 1U);
}

TEST_P(Pictures, ErrorsNameTheCause) {
  const XTensor x = Zeros({1, 2, 4, 4}, device());
  const XTensor weight = Zeros({3, 2, 3, 3}, device());
  EXPECT_REFUSED(Convolve2d(Squeeze(x, 0), weight), "[2, 4, 4] is not [batch, channels, height");
  EXPECT_REFUSED(Convolve2d(x, Slice(weight, 0, 1, 1)), "a weight of shape [3, 1, 3, 3] is not");
  EXPECT_REFUSED(Convolve2d(x, weight, {.stride = {1, 0}}), "the stride 0");
  EXPECT_REFUSED(Convolve2d(x, weight, {.padding = -1}), "the padding -1");
  EXPECT_REFUSED(Convolve2d(x, weight, {.bias = Zeros({2}, device())}), "[2], not [3]");
  EXPECT_REFUSED(MaxPool2d(x, 5), "a window of 5 does not fit a side of 4");
  EXPECT_REFUSED(MaxPool2d(x, 0), "a window of 0 by 0 is empty");
  EXPECT_REFUSED(MaxPool2d(x, 3, {.padding = 2}), "more than half a window of 3");
}

}  // namespace
}  // namespace sheaf::test
