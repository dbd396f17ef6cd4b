#include "mil/model/predict.h"

#include <algorithm>
#include <cmath>

namespace mil {

using namespace sheaf;

namespace {

constexpr int64_t kBatchBags = 1024;

/// With many classes, instances are scored a few at a time, to hold no more logits than this.
constexpr int64_t kMostLogits = 1 << 20;

/// In Float64 on the CPU: logits, or for a regression values in the labels' unit.
XTensor Answers(const Model& model, const Encoded& encoded, const Segments& bags) {
  const XTensor outputs = To(model.network.Answer(encoded, bags), Device::Cpu());
  return ScaleAndShift(Cast(outputs, DataType::Float64), model.scaling.target_deviation,
                       model.scaling.target_mean);
}

/// Each row's logit of the class that it is `about`, against all the others'.
XTensor LogOdds(const XTensor& logits, const XTensor& about) {
  const XTensor is_about = Equal(Range(logits.dim(1)), about);
  return ReduceSum(Where(is_about, logits, 0), 1) -
         ReduceLogSumExp(Where(is_about, -INFINITY, logits), 1);
}

/// The score of each of a batch's rows, as a bag of its own.
std::vector<double> ScoresAlone(const Model& model, const Encoded& encoded, const Indices& about) {
  const int64_t rows = std::ssize(about), step = kMostLogits / model.task.outputs() + 1;
  const XTensor classes = FromVector(about, {rows, 1});
  std::vector<XTensor> scores;
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t end = std::min(first + step, rows);
    Encoded part;
    for (const XTensor& view : encoded) part.push_back(Slice(view, first, end));
    const XTensor answers = Answers(model, part, Segments::FromOffsets(Count(end - first + 1)));
    scores.push_back(model.task.is_regression() ? answers
                                                : LogOdds(answers, Slice(classes, first, end)));
  }
  return Concatenate(scores).ToVector<double>();
}

void Explain(const Model& model, const Dataset& data, const Batch& batch, const Encoded& encoded,
             std::span<const Prediction> predictions, const PredictOptions& options) {
  Indices about;
  for (size_t b = 0; b < batch.members.size(); ++b) {
    about.resize(about.size() + data.bags[batch.members[b]].size,
                 model.task.is_binary() ? 1 : Likeliest(predictions[b]));
  }
  const std::vector<double> scores = ScoresAlone(model, encoded, about);
  const XTensor weights = model.network.Attention(encoded, batch.bags);
  const std::vector<float> attention =
      weights.defined() ? weights.ToVector<float>() : std::vector<float>();
  int64_t first = 0;
  for (size_t b = 0; b < batch.members.size(); ++b) {
    const Bag& bag = data.bags[batch.members[b]];
    Indices in_file_order = Count(bag.size);
    if (data.in_memory())
      SortBy(in_file_order, [&](int64_t r, int64_t s) { return bag.rows[r] < bag.rows[s]; });
    const double* coords = batch.coords[b].defined() ? batch.coords[b].data<double>() : nullptr;
    const int64_t axes = coords != nullptr ? batch.coords[b].dim(1) : 0;
    std::vector<InstanceScore> instances(bag.size);
    for (int64_t i = 0; i < bag.size; ++i) {
      const int64_t r = in_file_order[i];
      InstanceScore& instance = instances[i];
      instance.bag = batch.members[b];
      instance.row = i + 1;
      instance.about = about[first];
      instance.score = static_cast<float>(scores[first + r]);
      if (data.in_memory()) instance.table_row = bag.rows[r];
      if (!attention.empty()) instance.attention = attention[first + r];
      if (coords != nullptr) instance.coords.assign(coords + r * axes, coords + (r + 1) * axes);
    }
    options.explain(instances);
    first += bag.size;
  }
}

}  // namespace

int64_t Likeliest(const Prediction& prediction) {
  return std::ranges::max_element(prediction) - prediction.begin();
}

std::vector<Prediction> Predict(const Model& model, const Dataset& data, const Indices& bags,
                                const PredictOptions& options) {
  const NoGrad no_grad;
  model.network.set_training(false);
  std::vector<Prediction> predictions;
  Batches batches(data, {.bags = kBatchBags, .rows = options.batch_rows},
                  model.network.parameters()[0].device());
  batches.ForEach(bags, model.scaling, 0, [&](const Batch& batch) {
    const Encoded encoded = model.network.Encode(batch.features, batch.bags);
    XTensor answers = Answers(model, encoded, batch.bags);
    if (!model.task.is_regression()) answers = Softmax(answers, 1);
    if (!std::isfinite(ReduceSum(answers).Item<double>()))
      throw InputError("the model's weights give no finite answer; train it again");
    for (int64_t b = 0; b < batch.bags.size(); ++b)
      predictions.push_back(Slice(answers, b, b + 1).ToVector<double>());
    if (options.explain)
      Explain(model, data, batch, encoded, std::span(predictions).last(batch.members.size()),
              options);
    if (options.advance) options.advance(static_cast<double>(batch.members.size()));
  });
  return predictions;
}

}  // namespace mil
