#include "sheaf/mil/score/fitter.h"

#include <algorithm>

#include "sheaf/mil/model/predict.h"
#include "sheaf/mil/score/threshold.h"

namespace sheaf::mil {

namespace {

/// How many of `bags` are of the rarest kind: a class, an event, or for a regression half of them.
int64_t RarestOf(const Problem& problem, const Indices& bags) {
  int64_t fewest = std::ssize(bags) / 2;
  if (!problem.events.empty())
    fewest = std::ranges::count_if(bags, [&](int64_t bag) { return problem.events[bag]; });
  for (size_t task = 0; task < problem.tasks.size(); ++task) {
    for (const int64_t size : problem.ClassSizes(task, bags)) fewest = std::min(fewest, size);
  }
  return fewest;
}

/// Four folds, or of a large cohort only as many as hold out enough bags.
std::vector<Fold> InnerFoldsOf(const Problem& problem, const Indices& bags, uint64_t seed) {
  constexpr int64_t kFolds = 4, kEnough = 250;
  Generator generator(seed ^ 0x63616c);
  std::vector<Fold> folds = DrawFolds(problem, bags, kFolds, generator);
  if (folds.size() < 2) return {};
  size_t needed = 0;
  for (int64_t held_out = 0; needed < folds.size() && held_out < kEnough;)
    held_out += RarestOf(problem, folds[needed++].scored);
  folds.resize(needed);
  return folds;
}

}  // namespace

Fitter::Fitter(const Problem& problem, Fold fold, const Recipe& recipe, const Workplace& workplace)
    : problem_(problem),
      fold_(std::move(fold)),
      recipe_(recipe),
      workplace_(workplace),
      chooses_epoch_(recipe.StopsEarly(problem.tasks)),
      last_epoch_(recipe.parts == Parts::Ridge ? 0 : recipe.epochs) {
  if (recipe.patience > 0) DrawValidation(problem, recipe.seed, fold_);
  inner_ = InnerFoldsOf(problem, fold_.training, recipe.seed);
  if (last_epoch_ > 0 && (recipe.calibrates || chooses_epoch_)) inner_trainings_ = inner_.size();
  record_.predictions.resize(chooses_epoch_ ? recipe.epochs : 1);
  StartTraining();
}

double Fitter::ShareOf(size_t stage) const {
  size_t all = fold_.training.size();
  for (const Fold& fold : std::span(inner_).first(inner_trainings_)) all += fold.training.size();
  return static_cast<double>((stage < inner_trainings_ ? inner_[stage] : fold_).training.size()) /
         static_cast<double>(all);
}

double Fitter::share_done() const {
  double share = ShareOf(record_.finished) * trainer_->epoch() / std::max(last_epoch_, 1);
  for (size_t stage = 0; stage < record_.finished; ++stage) share += ShareOf(stage);
  return share;
}

InnerFolds Fitter::InnerFoldsFor(const Indices& population) const {
  return {problem_, recipe_, fold_.training, inner_,
          population.empty() ? fold_.training : population};
}

void Fitter::StartTraining() {
  if (is_in_inner_folds()) {
    Recipe recipe = recipe_;
    recipe.seed = Generator(recipe_.seed + record_.finished)();
    trainer_.emplace(problem_, inner_[record_.finished].training, fold_.validation, recipe,
                     workplace_);
    return;
  }
  trainer_.emplace(problem_, fold_.training, fold_.validation, recipe_, workplace_);
  if (!chooses_epoch_ || inner_.empty()) return;
  std::vector<double> likelihoods;
  likelihoods.reserve(record_.predictions.size());
  for (const std::vector<double>& risks : record_.predictions)
    likelihoods.push_back(CoxLikelihood(problem_, InnerFoldsFor({}).PartsOf(risks)));
  // Of equals the last, since bags too few to compare give no cause to stop.
  last_epoch_ = static_cast<int>(likelihoods.rend() -
                                 std::max_element(likelihoods.rbegin(), likelihoods.rend()));
}

void Fitter::Note(const Pipeline& model, size_t slot) {
  std::vector<double>& noted = record_.predictions[slot];
  for (const Prediction& prediction : Predict(model, problem_.data, inner_[record_.finished].scored,
                                              workplace_, {.batch_rows = recipe_.limits.rows}))
    noted.insert(noted.end(), prediction.begin(), prediction.end());
}

double Fitter::RunEpoch(const Advance& advance) {
  const double part = ShareOf(record_.finished) * recipe_.epochs / last_epoch_;
  const double loss = trainer_->RunEpoch([&](double share) {
    if (advance) advance(share * part);
  });
  if (!is_in_inner_folds()) return loss;
  if (chooses_epoch_) Note(trainer_->model(), trainer_->epoch() - 1);
  if (!HasEnded()) return loss;
  if (!chooses_epoch_) Note(trainer_->Finish(), 0);
  ++record_.finished;
  StartTraining();
  return loss;
}

Baseline Fitter::FitBaseline(const Indices& population, bool lists, const Advance& advance) const {
  return mil::FitBaseline(InnerFoldsFor(population), workplace_, lists, [&] {
    if (advance) advance(0);
  });
}

Pipeline Fitter::Finish(const Indices& population, const Baseline* baseline) {
  Pipeline model = trainer_->Finish();
  const InnerFolds bags = InnerFoldsFor(population);
  Blended said{record_.predictions[chooses_epoch_ ? last_epoch_ - 1 : 0], {}};
  said.calibration = model.calibration = bags.Calibrate(said.predictions);
  // A matrix's network needs no coding, but its reasons do.
  if (baseline != nullptr) {
    model.coding = baseline->coding;
  } else if (problem_.data.has_matrix()) {
    model.coding = CodingOf(problem_.data, fold_.training);
  }
  if (recipe_.parts != Parts::Network) said = Blend(bags, *baseline, said.predictions, model);
  for (size_t task = 0; task < model.tasks.size(); ++task) {
    if (!model.tasks[task].is_binary()) continue;
    model.tasks[task].threshold =
        recipe_.sensitivity ? ThresholdFor(*recipe_.sensitivity, problem_, task,
                                           bags.PartsOf(said.predictions), said.calibration)
                            : recipe_.threshold;
  }
  return model;
}

void Fitter::Resume(Record record, TensorFile checkpoint) {
  const auto require = [](bool holds) {
    if (!holds) throw Error("its inner folds are not those of this run");
  };
  require(record.finished <= inner_trainings_ &&
          record.predictions.size() == record_.predictions.size());
  const size_t outputs = FirstOutput(problem_.tasks, problem_.tasks.size());
  size_t noted = 0;
  for (size_t stage = 0; stage < record.finished; ++stage)
    noted += inner_[stage].scored.size() * outputs;
  for (const std::vector<double>& values : record.predictions) require(values.size() >= noted);
  record_ = std::move(record);
  StartTraining();
  trainer_->Resume(std::move(checkpoint));
}

void NoteIfNoInnerFolds(const Recipe& recipe, const Tasks& tasks, size_t inner_folds,
                        Notices& notices) {
  if (inner_folds == 0 && (recipe.calibrates || recipe.StopsEarly(tasks)))
    notices.Warn("uncalibrated",
                 "a model's training bags are all of one group, so none could be held out to "
                 "calibrate it, and it may be overconfident");
}

}  // namespace sheaf::mil
