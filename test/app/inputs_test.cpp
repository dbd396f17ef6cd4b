// The passes that prepare a batch and normalise its rows, against the same in plain steps.
#include "sheaf/mil/model/inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sheaf/mil/model/network.h"
#include "sheaf/mil/model/normalise.h"
#include "support/testing.h"

namespace sheaf::mil::test {
namespace {

std::vector<double> PlainInputs(const std::vector<double>& values, const Scaling& scaling,
                                const Indices& lengths, double centring,
                                const std::vector<float>& mask) {
  const size_t width = scaling.mean.size();
  std::vector<double> out;
  for (const double value : values) {
    const size_t f = out.size() % width;
    const double x = std::isnan(value) ? 0 : (value - scaling.mean[f]) * scaling.scale[f];
    out.push_back(scaling.extremes == Extremes::Clip ? std::clamp(x, -3.0, 3.0)
                  : scaling.extremes == Extremes::Keep || std::abs(x) <= 2.5
                      ? x
                      : std::copysign(2.5 + std::log1p(std::abs(x) - 2.5), x));
  }
  for (size_t first = 0; const int64_t length : lengths) {
    for (size_t f = 0; f < width; ++f) {
      double sum = 0;
      for (int64_t r = 0; r < length; ++r) sum += out[(first + r) * width + f];
      for (int64_t r = 0; r < length; ++r)
        out[(first + r) * width + f] -= centring * sum / static_cast<double>(length);
    }
    first += length;
  }
  for (size_t i = 0; i < out.size(); ++i) out[i] *= mask[i % mask.size()];
  return out;
}

SHEAF_ON_BOTH_DEVICES(MilInputs);

TEST_P(MilInputs, MatchPlainLoopsForEachTypeWidthAndLengthOfBags) {
  Generator generator(1);
  int turn = 0;
  for (const DataType stored : {DataType::Float32, DataType::Float16, DataType::BFloat16}) {
    for (const int64_t width : {1, 13, 24}) {
      for (const Indices& lengths : {Indices{3, 1, 6}, Indices{700, 2, 301}}) {
        const int64_t rows = std::reduce(lengths.begin(), lengths.end());
        const XTensor noise = Normal({rows, width}, generator),
                      values = Cast(Where(Less(Abs(noise), 0.05), NAN, 3 * noise), stored),
                      mask = Uniform({7, width}, generator), on_device = To(values, device());
        const Scaling scaling{Normal({width}, generator).ToVector<float>(),
                              Uniform({width}, generator).ToVector<float>(),
                              static_cast<Extremes>(turn / 2 % 3),
                              {}};
        const double centring = ++turn % 5 == 0 ? 0 : 0.4;
        const std::vector<double> wanted =
            PlainInputs(Cast(values, DataType::Float64).ToVector<double>(), scaling, lengths,
                        centring, mask.ToVector<float>());
        // The parts are cut elsewhere than the bags.
        const Batch batch{{},      {0, 1, 2},
                          lengths, Segments::FromLengths(lengths),
                          0,       {Slice(on_device, 0, 2), Slice(on_device, 2, rows)}};
        const auto found = [&](DataType dtype) {
          Inputs inputs(scaling, device(), {centring, dtype, true});
          (void)inputs.Whole(batch);  // The next call finds the means that this one keeps.
          return Cast(inputs.Whole(batch, To(mask, device())), DataType::Float64)
              .ToVector<double>();
        };
        OnEachTarget([&] {
          ASSERT_THAT(found(DataType::Float32),
                      testing::Pointwise(testing::DoubleNear(1e-5), wanted));
        });
        if (!device().is_cuda()) continue;
        const std::vector<double> narrow = found(DataType::BFloat16);
        for (size_t i = 0; i < wanted.size(); ++i)
          ASSERT_NEAR(narrow[i], wanted[i], 1e-5 + std::abs(wanted[i]) / 256);
      }
    }
  }
}

TEST_P(MilInputs, AreNormalisedAsByPlainOperationsAlsoInTheGradient) {
  Generator generator(2);
  for (const int64_t width : {1, 6, 36, 256, 301}) {
    // The first row is all zeros.
    const XTensor rows = Concatenate({Zeros({1, width}), Rectify(Normal({10, width}, generator))}),
                  weights = To(Normal(rows.shape(), generator), device());
    const auto found = [&](const std::function<XTensor(const XTensor&)>& normalised) {
      XTensor x = To(rows * 1, device());
      x.set_requires_grad(true);
      const XTensor view = x * 1, y = normalised(view);
      // The last term gives the view a gradient to add to.
      Backward(ReduceSum(y * weights) + ReduceSum(view * weights));
      return Cast(Concatenate({Detach(y), x.grad()}), DataType::Float64).ToVector<double>();
    };
    const std::vector<double> wanted = found([&](const XTensor& x) {
      return x * (std::sqrt(width) / (ReduceNorm(x, 1, {.keep_dim = true}) + 0.1));
    });
    OnEachTarget([&] {
      ASSERT_THAT(found(Normalised), testing::Pointwise(testing::DoubleNear(1e-4), wanted));
    });
  }
}

TEST_P(MilInputs, TheJunctionGivesTheAnswersAndGradientsOfPlainLayers) {
  const Tasks tasks = {Task{}};
  int seed = 0;
  for (const Indices& hidden : {Indices{1, 2}, {256, 64}, {301, 36, 5}, {520, 8}}) {
    for (const Indices& lengths : {Indices{1}, {3, 1, 6}, {700, 64, 2, 129}}) {
      const Architecture architecture{
          .hidden = hidden, .dropout = ++seed % 4 == 0 ? 0 : 0.25, .members = 1 + seed % 2};
      const Segments bags = Segments::FromLengths(lengths);
      Generator generator(seed);
      const XTensor rounded =
          Cast(Normal({bags.rows(), 24}, generator, device()), DataType::BFloat16);
      // The answers, and then each parameter's gradient.
      const auto found = [&](bool is_fused, DataType dtype) {
        Generator same(seed);
        const Network network(24, tasks, architecture, same);
        network.MoveTo(device());
        const MixedPrecision precision(dtype);
        const XTensor inputs = Cast(rounded, dtype);
        const XTensor spare = Full({seed % 3 * 50, 24}, 7, device(), dtype);
        const XTensor heads = is_fused
                                  ? network.HeadsOfRows(Concatenate({inputs, spare}), bags, lengths)
                                  : network.Heads(network.Encode(inputs), bags);
        Backward(ReduceSum(heads * (1 + Uniform(heads.shape(), same, device()))));
        std::vector<XTensor> all = {Detach(heads)};
        for (const XTensor& parameter : network.parameters()) all.push_back(parameter.grad());
        return all;
      };
      const auto expect_near = [&](DataType dtype, double share) {
        const std::vector<XTensor> wanted = found(false, dtype), fused = found(true, dtype);
        for (size_t i = 0; i < wanted.size(); ++i)
          ASSERT_LE(ReduceNorm(fused[i] - wanted[i]).Item<float>(),
                    share * (ReduceNorm(wanted[i]).Item<float>() + 0.01))
              << "seed " << seed << ", tensor " << i << " in " << dtype;
      };
      OnEachTarget([&] { expect_near(DataType::Float32, 1e-4); });
      // Rounded products move some maxima to other rows.
      if (device().is_cuda() && hidden[0] > 1) expect_near(DataType::BFloat16, 0.25);
    }
  }
}

TEST_P(MilInputs, SummariesMatchPlainLoopsAndHaveTheSameBitsOnEachTarget) {
  Generator generator(3);
  for (const DataType stored : {DataType::Float32, DataType::Float16, DataType::BFloat16}) {
    for (const auto& [count, width] : {std::pair(1, 1), {7, 37}, {42, 64}}) {
      const XTensor noise = Normal({count, width}, generator),
                    matrix = Cast(Where(Greater(noise, 0.8), NAN, 3 * noise + 1), stored);
      const Instances rows(Cast(matrix, DataType::Float32));
      std::optional<std::vector<double>> first;
      OnEachTarget([&] {
        const Examined examined = Examine(matrix);
        EXPECT_EQ(examined.contents.digest, ContentsOf(rows).digest);
        std::vector<double> all = {static_cast<double>(examined.contents.digest >> 12)};
        for (int64_t f = 0; f < rows.width(); ++f) {
          FeatureSummary wanted;
          for (int64_t r = 0; r < rows.size(); ++r) {
            if (const float x = rows[r][f]; !std::isnan(x)) wanted.Merge({1, x, 0, x, x});
          }
          const auto [known, mean, squares, low, high] = examined.summary[f];
          EXPECT_EQ(std::tie(known, low, high), std::tie(wanted.count, wanted.low, wanted.high));
          EXPECT_NEAR(mean, wanted.mean, 1e-12);
          EXPECT_NEAR(squares, wanted.squares, 1e-10);
          all.insert(all.end(), {mean, squares});
        }
        EXPECT_EQ(all, first.value_or(all));
        first = all;
      });
    }
  }
}

}  // namespace
}  // namespace sheaf::mil::test
