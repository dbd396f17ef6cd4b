// The rows of the whole jobs, and of the operations around reductions.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cases.h"

namespace bench {
namespace {

/// How many of `rows` keys fall in each bag, if bag k is drawn with the weight (k + 1)^-skew.
Lengths DrawKeys(int64_t rows, int64_t bags, double skew) {
  std::mt19937_64 random(rows + bags);
  Lengths lengths(bags);
  double rest = 0;
  for (int64_t k = 1; k <= bags; ++k) rest += std::pow(k, -skew);
  for (int64_t k = 1; k < bags; rest -= std::pow(k++, -skew)) {
    const double share = std::clamp(std::pow(k, -skew) / rest, 0.0, 1.0);
    const double mean = static_cast<double>(rows) * share;
    rows -= lengths[k - 1] =
        rows > 0 ? std::min(rows, std::poisson_distribution<int64_t>(mean)(random)) : 0;
  }
  lengths.back() = rows;
  std::shuffle(lengths.begin(), lengths.end(), random);
  return lengths;
}

Spec OverBags(const std::string& job, const std::string& operation, const std::string& layout,
              const Lengths& lengths, int64_t width) {
  const int64_t rows = job == "edges" ? std::ssize(lengths)
                                      : std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  return {.family = job,
          .operation = operation,
          .layout = layout,
          .shape = {rows, width},
          .lengths = lengths,
          .by_keys = job != "offsets",
          .gradient = job == "edges" || !CaseOf(operation).forward_only,
          .job = job};
}

/// An operation on about `n` elements, in rows of `length`.
Spec Around(const std::string& operation, const std::string& layout, int64_t n, int64_t length,
            int64_t count = 0) {
  const auto rows = [&](int64_t size) { return std::max<int64_t>(n / size, 1); };
  Lengths shape = {rows(length), length};
  if (operation == "swap-heads") shape = {rows(length * 8 * 128), 128, 8, length};
  if (operation == "max-apart") shape = {rows(length * 256), 256, length};
  if (operation == "product") shape = {rows(length * (count + 1)), length == 2 ? 2 : 1, length};
  return {.family = "around",
          .operation = operation,
          .layout = layout,
          .shape = shape,
          .gradient = true,
          .job = "around",
          .count = count};
}

void AddAround(int64_t n, std::vector<Spec>& all) {
  const auto add = [&](const std::string& operation, int64_t size, const Lengths& lengths,
                       int64_t count = 0) {
    for (const int64_t length : lengths)
      all.push_back(Around(operation, std::to_string(length), size, length, count));
  };
  for (const int64_t width : {16, 1024}) add("gather", n / 8, {width}, n / width);
  all.push_back(Around("gather", "few", n, 64, 4096));
  add("layer-norm", n, {64, 4096});
  add("softmax", n, {10, 4096});
  add("cross-entropy", n, {10, 32768});
  add("gelu", n, {10, 4096});
  add("power", n, {10, 4096});
  add("transpose", n, {8, 8192});
  add("swap-heads", n, {8, 128});
  add("concatenate", n / 2, {3, 1024});
  add("cumulative-sum", n, {32, 16384, n});
  add("sort", n / 4, {32, 1024, 65536});
  add("top-1", n, {64, 65536}, 1);
  add("top-8", n, {64, 65536}, 8);
  add("top-1000", n, {4096, 1 << 20}, 1000);
  add("max-apart", n, {8, 1024});
  all.push_back(Around("product", "2x2x2", n / 8, 2, 2));
  all.push_back(Around("product", "1x16x1", n / 2, 16, 1));
  all.push_back(Around("product", "1x16x16", n / 2, 16, 16));
}

void AddIndexing(int64_t n, std::vector<Spec>& all) {
  for (const std::string operation :
       {"gather-columns", "take-along", "scatter", "non-zero", "pad", "cumulative-logsumexp", "tan",
        "mod", "masked-mean", "masked-softmax"}) {
    Spec& spec = all.emplace_back(Around(operation, "256", n, 256));
    spec.family = "indexing";
    spec.gradient = operation != "non-zero";
  }
}

void AddBagwise(int64_t n, std::vector<Spec>& all) {
  const auto add = [&](const char* operation, const char* layout, int64_t width, int64_t bags) {
    all.push_back(Around(operation, layout, n, width, std::max<int64_t>(bags, 1)));
    all.back().family = "bagwise";
  };
  for (const char* operation : {"softmax-sum", "standardize"}) {
    add(operation, "short", 64, n / 64 / 20);
    add(operation, "long", 256, 16);
    add(operation, "one", 64, 1);
  }
  for (const char* operation : {"propagate", "edge-attention"}) {
    all.push_back(Around(operation, "graph", n / 4, 64, 15));
    all.back().family = "bagwise";
  }
  add("bag-product", "few", 256, 8);
  add("bag-product", "many", 64, n / 64 / 500);
}

}  // namespace

void AddWholeJobs(double scale, std::vector<Spec>& all) {
  const auto sized = [&](double n) { return static_cast<int64_t>(n * scale); };
  const auto add = [&](const char* job, const std::string& layout, const Lengths& lengths,
                       int64_t width) {
    for (const std::string& operation : ReductionsIn(kWhole))
      all.push_back(OverBags(job, operation, layout, lengths, width));
  };
  for (const auto& [layout, width] : kSegmentShapes)
    add("offsets", layout, DrawBags(layout, sized(0x1p27) / width), width);
  Lengths batch(256);
  std::ranges::generate(batch,
                        [random = std::mt19937_64(1)]() mutable { return 10 + random() % 41; });
  add("offsets", "batch", batch, 256);

  add("keys", "small", DrawKeys(10000, 3000, 0), 64);
  add("keys", "wide", DrawKeys(sized(2e6), sized(1e5), 0), 64);
  add("keys", "narrow", DrawKeys(sized(1e6), sized(1e5), 0), 8);
  add("keys", "scalars-in-few", DrawKeys(sized(0x1p25), 100, 0), 1);
  add("keys", "scalars-in-many", DrawKeys(sized(0x1p25), sized(1e6), 0), 1);
  add("keys", "zipf", DrawKeys(sized(2e6), sized(1e5), 1), 64);

  const Lengths degrees = DrawKeys(sized(2e6), sized(2e5), 0.7);
  for (const int64_t width : {16, 256}) {
    for (const std::string& operation : ReductionsIn(kEdges))
      all.push_back(OverBags("edges", operation, std::to_string(width), degrees, width));
  }
  AddAround(sized(0x1p26), all);
  AddIndexing(sized(0x1p25), all);
  AddBagwise(sized(0x1p25), all);
}

Spec RandomWholeJob(int turn, int64_t elements, int64_t width, std::mt19937_64& random) {
  const int64_t rows = std::max<int64_t>(elements / width, 16);
  const auto pick = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  if (turn % 4 == 0) {
    const char* const layout = pick(kSegmentShapes).first;
    return OverBags("offsets", pick(ReductionsIn(kWhole | kSweep)), layout, DrawBags(layout, rows),
                    width);
  }
  const double skew = pick(std::array{0.0, 0.5, 1.0});
  const Lengths lengths = DrawKeys(rows, LogUniform(2, static_cast<double>(rows), random), skew);
  if (turn % 4 == 1)
    return OverBags("keys", pick(ReductionsIn(kWhole | kSweep)),
                    "in" + std::to_string(lengths.size()), lengths, width);
  if (turn % 4 == 2)
    return OverBags("edges", pick(ReductionsIn(kEdges | kSweep)), "nodes",
                    DrawKeys(rows, rows / LogUniform(2, 16, random) + 1, skew), width);
  const std::string operation =
      pick(std::array{"gather", "layer-norm", "softmax", "cross-entropy", "transpose", "swap-heads",
                      "concatenate", "cumulative-sum", "sort", "top-8", "max-apart"});
  const int64_t length =
      LogUniform(8, std::sqrt(elements) * (operation == "swap-heads" ? 0.5 : 4), random);
  return Around(operation, "rows", elements, length, operation == "gather" ? elements / length : 8);
}

}  // namespace bench
