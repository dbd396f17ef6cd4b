// A training step of a gated-attention network: forward, backward and AdamW.
#include <memory>
#include <stdexcept>

#include "workload.h"

namespace bench {

using namespace sheaf;

Job StepsFor(const Spec& spec, const Tensors& parameters, const std::function<XTensor()>& loss_of) {
  const auto optimizer =
      std::make_shared<nn::AdamW>(parameters, nn::AdamWOptions{.learning_rate = 1e-5});
  const auto step = [=] {
    XTensor loss = loss_of();
    Backward(loss);
    optimizer->Step();
    optimizer->ClearGrad();
    return loss;
  };
  const auto before = step().Item<float>();
  if (!(step().Item<float>() < before))
    throw std::runtime_error(NameOf(spec) + ": the loss did not fall");
  return {step};
}

Job PrepareTraining(const Spec& spec, Device device) {
  Generator generator(1);
  const std::vector<int64_t>& widths = spec.layers;
  const int64_t width = widths.end()[-2];
  std::vector<XTensor> parameters;
  const auto add = [&](const auto& module) {
    module.MoveTo(device);
    for (const XTensor& parameter : module.parameters()) parameters.push_back(parameter);
    return module;
  };
  const auto linear = [&](int64_t inputs, int64_t outputs, Activation activation) {
    return add(nn::Linear(inputs, outputs, generator, {.activation = activation}));
  };
  std::vector<nn::Linear> encoder;
  for (size_t i = 0; i + 2 < widths.size(); ++i)
    encoder.push_back(linear(widths[i], widths[i + 1], Activation::Rectify));
  std::function<XTensor(const XTensor&, const Segments&)> pool;
  if (spec.operation == "by-hand") {
    const nn::Linear content = linear(width, widths.back(), Activation::Tanh);
    const nn::Linear gate = linear(width, widths.back(), Activation::Sigmoid);
    const nn::Linear score = linear(widths.back(), 1, Activation::None);
    pool = [=](const XTensor& h, const Segments& bags) {
      return ReduceSum(h, bags, {.weights = Softmax(score(content(h) * gate(h)), bags)});
    };
  } else {
    pool = add(nn::AttentionPooling(width, generator, {.hidden = widths.back()}));
  }
  const nn::Linear classifier = linear(width, 1, Activation::None);
  const XTensor x = InputOf(spec, device);
  const XTensor labels = Uniform({std::ssize(spec.lengths), 1}, generator, device);
  const DataType factors = spec.operation == "mixed" ? DataType::BFloat16 : DataType::Float32;

  return StepsFor(spec, parameters, [=, lengths = spec.lengths] {
    const MixedPrecision precision(factors);
    const Segments bags = Segments::FromLengths(lengths);
    XTensor h = x;
    for (const nn::Linear& layer : encoder) h = layer(h);
    return nn::BinaryCrossEntropyWithLogits(classifier(pool(h, bags)), labels);
  });
}

}  // namespace bench
