#include "sheaf/mil/model/training.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/model/forward.h"
#include "sheaf/mil/model/predict.h"

namespace sheaf::mil {

namespace {

/// The longer a bag, the more instances there are among which to memorise noise. So the default
/// input dropout grows with the logarithm of the median bag's rows.
Architecture ArchitectureFor(const Problem& problem, const Indices& bags, const Recipe& recipe) {
  constexpr double kLongBag = 200;
  Architecture architecture = recipe.architecture;
  if (recipe.chosen.input_dropout || !problem.data.has_matrix()) return architecture;
  Indices sizes;
  for (const int64_t bag : bags) sizes.push_back(problem.data.bags[bag].size);
  std::ranges::sort(sizes);
  architecture.input_dropout *=
      std::min(1.0, std::log(sizes[sizes.size() / 2]) / std::log(kLongBag));
  return architecture;
}

Pipeline NewModel(const Problem& problem, const Indices& bags, const Recipe& recipe,
                  const Workplace& workplace) {
  const Architecture architecture = ArchitectureFor(problem, bags, recipe);
  double rows = 0;
  for (const int64_t bag : bags) rows += static_cast<double>(problem.data.bags[bag].size);
  Generator generator(recipe.seed);
  const Coding coding = problem.data.has_matrix() ? Coding() : CodingOf(problem.data, bags);
  Network network = Network::For(problem.data.schema, coding, problem.tasks, architecture,
                                 generator, rows / static_cast<double>(bags.size()));
  for (const auto& [name, weights] : network.named_parameters()) {
    if (name.ends_with("layer0.weight")) Detach(weights) *= recipe.first_weights;
  }
  network.MoveTo(workplace.device);
  return {problem.data.schema,
          problem.tasks,
          FitScaling(problem, *workplace.team, bags, recipe.extremes),
          architecture,
          network,
          coding};
}

bool DrawsWithinBags(const Architecture& architecture, const BatchLimits& limits) {
  return architecture.input_dropout > 0 ||
         (architecture.dropout > 0 && architecture.hidden.size() > 1) || limits.draws_rows();
}

/// Restarts each of the network's generators, whose states are its only integers.
void Reseed(const Network& network, Generator& generator) {
  NamedTensors state = network.state();
  for (auto& [name, values] : state) {
    if (values.dtype() == DataType::Int64)
      values = FromVector(Indices{static_cast<int64_t>(generator())}, values.shape());
  }
  network.set_state(state);
}

struct LastAndBest : nn::Module {
  LastAndBest(const Network& last, const Network& best) {
    RegisterModule("last", last);
    RegisterModule("best", best);
  }
};

}  // namespace

Trainer::Trainer(const Problem& problem, Indices bags, Indices validation, const Recipe& recipe,
                 const Workplace& workplace)
    : problem_(problem),
      bags_(std::move(bags)),
      validation_(std::move(validation)),
      recipe_(recipe),
      workplace_(workplace),
      model_(NewModel(problem, bags_, recipe, workplace)),
      inputs_(model_.scaling, workplace.device,
              {.centring = model_.architecture.centring,
               .dtype = recipe.is_mixed && workplace.device.is_cuda() ? DataType::BFloat16
                                                                      : DataType::Float32,
               .remembers = !recipe.limits.draws_rows()}),
      optimizer_(model_.network.parameters(), {.weight_decay = recipe.weight_decay}),
      loss_(problem, bags_, model_.scaling, recipe.balance) {
  if (!problem.data.has_matrix()) records_.emplace(model_.coding, problem.data, workplace.device);
  if (recipe.patience == 0) return;
  Generator unused(0);
  best_
      .emplace(
          Network::For(model_.schema, model_.coding, model_.tasks, model_.architecture, unused))
      .MoveTo(workplace.device);
  best_->set_state(model_.network.state());
}

XTensor Trainer::Joined(const std::vector<XTensor>& own, std::span<const int64_t> bags) const {
  const Cohort& data = problem_.data;
  const Ranks& team = *workplace_.team;
  XTensor outputs =
      own.empty()
          ? Zeros({model_.network.heads(), 0, FirstOutput(problem_.tasks, problem_.tasks.size())},
                  workplace_.device)
      : own.size() == 1 ? own[0]
                        : Concatenate(own, 1);
  if (!team.are_several()) return outputs;
  const auto owner_of = [&](int64_t i) { return data.bags[bags[i]].owner; };
  Indices by_owner = Count(std::ssize(bags)), places(bags.size());
  SortBy(by_owner, [&](int64_t a, int64_t b) { return owner_of(a) < owner_of(b); });
  for (int64_t place = 0; place < std::ssize(bags); ++place) places[by_owner[place]] = place;
  const int64_t first =
      std::ranges::count_if(by_owner, [&](int64_t i) { return owner_of(i) < team.rank; });
  const XTensor rows = Transpose(outputs, 0, 1), all = team.AllGather(Detach(rows));
  const XTensor linked =
      Concatenate({Slice(all, 0, first), rows, Slice(all, first + rows.dim(0), all.dim(0))});
  const DeferChecks known_good;
  return Transpose(Gather(linked, FromVector(places, {std::ssize(places)}, workplace_.device)), 0,
                   1);
}

double Trainer::RunEpoch(const Advance& advance) {
  // An epoch's order depends on nothing but its number, so a checkpoint need not keep it.
  Generator generator(Generator(~recipe_.seed + epoch_)());
  Indices order = bags_;
  std::shuffle(order.begin(), order.end(), generator);
  const Ranks& ranks = *workplace_.team;
  const Batches batches(problem_.data, recipe_.limits, workplace_);
  // Ranks follow one process as far as they can. Where each draws for itself they cannot, and then
  // take batches that keep them all busy.
  if (ranks.are_several() && DrawsWithinBags(model_.architecture, recipe_.limits)) {
    order = batches.Interleaved(std::move(order));
    Reseed(model_.network, generator = Generator(generator() + ranks.rank));
  }
  const nn::CosineSchedule schedule{.learning_rate = recipe_.learning_rate,
                                    .steps = recipe_.epochs * std::ssize(order)};
  int64_t seen = epoch_ * std::ssize(order);
  const XTensor total = Zeros({}, workplace_.device);
  model_.network.set_training(true);
  Loss loss_of = loss_;
  const auto forward = [&](Batch& batch) -> std::vector<XTensor> {
    if (batch.members.empty()) return {};
    const MixedPrecision precision(recipe_.is_mixed ? DataType::BFloat16 : DataType::Float32);
    if (records_) return {model_.network.Heads(records_->Take(batch.members))};
    const XTensor inputs = inputs_.Whole(batch, model_.network.InputMask(batch.bags.rows()));
    batch.parts.clear();  // Files that were read for it need no memory from here on.
    return {model_.network.HeadsOfRows(inputs, batch.bags, batch.lengths)};
  };
  batches.ForEach(order, generator(), [&](Batch& batch) {
    const DeferChecks known_good;
    const XTensor loss = loss_of(Joined(forward(batch), batch.joint), batch.joint);
    const auto own = static_cast<double>(batch.members.size()),
               joint = static_cast<double>(batch.joint.size());
    if (own > 0) Backward(loss / (static_cast<double>(recipe_.limits.bags) * (own / joint)));
    if (ranks.are_several()) ranks.AverageGradients(optimizer_.parameters(), own);
    optimizer_.set_learning_rate(schedule(seen));
    optimizer_.Step();
    optimizer_.ClearGrad();
    total += Detach(loss);
    seen += std::ssize(batch.joint);
    if (advance) advance(joint / static_cast<double>(schedule.steps));
  });
  ++epoch_;
  const double loss = total.Item<float>() / static_cast<double>(order.size());
  if (!std::isfinite(loss))
    throw Diverged(
        Text("the loss is ", loss, " in epoch ", epoch_, "; lower ", Setting{"learning_rate"}));
  if (!best_) return loss;
  if (const double validated = LossOn(validation_); validated < best_loss_ || epoch_ == 1) {
    best_loss_ = std::isnan(validated) ? INFINITY : validated;
    best_epoch_ = epoch_;
    best_->set_state(model_.network.state());
  }
  if (done() && advance) advance(1 - static_cast<double>(epoch_) / recipe_.epochs);
  return loss;
}

double Trainer::LossOn(const Indices& bags) const {
  const NoGrad no_grad;
  model_.network.set_training(false);
  std::vector<XTensor> outputs;
  Forward forward(model_, problem_.data, workplace_.device, recipe_.limits.rows);
  Batches(problem_.data, {.rows = forward.most_rows()}, workplace_)
      .ForEach(OwnOf(problem_.data, *workplace_.team, bags), 0,
               [&](const Batch& batch) { outputs.push_back(forward.Heads(batch)); });
  return Loss(loss_)(Joined(outputs, bags), bags).Item<float>() / static_cast<double>(bags.size());
}

Pipeline Trainer::Finish() {
  if (best_) model_.network.set_state(best_->state());
  model_.network.set_training(false);
  if (problem_.tasks[0].is_survival) {
    // Cox's loss leaves the risks' level open. With a median of 0, those of two models compare.
    std::vector<double> risks;
    for (const Prediction& risk :
         Predict(model_, problem_.data, bags_, workplace_, {.batch_rows = recipe_.limits.rows}))
      risks.push_back(risk[0]);
    model_.scaling.targets[0].mean -=
        ReduceMedian(FromVector(risks, {std::ssize(risks)})).Item<double>();
  }
  return model_;
}

nn::Module Trainer::CheckpointModule(const XTensor& notes) const {
  struct Annotated : nn::Module {
    Annotated(const nn::Module& trained, const XTensor& values) {
      RegisterModule("trained", trained);
      RegisterBuffer(kNotes, values);
    }
  };
  if (notes.defined()) return Annotated(CheckpointModule({}), notes);
  if (best_) return LastAndBest(model_.network, *best_);
  return model_.network;
}

void Trainer::SaveCheckpoint(const std::string& path, Metadata metadata,
                             const XTensor& notes) const {
  metadata.insert({{"epoch", Text(epoch_)},
                   {"best_epoch", Text(best_epoch_)},
                   {"best_loss", Spell(best_loss_)}});
  Save(path, CheckpointModule(notes), optimizer_, metadata);
}

void Trainer::Resume(TensorFile checkpoint) {
  const auto notes = checkpoint.tensors.find(kNotes);
  const nn::Module kept =
      CheckpointModule(notes == checkpoint.tensors.end() ? XTensor() : notes->second);
  Metadata metadata = Load(std::move(checkpoint), kept, optimizer_);
  const double epoch = ParseNumber(metadata["epoch"]).value_or(-1),
               best = ParseNumber(metadata["best_epoch"]).value_or(0);
  if (epoch < 0 || epoch >= recipe_.epochs || best < 0 || best > epoch)
    throw Error("its epoch is not one of this run");
  epoch_ = static_cast<int>(epoch);
  best_epoch_ = static_cast<int>(best);
  best_loss_ = ParseNumber(metadata["best_loss"]).value_or(INFINITY);
}

Pipeline Train(const Problem& problem, const Indices& bags, const Recipe& recipe,
               const Workplace& workplace, const Advance& advance) {
  Trainer trainer(problem, bags, {}, recipe, workplace);
  while (!trainer.done()) trainer.RunEpoch(advance);
  return trainer.Finish();
}

}  // namespace sheaf::mil
