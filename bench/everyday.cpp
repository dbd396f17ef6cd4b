// The family everyday: small steps that programs take around their reductions.
#include <stdexcept>
#include <utility>

#include "workload.h"

namespace bench {
namespace {

using namespace sheaf;
using Call = std::function<void()>;

/// A step on `count` rows of a table. Its seed is the gradient of those rows.
template <class Optimizer>
Call StepOnRows(const Spec& spec, Device device) {
  Generator generator(1);
  const nn::Embedding table(spec.shape[0], spec.shape[1], generator, {.sparse = true});
  table.MoveTo(device);
  const XTensor rows = RandomIntegers({spec.count}, 0, spec.shape[0], generator, device);
  const XTensor seed = Normal({spec.count, spec.shape[1]}, generator, device);
  const Call step = [=, optimizer = Optimizer(table.parameters())]() mutable {
    const DeferChecks defer;
    Backward(table(rows), seed);
    optimizer.Step();
    optimizer.ClearGrad();
  };
  const XTensor before = Detach(table(rows));
  step();
  if (!(ReduceSum((table(rows) - before) * seed).Item<float>() < 0))
    throw std::runtime_error(NameOf(spec) + ": the step does not descend");
  return step;
}

Call CallOf(const Spec& spec, Device device) {
  const std::string& name = spec.operation;
  if (name == "sgd-rows") return StepOnRows<nn::Sgd>(spec, device);
  if (name == "adam-rows") return StepOnRows<nn::Adam>(spec, device);
  Generator generator(1);
  const XTensor x = InputOf(spec, device);
  const auto integers = [&](const Shape& shape, int64_t limit) {
    return RandomIntegers(shape, 0, limit, generator, device);
  };
  const auto timed = [](auto function) -> Call {
    return [function = std::move(function)]() mutable {
      const NoGrad no_grad;
      const DeferChecks defer;
      (void)function();
    };
  };
  if (name == "normal")
    return timed([=]() mutable { return Normal(x.shape(), generator, device); });
  if (name == "linear") {
    const nn::Linear layer(x.dim(1), spec.count, generator);
    layer.MoveTo(device);
    return timed([=] { return layer(x); });
  }
  if (name == "gather-columns")
    return timed([x, at = integers({spec.count}, x.dim(1))] { return Gather(x, at, {.dim = 1}); });
  if (name == "take-along")
    return timed(
        [x, at = integers({x.dim(0), spec.count}, x.dim(1))] { return TakeAlong(x, at, 1); });
  if (name == "nonzero") return timed([flags = Greater(x, spec.count)] { return NonZero(flags); });
  if (name == "mod") {
    const XTensor numbers = spec.layout == "integers" ? integers(x.shape(), INT32_MAX) : x * 1000;
    return timed([numbers] { return Mod(numbers, 37); });
  }
  if (name == "gelu") {
    return
        [input = Detach(x).set_requires_grad(true), seed = Normal(x.shape(), generator, device)] {
          (void)Gradients(Gelu(input), {input}, {.seed = seed});
        };
  }
  if (name == "count") {
    return timed(
        [gappy = Where(Greater(x, 1), NAN, x)] { return Count(gappy, 1, {.skip_nan = true}); });
  }
  if (name == "rank") return timed([x] { return Rank(x, 1, {.method = RankMethod::Ordinal}); });
  if (name == "count-distinct") {
    return timed([labels = integers(x.shape(), spec.count)] { return CountDistinct(labels, 1); });
  }
  if (name == "search-sorted") {
    const XTensor sorted = Sort(Normal({spec.count}, generator, device)).values;
    return timed([=] { return SearchSorted(sorted, x); });
  }
  return timed([x] { return CumulativeSum(x, 1); });
}

}  // namespace

void AddEveryday(double scale, std::vector<Spec>& all) {
  const auto add = [&](const char* operation, const char* layout, const Lengths& shape,
                       int64_t count = 0) {
    all.push_back({.family = "everyday",
                   .operation = operation,
                   .layout = layout,
                   .shape = shape,
                   .job = "everyday",
                   .count = count});
  };
  const int64_t n = std::max<int64_t>(1 << 10, static_cast<int64_t>(0x1p25 * scale));
  for (const char* step : {"sgd-rows", "adam-rows"}) add(step, "5000", {1000000, 64}, 5000);
  add("normal", "large", {n});
  add("linear", "256", {1, 256}, 256);
  add("linear", "2048", {1, 2048}, 2048);
  for (const char* operation : {"gather-columns", "take-along"}) {
    add(operation, "8-of-64", {n / 64, 64}, 8);
    add(operation, "512-of-1024", {n / 1024, 1024}, 512);
  }
  add("nonzero", "half", {n}, 0);
  add("nonzero", "rare", {n}, 3);
  add("mod", "integers", {n});
  add("mod", "floats", {n});
  add("search-sorted", "256", {n / 4}, 256);
  add("search-sorted", "1000000", {n / 4}, 1000000);
  add("scan", "1", {1, n});
  add("scan", "4", {4, n / 4});
  add("gelu", "with-gradient", {n});
  for (const int64_t length : {32, 4096, 0}) {
    const std::string layout = length > 0 ? std::to_string(length) : "all";
    const Lengths shape =
        length > 0 ? Lengths{std::max<int64_t>(n / 4 / length, 1), length} : Lengths{1, n / 4};
    for (const char* operation : {"count", "rank"}) add(operation, layout.c_str(), shape);
    add("count-distinct", layout.c_str(), shape, 1000);
  }
}

Job PrepareEveryday(const Spec& spec, Device device) { return {CallOf(spec, device)}; }

}  // namespace bench
