// What Sheaf runs for the whole jobs.
#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "cases.h"
#include "sheaf/tensor/state.h"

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

XTensor ReduceBags(const Case& row, const XTensor& x, const Segments& bags,
                   const XTensor& edge_weights = {}) {
  ReduceOptions options = {.edge_weights = edge_weights};
  if (!row.is_sum) options.empty = 0;
  return row.reduce(x, bags, options);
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
  const Case& row = CaseOf(spec.operation);
  if (row.reference) Check(spec, x, {}, &kept, ReduceBags(row, x, kept));
  return JobFor(
      spec, {x}, BytesOf(given),
      [group, &row](const Tensors& in) { return ReduceBags(row, in[0], group()); },
      [kept, &row](const Tensors& in) { return ReduceBags(row, in[0], kept); });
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
  const Case& row = CaseOf(spec.operation);
  if (row.is_weighted) {
    return JobFor(spec, {x, Uniform(targets.shape(), generator, device)}, BytesOf(sources),
                  [bags, &row](const Tensors& in) { return ReduceBags(row, in[0], bags, in[1]); });
  }
  if (row.reference) Check(spec, x, {}, &bags, ReduceBags(row, x, bags));
  return JobFor(spec, {x}, BytesOf(sources),
                [bags, &row](const Tensors& in) { return ReduceBags(row, in[0], bags); });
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
  if (spec.job == "around") return CaseOf(spec.operation).around(spec, x);
  return spec.job == "edges" ? PrepareEdges(spec, x) : PrepareGrouping(spec, x);
}

}  // namespace bench
