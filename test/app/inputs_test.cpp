// The passes that prepare a batch and normalise its rows, against the same in plain steps.
#include "sheaf/mil/model/inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

}  // namespace
}  // namespace sheaf::mil::test
