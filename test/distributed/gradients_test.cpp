#include "distributed/ranks.h"

namespace sheaf::test {
namespace {

using DataParallel = OnRanks;
SHEAF_INSTANTIATE(DataParallel);

TEST_P(DataParallel, GradientsAreWeighedAndAMissingOneIsZero) {
  const XTensor shared = Vector({0, 0}).set_requires_grad(true);
  const XTensor of_last = Vector<double>({0}).set_requires_grad(true);
  const XTensor unused = Vector({0}).set_requires_grad(true);
  Backward(ReduceSum(shared * Vector({1, static_cast<float>(rank)})));
  if (is_last) Backward(ReduceSum(of_last));
  AverageGradients({shared, of_last, unused, shared}, group, {.weight = rank + 1.0});
  EXPECT_THAT(shared.grad(), Holds({1, 2.0 * (size - 1) / 3}, 1e-7));
  EXPECT_THAT(of_last.grad(), Holds({2.0 / (size + 1)}, 1e-15));
  EXPECT_FALSE(unused.grad().defined());
}

TEST_P(DataParallel, ARankWithoutBagsCountsForNothing) {
  const XTensor x = Vector({0}).set_requires_grad(true);
  Backward(ReduceSum(x * (is_last ? 3 : kNaN)));
  AverageGradients({x}, group, {.weight = is_last ? 5.0 : 0.0});
  EXPECT_THAT(x.grad(), Holds({3}));
  AverageGradients({x}, group, {.weight = 0});
  EXPECT_FALSE(x.grad().defined());
  EXPECT_REFUSED(AverageGradients({x * 2}, group), "the result of an operation");
}

TEST_P(DataParallel, ParametersOfSeveralBuffersAreAllAveraged) {
  std::vector<XTensor> parameters;
  for (const int64_t count : {9'000'000, 3, 9'000'001, 0}) {
    parameters.push_back(Zeros({count}, device()).set_requires_grad(true));
    Backward(ReduceSum(parameters.back()) * (2 * rank + std::ssize(parameters)));
  }
  AverageGradients(parameters, group);
  for (int i = 0; i < 3; ++i)
    EXPECT_TRUE(ReduceMin(Equal(parameters[i].grad(), size + i)).Item<bool>()) << i;
}

TEST_P(DataParallel, SparseGradientsKeepOnlyTheRowsThatAnyRankHasUsed) {
  Generator generator(1);
  const nn::Embedding table(1000, 2, generator, {.sparse = true});
  table.MoveTo(device());
  const XTensor weight = table.parameters()[0];
  // The first of several ranks has no gradient, and each other one a row of its own.
  const auto backward = [&] {
    weight.ClearGrad();
    if (rank > 0 || size == 1) Backward(ReduceSum(table(Vector<int64_t>({900, rank, 900}))) * size);
  };
  backward();
  AverageGradients({weight}, group);
  std::vector<int64_t> rows;
  for (int64_t row = size == 1 ? 0 : 1; row < size; ++row) rows.push_back(row);
  std::vector<float> values(2 * rows.size(), 1);
  values.insert(values.end(), 2, 2.0F * static_cast<float>(rows.size()));
  rows.push_back(900);
  EXPECT_EQ(GradientRows(weight).ToVector<int64_t>(), rows);
  EXPECT_EQ(weight.grad().ToVector<float>(), values);

  backward();
  if (rank == 0) Backward(ReduceSum(weight) * 0);
  AverageGradients({weight}, group);
  EXPECT_FALSE(GradientRows(weight).defined());
  EXPECT_EQ(Gather(weight.grad(), Vector(rows)).ToVector<float>(), values);
}

struct BagClassifier : nn::Module {
  explicit BagClassifier(Generator generator)
      : encode(RegisterModule("encode",
                              nn::Linear(5, 8, generator, {.activation = Activation::Rectify}))),
        pool(RegisterModule("pool", nn::AttentionPooling(8, generator))),
        classify(RegisterModule("classify", nn::Linear(8, 1, generator))) {}

  nn::Linear encode;
  nn::Pooling pool;
  nn::Linear classify;
};

TEST_P(DataParallel, LossesFollowThoseOfOneProcess) {
  constexpr int64_t kBags = 12;
  Generator generator(1);
  const XTensor keys =
      Concatenate({Range(kBags), Cast(Uniform({60}, generator) * kBags, DataType::Int64)});
  const Segments bags = KeySplit(To(keys, device()), kBags);
  const XTensor x = Normal({bags.rows(), 5}, generator, device());
  const XTensor labels = Cast(Greater(ReduceMean(Slice(x, 0, 1, 1), bags), 0), DataType::Float32);
  const auto loss_of = [&](const BagClassifier& network, const std::vector<int64_t>& which) {
    const auto [rows, batch] = SelectBags(bags, Vector(which));
    const XTensor logits = network.classify(network.pool(network.encode(Gather(x, rows)), batch));
    return nn::BinaryCrossEntropyWithLogits(logits, Gather(labels, Vector(which)));
  };
  const BagClassifier alone(generator), together(generator);
  alone.MoveTo(device());
  together.MoveTo(device());
  nn::Sgd of_alone(alone.parameters(), {.learning_rate = 0.1, .momentum = 0.9});
  nn::Sgd of_together(together.parameters(), {.learning_rate = 0.1, .momentum = 0.9});
  for (int step = 0; step < 60; ++step) {
    // Batches of one to five bags are dealt at random, so a rank often has none.
    std::vector<int64_t> batch(1 + step % 5), own;
    for (int64_t& bag : batch) {
      bag = static_cast<int64_t>(generator() % kBags);
      if (static_cast<int>(generator() % size) == rank) own.push_back(bag);
    }
    const XTensor wanted = loss_of(alone, batch);
    Backward(wanted);
    const XTensor loss = own.empty() ? Zeros({}, device()) : loss_of(together, own);
    if (!own.empty()) Backward(loss);
    AverageGradients(together.parameters(), group, {.weight = static_cast<double>(own.size())});
    EXPECT_NEAR(AllReduce(Detach(loss) * own.size() / batch.size(), group).Item<float>(),
                wanted.Item<float>(), 1e-5)
        << step;
    for (nn::Sgd* optimizer : {&of_alone, &of_together}) {
      optimizer->Step();
      optimizer->ClearGrad();
    }
  }
  for (const XTensor& parameter : together.parameters()) RequireSameBits(parameter);
}

}  // namespace
}  // namespace sheaf::test
