// The rows for attention, other layers, grouping by ids and skipping NaN, and what Sheaf runs.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "cases.h"
#include "sheaf/tensor/state.h"

namespace bench {
namespace {

using namespace sheaf;
using detail::BytesOf;

int64_t Total(const Lengths& lengths) { return std::reduce(lengths.begin(), lengths.end()); }

Job PrepareAttention(const Spec& spec, Device device) {
  Generator generator(1);
  const int64_t bags = std::ssize(spec.lengths);
  const Shape keys(spec.shape);
  const Shape queries = spec.count > 0 ? Shape{bags * spec.count, keys[1], keys[2]} : keys;
  const XTensor lengths = FromVector(spec.lengths, {bags}, device);
  const Segments few = Segments::FromLengths(Lengths(bags, spec.count));
  return JobFor(
      spec,
      {Normal(queries, generator, device, spec.dtype), Normal(keys, generator, device, spec.dtype),
       Normal(keys, generator, device, spec.dtype)},
      0, [=](const Tensors& in) {
        const Segments of_keys = Segments::FromLengths(lengths, keys[0]);
        return Attention(in[0], in[1], in[2], few.rows() > 0 ? few : of_keys, {of_keys});
      });
}

/// Times `call(layer, x)`, with the gradients of the input and of the parameters.
template <class M, class Call>
Job PrepareLayer(const Spec& spec, Device device, const M& layer, const Call& call) {
  Generator generator(2);
  layer.MoveTo(device);
  const M wide = Clone(layer);
  wide.CastTo(DataType::Float64);
  const XTensor x = Normal(spec.shape, generator, device).set_requires_grad(true);
  const XTensor seed = Normal(call(layer, x).shape(), generator, device);
  const auto run = [=](const M& own, const XTensor& input) {
    Tensors inputs = own.parameters();
    inputs.push_back(input);
    return Gradients(call(own, input), inputs, {.seed = Cast(seed, input.dtype())});
  };
  const Tensors found = run(layer, x);
  const Tensors wanted = run(wide, Cast(x, DataType::Float64));
  for (size_t i = 0; i < found.size(); ++i) {
    const XTensor error = ReduceMax(Abs(Cast(found[i], DataType::Float64) - wanted[i]));
    if (!(error <= 1e-4 * ReduceMax(Abs(wanted[i]))).Item<bool>())
      throw std::runtime_error(NameOf(spec) + ": a gradient is wrong");
  }
  return {[=] { run(layer, x); }};
}

Job PrepareLayer(const Spec& spec, Device device) {
  const int64_t width = spec.shape[1];
  if (spec.operation == "rms-norm") {
    return PrepareLayer(spec, device, nn::RmsNorm(width),
                        [](const nn::RmsNorm& norm, const XTensor& x) { return norm(x); });
  }
  Generator generator(1);
  return PrepareLayer(
      spec, device, nn::Gru(width, width, generator),
      [lengths = FromVector(spec.lengths, device)](const nn::Gru& gru, const XTensor& x) {
        return gru(x, Segments::FromLengths(lengths, x.dim(0)));
      });
}

/// Ids of `count` kinds, which are spread over 64 bits unless they are dense.
Job PrepareGroupBy(const Spec& spec, Device device) {
  Generator generator(1);
  const XTensor kinds =
      Cast(Uniform(spec.shape, generator, device, DataType::Float64) * spec.count, DataType::Int64);
  const XTensor ids = spec.layout == "dense" ? kinds : kinds * int64_t{0x61c8864680b583eb};
  const auto [keys, bags] = GroupBy(ids);
  if (ReduceMax(NotEqual(Gather(keys, BagOfRows(bags, device)), ids)).Item<bool>() ||
      ReduceMax(LessOrEqual(Slice(keys, 1, keys.size()), Slice(keys, 0, -1))).Item<bool>())
    throw std::runtime_error(NameOf(spec) + ": the groups are wrong");
  return {[=] { (void)BagOfRows(GroupBy(ids).bags, device); }, BytesOf(ids), 2 * BytesOf(ids),
          BytesOf(ids)};
}

Job PrepareSelectBags(const Spec& spec, Device device) {
  const Segments bags = Segments::FromLengths(spec.lengths);
  const XTensor which = Mod(Range(spec.count, device) * 7919, bags.size());
  const auto [rows, batch] = SelectBags(bags, which);
  if (ReduceMax(NotEqual(Gather(BagOfRows(bags, device), rows), Expand(which, batch))).Item<bool>())
    throw std::runtime_error(NameOf(spec) + ": the rows are wrong");
  return {[=] { SelectBags(bags, which); }};
}

/// A training step of LeNet-5.
Job PrepareLeNet(const Spec& spec, Device device) {
  Generator generator(1);
  const auto shrink = [](const XTensor& x) { return MaxPool2d(Rectify(x), 2); };
  const nn::Sequential model{nn::Conv2d(1, 6, 5, generator, {.padding = 2}),
                             shrink,
                             nn::Conv2d(6, 16, 5, generator),
                             shrink,
                             [](const XTensor& x) {
                               return Reshape(x, {x.dim(0), -1});
                             },
                             nn::Linear(400, 120, generator),
                             Rectify,
                             nn::Linear(120, 84, generator),
                             Rectify,
                             nn::Linear(84, 10, generator)};
  model.MoveTo(device);
  const XTensor labels = Mod(Range(spec.shape[0], device), 10);
  return StepsFor(spec, model.parameters(), [=, x = InputOf(spec, device)] {
    const DeferChecks defer;
    return nn::CrossEntropyWithLogits(model(x), labels);
  });
}

/// One element in ten is NaN. A mask takes other kernels, and so checks these.
Job PrepareSkipping(const Spec& spec, Device device) {
  Generator generator(2);
  const XTensor x = InputOf(spec, device);
  const XTensor mask = Less(Uniform(x.shape(), generator, device), 0.9);
  const XTensor holed = Where(mask, x, std::nan(""));
  const Segments bags = Segments::FromLengths(spec.lengths);
  const auto reduce = [bags, &row = CaseOf(spec.operation), dim = spec.dim](
                          const XTensor& in, const ReduceOptions& options) {
    return dim < 0 ? row.reduce(in, bags, options) : row.reduce(in, dim, options);
  };
  const XTensor wanted = reduce(x, {.empty = 0, .mask = mask});
  const XTensor error = Abs(reduce(holed, {.empty = 0, .skip_nan = true}) - wanted);
  if (!(ReduceMax(error).Item<float>() <= 1e-4 * ReduceMax(Abs(wanted)).Item<float>()))
    throw std::runtime_error(NameOf(spec) + ": the result is wrong");
  return {.run = [=] { (void)reduce(holed, {.skip_nan = true}); },
          .input_bytes = BytesOf(x),
          .least_bytes = BytesOf(x) + BytesOf(wanted),
          .kept_bytes = BytesOf(wanted),
          .run_plain = [=] { (void)reduce(x, {}); }};
}

}  // namespace

void AddNetworkParts(double scale, std::vector<Spec>& all) {
  const auto sized = [&](double n) {
    return std::max<int64_t>(1, static_cast<int64_t>(n * scale));
  };
  const auto add = [&](Spec spec) {
    spec.job = "network";
    all.push_back(spec);
  };
  Lengths many(sized(2000));
  std::ranges::generate(
      many, [random = std::mt19937_64(1), draw = std::lognormal_distribution(3.0, 0.9)]() mutable {
        return static_cast<int64_t>(std::ceil(draw(random)));
      });
  const Lengths slides = {sized(7000), sized(20000), sized(3000), sized(11000)};
  for (const auto& [operation, dtype] :
       {std::pair("float32", DataType::Float32), std::pair("bfloat16", DataType::BFloat16)}) {
    for (const auto& [layout, lengths, queries] :
         {std::tuple("short", many, 0), {"long", slides, 0}, {"4-queries", slides, 4}}) {
      add({.family = "attention",
           .operation = operation,
           .layout = layout,
           .shape = {Total(lengths), 8, 64},
           .lengths = lengths,
           .gradient = true,
           .dtype = dtype,
           .count = queries});
    }
  }

  for (const auto& [layout, ids, kinds] : {std::tuple("small", int64_t{10000}, int64_t{3000}),
                                           {"few", sized(0x1p24), 100},
                                           {"many", sized(0x1p24), sized(1e6)},
                                           {"distinct", sized(0x1p24), int64_t{1} << 40},
                                           {"dense", sized(0x1p24), sized(1e6)}})
    add({.family = "group",
         .operation = "group-by",
         .layout = layout,
         .shape = {ids},
         .count = kinds});
  add({.family = "group",
       .operation = "select-bags",
       .layout = "256",
       .lengths = many,
       .count = 256});

  for (const auto& [layout, bags, width] : {std::tuple("small", int64_t{16}, 32),
                                            {"batch", sized(256), 128},
                                            {"many", sized(8000), 64},
                                            {"wide", sized(128), 512}}) {
    const Lengths lengths = DrawBags("lognormal", 40 * bags);
    add({.family = "layer",
         .operation = "gru",
         .layout = layout,
         .shape = {Total(lengths), width},
         .lengths = lengths,
         .gradient = true});
  }
  for (const auto& [layout, rows, width] : {std::tuple("small", int64_t{256}, 64),
                                            {"narrow", sized(0x1p19), 128},
                                            {"wide", sized(0x1p14), 4096}})
    add({.family = "layer",
         .operation = "rms-norm",
         .layout = layout,
         .shape = {rows, width},
         .gradient = true});

  for (const int64_t batch : {16, 128})
    add({"lenet", "step", std::to_string(batch), {batch, 1, 28, 28}});

  const int64_t n = sized(0x1p27);
  for (const std::string& operation : ReductionsIn(kSkipNan)) {
    add({"skip-nan", operation, "rows", {n / 4096 + 1, 4096}, 1});
    for (const auto& [layout, width] : {std::pair("lognormal", 128), {"scalars", 1}})
      add({"skip-nan", operation, layout, {n / width, width}, -1, DrawBags(layout, n / width)});
  }
}

Job PrepareNetworkPart(const Spec& spec, Device device) {
  if (spec.family == "attention") return PrepareAttention(spec, device);
  if (spec.family == "layer") return PrepareLayer(spec, device);
  if (spec.operation == "group-by") return PrepareGroupBy(spec, device);
  if (spec.operation == "select-bags") return PrepareSelectBags(spec, device);
  return spec.family == "lenet" ? PrepareLeNet(spec, device) : PrepareSkipping(spec, device);
}

}  // namespace bench
