#include "sheaf/mil/jobs/inference.h"

#include "sheaf/mil/base/progress.h"
#include "sheaf/mil/jobs/resources.h"
#include "sheaf/mil/jobs/settings.h"
#include "sheaf/mil/jobs/unseen.h"

namespace sheaf::mil {
namespace {

Cohort ReadToApply(const Pipeline& model, const Dataset& bags, const PredictOptions& options,
                   bool scores, const Job& job) {
  CheckOptions(options);
  Cohort data = ReadFor(bags,
                        {.uses = {.scores = scores},
                         .expected = &model.schema,
                         .tasks = model.tasks,
                         .allows_unseen = options.allow_unseen,
                         .ranks = job.ranks},
                        job);
  CheckCategories(model, data, options.allow_unseen, job.notices);
  // Features without names were matched by position, so the model's names are theirs.
  if (data.schema.features.empty()) data.schema.features = model.schema.features;
  return data;
}

Device DeviceToApply(const Pipeline& model, const Cohort& data, const Job& job) {
  if (job.device) return *job.device;
  const Workload work{data.size(), data.instances(), data.width()};
  return !job.ranks.are_several() && PaysOnGpu(work, model.architecture, {.bags = data.size()})
             ? Device::Cuda()
             : Device::Cpu();
}

}  // namespace

Inference::Inference(const Pipeline& trained, const Dataset& bags, const PredictOptions& options,
                     bool scores, const Job& job, const Explain& explain)
    : data(ReadToApply(trained, bags, options, scores, job)),
      workplace{DeviceToApply(trained, data, job), &job.ranks},
      model(OnDevice(trained, workplace.device)),
      predictions(data.size()) {
  if (scores) problem.emplace(data, model.tasks);
  trial.bags = Count(data.size());
  std::erase_if(trial.bags, [&](int64_t bag) { return data.bags[bag].size == 0; });
  if (model.profile) {
    if (scores)
      CheckAreHeldOut(*model.profile, data, job.ranks, trial.bags, options.allow_training_bags,
                      job.notices);
    const std::vector<double> found =
        NoveltyOf(*model.profile, data, job.ranks, trial.bags, options.allow_shift, job.notices);
    novelty.assign(data.size(), NAN);
    for (size_t i = 0; i < found.size(); ++i) novelty[trial.bags[i]] = found[i];
  }
  Progress progress(job.notices, "predicting", static_cast<double>(trial.bags.size()));
  trial.predictions =
      Predict(model, data, trial.bags, workplace,
              {options.batch_rows, explain, [&](double done) { progress.Advance(done); }});
  trial.SetThresholds(model.tasks);
  for (size_t i = 0; i < trial.bags.size(); ++i) predictions[trial.bags[i]] = trial.predictions[i];
}

std::vector<Estimate> Inference::Scores(const PredictOptions& options, Notices& notices) const {
  return Estimates(*problem, {&trial, 1}, {options.bootstrap}, notices);
}

}  // namespace sheaf::mil
