// The shapes and bags of each family's problems.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "table/problem.h"

namespace sheaf::test {
namespace {

using Lengths = std::vector<int64_t>;

Problem On(const std::vector<Shape>& shapes, Grouping over = {}) {
  Problem problem{{}, std::move(over)};
  for (const Shape& shape : shapes) problem.inputs.push_back({shape});
  return problem;
}

int64_t Total(const Lengths& lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
}

/// Consecutive bags, or for lists and keys bags whose rows are shuffled.
BagLists Partition(const Lengths& lengths, BagLists::Maker maker) {
  std::vector<int64_t> rows(Total(lengths));
  std::iota(rows.begin(), rows.end(), 0);
  std::mt19937_64 random(rows.size());
  if (maker >= BagLists::Lists) std::shuffle(rows.begin(), rows.end(), random);
  BagLists bags{maker, {}};
  auto next = rows.begin();
  for (const int64_t length : lengths) {
    std::vector<int64_t>& list = bags.lists.emplace_back(next, next + length);
    if (maker == BagLists::Keys) std::sort(list.begin(), list.end());
    next += length;
  }
  return bags;
}

Lengths Tiny(int64_t bags, int64_t shortest = 0) {
  std::mt19937_64 random(bags);
  Lengths lengths(bags);
  for (int64_t& length : lengths) length = shortest + static_cast<int64_t>(random() % 8);
  return lengths;
}

Lengths Lognormal(int64_t bags) {
  std::mt19937_64 random(bags);
  std::lognormal_distribution<double> draw(3, 1.2);
  Lengths lengths(bags);
  for (int64_t& length : lengths) length = static_cast<int64_t>(draw(random));
  return lengths;
}

Lengths Skewed(int64_t bags, int64_t longest) {
  Lengths lengths = Tiny(bags);
  lengths[bags / 3] = longest;
  return lengths;
}

/// For teams and for matrices: few bags and many, and some that are cut.
std::vector<Lengths> TeamLengths() {
  return {{0, 0},        {70}, {3, 0, 1, 2}, {64, 65, 0, 257}, Tiny(300), Skewed(300, 1100),
          {9000, 0, 513}};
}

Shape RowsOf(const Lengths& lengths, const Shape& row) {
  std::vector<int64_t> dims = {Total(lengths)};
  dims.insert(dims.end(), row.begin(), row.end());
  return dims;
}

void AddDense(std::vector<Problem>& all) {
  for (const int64_t length :
       {0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 257}) {
    for (const int64_t inner : {1, 3, 4, 16, 17}) all.push_back(On({{3, length, inner}}, 1));
  }
  for (const int64_t length :
       {511, 513, 1023, 1024, 1025, 2047, 2048, 2049, 4096, 4097, 8193, 20000}) {
    all.push_back(On({{2, length}}, -1));
  }
  for (const int64_t inner : {2, 5, 8, 10, 15, 31, 32, 33, 36, 63, 64, 65, 130, 166}) {
    all.push_back(On({{30000 / inner, inner}}, 0));
  }
  for (const Problem& problem : {On({Shape()}),
                                 On({{0}}),
                                 On({{5, 0}}, 0),
                                 On({{150001}}),
                                 On({{7, 11, 3}}),
                                 On({{1500, 10}}, 1),
                                 On({{5000, 1}}, 1),
                                 On({{130, 100}}, 1),
                                 On({{19, 300}}, 1),
                                 On({{3, 1023}}, 0),
                                 On({{9, 1028}}, 0),
                                 On({{2, 17000}}, 0),
                                 On({{2, 600, 36}}, 1),
                                 On({{400, 5, 3}}, 1),
                                 On({{3, 8191}}, 1),
                                 On({{2, 3001, 3}}, 1),
                                 On({{2, 140, 255}}, 1),
                                 On({{131, 256}}, 0),
                                 On({{131, 257}}, 0),
                                 On({{4, 5, 6}}, Dims{0, 1}),
                                 On({{4, 5, 6}}, Dims{-1, 0}),
                                 On({{3, 4, 5, 6}}, Dims{1, 3}),
                                 On({{2, 0, 3}}, Dims{0, 2}),
                                 On({{2, 3, 0}}, Dims{0, 2})}) {
    all.push_back(problem);
  }
}

void AddPartitions(std::vector<Problem>& all) {
  const std::vector<std::pair<Lengths, std::vector<int64_t>>> sweeps = {
      {{}, {1, 4}},
      {{0, 0}, {1, 4}},
      {{0, 2, 0, 0, 1, 0}, {0, 1, 3, 16, 1030}},
      {{31, 32, 33, 0, 63, 64, 65, 127, 128, 129, 255, 256, 257}, {1, 2, 4, 17, 32}},
      {{1023, 1024, 1025, 0, 2047, 2049, 4096, 4097, 1}, {1, 3}},
      {Tiny(300), {1, 10, 64}},
      {Tiny(4500, 1), {1}},
      {Lognormal(300), {1, 4}},
      {Lognormal(700), {1}},
      {Lognormal(12), {128, 230}},
      {Skewed(40, 5000), {2, 8}},
      {{7001, 0, 5, 40, 12000}, {3, 18}},
      {Skewed(100, 70000), {1}}};
  int turn = 0;
  for (const auto& [lengths, widths] : sweeps) {
    for (const int64_t width : widths) {
      const Shape shape = width == 1 ? Shape{Total(lengths)} : Shape{Total(lengths), width};
      ++turn;
      all.push_back(
          On({shape}, Partition(lengths, turn % 2 ? BagLists::Lengths : BagLists::Offsets)));
      const bool by_keys = turn % 3 != 0 && !lengths.empty();
      all.push_back(On({shape}, Partition(lengths, by_keys ? BagLists::Keys : BagLists::Lists)));
    }
  }
  // Narrow rows by keys, of which there are too many to split.
  Lengths many = Lognormal(2500);
  many[7] = 0;
  all.push_back(On({{Total(many)}}, Partition(many, BagLists::Keys)));
  all.push_back(On({{33000, 3}}, Partition({20000, 0, 12999, 1}, BagLists::Keys)));
  all.push_back(On({{6, 2, 4}}, Partition({1, 0, 5}, BagLists::Lengths)));
}

void AddOverlaps(std::vector<Problem>& all) {
  all.push_back(On({{5, 3}}, BagLists{BagLists::Lists, {{0, 1, 0}, {}, {4, 1}}, false}));
  all.push_back(On({{3}}, BagLists{BagLists::Lists, {{2, 2}, {0}}, false}));
  all.push_back(On({{2, 4}}, BagLists{BagLists::Lists, {{}, {}}, false}));
  BagLists bags = Partition(Lognormal(30), BagLists::Lists);
  for (auto& list : bags.lists) {
    for (int64_t& row : list) row %= 90;
  }
  bags.is_partition = false;
  all.push_back(On({{100, 20}}, bags));
  all.push_back(On({{2, 3}}, BagLists{BagLists::Edges, {}, false}));
  // A long bag, and a row that is in hundreds of bags and often twice.
  bags = Partition(Skewed(400, 700), BagLists::Edges);
  for (auto& list : bags.lists) {
    for (int64_t& row : list) row = row % 3 == 0 ? 5 : row % 290;
  }
  bags.is_partition = false;
  for (const Shape& shape : {Shape{300}, Shape{300, 3}, Shape{300, 2, 8}})
    all.push_back(On({shape}, bags));
}

}  // namespace

std::vector<Problem> UnaryProblems() {
  std::vector<Problem> all = {On({Shape()}), On({{3, 0}}), On({{5, 7, 4}})};
  for (const int64_t size : {1, 3, 4, 7, 8, 15, 16, 17, 33, 1023, 1024, 2052, 16385, 70000}) {
    all.push_back(On({{size}}));
  }
  return all;
}

std::vector<Problem> SameShapeProblems() {
  std::vector<Problem> all = UnaryProblems();
  for (Problem& problem : all) problem.inputs.push_back(problem.inputs[0]);
  return all;
}

std::vector<Problem> BroadcastProblems() {
  std::vector<Problem> all = SameShapeProblems();
  const std::vector<std::pair<Shape, Shape>> pairs = {{{5, 8}, {8}},
                                                      {{5, 17}, {17}},
                                                      {{9, 12}, {9, 1}},
                                                      {{33, 1}, {1, 20}},
                                                      {{7}, Shape()},
                                                      {{4, 3, 8}, {3, 1}},
                                                      {{4, 3, 8}, {4, 1, 8}},
                                                      {{2, 1, 4, 1}, {3, 1, 5}},
                                                      {{2, 3, 2, 3, 2}, {2, 1, 2, 1, 2}},
                                                      {{0, 3}, {1, 3}},
                                                      {{1, 1}, {3}},
                                                      {{7000, 10}, {10}},
                                                      {{3, 20000}, {3, 1}}};
  for (const auto& [a, b] : pairs) all.insert(all.end(), {On({a, b}), On({b, a})});
  return all;
}

std::vector<Problem> PartitionProblems() {
  std::vector<Problem> all;
  AddDense(all);
  AddPartitions(all);
  return all;
}

std::vector<Problem> ReductionProblems() {
  std::vector<Problem> all = PartitionProblems();
  AddOverlaps(all);
  return all;
}

std::vector<Problem> ShortProblems() {
  std::vector<Problem> all = ReductionProblems();
  std::erase_if(all, [](const Problem& problem) {
    const std::vector<Slice> slices = SlicesOf(problem).all;
    return std::any_of(slices.begin(), slices.end(),
                       [](const Slice& slice) { return slice.positions.size() > 33; });
  });
  return all;
}

std::vector<Problem> BlockProblems() {
  return {On({{2, 3, 1}}),    On({{3, 4, 2}}),    On({{2, 5, 8}}),   On({{4, 3, 0}}),
          On({{5, 3, 7}}),    On({{40, 50, 36}}), On({{2, 3, 700}}), On({{2, 300, 3}}),
          On({{2, 3, 8200}}), On({{2, 3, 4099}})};
}

std::vector<Problem> PoolingProblems() {
  std::vector<Problem> all = {
      On({{5, 3}}, BagLists{BagLists::Lists, {{0, 1, 0}, {}, {4, 1}}, false})};
  for (const Lengths& lengths : {Lengths{0, 0}, Lengths{1, 0, 2, 5}, Tiny(50), Skewed(9, 2000)}) {
    for (const auto maker : {BagLists::Lengths, BagLists::Keys})
      all.push_back(On({{Total(lengths), 3}}, Partition(lengths, maker)));
  }
  all.push_back(On({{Total(Lognormal(600)), 3}}, Partition(Lognormal(600), BagLists::Lengths)));
  return all;
}

std::vector<Problem> BatchedProblems(bool transpose_both) {
  std::vector<Problem> all;
  for (auto [a, b] : std::vector<std::pair<Lengths, Lengths>>{{{2, 3, 4}, {2, 4, 5}},
                                                              {{2, 3, 4}, {4, 5}},
                                                              {{3, 4}, {2, 4, 5}},
                                                              {{2, 1, 3, 4}, {3, 4, 2}},
                                                              {{0, 3, 4}, {0, 4, 5}},
                                                              {{2, 3, 0}, {2, 0, 5}},
                                                              {{300, 7, 9}, {300, 9, 5}},
                                                              {{900, 2, 2}, {900, 2, 2}},
                                                              {{70, 1, 16}, {70, 16, 1}},
                                                              {{3, 70, 90}, {3, 90, 80}}}) {
    if (transpose_both) {
      std::swap(a.end()[-1], a.end()[-2]);
      std::swap(b.end()[-1], b.end()[-2]);
    }
    all.push_back(On({a, b}));
  }
  return all;
}

std::vector<Problem> WeightedProblems() {
  // Weights that broadcast along each set of dimensions in turn, so every pattern meets many
  // shapes.
  std::vector<Problem> all;
  unsigned pattern = 0;
  const auto add = [&](Problem problem, unsigned broadcast) {
    const Shape shape = problem.inputs[0].shape;
    std::vector<int64_t> dims(shape.begin(), shape.end());
    for (int dim = 0; dim < shape.order(); ++dim) dims[dim] = broadcast >> dim & 1 ? 1 : dims[dim];
    problem.inputs.push_back({dims});
    all.push_back(problem);
  };
  for (const Problem& problem : ReductionProblems()) add(problem, pattern++ % 7);
  for (unsigned broadcast = 0; broadcast < 16; ++broadcast) {
    add(On({{2, 40, 3, 4}}, 1), broadcast);
    add(On({{300, 2, 3, 8}}, Partition({7, 0, 293}, BagLists::Keys)), broadcast);
  }
  add(On({{50, 4, 300}}, Partition({45, 5}, BagLists::Lengths)), 4);
  add(On({{5000}}, Partition({4500, 500}, BagLists::Lengths)), 0);
  return all;
}

std::vector<Problem> EdgeProblems() {
  std::vector<Problem> all;
  AddOverlaps(all);
  all.push_back(On({{3000, 3, 40}}, Partition({2950, 0, 50}, BagLists::Lists)));
  for (size_t i = 0, count = all.size(); i < count; ++i) {
    const Shape shape = all[i].inputs[0].shape;
    const int64_t edges = std::ssize(std::get<BagLists>(all[i].over).InOrderGiven());
    if (shape.order() > 1) all.push_back(On({shape, {edges, shape[1]}}, all[i].over));
    all[i].inputs.push_back({{edges}});
  }
  return all;
}

std::vector<Problem> ScoredProblems() {
  std::vector<Problem> all = {On({{3, 40, 8}, {40}}, 1),
                              On({{3, 700, 5}, {3, 700}}, 1),
                              On({{2, 9, 2, 4}, {1, 9, 2}}, 1),
                              On({{6, 5, 12}, {6, 5}}, Dims{0, 1}),
                              On({{4, 3, 5}, {4, 3, 5}}, Dims{0, 2}),
                              On({{50}, {50}}),
                              On({{20000, 4}, {20000}}, 0)};
  // The shapes of a row and of its scores.
  const std::vector<std::pair<Shape, Shape>> rows = {{{7}, {}},     {{64}, {1}},    {{3}, {3}},
                                                     {{2, 4}, {2}}, {{3, 37}, {3}}, {{1, 40}, {4}},
                                                     {{1, 3}, {2}}, {{1, 1}, {3}}};
  for (const Lengths& lengths : TeamLengths()) {
    for (const auto& [row, scores] : rows) {
      if (Total(lengths) * row.size() * scores.size() > 120000) continue;
      all.push_back(On({RowsOf(lengths, row), RowsOf(lengths, scores)},
                       Partition(lengths, all.size() % 3 ? BagLists::Keys : BagLists::Lengths)));
    }
  }
  return all;
}

std::vector<Problem> StandardizeProblems() {
  std::vector<Problem> all = {On({{5, 33}}, 1),
                              On({{5, 33}, {33}, {33}}, -1),
                              On({{5, 33}, {5, 1}, {33}}, 1),
                              On({{3, 40, 8}, {8}, {1}, {1, 1, 8}}, 1),
                              On({{4, 3, 5}, {3, 1}, {3, 1}}, Dims{0, 2}),
                              On({{0, 4}, {4}, {4}}, 0),
                              On({{20000, 4}, {4}, {4}}, 0),
                              On({{70001}})};
  for (const Lengths& lengths : TeamLengths()) {
    for (const Shape& row : {Shape(), Shape{7}, Shape{2, 4}, Shape{44}, Shape{1030}}) {
      if (Total(lengths) * row.size() > 120000) continue;
      std::vector<Shape> shapes(1 + all.size() % 4, row);
      shapes[0] = RowsOf(lengths, row);
      all.push_back(
          On(shapes, Partition(lengths, all.size() % 3 ? BagLists::Keys : BagLists::Lengths)));
    }
  }
  return all;
}

std::vector<Problem> BagProductProblems() {
  std::vector<Problem> all;
  for (const Lengths& lengths : TeamLengths()) {
    for (const auto& [depth, columns] : {std::pair(1, 3), {8, 4}, {67, 70}, {132, 68}, {0, 2}}) {
      if ((Total(lengths) + 20 * std::ssize(lengths)) * depth * columns > 6000000) continue;
      all.push_back(On({{Total(lengths), depth}, {std::ssize(lengths), depth, columns}},
                       Partition(lengths, all.size() % 3 ? BagLists::Keys : BagLists::Lengths)));
    }
  }
  return all;
}

std::vector<Problem> SortProblems() {
  std::vector<Problem> all = PartitionProblems();
  const Lengths lengths = {32,   33,   64,   65,   128, 129,   256,  257,
                           1024, 1025, 4096, 4097, 0,   32768, 32769};
  for (int data = 1; data < static_cast<int>(Data::Count); ++data) {
    for (Problem problem :
         {On({{Total(lengths)}}, Partition(lengths, data % 2 ? BagLists::Lengths : BagLists::Keys)),
          On({{131072 + data % 3}}), On({{4100, 3}}, 0)}) {
      problem.data = static_cast<Data>(data);
      all.push_back(problem);
    }
  }
  all.push_back(On({{33000, 2}}, 0));
  return all;
}

std::vector<Problem> OrderProblems() {
  std::vector<Problem> all = SortProblems();
  AddOverlaps(all);
  return all;
}

std::vector<Problem> WeightedOrderProblems() {
  std::vector<Problem> all = OrderProblems();
  for (size_t i = 0; i < all.size(); ++i) {
    std::vector<int64_t> dims(all[i].inputs[0].shape.begin(), all[i].inputs[0].shape.end());
    if (dims.size() > 1 && i % 3 == 0) dims.back() = 1;
    // A quantile is a step function of its weights.
    all[i].inputs.push_back({.shape = dims, .has_gradient = false});
  }
  return all;
}

std::vector<Problem> OwnQuantileProblems() {
  std::vector<Problem> all = ReductionProblems();
  for (size_t i = 0; i < all.size(); ++i) {
    const Shape result = SlicesOf(all[i]).shape;
    all[i].inputs.push_back({result.order() > 1 && i % 2 == 0 ? Shape{result[0]} : result});
    // Its gradient jumps where it meets an element, as evenly spaced ones do.
    all[i].inputs.back().has_gradient = false;
  }
  return all;
}

std::vector<Problem> ExpandProblems() {
  std::vector<Problem> all;
  AddPartitions(all);
  for (Problem& problem : all) {
    Shape& shape = problem.inputs[0].shape;
    shape = SlicesOf(problem).shape;
  }
  return all;
}

std::vector<Problem> GatherProblems() {
  std::vector<Problem> all;
  const std::vector<std::pair<Shape, Shape>> pairs = {
      {{5}, {9}},    {{5, 3}, {2, 4}}, {{4, 2, 4}, Shape()}, {{6, 64}, {700}}, {{3, 7}, {0}},
      {{0, 2}, {0}}, {{4, 0}, {3}},    {{1000, 7}, {9500}},  {{900, 5}, {100}}};
  for (const auto& [shape, indices] : pairs) {
    std::mt19937_64 random(indices.size());
    Array rows{indices, std::vector<double>(indices.size()),
               all.size() % 2 ? DataType::Int32 : DataType::Int64};
    for (double& row : rows.values) row = static_cast<double>(random() % shape[0]);
    all.push_back({{{shape}, rows}});
  }
  return all;
}

std::vector<Problem> ProductProblems(bool transpose_a, bool transpose_b, bool bias) {
  std::vector<Problem> all;
  for (const Lengths& sizes : std::vector<Lengths>{{1, 1, 1},
                                                   {2, 3, 4},
                                                   {0, 3, 2},
                                                   {2, 0, 3},
                                                   {3, 2, 0},
                                                   {5, 166, 65},
                                                   {17, 33, 1},
                                                   {1, 70, 31},
                                                   {8, 300, 40},
                                                   {9, 5, 130},
                                                   {290, 210, 280},
                                                   {516, 76, 132},
                                                   {36, 1100, 60},
                                                   {33, 9000, 30}}) {
    const int64_t rows = sizes[0];
    const int64_t depth = sizes[1];
    const int64_t columns = sizes[2];
    all.push_back(On({transpose_a ? Shape{depth, rows} : Shape{rows, depth},
                      transpose_b ? Shape{columns, depth} : Shape{depth, columns}}));
    if (bias) all.back().inputs.push_back({{columns}});
  }
  return all;
}

}  // namespace sheaf::test
