#include "mil/model/training.h"

#include <algorithm>
#include <cmath>

#include "mil/data/numbers.h"

namespace mil {

using namespace sheaf;

namespace {

/// This part of a bag's target is spread over the classes by their shares. It keeps the network
/// from growing ever surer of its few bags, and leaves a rare class as rare as it is.
constexpr float kSmoothing = 0.1;

Model NewModel(const Problem& problem, const Indices& bags, const Recipe& recipe, Device device) {
  Generator generator(recipe.seed);
  Model model{
      problem.data.schema, problem.task, FitScaling(problem, bags), recipe.architecture,
      Network(problem.data.width(), problem.task.outputs(), recipe.architecture, generator)};
  model.network.MoveTo(device);
  return model;
}

ClassTargets ClassesOf(const Problem& problem, const Indices& bags, bool balance) {
  if (problem.task.is_regression()) {
    if (balance) throw InputError("--balance needs classes, but this is a regression");
    return {};
  }
  const std::vector<int64_t> counts = problem.ClassSizes(bags);
  ClassTargets classes;
  for (const int64_t count : counts) {
    const float share = static_cast<float>(count) / static_cast<float>(bags.size());
    classes.weights.push_back(balance && count > 0 ? 1 / (share * static_cast<float>(counts.size()))
                                                   : 1);
    classes.shares.push_back(share * classes.weights.back());
  }
  return classes;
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
      classes_(ClassesOf(problem, bags_, recipe.balance)) {}

XTensor Trainer::Loss(const Batch& batch) const {
  const Encoded encoded = model_.network.Encode(batch.features, batch.bags);
  const XTensor outputs = model_.network.Heads(encoded, batch.bags);
  const int64_t width = problem_.task.outputs();
  std::vector<float> wanted(batch.members.size() * width);
  for (int64_t i = 0; i < batch.bags.size(); ++i) {
    const double target = problem_.targets[batch.members[i]];
    if (problem_.task.is_regression()) {
      wanted[i] = static_cast<float>((target - model_.scaling.target_mean) /
                                     model_.scaling.target_deviation);
    } else {
      const int64_t label = std::llround(target);
      for (int64_t c = 0; c < width; ++c)
        wanted[i * width + c] = classes_.weights[label] *
                                std::lerp(c == label ? 1.0F : 0.0F, classes_.shares[c], kSmoothing);
    }
  }
  const XTensor targets = FromVector(wanted, {batch.bags.size(), width}, device_);
  if (problem_.task.is_regression())
    return nn::MeanSquaredError(outputs, BroadcastTo(targets, outputs.shape())) * batch.bags.size();

  return ReduceSum(LogSoftmax(outputs, -1) * targets) / -outputs.dim(0);
}

double Trainer::RunEpoch(const std::function<void(double)>& advance) {
  // An epoch's order depends on nothing but its number, so a checkpoint need not keep it.
  Generator generator(Generator(~recipe_.seed + epoch_)());
  Indices order = bags_;
  std::shuffle(order.begin(), order.end(), generator);
  const nn::CosineSchedule schedule{.learning_rate = recipe_.learning_rate,
                                    .steps = recipe_.epochs * std::ssize(order)};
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
