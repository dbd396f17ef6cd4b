#include "support/testing.h"

namespace sheaf::test {
namespace {

using testing::ElementsAre;
using testing::Key;

SHEAF_ON_BOTH_DEVICES(Modules);

struct Open : nn::Module {
  using Module::RegisterBuffer;
  using Module::RegisterModule;
  using Module::RegisterParameter;
};

/// Finite differences for a module's parameters, each along one random direction.
void CheckParameters(const nn::Module& module, const std::function<XTensor()>& loss) {
  Backward(loss());
  const NoGrad no_grad;
  Generator generator(1);
  for (const auto& [name, x] : module.named_parameters()) {
    const XTensor step = Normal(x.shape(), generator, x.device(), x.dtype()) * 1e-6;
    x += step;
    const XTensor above = loss();
    x -= 2 * step;
    const XTensor rise = (above - loss()) / 2;
    x += step;
    EXPECT_THAT(ReduceSum(x.grad() * step), Holds(ValuesOf(rise), 1e-5)) << name;
  }
}

TEST_P(Modules, NameTheirPartsAndListTiedParametersOnce) {
  Generator generator(1);
  const nn::Linear layer(2, 2, generator);
  Open model;
  model.RegisterModule("body", nn::Sequential{layer, Tanh, nn::Dropout(0.5, generator), layer});
  model.RegisterBuffer("count", Range(2));
  EXPECT_THAT(model.named_parameters(), ElementsAre(Key("body.0.bias"), Key("body.0.weight"),
                                                    Key("body.3.bias"), Key("body.3.weight")));
  EXPECT_EQ(model.parameters().size(), 2U);
  EXPECT_THAT(model.state(), testing::IsSupersetOf({Key("count"), Key("body.2.generator")}));
  EXPECT_REFUSED(model.RegisterParameter("count", Ones({1})), "the name `count` is taken");
  for (const char* bad : {"a/b", "a..b", ".a", "a.", ""})
    EXPECT_REFUSED(model.RegisterParameter(bad, Ones({1})), "` is not made of");
  for (const char* good : {"a.b", "a.b-c", "a.c.d", "a-b"})
    model.RegisterParameter(good, Ones({1}));
  EXPECT_TRUE(model.state().contains("a.c.d"));
  EXPECT_REFUSED(model.RegisterParameter("a.c", Ones({1})), "`a.c` and `a.c.d` would lie within");
  EXPECT_REFUSED(model.RegisterParameter("a.b.e", Ones({1})), "`a.b.e` and `a.b` would lie within");
  EXPECT_REFUSED(model.RegisterModule("again", model), "a part of itself");
}

TEST_P(Modules, DropOutOnlyWhileTraining) {
  Generator generator(1);
  const nn::Sequential model{nn::Sequential{nn::Dropout(0.5, generator)}};
  const XTensor x = Ones({1000}, device());
  EXPECT_THAT(ReduceMin(model(x)), Holds({0}));
  EXPECT_NE(ValuesOf(model(x)), ValuesOf(model(x)));
  model.set_training(false);
  EXPECT_THAT(ReduceMin(model(x)), Holds({1}));
}

TEST_P(Modules, TakeTheirGradientsAndOptimisersAlongWhenMoved) {
  Generator generator(1);
  const nn::Linear layer(1, 1, generator, {.bias = false});
  nn::Sgd optimizer(layer.parameters(), {.learning_rate = 1, .momentum = 0.5});
  const double start = ValuesOf(layer.weight())[0];
  Backward(layer(Ones({1})));
  optimizer.Step();
  const XTensor stale = layer(Ones({1}));
  layer.MoveTo(device());
  layer.CastTo(DataType::Float64);
  optimizer.Step();
  EXPECT_EQ(layer.weight().grad().device(), device());
  EXPECT_THAT(layer.weight(), Holds({start - 2.5}, 1e-6));
  EXPECT_REFUSED(Backward(stale), "moved or cast after it was used");
  layer.CastTo(DataType::Float16);
  EXPECT_REFUSED(optimizer.Step(), "keep parameters in Float32");
}

TEST_P(Modules, FindTheirOptimisersStateByName) {
  const TemporaryFolder folder;
  const auto make = [&](const std::vector<std::string>& names) {
    Open model;
    for (const std::string& name : names) model.RegisterParameter(name, Vector({0}));
    return model;
  };
  const Open first = make({"a", "b"});
  const XTensor a = first.state()["a"];
  const XTensor outside = Leaf({0});
  nn::Adam trained({a, first.state()["b"], outside}, {.beta1 = 0.5});
  Backward(a * 2 + outside * 8);
  trained.Step();
  Save(folder / "file", first, trained);

  const Open second = make({"b", "a"});
  nn::Adam resumed({Leaf({0}), second.state()["b"], second.state()["a"]});
  EXPECT_THAT(Load(folder / "file", second, resumed), testing::IsEmpty());
  NamedTensors state = resumed.state();
  EXPECT_THAT(Concatenate({state["0.mean"], state["1.mean"], state["2.mean"]}), Holds({4, 0, 1}));
  EXPECT_THAT(state["steps"], Holds({1, 0, 1}));

  nn::Adam other({Leaf({0}), Leaf({0}), second.state()["a"]});
  EXPECT_REFUSED(Load(folder / "file", second, other), "the optimiser lacks `b`");
  Save(folder / "file", first, nn::Adam({a}));
  nn::Adam larger(second.parameters());
  EXPECT_REFUSED(Load(folder / "file", second, larger),
                 "no state for the optimiser's parameter 0, `b`");
}

TEST_P(Modules, LayerNormGivesItsParametersTheirGradients) {
  Generator generator(1);
  for (const Shape& shape : {Shape{0, 3}, Shape{5, 3}, Shape{70, 9, 40}}) {
    const nn::LayerNorm layer(shape[-1]);
    layer.MoveTo(device());
    const XTensor x = Normal(shape, generator, device());
    const XTensor seed = Normal(shape, generator, device());
    Backward(layer(x), seed);
    const XTensor rows = Cast(Reshape(x, {x.size() / shape[-1], shape[-1]}), DataType::Float64);
    const XTensor grads = Cast(Reshape(seed, rows.shape()), DataType::Float64);
    const XTensor plain =
        (rows - ReduceMean(rows, 1, {true})) / Sqrt(ReduceVariance(rows, 1, {true}) + 1e-5);
    EXPECT_THAT(layer.parameters()[0].grad(), Holds(ValuesOf(ReduceSum(grads * plain, 0)), 1e-4));
    EXPECT_THAT(layer.parameters()[1].grad(), Holds(ValuesOf(ReduceSum(grads, 0)), 1e-6));
  }
}

TEST_P(Modules, AttentionIsAWeightedMeanForEachHead) {
  Generator generator(1);
  const nn::AttentionPooling pool(1, generator, {.hidden = 1, .heads = 2, .gated = false});
  pool.MoveTo(device());
  const auto gap = static_cast<float>(std::log(3));
  pool.set_state({{"content.weight", Full({1, 1}, 100)},
                  {"content.bias", Zeros({1})},
                  {"score.weight", FromVector<float>({gap, 0}, {2, 1})}});
  EXPECT_THAT(pool(Reshape(Vector({0, 8, 5}), {3, 1}), Segments::FromLengths({2, 0, 1})),
              Holds({6, 4, 0, 0, 5, 5}, 1e-6));
}

TEST_P(Modules, PoolingsGoSideBySideAndLearnARowForEmptyBags) {
  const nn::LearntEmptyPooling pool(
      nn::ConcatenatedPooling({nn::MaxPooling(), nn::SizePooling(), nn::NormPooling(1)}), 3);
  pool.MoveTo(device());
  const XTensor x = Leaf({3e30F, -3e30F, 0});
  const XTensor empty = pool.named_parameters()["empty"];
  Detach(empty) += 7;
  const XTensor y = pool(Unsqueeze(x, 1), Segments::FromLengths({2, 0, 1}));
  EXPECT_THAT(y, Holds({3e30, std::log(3), 3e30, 7, 7, 7, 0, std::log(2), 0}, 1e-6));
  Backward(ReduceSum(y));
  EXPECT_THAT(empty.grad(), Holds({1, 1, 1}));
  EXPECT_THAT(x.grad(), Holds({1.5, -0.5, 1}, 1e-5));
  EXPECT_REFUSED(pool(x, Segments::FromLengths({3})), "shape [3] is not a matrix");
}

TEST_P(Modules, NestedPoolingsHaveTheRightGradients) {
  Generator generator(1);
  Open model;
  const auto embed = model.RegisterModule(
      "embed", nn::Sequential{nn::Embedding(5, 3, generator), nn::LayerNorm(3)});
  const auto inner = model.RegisterModule(
      "inner", nn::LearntEmptyPooling(
                   nn::ConcatenatedPooling({nn::LogSumExpPooling(3), nn::NormPooling(3)}), 6));
  const auto outer =
      model.RegisterModule("outer", nn::AttentionPooling(6, generator, {.hidden = 4, .heads = 2}));
  model.MoveTo(device());
  model.CastTo(DataType::Float64);
  CheckParameters(model, [&] {
    const XTensor bags =
        inner(embed(Vector<int64_t>({0, 4, 1, 1, 3, 2})), Segments::FromLengths({2, 0, 3, 1}));
    return ReduceSum(Sin(outer(bags, Segments::FromLists({{0, 1, 2}, {}, {2, 3}}, 4))));
  });
}

}  // namespace
}  // namespace sheaf::test
