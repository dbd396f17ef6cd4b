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
  const size_t depth = widths.size() - 2;
  std::vector<nn::Linear> layers;
  const auto add = [&](int64_t inputs, int64_t outputs, Activation activation) {
    layers.emplace_back(inputs, outputs, generator, nn::LinearOptions{.activation = activation})
        .MoveTo(device);
  };
  for (size_t i = 0; i < depth; ++i) add(widths[i], widths[i + 1], Activation::Rectify);
  add(widths[depth], widths.back(), Activation::Tanh);
  add(widths[depth], widths.back(), Activation::Sigmoid);
  add(widths.back(), 1, Activation::None);
  add(widths[depth], 1, Activation::None);
  std::vector<XTensor> parameters;
  for (const nn::Linear& layer : layers)
    parameters.insert(parameters.end(), {layer.weight(), layer.bias()});
  const XTensor x = InputOf(spec, device);
  const XTensor labels = Uniform({std::ssize(spec.lengths), 1}, generator, device);

  return StepsFor(spec, parameters, [=, lengths = spec.lengths] {
    const Segments bags = Segments::FromLengths(lengths);
    XTensor h = x;
    for (size_t i = 0; i < depth; ++i) h = layers[i](h);
    const XTensor scores = layers[depth + 2](layers[depth](h) * layers[depth + 1](h));
    const XTensor pooled = ReduceSum(h, bags, {.weights = Softmax(scores, bags)});
    return nn::BinaryCrossEntropyWithLogits(layers[depth + 3](pooled), labels);
  });
}

}  // namespace bench
