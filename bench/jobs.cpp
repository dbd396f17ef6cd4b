// What Sheaf runs for each workload.
#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "cases.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/state.h"

namespace bench {
namespace {

using namespace sheaf;
using detail::BytesOf;

Segments BagsOf(const Spec& spec, Device device) {
  return spec.by_keys ? KeySplit(KeysOf(spec, device), std::ssize(spec.lengths))
                      : Segments::FromLengths(spec.lengths);
}

Job PrepareReduction(const Spec& spec, XTensor x) {
  Generator generator(2);
  const Device device = x.device();
  const Case& row = CaseOf(spec.operation);
  const XTensor weights = row.is_weighted ? Uniform(x.shape(), generator, device) : XTensor();
  std::optional<Segments> bags;
  if (!spec.lengths.empty()) bags = BagsOf(spec, device);
  x.set_requires_grad(spec.gradient);
  const auto forward = [=, &row, dim = spec.dim] {
    return bags ? row.reduce(x, *bags, {.weights = weights})
                : row.reduce(x, dim, {.weights = weights});
  };
  const XTensor result = forward();
  if (spec.dtype == DataType::Float32) {
    Check(spec, x, weights, bags ? &*bags : nullptr, result);
  } else {
    const XTensor wide = row.reduce(Cast(x, DataType::Float32), *bags, {.weights = weights});
    const XTensor error = Abs(Cast(result, DataType::Float32) - wide) / (Abs(wide) + 1);
    if (!(ReduceMax(error).Item<float>() < 0x1p-7))
      throw std::runtime_error(NameOf(spec) + ": the result is wrong");
  }
  const int64_t input = BytesOf(x) * (weights.defined() ? 2 : 1);
  if (!spec.gradient)
    return {forward, input, input + BytesOf(result), BytesOf(result) * row.result_sizes};

  const XTensor seed = Normal(result.shape(), generator, device);
  // For a sum or a maximum, the gradient times the input adds up to the seed times the result.
  Backward(result, seed);
  const auto dot = [](const XTensor& a, const XTensor& b) {
    return ReduceSum(Cast(Detach(a), DataType::Float64) * Cast(Detach(b), DataType::Float64))
        .Item<double>();
  };
  if (std::abs(dot(x.grad(), x) - dot(seed, result)) > 1e-4 * std::sqrt(x.size())) {
    throw std::runtime_error(NameOf(spec) + ": the gradient is wrong");
  }
  x.ClearGrad();
  const auto both = [=] {
    Backward(forward(), seed);
    x.ClearGrad();
  };
  return {both, input, 2 * (input + BytesOf(result)),
          input + (row.saves_indices ? 2 : 1) * BytesOf(result)};
}

Job PrepareSplit(const Spec& spec, const XTensor& keys) {
  const Segments bags = KeySplit(keys, spec.limit);
  const XTensor rebuilt = Expand(Range(spec.limit, keys.device(), DataType::Int32), bags);
  const std::vector<int64_t> first = bags.members(0).ToVector<int64_t>();
  if (ReduceMax(rebuilt - keys).Item<int32_t>() != 0 ||
      ReduceMin(rebuilt - keys).Item<int32_t>() != 0 ||
      !std::is_sorted(first.begin(), first.end())) {
    throw std::runtime_error(NameOf(spec) + ": the split is wrong");
  }
  // Keys are split only when something needs that, so this asks for it.
  const auto split = [keys, limit = spec.limit] {
    const DeferChecks defer;
    (void)detail::Bags::Of(KeySplit(keys, limit))->MembersOn(keys.device());
  };
  return {split, BytesOf(keys), 3 * BytesOf(keys), 2 * BytesOf(keys)};
}

}  // namespace

Job Prepare(const Spec& spec, Device device) {
  if (spec.job == "network") return PrepareNetworkPart(spec, device);
  if (spec.job == "everyday") return PrepareEveryday(spec, device);
  if (!spec.job.empty()) return PrepareWholeJob(spec, device);
  if (spec.family == "train") return PrepareTraining(spec, device);
  if (spec.family == "segments") return {[&spec] { Segments::FromLengths(spec.lengths); }};
  XTensor x = InputOf(spec, device);
  if (spec.limit == 0) x = Cast(x, spec.dtype);
  if (spec.family == "overhead") return {[y = x.set_requires_grad(true)] { (void)(y + y); }};
  Job job = spec.family == "split" ? PrepareSplit(spec, x) : PrepareReduction(spec, x);
  if constexpr (SHEAF_CUDA_BUILT) {
    if (device.is_cuda() && spec.dtype == DataType::Float32) job.run_cub = CubPeer(spec, x);
  }
  return job;
}

}  // namespace bench
