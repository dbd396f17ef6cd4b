// Sheaf's side of files.py and parity.py.
//   copy FROM TO                           reads an .npy or safetensors file and writes it again
//   train WEIGHTS BATCHES OPTIMIZER DEVICE prints the loss of each step
#include <sheaf/sheaf.h>

#include <iostream>

using namespace sheaf;

namespace {

struct Network : nn::Module {
  explicit Network(Generator generator)
      : encode(RegisterModule(
            "encode", nn::Sequential{nn::Linear(12, 32, generator), Rectify, nn::LayerNorm(32),
                                     nn::Linear(32, 16, generator), Gelu})),
        pool(
            RegisterModule("pool", nn::AttentionPooling(16, generator, {.hidden = 8, .heads = 2}))),
        classify(RegisterModule("classify", nn::Linear(32, 3, generator))) {}

  nn::Sequential encode;
  nn::Pooling pool;
  nn::Linear classify;
};

nn::Optimizer Choose(const std::string& name, const Network& model) {
  if (name == "groups") {
    model.encode.parameters()[0].set_requires_grad(false);
    nn::AdamW grouped(model.classify.parameters(), {.learning_rate = 0.03});
    grouped.AddGroup(model.encode.parameters(), {.learning_rate = 0.003});
    grouped.AddGroup(model.pool.parameters(), {.weight_decay = 0.5});
    return grouped;
  }
  const std::vector<XTensor> parameters = model.parameters();
  if (name == "adam") return nn::Adam(parameters, {.weight_decay = 0.01});
  if (name == "adamw") return nn::AdamW(parameters, {.weight_decay = 0.01});
  return nn::Sgd(
      parameters,
      {.weight_decay = 0.01, .momentum = name == "sgd" ? 0 : 0.9, .nesterov = name == "nesterov"});
}

void Train(const std::vector<std::string>& words) {
  const Device device = words.at(4) == "cuda" ? Device::Cuda() : Device::Cpu();
  const Network model(Generator(1));
  model.CastTo(DataType::Float64);
  model.MoveTo(device);
  Load(words[1], model);
  const NamedTensors batches = LoadTensors(words[2]).tensors;
  nn::Optimizer optimizer = Choose(words[3], model);
  const nn::CosineSchedule schedule{.learning_rate = 0.03, .steps = 100};
  nn::CrossEntropyOptions options{FromVector<double>({1, 2, 0.5}, {3}, device)};
  if (words[3] == "groups") options = {options.class_weights, 0.1, 2};
  std::cout.precision(17);
  for (int step = 0; step < schedule.steps; ++step) {
    const auto part = [&](const char* name) {
      return To(batches.at(name + std::to_string(step)), device);
    };
    const XTensor pooled =
        model.pool(model.encode(part("x")), Segments::FromLengths(part("lengths")));
    const XTensor loss =
        nn::CrossEntropyWithLogits(model.classify(pooled), part("labels"), options);
    Backward(loss);
    nn::ClipGradNorm(model.parameters(), 0.5);
    optimizer.set_learning_rate(schedule(step));
    optimizer.Step();
    optimizer.ClearGrad();
    std::cout << loss.Item<double>() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "train") {
    Train(words);
  } else if (words.at(2).ends_with(".npy")) {
    SaveNpy(words[2], LoadNpy(words[1]));
  } else {
    const TensorFile file = LoadTensors(words[1]);
    SaveTensors(words[2], file.tensors, file.metadata);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
