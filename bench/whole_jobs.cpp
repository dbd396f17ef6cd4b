// What Sheaf runs for the whole jobs, and for the operations around reductions.
#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "sheaf/tensor/state.h"
#include "workload.h"

namespace bench {
namespace {

using namespace sheaf;
using detail::BytesOf;

/// Runs `forward`, and with a seed its gradient. Returns the result and the gradients.
Tensors RunOnce(const Forward& forward, const Tensors& inputs, const XTensor& seed) {
  const DeferChecks defer;
  Tensors results = {forward(inputs)};
  if (!seed.defined()) return results;
  Backward(results[0], seed);
  for (const XTensor& input : inputs) {
    results.push_back(input.grad());
    input.ClearGrad();
  }
  return results;
}

XTensor ReduceBags(const std::string& operation, const XTensor& x, const Segments& bags) {
  using enum Reduction;
  if (operation == "sum") return ReduceSum(x, bags);
  if (operation == "max") return ReduceMax(x, bags, {.empty = 0});
  if (operation == "softmax") return Softmax(x, bags);
  if (operation == "median") return ReduceMedian(x, bags, {.empty = 0});
  return ReduceSeveral(x, {Mean, Max, Min, Std}, bags, {.empty = 0});
}

Job PrepareGrouping(const Spec& spec, const XTensor& x) {
  const int64_t bags = std::ssize(spec.lengths);
  std::vector<int64_t> offsets(bags + 1);
  std::partial_sum(spec.lengths.begin(), spec.lengths.end(), offsets.begin() + 1);
  const XTensor given =
      spec.by_keys ? KeysOf(spec, x.device()) : FromVector(offsets, {bags + 1}, x.device());
  const auto group = [given, bags, rows = x.dim(0), by_keys = spec.by_keys] {
    return by_keys ? KeySplit(given, bags) : Segments::FromOffsets(given, rows);
  };
  const Segments kept = group();
  const std::string& operation = spec.operation;
  if (operation != "softmax" && operation != "several")
    Check(spec, x, {}, &kept, ReduceBags(operation, x, kept));
  return JobFor(
      spec, {x}, BytesOf(given),
      [=](const Tensors& in) { return ReduceBags(operation, in[0], group()); },
      [=](const Tensors& in) { return ReduceBags(operation, in[0], kept); });
}

/// The lengths are how many edges each node gets. Their sources are skewed too, as in the peers.
Job PrepareEdges(const Spec& spec, const XTensor& x) {
  Generator generator(3);
  const Device device = x.device();
  const int64_t nodes = x.dim(0);
  const XTensor targets = KeysOf(spec, device);
  std::vector<int64_t> names(nodes);
  std::iota(names.begin(), names.end(), 0);
  std::shuffle(names.begin(), names.end(), generator);
  const XTensor u = Uniform(targets.shape(), generator, device, DataType::Float64);
  const XTensor sources =
      Gather(FromVector(names, {nodes}, device), Cast(u * u * u * nodes, DataType::Int64));
  const Segments bags = Segments::FromEdges(sources, targets, nodes, nodes);
  if (spec.operation == "weighted-sum") {
    return JobFor(
        spec, {x, Uniform(targets.shape(), generator, device)}, BytesOf(sources),
        [bags](const Tensors& in) { return ReduceSum(in[0], bags, {.edge_weights = in[1]}); });
  }
  Check(spec, x, {}, &bags, ReduceBags(spec.operation, x, bags));
  return JobFor(spec, {x}, BytesOf(sources), [bags, operation = spec.operation](const Tensors& in) {
    return ReduceBags(operation, in[0], bags);
  });
}

Job PrepareAround(const Spec& spec, const XTensor& x) {
  Generator generator(4);
  const Device device = x.device();
  const std::string& operation = spec.operation;
  const auto integers = [&](int64_t count, int64_t limit) {
    return Cast(Uniform({count}, generator, device, DataType::Float64) * limit, DataType::Int64);
  };
  const auto of_x = [&](const auto& function, const XTensor& indices = {}) {
    return JobFor(spec, {x}, indices.defined() ? BytesOf(indices) : 0,
                  [=](const Tensors& in) { return function(in[0]); });
  };
  if (operation == "gather") {
    const XTensor rows = integers(spec.count, x.dim(0));
    return of_x([rows](const XTensor& table) { return Gather(table, rows); }, rows);
  }
  if (operation == "cross-entropy") {
    const XTensor labels = integers(x.dim(0), x.dim(1));
    return of_x(
        [labels](const XTensor& logits) { return nn::CrossEntropyWithLogits(logits, labels); },
        labels);
  }
  if (operation == "layer-norm") {
    const nn::LayerNorm layers[] = {nn::LayerNorm(x.dim(1)), nn::LayerNorm(x.dim(1))};
    for (const nn::LayerNorm& layer : layers) layer.MoveTo(device);
    layers[1].CastTo(DataType::Float64);
    return of_x([layers](const XTensor& input) {
      const nn::LayerNorm& layer = layers[input.dtype() == DataType::Float64 ? 1 : 0];
      for (const XTensor& parameter : layer.parameters()) parameter.ClearGrad();
      return layer(input);
    });
  }
  if (operation == "gather-columns" || operation == "take-along" || operation == "scatter") {
    const int64_t taken = x.dim(1) / 4;
    const XTensor places = operation == "take-along"
                               ? Reshape(integers(x.dim(0) * taken, x.dim(1)), {x.dim(0), taken})
                           : operation == "scatter" ? integers(x.dim(0) / 4, x.dim(0))
                                                    : integers(taken, x.dim(1));
    if (operation == "scatter") {
      return JobFor(spec, {x, Normal({places.size(), x.dim(1)}, generator, device)},
                    BytesOf(places),
                    [places](const Tensors& in) { return Scatter(in[0], places, in[1]); });
    }
    return of_x(
        [places](const XTensor& table) {
          return places.order() == 1 ? Gather(table, places, {.dim = 1})
                                     : TakeAlong(table, places, 1);
        },
        places);
  }
  if (operation.starts_with("masked")) {
    const XTensor mask = Less(Uniform(x.shape(), generator, device), 0.9);
    return of_x(
        [mask, is_mean = operation == "masked-mean"](const XTensor& input) {
          return is_mean ? ReduceMean(input, 1, {.mask = mask}) : Softmax(input, 1, {.mask = mask});
        },
        mask);
  }
  if (operation == "non-zero") {
    const XTensor flags = Greater(x, 1);
    return of_x([flags](const XTensor& /*input*/) { return NonZero(flags); }, flags);
  }
  if (operation == "tan")
    return JobFor(spec, {Tanh(x)}, 0, [](const Tensors& in) { return Tan(in[0]); });
  if (operation == "power")
    return JobFor(spec, {Abs(x) + 0.5}, 0, [](const Tensors& in) { return Power(in[0], 1.7); });
  if (operation == "concatenate")
    return JobFor(spec, {x, x + 1}, 0, [](const Tensors& in) { return Concatenate(in, 1); });
  if (operation == "product") {
    return JobFor(spec, {x, Normal({x.dim(0), x.dim(2), spec.count}, generator, device)}, 0,
                  [](const Tensors& in) { return MatrixMul(in[0], in[1]); });
  }
  return of_x([operation, k = spec.count](const XTensor& input) {
    if (operation == "softmax") return Softmax(input, 1);
    if (operation == "pad") return Pad(input, 1, 2, 1);
    if (operation == "mod") return Mod(input, 0.75);
    if (operation == "cumulative-logsumexp") return CumulativeLogSumExp(input, 1);
    if (operation == "gelu") return Gelu(input);
    if (operation == "transpose") return Transpose(input, 0, 1);
    if (operation == "swap-heads") return Permute(input, {0, 2, 1, 3});
    if (operation == "cumulative-sum") return CumulativeSum(input, 1);
    if (operation == "sort") return Sort(input, 1).values;
    if (operation == "max-apart") return ReduceMax(input, Dims{0, 2});
    return TopK(input, k, 1).values;
  });
}

}  // namespace

Job JobFor(const Spec& spec, Tensors inputs, int64_t index_bytes, const Forward& forward,
           const Forward& kept) {
  const bool is_half = spec.dtype != DataType::Float32;
  const DataType wider = is_half ? DataType::Float32 : DataType::Float64;
  Tensors wide;
  int64_t input_bytes = 0;
  for (XTensor& input : inputs) {
    wide.push_back(Cast(input, wider).set_requires_grad(spec.gradient));
    input_bytes += BytesOf(input.set_requires_grad(spec.gradient));
  }
  Generator generator(2);
  const XTensor result = Detach(forward(inputs));
  const XTensor seed = spec.gradient
                           ? Normal(result.shape(), generator, result.device(), result.dtype())
                           : XTensor();
  const Tensors found = RunOnce(forward, inputs, seed);
  const Tensors wanted = RunOnce(forward, wide, spec.gradient ? Cast(seed, wider) : seed);
  const NoGrad no_grad;
  for (size_t i = 0; i < found.size(); ++i) {
    const XTensor exact = Cast(wanted[i], DataType::Float64);
    const XTensor error = ReduceMax(Abs(Cast(found[i], DataType::Float64) - exact));
    if (!(error.Item<double>() <= (is_half ? 0x1p-5 : 1e-4) * ReduceMax(Abs(exact)).Item<double>()))
      throw std::runtime_error(NameOf(spec) +
                               (i == 0 ? ": the result is wrong" : ": a gradient is wrong"));
  }
  const int64_t moved = (input_bytes + BytesOf(result)) * (spec.gradient ? 2 : 1);
  Job job{[=] { RunOnce(forward, inputs, seed); }, input_bytes, moved + index_bytes,
          BytesOf(result) + (spec.gradient ? input_bytes : 0)};
  if (kept) job.run_kept = [=] { RunOnce(kept, inputs, seed); };
  return job;
}

XTensor KeysOf(const Spec& spec, Device device) {
  // Neighbouring rows have the same keys, which take seconds to shuffle.
  static Lengths lengths;
  static std::vector<int64_t> keys;
  if (lengths != spec.lengths) {
    lengths = spec.lengths;
    keys = Expand(Range(std::ssize(lengths)), Segments::FromLengths(lengths)).ToVector<int64_t>();
    std::shuffle(keys.begin(), keys.end(), Generator(1));
  }
  return FromVector(keys, {std::ssize(keys)}, device);
}

Job PrepareWholeJob(const Spec& spec, Device device) {
  const XTensor x = InputOf(spec, device);
  if (spec.job == "around") return PrepareAround(spec, x);
  return spec.job == "edges" ? PrepareEdges(spec, x) : PrepareGrouping(spec, x);
}

}  // namespace bench
