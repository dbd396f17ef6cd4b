// The table of operations, as a binding uses it.
#include <sheaf/operations.h>

#include "support/testing.h"

namespace sheaf::test {
namespace {

using namespace operations;

class OperationTable : public OnBothDevices {
 protected:
  XTensor Numbers(DataType dtype = DataType::Float32) const {
    return Cast(FromVector<float>({3, 1, 4, 1.5, 5, 9, 2, 6}, {4, 2}, device()), dtype);
  }

  Segments Keyed() const { return KeySplit(FromVector<int32_t>({1, 0, 1, 1}, {4}, device()), 2); }

  /// Every operation that needs only an input.
  static std::vector<Invocation> Invocations(const AnyOver& over) {
    std::vector<Invocation> all;
    for (const Operation& operation : Operations()) {
      const auto required = std::ranges::count_if(operation.arrays, &Parameter::is_required);
      if (operation.domain != Domain::AxesOrBags || required > 1) continue;
      Invocation& invocation = all.emplace_back(Invocation{&operation, {}, over});
      invocation.options.qs = {0.25, 0.5, 1};
      invocation.options.reductions = {Reduction::Max, Reduction::Std};
      invocation.options.k = 3;
    }
    return all;
  }
};
SHEAF_INSTANTIATE(OperationTable);

TEST_P(OperationTable, WhatToWorkOverIsChosenAtRunTime) {
  const XTensor x = Numbers();
  EXPECT_THAT(ReduceSum(x, AnyOver()), Holds({31.5}));
  EXPECT_THAT(ReduceSum(x, AnyOver(0)), Holds({14, 17.5}));
  EXPECT_THAT(ReduceMax(x, AnyOver(Dims{0, 1})), Holds({9}));
  EXPECT_THAT(ReduceSum(x, AnyOver(Keyed())), Holds({4, 1.5, 10, 16}));
  EXPECT_THROW(ReduceSum(x, AnyOver(2)), OutOfRange);
}

TEST_P(OperationTable, EveryReductionIsInReduceSegmented) {
  const Segments bags = Keyed();
  EXPECT_THAT(ReduceSegmented(Numbers(), bags, Reduction::Product), Holds({4, 1.5, 30, 54}));
  EXPECT_THAT(ReduceSegmented(Numbers(), bags, Reduction::Norm, {.p = 1}),
              Holds({4, 1.5, 10, 16}, 1e-5));
  EXPECT_THAT(ReduceSegmented(Numbers(), bags, Reduction::IndexOfMax), Holds({1, 1, 2, 2}));
  EXPECT_THAT(ReduceSegmented(Numbers(), bags, Reduction::IndexOfMin), Holds({1, 1, 3, 0}));
  for (const Invocation& invocation : Invocations(bags)) {
    const Operation& operation = *invocation.operation;
    const bool is_one_for_each_slice = !operation.keeps_shape && operation.outline == nullptr;
    ASSERT_EQ(operation.reduction.has_value(), is_one_for_each_slice) << operation.name;
    if (!is_one_for_each_slice) continue;
    EXPECT_EQ(ValuesOf(ReduceSegmented(Numbers(), bags, *operation.reduction)),
              ValuesOf(Evaluate(invocation, {Numbers()})[0].bits));
  }
}

TEST_P(OperationTable, OutlinesAreThoseOfTheResults) {
  const XTensor cube = Reshape(Numbers(DataType::Int32), {2, 2, 2});
  for (const AnyOver& over :
       {AnyOver(), AnyOver(-1), AnyOver(Dims{0, 2}), AnyOver(Segments::FromLengths({0, 2, 0}))}) {
    for (const Invocation& invocation : Invocations(over)) {
      for (const Type type : {Type::Float16, Type::Int64, Type::Bool, Type::Int8, Type::UInt32}) {
        SCOPED_TRACE(std::string(invocation.operation->name) + ' ' + std::string(NameOf(type)));
        const Arrays arrays = {Narrowed(cube, type)};
        const Arrays results = Evaluate(invocation, arrays);
        const std::vector<Outline> outlines = ResultsOf(SketchOf(invocation, arrays));
        ASSERT_EQ(results.size(), outlines.size());
        for (size_t i = 0; i < results.size(); ++i) {
          std::vector<int64_t> shape;
          for (const Length& length : outlines[i].shape) shape.push_back(length.value());
          EXPECT_EQ(results[i].bits.shape(), Shape(shape));
          EXPECT_EQ(results[i].type, outlines[i].type);
        }
      }
    }
  }
}

TEST_P(OperationTable, AGradientFromTheStashIsTheTapes) {
  const int64_t misses = StashMisses();
  for (const AnyOver& over : {AnyOver(0), AnyOver(Keyed())}) {
    for (const Invocation& invocation : Invocations(over)) {
      if (invocation.operation->Differentiable() == 0) continue;
      SCOPED_TRACE(invocation.operation->name);
      const auto input = [&] {
        Arrays arrays(invocation.operation->arrays.size());
        arrays[0] = Numbers();
        return arrays;
      };
      Arrays results;
      const Tape tape(invocation, input(), 1, results);
      const XTensor seed = Sin(Detach(results[0].bits));
      const Arrays outputs = Perform(invocation, {.arrays = input(), .saves = 1}).outputs;
      EXPECT_EQ(ValuesOf(outputs[0].bits), ValuesOf(results[0].bits));
      Job job{input(), {1}, 1, outputs.back().bits, outputs[0].bits};
      job.arrays.emplace_back(seed);
      const XTensor gradient = Full({4, 2}, NAN, device());
      job.into = {gradient};
      EXPECT_TRUE(Perform(invocation, job).outputs.empty());
      EXPECT_EQ(ValuesOf(gradient), ValuesOf(tape.Gradients(seed)[0].bits));
    }
  }
  EXPECT_EQ(StashMisses(), misses);
}

TEST_P(OperationTable, BagsComeBackFromCopiesOfTheirTables) {
  const XTensor sources = FromVector<int64_t>({3, 0, 0}, {3}, device());
  const XTensor targets = FromVector<int64_t>({1, 1, 0}, {3}, device());
  const XTensor offsets = FromVector<int64_t>({0, 1, 4}, {3}, device());
  for (const Segments& bags :
       {Keyed(), Segments::FromOffsets(offsets), Segments::FromEdges(sources, targets, 4, 300)}) {
    for (const bool all : {false, true}) {
      Tables tables = TablesOf(bags, all);
      for (XTensor& table : tables) table = table.defined() ? Clone(table) : table;
      const Segments again = Restored(tables, bags.size(), bags.rows());
      const XTensor x = Numbers().set_requires_grad(true);
      const auto gradient = [&](const Segments& over) {
        return ValuesOf(Gradients(ReduceSum(Sin(ReduceSum(x, over))), {x})[0]);
      };
      EXPECT_EQ(again.lengths(), bags.lengths());
      EXPECT_EQ(gradient(again), gradient(bags));
      EXPECT_REFUSED(Restored(tables, bags.size() == 2 ? 257 : 2, bags.rows()),
                     "is not that of these bags");
    }
  }
}

TEST_P(OperationTable, ALoanServesOnlyItsOwnTables) {
  const Segments bags = Keyed();
  Tables tables = TablesOf(bags, false);
  const auto known = std::make_shared<const Loan>(bags, AddressOf(tables[1]));
  EXPECT_EQ(Loan::For(tables, bags.size(), bags.rows(), device(), known), known);
  tables[1] = Clone(tables[1]);
  const auto other = Loan::For(tables, bags.size(), bags.rows(), device(), known);
  EXPECT_NE(other, known);
  EXPECT_EQ(other->bags().lengths(), bags.lengths());
}

TEST_P(OperationTable, AFingerprintShowsChangesAndSwaps) {
  for (const DataType dtype : {DataType::Int64, DataType::Int32, DataType::Float16}) {
    for (const int64_t count : {2, 70'000}) {
      const XTensor x = Cast(Mod(Range(count, device()), 1000), dtype);
      const XTensor none = Slice(x, 0, 0), last = Slice(x, count - 1, count);
      const Fingerprint print({none, x});
      EXPECT_TRUE(print.Matches({none, Clone(x)}) && print.MatchesOrAsserts({none, x}));
      EXPECT_FALSE(print.Matches({none, Concatenate({last, Slice(x, 0, count - 1)})}));
      Assign(last, Slice(x, 0, 1));
      EXPECT_FALSE(print.Matches({none, x}));
      EXPECT_REFUSED(print.Matches({x}), "cannot be that of 1 arrays");
    }
  }
}

TEST_P(OperationTable, NarrowIntegersGoThereAndBack) {
  const XTensor values = FromVector<int64_t>({-128, 127, 0}, {3}, device());
  EXPECT_THAT(Widened(Narrowed(values, Type::Int8)), Holds({-128, 127, 0}));
  EXPECT_THAT(Widened(Narrowed(values + 65000, Type::UInt16)), Holds({64872, 65127, 65000}));
  EXPECT_REFUSED(Widened({values, Type::UInt64}), "from 2^63 on");
}

}  // namespace
}  // namespace sheaf::test
