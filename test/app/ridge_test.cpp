// The parts of ridge on aggregates, against plain references.
#include <sheaf/mil.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sheaf/mil/jobs/job.h"
#include "sheaf/mil/nested/blocks.h"
#include "sheaf/mil/ridge/descent.h"
#include "support/testing.h"

namespace sheaf::mil::test {
namespace {

using Reals = std::vector<double>;

/// Samples with visits, each of which has a ward, a cost with gaps, and some doses.
Cohort RandomVisits(uint64_t seed, int samples) {
  Generator generator(seed);
  Documents documents;
  std::vector<std::string> classes;
  const auto number = [&] { return static_cast<double>(generator() % 4000) / 8 - 100; };
  for (int s = 0; s < samples; ++s) {
    const Slot sample = documents.Add();
    sample["age"] = number();
    for (uint64_t v = 0, visits = generator() % 24; v < visits; ++v) {
      const Slot visit = sample["visits"].Add();
      visit["hour"] = static_cast<double>(v) * 1.5;
      visit["ward"] = std::string(1, static_cast<char>('p' + generator() % 3));
      if (generator() % 4 != 0) visit["cost"] = number();
      for (uint64_t d = generator() % 3; d > 0; --d) visit["doses"].Add() = number();
    }
    classes.emplace_back(s % 2 == 0 ? "no" : "yes");
  }
  Notices notices;
  return ReadFor(Dataset(documents, {Label::Classes(classes)}), {.uses = {.trains = true}},
                 {notices});
}

double PlainStatistic(Statistic statistic, Reals values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  const auto count = static_cast<double>(values.size());
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  if (statistic == Statistic::Count || statistic == Statistic::Sum)
    return statistic == Statistic::Count ? count : sum;
  if (values.empty()) return NAN;
  double squares = 0;
  for (const double value : values) squares += std::pow(value - sum / count, 2);
  const Reals from_mean_on = {sum / count,
                              std::ranges::min(values),
                              std::ranges::max(values),
                              std::sqrt(squares / count),
                              values.front(),
                              values.back()};
  return from_mean_on[static_cast<int>(statistic) - static_cast<int>(Statistic::Mean)];
}

/// A block's columns for the rows from `begin` up to `end`, given all its level's numbers.
Reals PlainColumns(const Block& block, const CodedRows& rows, const std::vector<Reals>& numbers,
                   int64_t begin, int64_t end) {
  Indices recent;
  for (int64_t row = begin; row < end; ++row) {
    if (block.latest == 0 || *std::ranges::upper_bound(rows.offsets, row) - row <= block.latest)
      recent.push_back(row);
  }
  Reals columns;
  for (int category = 0; category < block.categories; ++category) {
    Indices own = recent;
    if (block.by != kNoField)
      std::erase_if(own, [&](int64_t row) { return rows.categories[block.by][row] != category; });
    for (const Statistic statistic : block.of_rows)
      columns.push_back(static_cast<double>(own.size()) /
                        static_cast<double>(statistic == Statistic::Share ? recent.size() : 1));
    for (const Statistic statistic : block.statistics) {
      for (const int number : block.numbers) {
        Reals values;
        for (const int64_t row : own) values.push_back(numbers[number][row]);
        columns.push_back(PlainStatistic(statistic, values));
      }
    }
  }
  return columns;
}

TEST(Aggregates, AreThoseOfPlainLoopsAndShareOutAllOfAnEffect) {
  const Cohort data = RandomVisits(1, 40);
  const Indices bags = Count(data.size());
  const Coding coding = CodingOf(data, bags);
  const TreeSchema& schema = data.schema.tree;
  const std::vector<Block> blocks = BlocksFor(schema, coding, true);
  ASSERT_TRUE(std::ranges::any_of(blocks, &Block::is_inner));
  ASSERT_TRUE(std::ranges::any_of(blocks, [](const Block& block) { return block.latest > 0; }));
  const Coder coder(coding, data);
  const CodedTree tree = coder.Take(bags);
  std::vector<std::vector<Reals>> numbers;
  for (const CodedRows& rows : tree) {
    for (auto& own = numbers.emplace_back(); const TreeColumn& column : rows.columns)
      own.push_back(column.numbers);
  }
  std::vector<Reals> expected(bags.size());
  for (const Block& block : blocks) {
    const CodedRows& rows = tree[block.level];
    const Indices& groups = block.is_inner ? rows.offsets : rows.starts;
    std::vector<Reals> further(block.width());
    for (size_t g = 0; g + 1 < groups.size(); ++g) {
      const Reals columns =
          PlainColumns(block, rows, numbers[block.level], groups[g], groups[g + 1]);
      for (size_t c = 0; c < columns.size(); ++c)
        (block.is_inner ? further[c] : expected[g]).push_back(columns[c]);
    }
    if (block.is_inner)
      std::ranges::copy(further, std::back_inserter(numbers[schema.levels[block.level].parent]));
  }
  const int64_t width = WidthOf(blocks);
  const XTensor found = Zeros({data.size(), width});
  const Aggregates aggregates(coder, blocks, tree);
  aggregates.Write(found.data<float>(), width);
  for (const int64_t bag : bags)
    EXPECT_THAT(Slice(found, bag, bag + 1), sheaf::test::Holds(expected[bag], 1e-6)) << bag;

  Generator generator(2);
  const XTensor effects = Normal(found.shape(), generator, Device::Cpu(), DataType::Float64);
  Credits credits = NoCredits(tree);
  aggregates.Credit(effects.data<double>(), effects.data<double>(), width, credits);
  double total = 0;
  for (const auto& [fields, lists] : credits) {
    for (const Reals& field : fields) total = std::accumulate(field.begin(), field.end(), total);
    total = std::accumulate(lists.begin(), lists.end(), total);
  }
  EXPECT_NEAR(total, ReduceSum(effects).Item<double>(), 1e-8);
}

TEST(NormalScores, FollowTheRanksAndLeaveOutWhatSaysNothing) {
  std::vector<float> values;
  for (int row = 0; row < 1000; ++row) {
    const auto x = static_cast<float>(row);
    values.insert(values.end(), {std::exp(x / 100), 5, row == 3 ? 1.0F : 0, row < 100 ? 7.0F : 9,
                                 row < 100 ? 0.0F : 1, NAN});
  }
  const std::vector<ScoreCurve> curves = CurvesOf(FromVector(values, {1000, 6}), false);
  ASSERT_EQ(curves.size(), 2);
  // By SciPy's norm.ppf.
  EXPECT_NEAR(curves[0](std::exp(9.745F)), 1.96, 0.02);
  EXPECT_NEAR(curves[0](std::exp(1.58F)), -1, 0.02);
  EXPECT_EQ(curves[0](1e30F), curves[0].scores.back());
  EXPECT_EQ(curves[0](NAN), 0);
  EXPECT_EQ(curves[1].aggregate, 3);
  EXPECT_NEAR(curves[1](9) - curves[1](7), 0.12566 + 1.64485, 1e-4);
  EXPECT_NEAR(9 * curves[1](9) + curves[1](7), 0, 1e-5);
}

SHEAF_ON_BOTH_DEVICES(RidgeDescent);

/// Autograd and nn's losses judge the weights: no further descent gains much.
TEST_P(RidgeDescent, FindsTheLeastPenalisedLossOfEachKindOfTask) {
  constexpr int64_t kBags = 90, kDense = 6, kAll = 10;
  Generator generator(3);
  Design design{Concatenate({Ones({kBags, 1}), Normal({kBags, kDense - 1}, generator)}, 1), {}};
  const XTensor terms = Zeros({kBags, kAll - kDense});
  Cohort data;
  for (int64_t bag = 0; bag < kBags; ++bag) {
    design.terms.push_back({{bag % 4, 0.5}});
    terms.data<float>()[bag * 4 + bag % 4] = 0.5;
    const double signal =
        design.dense.data<float>()[bag * kDense + 1] + static_cast<double>(bag % 4);
    data.bags.emplace_back().labels = {Text(std::clamp<int64_t>(std::lround(signal), 0, 2)),
                                       Text(bag % 3 == 0 ? 0 : 1)};
  }
  const XTensor x = Concatenate({design.dense, terms}, 1);
  const DesignMatrix matrix(design, kAll, device());
  for (const Task& task : {Task{{"0", "1", "2"}}, Task{}, Task{.is_survival = true}}) {
    const Problem problem(data, {task});
    const std::vector<LinearFit> fits = {
        {Likelihood(problem, 0, Count(kBags), false), Count(kBags)}};
    const Likelihood& likelihood = fits[0].likelihood;
    Descent descent(matrix, fits, Ones({kAll, task.outputs()}, device()));
    descent.Solve(0.5);
    descent.Solve(1);
    const XTensor y = Cast(FromVector(problem.targets[0]), DataType::Float32),
                  w = Clone(To(descent.weights(), Device::Cpu())).set_requires_grad(true);
    const auto objective = [&] {
      const XTensor z = MatrixMul(x, w) * likelihood.unit() +
                        Cast(FromVector(likelihood.usual()), DataType::Float32);
      return ReduceSum(w * w) / 2 +
             (task.has_classes() ? nn::CrossEntropyWithLogits(z, Cast(y, DataType::Int64)) * kBags
              : task.is_survival
                  ? ReduceSum(nn::CoxLosses(Squeeze(z, 1), y, FromVector(problem.events, {kBags})))
                  : ReduceSum(Power((Squeeze(z, 1) - y) / likelihood.unit(), 2)) / 2);
    };
    const auto reached = objective().Item<float>();
    nn::Adam adam({w}, {.learning_rate = 0.01});
    for (int step = 0; step < 200; ++step) {
      Backward(objective());
      adam.Step();
      adam.ClearGrad();
    }
    EXPECT_NEAR(objective().Item<float>(), reached, 0.004 * reached) << task.outputs();
  }
}

}  // namespace
}  // namespace sheaf::mil::test
