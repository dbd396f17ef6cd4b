// Each route gives the same results, also on sizes for which it would not be chosen.
#include "sheaf/core/fold/route.h"

#include "support/testing.h"

namespace sheaf::test {
namespace {

using detail::Route;

class Routes : public OnBothDevices {
 protected:
  using Function = std::function<XTensor(const XTensor&)>;

  /// Compares the values and the gradient in Float32 on `route` with those in Float64 on the plan.
  void Expect(Route route, const Function& function, const Shape& shape) const {
    Generator generator(1);
    const XTensor given = Normal(shape, generator, device());
    const auto results = [&](Route forced_route, DataType dtype) {
      const detail::ForcedRoute forced(forced_route);
      const XTensor x = Cast(Clone(given), dtype).set_requires_grad(true);
      const XTensor y = function(x);
      Generator seeds(2);
      const XTensor grad =
          Gradients(y, {x}, {.seed = Cast(Uniform(y.shape(), seeds, device()), dtype)})[0];
      EXPECT_GT(forced.uses(), 0);
      return Cast(Concatenate({Reshape(Detach(y), {-1}), Reshape(grad, {-1})}), DataType::Float64);
    };
    const XTensor wanted = results(Route::Planned, DataType::Float64);
    const XTensor error = Abs(results(route, DataType::Float32) - wanted) / (Abs(wanted) + 1);
    EXPECT_LE(ReduceMax(error).Item<double>(), 1e-4) << static_cast<int>(route) << " on " << shape;
  }
};
SHEAF_INSTANTIATE(Routes);

TEST_P(Routes, ByKeys) {
  for (const Shape& shape : {Shape{1, 1}, Shape{50, 3}, Shape{40000, 2}}) {
    const Segments bags = KeySplit(Mod(Range(shape[0], device()) * 2, 14), 15);
    const XTensor mask = NotEqual(Mod(Range(shape[0], device()), 3), 1);
    const std::vector<Function> functions = {
        [&](const XTensor& x) { return ReduceSum(x, bags); },
        [&](const XTensor& x) { return ReduceSum(x, bags, {.weights = Cast(mask, x.dtype())}); },
        [&](const XTensor& x) { return ReduceMean(x, bags, {.empty = 0, .mask = mask}); },
        [&](const XTensor& x) { return ReduceMin(x, bags, {.empty = 0}); },
        [&](const XTensor& x) { return ReduceLogSumExp(x, bags, {.empty = 0}); },
        [&](const XTensor& x) { return Softmax(x, bags, {.mask = mask}); }};
    for (const Function& function : functions) {
      for (const Route route : {Route::Keys, Route::Planned}) Expect(route, function, shape);
    }
  }
}

TEST_P(Routes, ByRows) {
  for (const int64_t length : {3, 40000}) {
    const Segments bags = Segments::FromLengths({length - 1, 0, length + 1});
    for (const Route route : {Route::Rows, Route::Planned}) {
      Expect(route, [](const XTensor& x) { return LogSoftmax(x, 1); }, {2, length});
      Expect(route, [&](const XTensor& x) { return Softmax(x, bags); }, {2 * length});
    }
  }
}

TEST_P(Routes, FoldsOfWholeBags) {
  if (!device().is_cuda()) GTEST_SKIP() << "only a GPU has this route";
  // Two bags are too long for their teams.
  std::vector<int64_t> lengths(300, 2);
  lengths[7] = 0, lengths[8] = 700, lengths[299] = 106;
  const Segments consecutive = Segments::FromLengths(lengths);
  const XTensor keys =
      Gather(BagOfRows(consecutive, device()), Mod(Range(1400, device()) * 3, 1400));
  for (const Segments& bags : {consecutive, KeySplit(keys, 300), KeySplit(Mod(keys, 2), 2)}) {
    const std::vector<Function> functions = {
        [&](const XTensor& x) { return ReduceSum(x, bags); },
        [&](const XTensor& x) { return ReduceSum(x, bags, {.weights = Slice(x, 0, 1, 1)}); },
        [&](const XTensor& x) { return ReduceMean(x, bags, {.empty = 0}); },
        [&](const XTensor& x) { return ReduceMin(x, bags, {.empty = 0}); }};
    for (const int64_t width : {1, 3, 13, 44}) {
      for (const Function& function : functions) Expect(Route::Whole, function, {1400, width});
    }
  }
}

TEST_P(Routes, ByWholeBags) {
  for (const int64_t rows : {5, 9000}) {
    const Segments bags = Segments::FromLengths({rows - 3, 0, 3});
    const Function pool = [&](const XTensor& x) {
      return SoftmaxSum(Unsqueeze(x, 1), Slice(x, 0, 2, 1), bags);
    };
    const Function standardize = [&](const XTensor& x) { return Standardize(x, bags); };
    for (const Function& function : {pool, standardize}) {
      Expect(Route::Planned, function, {rows, 6});
      if (device().is_cuda()) Expect(Route::Whole, function, {rows, 6});
    }
  }
}

}  // namespace
}  // namespace sheaf::test
