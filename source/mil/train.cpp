#include "sheaf/mil/train.h"

#include <algorithm>

#include "sheaf/mil/jobs/fit.h"
#include "sheaf/mil/jobs/settings.h"
#include "sheaf/mil/jobs/study.h"
#include "sheaf/mil/model/reasons.h"
#include "sheaf/mil/report/report.h"

namespace sheaf::mil {

Model Train(const Dataset& data, const TrainOptions& options, const RunOptions& run) {
  Notices notices = NoticesFor(run);
  const Setup setup(data, options, {}, {notices, run.device, run.memory});
  return Model(Fit(setup, notices).Run());
}

struct CrossValidation::State {
  std::vector<std::string> names;
  std::optional<Study> study;
  std::vector<Notice> notices;
};

CrossValidation CrossValidate(const Dataset& data, const TrainOptions& options,
                              const FoldOptions& folds, const RunOptions& run) {
  const auto state = std::make_shared<CrossValidation::State>();
  Notices notices = NoticesFor(run);
  const auto keep_names = [&](const Cohort& all) {
    for (const Bag& bag : all.bags) state->names.push_back(bag.name);
  };
  state->study.emplace(data, options, folds, Study::Retention{.traces = true, .repeats = 1},
                       Job{.notices = notices,
                           .device = run.device,
                           .memory = run.memory,
                           .locates = true,
                           .on_read = keep_names});
  // A caller may keep many of these, and a report reads each bag only once.
  state->study->setup.workplace.cache.reset();
  state->notices = notices.all();
  return CrossValidation(state);
}

const std::vector<Estimate>& CrossValidation::scores() const { return state_->study->estimates; }

const Estimate& CrossValidation::score(std::string_view name, std::string_view task) const {
  std::vector<std::string> known;
  for (const Estimate& estimate : scores()) {
    if (estimate.task != task) continue;
    if (estimate.name == name) return estimate;
    known.push_back(estimate.name);
  }
  const Place place{"CrossValidation::score"};
  if (known.empty()) place.Refuse("there is no task ", Quoted(task));
  place.Refuse(Quoted(name), " is not among ", Listed(known, ", "));
}

const std::vector<Comparison>& CrossValidation::baseline() const {
  return state_->study->skill_sources.baseline;
}
const std::vector<Comparison>& CrossValidation::fields_alone() const {
  return state_->study->skill_sources.fields_alone;
}
const std::vector<Importance>& CrossValidation::important_fields() const {
  return state_->study->skill_sources.important_fields;
}

std::vector<std::vector<Reason>> CrossValidation::Reasons(int64_t count) const {
  CheckOptions(PredictOptions{.reasons = count});
  const Setup& setup = state_->study->setup;
  std::vector<std::vector<Reason>> reasons(names().size());
  for (const Explained& fold : state_->study->FoldsToExplain()) {
    ReasonsAndImportance found =
        ReasonsFor(*fold.model, setup.data, fold.bags, setup.workplace, count);
    for (size_t i = 0; i < fold.bags.size(); ++i) {
      std::vector<Reason>& own = reasons[setup.data.bags[fold.bags[i]].position];
      if (own.empty()) own = std::move(found.reasons[i]);
    }
  }
  return reasons;
}

const std::vector<Task>& CrossValidation::tasks() const {
  return state_->study->setup.problem.tasks;
}
const std::vector<std::string>& CrossValidation::names() const { return state_->names; }
std::vector<Notice> CrossValidation::notices() const { return state_->notices; }

std::vector<FoldResult> CrossValidation::folds() const {
  const Study& study = *state_->study;
  std::vector<FoldResult> results;
  for (const Trial& trial : study.validation.trials) {
    FoldResult result{study.validation.fittings[results.size()].fold,
                      trial.repeat,
                      {},
                      TensorOf(trial.predictions, tasks())};
    for (const int64_t bag : trial.bags) result.bags.push_back(study.setup.data.bags[bag].position);
    results.push_back(std::move(result));
  }
  return results;
}

void CrossValidation::SaveReport(const std::filesystem::path& path) const {
  const Study& study = *state_->study;
  const Setup& setup = study.setup;
  Report report(setup.problem, study.validation.trials);
  std::vector<bool> is_shown(setup.data.size());
  for (Explained& fold : study.FoldsToExplain()) {
    if (!ScoresInstances(*fold.model)) continue;
    std::erase_if(fold.bags, [&](int64_t bag) { return is_shown[bag]; });
    Predict(*fold.model, setup.data, fold.bags, setup.workplace,
            {setup.recipe.limits.rows, [&](const Explanation& explanation) {
               is_shown[explanation.bag] = true;
               report.Add(*fold.model, explanation);
             }});
  }
  SaveFile(path, [&](std::ostream& out) {
    report.Write(out, study.Assess(), state_->notices, setup.recipe, study.validation);
  });
}

}  // namespace sheaf::mil
