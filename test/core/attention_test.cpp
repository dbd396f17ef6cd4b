#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Attending);

TEST_P(Attending, ANanStaysInItsBag) {
  const Segments bags = Segments::FromLengths({3, 2, 4});
  for (const DataType dtype : {DataType::Float32, DataType::BFloat16}) {
    const auto results = [&](int spoilt, float poison) {
      Generator generator(1);
      std::vector<XTensor> in;
      for (int i = 0; i < 4; ++i) {
        in.push_back(Normal({9, 8}, generator, device(), dtype));
        if (i == spoilt) Assign(Slice(in[i], 4, 5), Full({}, poison, device(), dtype));
        in[i].set_requires_grad(i < 3);
      }
      const XTensor y = Attention(in[0], in[1], in[2], bags);
      Backward(y, in[3]);
      const XTensor all = Concatenate({Detach(y), in[0].grad(), in[1].grad(), in[2].grad()}, 1);
      return Cast(Gather(all, Vector<int32_t>({0, 1, 2, 5, 6, 7, 8})), DataType::Float64);
    };
    for (int spoilt = 0; spoilt < 4; ++spoilt) {
      for (const float poison : {kNaN, kInf}) {
        const XTensor error = ReduceMax(Abs(results(spoilt, poison) - results(-1, 0)));
        EXPECT_LE(error.Item<double>(), dtype == DataType::Float32 ? 1e-5 : 0.05) << spoilt;
      }
    }
  }
}

TEST_P(Attending, LargeScoresNeitherOverflowNorBlur) {
  const XTensor values = Leaf({1, 2, 3, 6});
  const XTensor keys = Reshape(Vector({-3e15, 1e15, 1e15, -1e15}), {4, 1});
  const XTensor y = Attention(Reshape(Vector({1e15, -1e15, 0, 1}), {4, 1}), keys,
                              Reshape(values, {4, 1}), Segments::FromLengths({4}));
  EXPECT_THAT(y, Holds({2.5, 1, 3, 2.5}, 1e-6));
  Backward(ReduceSum(y));
  EXPECT_THAT(values.grad(), Holds({1.25, 1.25, 1.25, 0.25}, 1e-6));
}

TEST_P(Attending, KeysMayBeInSeveralBags) {
  const XTensor values = Leaf({1, 2, 6});
  const XTensor y = Attention(Ones({3, 2}, device()), Ones({3, 2}, device()),
                              Reshape(values, {3, 1}), KeySplit(Vector<int32_t>({2, 0, 1}), 3),
                              {.key_bags = Segments::FromLists({{0, 2}, {}, {2, 1, 2, 2}}, 3)});
  EXPECT_THAT(y, Holds({5, 3.5, 0}, 1e-6));
  Backward(ReduceSum(y));
  EXPECT_THAT(values.grad(), Holds({0.5, 0.25, 1.25}, 1e-6));
}

TEST_P(Attending, TheLayerIsAttentionBetweenFourLinearLayers) {
  Generator generator(1);
  const nn::SelfAttention layer(6, 2, generator, {.causal = true, .bias = false});
  layer.MoveTo(device());
  const NamedTensors state = layer.state();
  const XTensor x = Normal({5, 6}, generator, device());
  const auto through = [&](const std::string& name, const XTensor& in) {
    return MatrixMul(in, state.at(name + ".weight"), {.transpose_b = true});
  };
  const auto heads = [&](const char* name) {
    return Transpose(Reshape(through(name, x), {5, 2, 3}), 0, 1);
  };
  const XTensor places = Range(5, device());
  const XTensor weights =
      Softmax(MatrixMul(heads("query"), heads("key"), {.transpose_b = true}) / std::sqrt(3), 2,
              {.mask = Unsqueeze(LessOrEqual(places, Unsqueeze(places, 1)), 0)});
  const XTensor wanted =
      through("output", Reshape(Transpose(MatrixMul(weights, heads("value")), 0, 1), {5, 6}));
  EXPECT_LE(ReduceMax(Abs(layer(x, Segments::FromLengths({5})) - wanted)).Item<float>(), 1e-5);
  EXPECT_EQ(state.size(), 4U);
}

TEST_P(Attending, ErrorsNameTheCause) {
  const XTensor x = Zeros({3, 2, 4}, device());
  const Segments bags = Segments::FromLengths({1, 2});
  Generator generator(1);
  EXPECT_REFUSED(Attention(x, Slice(x, 0, 3, 2), x, bags),
                 "keys [3, 2, 3] and values [3, 2, 4] are not");
  EXPECT_REFUSED(Attention(x, x, Slice(x, 0, 2), bags), "values [2, 2, 4] are not");
  EXPECT_REFUSED(Attention(x, x, x, Segments::FromLengths({4})), "are for 4 queries and 4 keys");
  EXPECT_REFUSED(Attention(x, x, x, bags, {Segments::FromLengths({3})}), "2 bags, but 1 key_bags");
  EXPECT_REFUSED(Attention(x, x, x, Segments::FromLists({{0, 0}}, 3)), "exactly one bag");
  EXPECT_REFUSED(Attention(x, x, x, bags, {.scale = kInf}), "the scale inf is not finite");
  EXPECT_REFUSED(nn::SelfAttention(6, 4, generator), "4 heads cannot share out a width of 6");
}

TEST_P(Attending, ACausalQueryIsBlindToLaterValues) {
  const XTensor zeros = Zeros({3, 1}, device());
  EXPECT_THAT(Attention(zeros, zeros, Unsqueeze(Vector({2, 10, kInf}), 1),
                        Segments::FromLengths({3}), {.causal = true}),
              Holds({2, 6, kInf}, 1e-6));
}

// A key or a value cannot reach earlier queries, nor a query or its gradient later keys.
TEST_P(Attending, NothingLeaksThroughTheCausalMask) {
  for (const int64_t rows : {5, 700}) {
    const int64_t at = rows * 3 / 5;
    const auto results = [&](int spoilt, float poison, bool of_earlier) {
      Generator generator(1);
      std::vector<XTensor> in;
      for (int i = 0; i < 4; ++i) {
        in.push_back(Normal({rows, 8}, generator, device()));
        if (i == spoilt) Assign(Slice(in[i], at, at + 1), Full({}, poison, device()));
        in[i].set_requires_grad(i < 3);
      }
      const XTensor y =
          Attention(in[0], in[1], in[2], Segments::FromLengths({rows}), {.causal = true});
      const auto grads =
          Gradients(y, {in[0], in[1], in[2]}, {.create_graph = of_earlier, .seed = in[3]});
      if (!of_earlier) return Slice(Concatenate({grads[1], grads[2]}, 1), at + 1, rows);
      const XTensor second = Gradients(ReduceSum(Slice(grads[0], 0, at)), {in[0]})[0];
      return Detach(Slice(Concatenate({y, grads[0], second}, 1), 0, at));
    };
    for (int spoilt = 0; spoilt < 4; ++spoilt) {
      const bool of_earlier = spoilt == 1 || spoilt == 2;
      for (const float poison : {kNaN, kInf}) {
        const XTensor error = Abs(results(spoilt, poison, of_earlier) - results(-1, 0, of_earlier));
        EXPECT_LE(ReduceMax(error).Item<float>(), 1e-4) << rows << " rows, input " << spoilt;
      }
    }
  }
}

}  // namespace
}  // namespace sheaf::test
