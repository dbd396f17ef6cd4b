// Boosted stumps under the quantile loss. Each leaf is a weighted quantile of its rows' residuals.
#include <sheaf/sheaf.h>

#include <iostream>

using namespace sheaf;

int main() {
  constexpr int64_t kRows = 20000, kFeatures = 4, kBins = 32;
  constexpr double kQuantile = 0.9, kRate = 0.5;

  // The target's level follows feature 0, and its spread feature 1.
  Generator generator(1);
  const XTensor x = Uniform({kFeatures, kRows}, generator);
  const auto feature = [](const XTensor& all, int64_t j) {
    return Squeeze(Slice(all, j, j + 1), 0);
  };
  const XTensor y = Sin(feature(x, 0) * 6) * 2 + feature(x, 1) * Normal({kRows}, generator);
  const XTensor weights = Uniform({kRows}, generator) + 0.5;

  // A feature's bins hold equally many rows. Each is a bag, and all the features are summed at
  // once.
  const XTensor bins = FloorDivide(Cast(Rank(x, 1), DataType::Int64) - 1, kRows / kBins);
  const Segments cells =
      KeySplit(Reshape(bins + Unsqueeze(Range(kFeatures) * kBins, 1), {-1}), kFeatures * kBins);
  const auto up_to_each_bin = [&](const XTensor& values) {
    const XTensor sums = ReduceSum(Reshape(BroadcastTo(values, x.shape()), {-1}), cells);
    return Slice(CumulativeSum(Reshape(sums, {kFeatures, kBins}), 1), 0, kBins - 1, 1);
  };
  const XTensor left_weight = up_to_each_bin(weights);
  const XTensor right_weight = ReduceSum(weights) - left_weight;

  XTensor prediction = ReduceQuantile(y, kQuantile, {.weights = weights});
  for (int round = 1; round <= 60; ++round) {
    // The stump is the split that best fits the loss's slopes in least squares.
    const XTensor residuals = y - prediction;
    const XTensor slopes = (Cast(Greater(residuals, 0), y.dtype()) - (1 - kQuantile)) * weights;
    const XTensor left = up_to_each_bin(slopes), right = ReduceSum(slopes) - left;
    const auto best =
        ArgMax(left * left / left_weight + right * right / right_weight).Item<int64_t>();
    const XTensor is_right = Greater(feature(bins, best / (kBins - 1)), best % (kBins - 1));

    const Segments leaves = KeySplit(Cast(is_right, DataType::Int32), 2);
    const XTensor steps = ReduceQuantile(residuals, kQuantile, leaves, {.weights = weights});
    prediction = prediction + Expand(steps, leaves) * kRate;

    if (round != 1 && round % 10 != 0) continue;
    const XTensor errors = y - prediction;
    const XTensor losses = Maximum(errors * kQuantile, errors * (kQuantile - 1));
    const XTensor is_covered = Cast(LessOrEqual(errors, 0), y.dtype());
    std::cout << "round " << round << ": coverage "
              << ReduceMean(is_covered, {.weights = weights}).Item<float>() << ", loss "
              << ReduceMean(losses, {.weights = weights}).Item<float>() << '\n';
  }
}
