// Gradients that fit their type, though their terms do not or are differences of rounded results.
#include "support/testing.h"

namespace sheaf::test {
namespace {

class Unrounded : public OnBothDevices {
 protected:
  XTensor Matrix(const std::vector<double>& values, int64_t rows,
                 DataType dtype = DataType::Float32) const {
    return Cast(Reshape(Vector(values), {rows, -1}), dtype);
  }

  /// The gradient of a weight for each row of `x`, in one bag, by each way that they can be given.
  std::vector<XTensor> OfWeights(bool is_mean, const XTensor& x, double weight, double seed) const {
    const int64_t rows = x.dim(0);
    const XTensor w = Full({rows}, weight, device(), x.dtype()).set_requires_grad(true);
    const XTensor keys = Zeros({rows}, device(), DataType::Int64);
    const Segments edges = Segments::FromEdges(Range(rows, device()), keys, rows, 1);
    std::vector<XTensor> all;
    const auto add = [&](const auto& over, ReduceOptions options) {
      for (int omission = 0; omission < 3; ++omission) {
        options.skip_nan = omission == 1;
        options.mask = omission == 2 ? Equal(x, x) : XTensor();
        const XTensor y = is_mean ? ReduceMean(x, over, options) : ReduceSum(x, over, options);
        all.push_back(Gradients(y, {w}, {.seed = Full(y.shape(), seed, device(), x.dtype())})[0]);
      }
    };
    add(0, {.weights = w});
    add(KeySplit(keys, 1), {.weights = w});
    add(edges, {.edge_weights = w});
    return all;
  }

  /// The first row of the Hessian of `function`'s last element.
  static XTensor Curvature(const std::function<XTensor(const XTensor&)>& function, XTensor x) {
    x.set_requires_grad(true);
    const XTensor y = Reshape(function(x), {-1});
    const XTensor slope = Gradients(Slice(y, -1, y.size()), {x}, {.create_graph = true})[0];
    return Gradients(Slice(slope, 0, 1), {x})[0];
  }
};
SHEAF_INSTANTIATE(Unrounded);

using testing::Each;

TEST_P(Unrounded, TheTermsOfASumsWeightCanOverflow) {
  EXPECT_THAT(OfWeights(false, Matrix({300, -299}, 1, DataType::Float16), 1, 256),
              Each(Holds({256})));
  EXPECT_THAT(OfWeights(false, Matrix({0x1p127, -0x1.8p126}, 1), 1, 4), Each(Holds({0x1p127})));
}

TEST_P(Unrounded, AMeansWeightsCanBeTinyOrHuge) {
  EXPECT_THAT(OfWeights(true, Matrix({300, -299}, 1), 1e-39, 256), Each(Holds({0})));
  // Each is seed * (x - mean) / total, over the columns.
  EXPECT_THAT(OfWeights(true, Matrix({1, 3}, 2), 0x1p-131, 0x1p-10),
              Each(Holds({-0x1p120, 0x1p120})));
  EXPECT_THAT(OfWeights(true, Matrix({256, -255.875, -256, 255.875}, 2), 0x1p-131, 1),
              Each(Holds({0x1p127, -0x1p127})));
  EXPECT_THAT(OfWeights(true, Matrix({1, 3}, 2, DataType::Float64), 0x1p-1031, 0x1p-10),
              Each(Holds({-0x1p1020, 0x1p1020})));
  EXPECT_THAT(OfWeights(true, Matrix({1, 3}, 2), 0x1p126, 0x1p100),
              Each(Holds({-0x1p-27, 0x1p-27})));
}

TEST_P(Unrounded, AMeansWeightsSeeItBeforeItIsRounded) {
  EXPECT_THAT(OfWeights(true, Matrix({1e7, 1e7 + 1}, 2), 1, 1), Each(Holds({-0.25, 0.25})));
}

TEST_P(Unrounded, SecondDerivativesDoNotDependOnAnOffset) {
  for (const auto& [dtype, offset] :
       {std::pair(DataType::Float32, 1e7), std::pair(DataType::Float64, 4e15)}) {
    const auto near = [&, type = dtype](const std::vector<double>& values) {
      return Cast(Vector(values), type);
    };
    const auto running = [](const XTensor& x) { return CumulativeLogSumExp(x); };
    EXPECT_THAT(Curvature(running, near({0, 0}) + offset), Holds({0.25, -0.25}, 1e-6));

    const XTensor x = near({0, 1, 3});
    const nn::LayerNorm norm(3);
    norm.MoveTo(device());
    norm.CastTo(dtype);
    const std::vector<std::function<XTensor(const XTensor&)>> functions = {
        running,
        norm,
        [](const XTensor& y) { return ReduceLogSumExp(y); },
        [](const XTensor& y) { return LogSoftmax(y); },
        [](const XTensor& y) { return Softmax(y); },
        [](const XTensor& y) { return ReduceStd(y); }};
    for (const auto& function : functions)
      EXPECT_THAT(Curvature(function, x + offset),
                  Holds(ValuesOf(Curvature(function, x + 0)), 1e-4));
    const auto of_weights = [&](const XTensor& values) {
      return Curvature([&](const XTensor& w) { return ReduceMean(values, {.weights = w}); },
                       near({1, 1, 1}));
    };
    EXPECT_THAT(of_weights(x + offset), Holds(ValuesOf(of_weights(x)), 1e-4));
  }
}

}  // namespace
}  // namespace sheaf::test
