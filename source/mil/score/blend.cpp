#include "sheaf/mil/score/blend.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {
namespace {

void AddPrediction(const Task& task, std::span<const double> answer, std::vector<double>& out) {
  if (!task.has_classes()) return out.push_back(answer[0]);
  const double top = std::ranges::max(answer);
  double total = 0;
  for (const double logit : answer) total += std::exp(logit - top);
  for (const double logit : answer) out.push_back(std::exp(logit - top) / total);
}

/// Each bag's, end to end.
std::vector<double> PredictionsOf(const Tasks& tasks, const std::vector<TaskAnswers>& answers) {
  std::vector<double> predictions;
  for (int64_t bag = 0; bag * tasks[0].outputs() < std::ssize(answers[0]); ++bag) {
    for (size_t t = 0; t < tasks.size(); ++t) {
      const int64_t outputs = tasks[t].outputs();
      AddPrediction(tasks[t], std::span(answers[t]).subspan(bag * outputs, outputs), predictions);
    }
  }
  return predictions;
}

std::vector<TaskAnswers> AnswersOf(const Tasks& tasks, std::span<const double> predictions) {
  std::vector<TaskAnswers> answers(tasks.size());
  for (auto next = predictions.begin(); next != predictions.end();) {
    for (size_t t = 0; t < tasks.size(); ++t) {
      for (int64_t c = 0; c < tasks[t].outputs(); ++c, ++next)
        answers[t].push_back(tasks[t].has_classes() ? std::log(std::max(*next, 1e-30)) : *next);
    }
  }
  return answers;
}

std::span<const double> ShiftsOf(const Calibration& calibration, const Tasks& tasks, size_t task) {
  return std::span(calibration.shifts).subspan(FirstOutput(tasks, task), tasks[task].outputs());
}

void ApplyCalibration(const Calibration& calibration, const Tasks& tasks,
                      std::vector<TaskAnswers>& answers) {
  for (size_t t = 0; t < tasks.size(); ++t) {
    const std::span<const double> shifts = ShiftsOf(calibration, tasks, t);
    for (size_t i = 0; i < answers[t].size(); ++i)
      answers[t][i] = calibration.scales[t] * answers[t][i] + shifts[i % shifts.size()];
  }
}

std::vector<Indices> ScoredIn(const std::vector<Fold>& folds) {
  std::vector<Indices> parts;
  parts.reserve(folds.size());
  for (const Fold& fold : folds) parts.push_back(fold.scored);
  return parts;
}

}  // namespace

std::vector<HeldOut> InnerFolds::PartsOf(std::span<const double> predictions) const {
  const int64_t outputs = FirstOutput(problem.tasks, problem.tasks.size());
  std::vector<HeldOut> parts;
  for (const Fold& fold : inner) {
    parts.push_back({fold.training, fold.scored, predictions.first(fold.scored.size() * outputs)});
    predictions = predictions.subspan(fold.scored.size() * outputs);
  }
  return parts;
}

Calibration InnerFolds::Calibrate(std::span<const double> predictions) const {
  if (!recipe.calibrates || predictions.empty()) return Calibration::None(problem.tasks);
  return FitCalibration(problem, PartsOf(predictions), training, population, recipe.balance);
}

std::vector<Prediction> Baseline::Predict(const Problem& problem, const Ranks& team,
                                          const Indices& bags) const {
  const XTensor answers =
      ridge.Answer(DesignOf(ridge.regressors, Coder(coding, problem.data), team, bags));
  const double* next = answers.data<double>();
  std::vector<Prediction> predictions(bags.size());
  for (Prediction& prediction : predictions) {
    for (const Task& task : problem.tasks)
      AddPrediction(task, std::span(std::exchange(next, next + task.outputs()), task.outputs()),
                    prediction);
  }
  return predictions;
}

Baseline FitBaseline(const InnerFolds& bags, const Workplace& workplace, bool lists,
                     const std::function<void()>& check) {
  const Tasks& tasks = bags.problem.tasks;
  Coding coding = CodingOf(bags.problem.data, bags.training);
  auto [ridge, held_out] = FitRidge(
      bags.problem, coding, bags.training,
      {ScoredIn(bags.inner), lists, bags.recipe.balance, workplace.device, workplace.team, check});
  const Calibration calibration = bags.Calibrate(PredictionsOf(tasks, held_out));
  ApplyCalibration(calibration, tasks, held_out);
  for (size_t t = 0; t < tasks.size(); ++t)
    ridge.Rescale(FirstOutput(tasks, t), calibration.scales[t], ShiftsOf(calibration, tasks, t));
  return {std::move(coding), std::move(ridge), std::move(held_out)};
}

Blended Blend(const InnerFolds& bags, const Baseline& baseline, std::span<const double> predictions,
              Pipeline& model) {
  const Tasks& tasks = model.tasks;
  Ridge& ridge = model.ridge.emplace(baseline.ridge);
  if (bags.recipe.parts == Parts::Ridge) {
    model.network_shares.assign(tasks.size(), 0);
    return {PredictionsOf(tasks, baseline.held_out), Calibration::None(tasks)};
  }
  std::vector<TaskAnswers> answers = AnswersOf(tasks, predictions);
  ApplyCalibration(model.calibration, tasks, answers);
  // Without the network's inner folds, the parts count the same.
  std::vector<double> shares(tasks.size(), 0.5);
  for (size_t t = 0; t < tasks.size() && !predictions.empty(); ++t) {
    const HeldOutLikelihood judge(bags.problem, t, ScoredIn(bags.inner), bags.recipe.balance);
    shares[t] = judge.ShareOf(answers[t], baseline.held_out[t]);
    answers[t] = Mixed(std::move(answers[t]), baseline.held_out[t], shares[t]);
  }
  Blended blended{PredictionsOf(tasks, answers), {}};
  blended.calibration = bags.Calibrate(blended.predictions);
  for (size_t t = 0; t < tasks.size(); ++t) {
    const double scale = blended.calibration.scales[t];
    model.network_shares[t] = scale * (1 - shares[t]);
    ridge.Rescale(FirstOutput(tasks, t), scale * shares[t],
                  ShiftsOf(blended.calibration, tasks, t));
  }
  return blended;
}

}  // namespace sheaf::mil
