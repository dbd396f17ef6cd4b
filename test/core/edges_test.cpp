// What the table cannot say about the operations over edges: refusals, range, memory and hubs.
#include <cmath>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(OverEdges);

TEST_P(OverEdges, ArgumentsThatDoNotFitAreRefused) {
  const Segments edges = Segments::FromLists({{0, 2}, {1}}, 3);
  const XTensor x = Ones({3, 2, 4}, device());
  const XTensor y = Ones({2, 2, 4}, device());
  const XTensor one = Ones({1}, device());
  EXPECT_REFUSED(ScoreEdges(x, x, Segments::FromLengths({1, 1, 1})), "FromEdges or FromLists");
  EXPECT_REFUSED(ScoreEdges(y, y, edges), "the edges come from 3 rows");
  EXPECT_REFUSED(ScoreEdges(x, x, edges), "target_rows must have the shape [2, 2, 4]");
  EXPECT_REFUSED(ScoreEdges(x, Cast(y, DataType::Float64), edges), "convert one with Cast");
  EXPECT_REFUSED(ScoreEdges(x, y, edges, {.kind = EdgeScore::Gat}), "[rows, heads] or [rows]");
  EXPECT_REFUSED(ScoreEdges(x, y, edges, {.kind = EdgeScore::GatV2}), "need a vector");
  EXPECT_REFUSED(ScoreEdges(x, y, edges, {.vector = one}), "no others take one");
  EXPECT_REFUSED(ScoreEdges(x, y, edges, {EdgeScore::GatV2, one}), "is not like a row");
  EXPECT_REFUSED(ScoreEdges(x, y, edges, {.slope = 0.1}), "has no slope");
  EXPECT_REFUSED(ScoreEdges(x, y, edges, {.scale = kInf}), "must be finite");
  EXPECT_REFUSED(SoftmaxOverEdges(y, edges), "a row for each of 3 edges");
  EXPECT_REFUSED(AttendOverEdges(Ones({3, 8}, device()), x, y, edges), "are not [rows, 2, width]");
  EXPECT_REFUSED(AttendOverEdges(x, x, y, edges, {.loops = Loops::Add}), "as many rows as bags");
  EXPECT_REFUSED(AttendOverEdges(x, x, y, edges, {.factors = one}), "the shape [3, 2]");
  EXPECT_REFUSED(AttendOverEdges(x, x, y, edges, {.bias = x}), "is not like [2, 2, 4] or a row");
  EXPECT_REFUSED(Propagate(x, edges, {.edge_weights = one}), "must have the shape [3]");
  EXPECT_REFUSED(Propagate(x, edges, {.bias = one}), "must have the shape [2, 4]");
  EXPECT_REFUSED(Propagate(x, edges, {.loop_weight = one}), "added or replaced");
  EXPECT_REFUSED(Propagate(x, edges, {.normalize = true, .average = true}), "not both");
  EXPECT_REFUSED(Propagate(x, edges, {.normalize = true}), "as many rows as bags");
}

TEST_P(OverEdges, ASumThatFitsIsRightThoughItsPartsDoNot) {
  for (const DataType dtype : {DataType::Float32, DataType::Float64, DataType::BFloat16}) {
    const double huge = dtype == DataType::Float64 ? 0x1p1023 : 0x1p127;
    const auto column = [&](const std::vector<double>& values) {
      return Unsqueeze(Cast(Vector(values), dtype), 1);
    };
    // The second bag is long enough to be cut.
    std::vector<int64_t> many(2001, 0);
    std::fill(many.begin() + 1001, many.end(), 1);
    const Segments edges = Segments::FromLists({{0, 0, 1}, many, {0, 0}, {2, 1, 1}}, 3);
    const XTensor x = column({huge, -huge, HUGE_VAL});
    const XTensor terms = Transpose(column({huge, huge, -huge, -huge / 2}));
    OnEachTarget([&] {
      EXPECT_THAT(Propagate(x, edges), Holds({huge, huge, HUGE_VAL, HUGE_VAL})) << dtype;
      EXPECT_THAT(
          ScoreEdges(terms, Ones({1, 4}, device(), dtype) * 2, Segments::FromLists({{0}}, 1)),
          Holds({huge}))
          << dtype;
    });
  }
}

TEST_P(OverEdges, AttentionTakesExtremeScoresAndValues) {
  // The last bag is long enough to be cut, and all but one of its edges are hidden.
  std::vector<int64_t> many(300, 0);
  many[200] = 1;
  const Segments edges = Segments::FromLists({{0, 1}, {1, 2, 2, 2, 2}, {0}, {}, {3, 1}, many}, 4);
  const XTensor values = Reshape(Vector<float>({1, 2, 0x1p127, 4}), {4, 1}) * Ones({4}, device());
  const XTensor y = AttendOverEdges(values, Vector<float>({-kInf, -1e30, 1e30, NAN}),
                                    Zeros({6}, device()), edges, {{EdgeScore::Gat}});
  EXPECT_THAT(Slice(y, 3, 4, 1), Holds({2, 0x1p127, 0, 0, NAN, 2}));
}

TEST_P(OverEdges, AGraphKeepsWeightsApartForEachKindOfLoopsAndType) {
  const Segments edges = Segments::FromLists({{0, 0, 1}, {}}, 2);
  for (const DataType dtype : {DataType::Float32, DataType::Float64, DataType::Float32}) {
    const XTensor x = Cast(Vector<float>({1, 10}), dtype);
    const XTensor three = Cast(Vector<float>({3}), dtype);
    const auto sums = [&](Loops loops, bool normalize, const XTensor& loop_weight = {}) {
      return Propagate(x, edges,
                       {.loops = loops, .loop_weight = loop_weight, .normalize = normalize});
    };
    EXPECT_THAT(sums(Loops::Keep, true), Holds({2.0 / 3, 0}, 1e-6));
    EXPECT_THAT(Propagate(x, edges, {.average = true}), Holds({4, 0}, 1e-6));
    EXPECT_THAT(sums(Loops::Add, false), Holds({13, 10}));
    EXPECT_THAT(sums(Loops::Add, true), Holds({0.75 + 5, 10}, 1e-6));
    EXPECT_THAT(sums(Loops::Add, false, three), Holds({15, 30}));
    EXPECT_THAT(sums(Loops::Replace, false), Holds({11, 10}));
    EXPECT_THAT(sums(Loops::Replace, true), Holds({0.5 + 10 / std::sqrt(2), 10}, 1e-6));
    EXPECT_THAT(sums(Loops::Replace, false, three), Holds({11, 30}));
  }
}

TEST_P(OverEdges, AHubOfAMillionEdgesIsAccurateAndTakesNoRowForEach) {
  constexpr int64_t kEdges = 1'000'000;
  constexpr int64_t kWidth = 128;
  const Segments edges = Segments::FromEdges(Mod(Range(kEdges, device()), 4),
                                             Zeros({kEdges}, device(), DataType::Int64), 4, 4);
  const XTensor x = (Ones({4, 1, kWidth}, device()) / 10).set_requires_grad(true);
  const XTensor vector = Ones({1, kWidth}, device()).set_requires_grad(true);
  const int64_t before = MemoryUsageOf(device()).in_use;
  ResetPeakMemory(device());
  const XTensor y = AttendOverEdges(x, x, x, edges, {{EdgeScore::GatV2, vector}, Loops::Replace});
  Backward(ReduceSum(y));
  EXPECT_LT(MemoryUsageOf(device()).peak - before, kEdges * kWidth * 4 / 4);
  EXPECT_THAT(ReduceMean(y, Dims{1, 2}), Holds({0.1, 0.1, 0.1, 0.1}, 1e-5));
  // Node 0 attends evenly to the other three, and each of those only to itself.
  EXPECT_THAT(Slice(ReduceMean(x.grad(), Dims{1, 2}), 1, 4),
              Holds({4.0 / 3, 4.0 / 3, 4.0 / 3}, 1e-4));
}

}  // namespace
}  // namespace sheaf::test
