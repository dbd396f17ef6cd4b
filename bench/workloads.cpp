#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "cases.h"

namespace bench {
namespace {

void AddDense(int64_t n, std::vector<Spec>& all) {
  for (const std::string& operation : ReductionsIn(kDense)) {
    all.push_back({"dense", operation, "rows", {n / 16384, 16384}, 1});
    all.push_back({"dense", operation, "columns", {n / 16384, 16384}, 0});
    all.push_back({"dense", operation, "short-rows", {n / 10, 10}, 1});
    all.push_back({"dense", operation, "tall", {n / 10, 10}, 0});
    all.push_back({"dense", operation, "middle", {n / 1000000, 1000, 1000}, 1});
    all.push_back({"dense", operation, "all", {n}});
  }
}

void AddSegments(int64_t n, bool with_halves, std::vector<Spec>& all) {
  for (const auto& [layout, width] : kSegmentShapes) {
    Spec spec{"segment", "", layout, {n / width, width}};
    spec.lengths = DrawBags(layout, n / width);
    for (const std::string& operation : ReductionsIn(kSegment)) {
      for (const bool gradient : {false, true}) {
        spec.operation = operation;
        spec.gradient = gradient;
        all.push_back(spec);
      }
    }
    all.push_back({"segments", "make", layout, spec.shape, -1, spec.lengths});
    if (!with_halves) continue;
    for (const auto& [family, dtype] : {std::pair("float16", sheaf::DataType::Float16),
                                        std::pair("bfloat16", sheaf::DataType::BFloat16)}) {
      for (const std::string& operation : ReductionsIn(kSegment)) {
        all.push_back({.family = family,
                       .operation = operation,
                       .layout = layout,
                       .shape = spec.shape,
                       .lengths = spec.lengths,
                       .dtype = dtype});
      }
    }
  }
}

/// The workloads proper come first in `values`; the others show that no data is much slower.
void AddOrder(int64_t n, std::vector<Spec>& all) {
  const auto add = [&](Spec spec, std::vector<std::string> values) {
    values.insert(values.end(), {"equal", "two", "sorted", "tails"});
    for (const std::string& kind : values) {
      spec.values = kind;
      all.push_back(spec);
    }
  };
  for (const int64_t length : {32, 1024, 4096, 1 << 20}) {
    add({"mode", "mode", std::to_string(length), {n / 4 / length, length}, 1},
        {"labels", "fractions"});
  }
  add({"mode", "mode", "columns", {1024, n / 4 / 1024}, 0}, {"labels", "fractions"});
  for (const std::string& operation : ReductionsIn(kQuantile)) {
    add({"quantile", operation, "32", {n / 32, 32}, 1}, {"normal"});
    add({"quantile", operation, "4096", {n / 4096, 4096}, 1}, {"normal"});
    add({"quantile", operation, "columns", {n / 16, 16}, 0}, {"normal"});
    add({"quantile", operation, "all", {n}}, {"normal"});
  }
  for (const int64_t limit : {8, 256, 100000}) {
    add({.family = "split",
         .operation = "split",
         .layout = std::to_string(limit),
         .shape = {n},
         .limit = limit},
        {"normal"});
  }
}

/// Lengths on both sides of where other libraries change their algorithm, and bags from KeySplit.
void AddOrderSwitches(int64_t n, std::vector<Spec>& all) {
  for (const int64_t rows : {65535, 65536, 65537}) {
    all.push_back({.family = "switches",
                   .operation = "mode",
                   .layout = std::to_string(rows) + "x50",
                   .shape = {rows, 50},
                   .dim = 1,
                   .values = "labels"});
  }
  for (const int64_t length : {1024, 1025, 1026, 2048, 2049, 2050}) {
    all.push_back({.family = "switches",
                   .operation = "mode",
                   .layout = std::to_string(length),
                   .shape = {n / length, length},
                   .dim = 1,
                   .values = "labels"});
  }
  for (const std::string kind : {"lognormal", "slides"}) {
    for (const bool by_keys : {false, true}) {
      all.push_back({"switches",
                     "median",
                     kind + (by_keys ? "-keys" : ""),
                     {n / 64, 64},
                     -1,
                     DrawBags(kind, n / 64),
                     by_keys});
    }
  }
}

void AddTraining(int64_t slide_rows, bool is_cuda, std::vector<Spec>& all) {
  const auto add = [&](const char* operation, const char* layout, const Lengths& lengths,
                       const Lengths& layers) {
    const int64_t rows = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
    all.push_back({.family = "train",
                   .operation = operation,
                   .layout = layout,
                   .shape = {rows, layers[0]},
                   .lengths = lengths,
                   .layers = layers});
  };
  for (const char* operation : {"step", "by-hand"}) {
    add(operation, "molecule", {5}, {166, 256, 128, 64, 64});
    add(operation, "batch", DrawBags("lognormal", 2048), {166, 256, 128, 64, 64});
    add(operation, "slide", {slide_rows}, {1024, 512, 256});
  }
  if (is_cuda) add("mixed", "slide", {slide_rows}, {1024, 512, 256});
}

}  // namespace

Lengths DrawBags(const std::string& kind, int64_t rows) {
  std::mt19937_64 random(rows);
  Lengths lengths;
  if (kind == "slides") {
    for (int k = 0; k < 16; ++k) lengths.push_back(rows * (15 + 9 * (k * 7 % 16)) / 1320);
    lengths[0] += rows - std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
    return lengths;
  }
  std::lognormal_distribution<double> lognormal(3, 1.2);
  for (int64_t left = kind == "skewed" ? rows - rows / 2 : rows; left > 0; left -= lengths.back()) {
    const double length = kind == "lognormal" || kind == "scalars"
                              ? std::ceil(lognormal(random))
                              : static_cast<double>(1 + random() % 8);
    lengths.push_back(std::min(left, static_cast<int64_t>(length)));
  }
  if (kind == "skewed") lengths.insert(lengths.begin() + std::ssize(lengths) / 2, rows / 2);
  return lengths;
}

int64_t LogUniform(double low, double high, std::mt19937_64& random) {
  const double fraction = static_cast<double>(random() >> 11) * 0x1p-53;
  return static_cast<int64_t>(low * std::pow(high / low, fraction));
}

std::string NameOf(const Spec& spec) {
  return spec.family + "/" + spec.operation + (spec.gradient ? "+grad/" : "/") + spec.layout +
         (spec.values == "normal" ? "" : "/" + spec.values);
}

std::vector<Spec> Workloads(sheaf::Device device, double scale) {
  const auto sized = [&](double n) {
    return static_cast<int64_t>(n * scale / (device.is_cuda() ? 1 : 8));
  };
  std::vector<Spec> all;
  AddDense(sized(0x1p28), all);
  AddSegments(sized(0x1p27), device.is_cuda(), all);
  AddOrder(sized(0x1p26), all);
  AddOrderSwitches(sized(0x1p24), all);
  AddWholeJobs(scale / (device.is_cuda() ? 1 : 8), all);
  AddNetworkParts(scale / (device.is_cuda() ? 1 : 8), all);
  AddEveryday(scale / (device.is_cuda() ? 1 : 8), all);
  if (!device.is_cuda())
    std::erase_if(all, [](const Spec& spec) { return spec.dtype != sheaf::DataType::Float32; });
  AddTraining(sized(50000), device.is_cuda(), all);
  all.push_back({"overhead", "add", "4x4", {4, 4}});
  return all;
}

std::vector<Spec> RandomSweep(sheaf::Device device) {
  std::mt19937_64 random(1);
  const auto pick = [&]<class T>(const std::vector<T>& choices) {
    return choices[random() % choices.size()];
  };
  const auto log_uniform = [&](double low, double high) { return LogUniform(low, high, random); };
  const Lengths widths = {1, 1, 2, 3, 10, 16, 33, 64, 166, 230, 512};
  std::vector<Spec> all(200);
  for (size_t i = 0; i < all.size(); ++i) {
    Spec& spec = all[i];
    spec.family = "sweep";
    const int64_t width = pick(widths);
    const int64_t rows =
        std::max<int64_t>(2, log_uniform(1e3, device.is_cuda() ? 1e8 : 1e7) / width);
    spec.offset = random() % 4 == 0 ? 1 : 0;
    if (i % 2 == 0) {
      spec.operation = pick(ReductionsIn(kDense | kSweep));
      const int64_t length = log_uniform(2, static_cast<double>(rows));
      spec.shape = {std::max<int64_t>(1, rows / length), length, width};
      spec.dim = 1;
    } else {
      spec.operation = pick(ReductionsIn(kSegment | kSweep));
      spec.layout = pick(std::vector<std::string>{"tiny", "lognormal", "slides", "skewed"});
      spec.shape = {rows, width};
      spec.lengths = DrawBags(spec.layout, rows);
      spec.by_keys = random() % 3 == 0;
      spec.gradient = random() % 2 == 0;
      spec.layout += spec.by_keys ? "-keys-" : "-";
    }
  }
  for (int turn = 0; turn < 80; ++turn) {
    const int64_t elements = log_uniform(1e4, device.is_cuda() ? 1e8 : 1e7);
    Spec& spec = all.emplace_back(RandomWholeJob(turn, elements, pick(widths), random));
    spec.family = "sweep-" + spec.job;
    spec.layout += "-";
  }
  for (size_t i = 0; i < all.size(); ++i) {
    Spec& spec = all[i];
    for (const int64_t length : spec.shape) spec.layout += std::to_string(length) + "x";
    spec.layout.back() = spec.offset == 0 ? '#' : '@';
    spec.layout += std::to_string(i);
  }
  return all;
}

}  // namespace bench
