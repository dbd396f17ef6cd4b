// Sparse gradients agree with dense ones, and touch only their rows.
#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Sparse);

template <class Module>
Module MadeOn(Device device, const auto& options, int64_t count = 50) {
  Generator generator(1);
  Module module(count, 3, generator, options);
  module.MoveTo(device);
  return module;
}

TEST_P(Sparse, RowsChangeInPlace) {
  const XTensor table = Zeros({4, 2}, device(), DataType::Int32);
  const XTensor rows = Vector<int32_t>({3, 0, 3});
  const XTensor values = Reshape(Vector<int32_t>({1, 2, 4}), {3, 1});
  AssignRows(table, rows, values);
  EXPECT_THAT(table, Holds({2, 2, 0, 0, 0, 0, 4, 4}));
  AddToRows(table, rows, values);
  EXPECT_THAT(table, Holds({4, 4, 0, 0, 0, 0, 9, 9}));
  AssignRows(table, Vector<int32_t>({1, 2}), Slice(table, 0, 2));
  EXPECT_THAT(table, Holds({4, 4, 4, 4, 0, 0, 9, 9}));
  EXPECT_REFUSED(AddToRows(table, rows + 1, values), "row 4 at position 0");
  EXPECT_REFUSED(AddToRows(table, rows, table), "do not broadcast to [3, 2]");
  EXPECT_REFUSED(AssignRows(Leaf({1}), Vector<int32_t>({0}), Vector({1})), "NoGrad");
}

TEST_P(Sparse, AGradientHoldsTheRowsOfEveryUseAndPass) {
  const auto table = MadeOn<nn::Embedding>(device(), nn::EmbeddingOptions{.sparse = true});
  const auto loss = [&](const std::vector<int64_t>& rows) {
    return ReduceSum(table(Vector(rows)));
  };
  Backward(loss({7, 2, 7}) + loss({2, 40}));
  Backward(loss({1, 40}) + loss({}));
  table.CastTo(DataType::Float64);
  EXPECT_THAT(GradientRows(table.weight()), Holds({1, 2, 7, 40}));
  EXPECT_THAT(ReduceMean(table.weight().grad(), 1), Holds({1, 2, 2, 2}));
  EXPECT_EQ(Gradients(loss({3}), {table.weight()})[0].shape(), Shape({50, 3}));

  // A dense use, as of tied weights, makes it dense.
  Backward(loss({0}) + ReduceSum(Gather(table.weight(), Vector<int64_t>({2}))) + loss({0}));
  EXPECT_FALSE(GradientRows(table.weight()).defined());
  EXPECT_THAT(ReduceMean(Slice(table.weight().grad(), 0, 4), 1), Holds({2, 1, 3, 0}));

  const XTensor y = table(Vector<int64_t>({5, 5}));
  const XTensor slope = Gradients(ReduceSum(y * y), {table.weight()}, {.create_graph = true})[0];
  EXPECT_THAT(ReduceSum(Gradients(ReduceSum(slope), {table.weight()})[0]), Holds({12}));
}

TEST_P(Sparse, IndicesOfAnyShapeGiveTheRowsOfTheDenseGradient) {
  Generator generator(1);
  for (const Shape& shape : {Shape{}, {0, 2}, {4, 3}, {2, 150, 3}}) {
    const XTensor indices = RandomIntegers(shape, 0, 50, generator, device());
    const auto found = [&](bool sparse) {
      const auto table = MadeOn<nn::Embedding>(device(), nn::EmbeddingOptions{.sparse = sparse});
      const XTensor& weight = table.weight();
      const auto loss = [&] { return ReduceSum(Tanh(table(indices))); };
      const XTensor slope = Gradients(loss(), {weight}, {.create_graph = true})[0];
      return Concatenate({Gradients(loss(), {weight})[0], Detach(slope),
                          Gradients(ReduceSum(slope * slope), {weight})[0]});
    };
    EXPECT_THAT(found(true), Holds(ValuesOf(found(false)), 1e-4)) << shape;
  }
}

TEST_P(Sparse, OptimisersStepTheUsedRowsAsIfTheOthersWereNotThere) {
  const auto train = [&](bool sparse, bool is_adam) {
    const auto table = MadeOn<nn::Embedding>(device(), nn::EmbeddingOptions{.sparse = sparse});
    const auto make = [&]() -> nn::Optimizer {
      if (is_adam) return nn::AdamW(table.parameters(), {.learning_rate = 0.1});
      return nn::Sgd(table.parameters(),
                     {.learning_rate = 0.1, .weight_decay = 0.1, .momentum = 0.9});
    };
    nn::Optimizer optimizer = make();
    for (int step = 0; step < 3; ++step) {
      optimizer.ClearGrad();
      Backward(ReduceSum(Tanh(table(Vector<int32_t>({1, 0, 1})))));
      nn::ClipGradNorm(table.parameters(), 0.5);
      optimizer.Step();
      const NamedTensors state = optimizer.state();
      optimizer = make();
      optimizer.set_state(state);
    }
    return Detach(table.weight());
  };
  const XTensor start = MadeOn<nn::Embedding>(device(), nn::EmbeddingOptions{}).weight();
  for (const bool is_adam : {false, true}) {
    const XTensor sparse = train(true, is_adam);
    EXPECT_THAT(Slice(sparse, 0, 2), Holds(ValuesOf(Slice(train(false, is_adam), 0, 2)), 1e-5));
    EXPECT_EQ(ValuesOf(Slice(sparse, 2, 50)), ValuesOf(Slice(start, 2, 50)));
  }
}

TEST_P(Sparse, AStepTakesNoMemoryForTheTable) {
  const auto table = MadeOn<nn::Embedding>(device(), nn::EmbeddingOptions{.sparse = true}, 200000);
  nn::Adam optimizer(table.parameters());
  ResetPeakMemory(device());
  const int64_t before = MemoryUsageOf(device()).in_use;
  Backward(ReduceSum(table(Vector<int32_t>({199999, 0}))));
  optimizer.Step();
  EXPECT_LT(MemoryUsageOf(device()).peak - before, 200000);
}

TEST_P(Sparse, AnEmbeddingBagIsALookupAndAReduction) {
  using enum Reduction;
  const XTensor indices = Vector<int32_t>({4, 9, 4, 0, 9});
  for (const Segments& bags :
       {Segments::FromLengths({3, 0, 2}), KeySplit(Vector<int32_t>({2, 0, 2, 2, 0}), 3)}) {
    for (const Reduction reduction : {Sum, Mean, Max}) {
      const XTensor weights = reduction == Max ? XTensor() : Leaf({1, 2, 3, 4, 5});
      for (const bool sparse : {false, true}) {
        const auto table =
            MadeOn<nn::EmbeddingBag>(device(), nn::EmbeddingBagOptions{reduction, sparse});
        const auto results = [&](const XTensor& y) {
          std::vector<XTensor> inputs = {table.weight()}, all = {Reshape(Detach(y), {-1})};
          if (weights.defined()) inputs.push_back(weights);
          for (const XTensor& grad : Gradients(ReduceSum(y * y), inputs))
            all.push_back(Reshape(grad, {-1}));
          return Concatenate(all);
        };
        const XTensor wanted = results(ReduceSegmented(
            Gather(table.weight(), indices), bags, reduction, {.empty = 0, .weights = weights}));
        EXPECT_LE(ValuesOf(ReduceMax(Abs(results(table(indices, bags, weights)) - wanted)))[0],
                  1e-3);
        Backward(ReduceSum(table(indices, bags, weights)));
        EXPECT_EQ(table.weight().grad().dim(0), sparse ? 3 : 50);
      }
    }
  }
}

}  // namespace
}  // namespace sheaf::test
