#include "sheaf/mil/model.h"

#include "sheaf/mil/jobs/inference.h"
#include "sheaf/mil/model/reasons.h"

namespace sheaf::mil {
namespace {

/// An explanation's numbers as Predictions has them.
void AddInstances(const Explanation& explanation, Predictions& predictions) {
  std::vector<XTensor> columns;
  columns.reserve(explanation.scores.size());
  for (const auto& [about, values] : explanation.scores)
    columns.push_back(FromVector(values, {std::ssize(values)}));
  predictions.instance_scores.resize(explanation.bag + 1);
  predictions.instance_scores.back() = Stack(columns, 1);
  if (explanation.attention.empty()) return;
  predictions.attention.resize(explanation.bag + 1);
  predictions.attention.back() =
      FromVector(explanation.attention, {std::ssize(explanation.attention)});
}

/// Gives each of so many `bags` a tensor, which for one without rows has this `shape`.
void Complete(std::vector<XTensor>& of_bags, int64_t bags, const Shape& shape) {
  of_bags.resize(bags);
  for (XTensor& x : of_bags) {
    if (!x.defined()) x = Zeros(shape);
  }
}

}  // namespace

Model::Model(Pipeline pipeline) : pipeline_(std::make_shared<Pipeline>(std::move(pipeline))) {}

Model Model::Load(const std::filesystem::path& path, Device device) {
  return Model(OnDevice(LoadModel(path), device));
}

void Model::Save(const std::filesystem::path& path) const { SaveModel(path, *pipeline_); }

Model Model::To(Device device) const { return Model(OnDevice(*pipeline_, device)); }
Device Model::device() const { return pipeline_->network.device(); }

const std::vector<Task>& Model::tasks() const { return pipeline_->tasks; }
int64_t Model::width() const { return pipeline_->schema.Sources(); }
const std::vector<std::string>& Model::features() const { return pipeline_->schema.features; }

const std::vector<Importance>& Model::important_fields() const {
  return pipeline_->important_fields;
}

XTensor Model::Predict(const XTensor& rows, const Segments& bags, const PredictOptions& options,
                       const RunOptions& run) const {
  const Place place{"Model::Predict"};
  if (rows.device().is_cuda() && rows.device() != run.device.value_or(device()))
    place.Refuse("the rows are on ", rows.device(), ", but the model runs on ",
                 run.device.value_or(device()), "; move one with To");
  if (options.instances) place.Refuse("for the scores of instances, give it a Dataset");
  if (options.reasons != 0) place.Refuse("for reasons, give it a Dataset");
  return sheaf::To(Cast(Predict(Dataset(rows, bags), options, run).values, DataType::Float32),
                   rows.device());
}

Predictions Model::Predict(const Dataset& data, const PredictOptions& options,
                           const RunOptions& run) const {
  Predictions predictions;
  Explain explain;
  if (options.instances) explain = [&](const Explanation& one) { AddInstances(one, predictions); };
  Notices notices = NoticesFor(run);
  const Inference inference(*pipeline_, data, options, false,
                            {notices, run.device.value_or(device()), run.memory}, explain);
  const int64_t bags = inference.data.size();
  for (const Bag& bag : inference.data.bags) predictions.names.push_back(bag.name);
  predictions.values = TensorOf(inference.predictions, tasks());
  if (pipeline_->profile) predictions.novelty = FromVector(inference.novelty, {bags});
  if (options.reasons > 0) {
    const Indices& answered = inference.trial.bags;
    ReasonsAndImportance found =
        ReasonsFor(inference.model, inference.data, answered, inference.workplace, options.reasons);
    predictions.reasons.resize(bags);
    for (size_t i = 0; i < answered.size(); ++i)
      predictions.reasons[answered[i]] = std::move(found.reasons[i]);
  }
  if (!options.instances) return predictions;
  Complete(predictions.instance_scores, bags, {0, std::ssize(tasks())});
  if (pipeline_->architecture.Pools("attention")) Complete(predictions.attention, bags, {0});
  return predictions;
}

std::vector<Estimate> Model::Evaluate(const Dataset& data, const PredictOptions& options,
                                      const RunOptions& run) const {
  if (options.instances) Place{"Model::Evaluate"}.Refuse("Predict gives the scores of instances");
  if (options.reasons != 0) Place{"Model::Evaluate"}.Refuse("Predict gives the reasons");
  Notices notices = NoticesFor(run);
  return Inference(*pipeline_, data, options, true,
                   {notices, run.device.value_or(device()), run.memory})
      .Scores(options, notices);
}

}  // namespace sheaf::mil
