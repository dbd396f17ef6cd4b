#include "mil/model/training.h"

#include <algorithm>
#include <cmath>

#include "mil/data/numbers.h"
#include "mil/model/tune.h"

namespace mil {

using namespace sheaf;

namespace {

Model NewModel(const Problem& problem, const Indices& bags, const Recipe& recipe, Device device) {
  Generator generator(recipe.seed);
  Model model{
      problem.data.schema, problem.task, FitScaling(problem, bags), recipe.architecture,
      Network(problem.data.width(), problem.task.outputs(), recipe.architecture, generator)};
  model.network.MoveTo(device);
  return model;
}

/// Their mean over `bags` is 1.
std::vector<float> ClassWeights(const Problem& problem, const Indices& bags, bool balance) {
  std::vector<float> weights(problem.task.classes.size(), 1);
  if (!balance) return weights;
  if (problem.task.is_regression())
    throw InputError("--balance needs classes, but this is a regression");
  Indices counts(weights.size());
  for (const int64_t bag : bags) ++counts[std::llround(problem.targets[bag])];
  for (size_t c = 0; c < weights.size(); ++c)
    weights[c] = static_cast<float>(bags.size()) /
                 static_cast<float>(std::max<int64_t>(counts[c], 1) * weights.size());
  return weights;
}

}  // namespace

Trainer::Trainer(const Problem& problem, Indices bags, const Recipe& recipe, Device device)
    : problem_(problem),
      bags_(std::move(bags)),
      recipe_(recipe),
      device_(device),
      model_(NewModel(problem, bags_, recipe, device)),
      optimizer_(model_.network.parameters(), {.weight_decay = recipe.weight_decay}),
      batches_(problem.data, recipe.limits, device),
      class_weights_(ClassWeights(problem, bags_, recipe.balance)) {}

XTensor Trainer::Loss(const Batch& batch) const {
  const XTensor outputs = model_.network.Heads(model_.network.Encode(batch.features), batch.bags);
  const int64_t width = problem_.task.outputs();
  static const float smooth = Tune("SMOOTH", 0);
  std::vector<float> wanted(batch.members.size() * width,
                            problem_.task.is_regression() ? 0 : smooth / width);
  for (int64_t i = 0; i < batch.bags.size(); ++i) {
    const double target = problem_.targets[batch.members[i]];
    if (problem_.task.is_regression()) {
      wanted[i] = static_cast<float>((target - model_.scaling.target_mean) /
                                     model_.scaling.target_deviation);
    } else {
      wanted[i * width + std::llround(target)] +=
          (1 - smooth) * class_weights_[std::llround(target)];
    }
  }
  const XTensor targets = FromVector(wanted, {batch.bags.size(), width}, device_);
  if (problem_.task.is_regression())
    return nn::MeanSquaredError(outputs, BroadcastTo(targets, outputs.shape())) * batch.bags.size();
  static const bool joint = Tune("JOINT", 0);
  if (joint) return -ReduceSum(LogSoftmax(ReduceMean(outputs, 0), -1) * targets);
  return ReduceSum(LogSoftmax(outputs, -1) * targets) / -outputs.dim(0);
}

double Trainer::RunEpoch(const std::function<void(double)>& advance) {
  // An epoch's order depends on nothing but its number, so a checkpoint need not keep it.
  Generator generator(Generator(~recipe_.seed + epoch_)());
  Indices order = bags_;
  std::shuffle(order.begin(), order.end(), generator);
  const nn::CosineSchedule schedule{.learning_rate = recipe_.learning_rate,
                                    .steps = recipe_.epochs * std::ssize(order),
                                    .warmup_steps = (int64_t)(Tune("WARM", 0) * std::ssize(order))};
  int64_t seen = epoch_ * std::ssize(order);
  const XTensor total = Zeros({}, device_);
  model_.network.set_training(true);
  batches_.ForEach(order, model_.scaling, generator(), [&](const Batch& batch) {
    const XTensor loss = Loss(batch);
    Backward(loss / recipe_.limits.bags);
    optimizer_.set_learning_rate(schedule(seen));
    optimizer_.Step();
    optimizer_.ClearGrad();
    total += Detach(loss);
    seen += batch.bags.size();
    if (advance)
      advance(static_cast<double>(batch.bags.size()) / static_cast<double>(schedule.steps));
  });
  ++epoch_;
  const double loss = total.Item<float>() / static_cast<double>(order.size());
  if (!std::isfinite(loss))
    throw Diverged(Text("the loss is ", loss, " in epoch ", epoch_, "; lower --learning-rate"));
  return loss;
}

double Trainer::LossOn(const Indices& bags) const {
  const NoGrad no_grad;
  model_.network.set_training(false);
  double total = 0;
  Batches(problem_.data, {.rows = recipe_.limits.rows}, device_)
      .ForEach(bags, model_.scaling, 0,
               [&](const Batch& batch) { total += Loss(batch).Item<float>(); });
  return total / static_cast<double>(bags.size());
}

void Trainer::SaveCheckpoint(const std::string& path, const std::string& run) const {
  Save(path, model_.network, optimizer_,
       {{"sheaf-mil.checkpoint", "1"}, {"run", run}, {"epoch", std::to_string(epoch_)}});
}

void Trainer::Resume(const std::string& path, const std::string& run) {
  Metadata metadata;
  try {
    metadata = LoadTensors(path).metadata;
  } catch (const Error& error) {
    throw InputError(Text(error.what(), "; remove the checkpoint to start again"));
  }
  const double epoch = ParseNumber(metadata["epoch"]).value_or(-1);
  if (metadata["run"] != run || epoch < 0 || epoch >= recipe_.epochs)
    Place{path}.Refuse(
        "this checkpoint is of other data or other flags; repeat its command, or remove it to "
        "start again");
  Load(path, model_.network, optimizer_);
  epoch_ = static_cast<int>(epoch);
}

Model Train(const Problem& problem, const Indices& bags, const Recipe& recipe, Device device) {
  Trainer trainer(problem, bags, recipe, device);
  while (!trainer.done()) trainer.RunEpoch();
  return trainer.model();
}

}  // namespace mil
