#include "mil/model/predict.h"

#include <algorithm>
#include <cmath>

namespace mil {

using namespace sheaf;

namespace {

constexpr int64_t kBatchBags = 1024;

/// In Float64 on the CPU: logits, or for a regression values in the labels' unit.
XTensor Answers(const Model& model, const Encoded& encoded, const Segments& bags) {
  const XTensor outputs = To(model.network.Answer(encoded, bags), Device::Cpu());
  return ScaleAndShift(Cast(outputs, DataType::Float64), model.scaling.target_deviation,
                       model.scaling.target_mean);
}

/// One class's logit against all the others'.
XTensor LogOdds(const XTensor& logits, int64_t about) {
  const XTensor others = Where(Equal(Range(logits.dim(1)), about), -INFINITY, logits);
  return Squeeze(Slice(logits, about, about + 1, 1), 1) - ReduceLogSumExp(others, 1);
}

void Explain(const Model& model, const Dataset& data, const Batch& batch, const Encoded& encoded,
             std::span<const Prediction> predictions, const PredictOptions& options) {
  const XTensor alone =
      Answers(model, encoded, Segments::FromOffsets(Count(batch.bags.rows() + 1)));
  const XTensor weights = model.network.Attention(encoded, batch.bags);
  const std::vector<float> attention =
      weights.defined() ? weights.ToVector<float>() : std::vector<float>();
  int64_t first = 0;
  for (size_t b = 0; b < batch.members.size(); ++b) {
    const Bag& bag = data.bags[batch.members[b]];
    const int64_t about = model.task.is_binary() ? 1 : Likeliest(predictions[b]);
    const XTensor answers = Slice(alone, first, first + bag.size);
    const std::vector<double> scores =
        (model.task.is_regression() ? answers : LogOdds(answers, about)).ToVector<double>();
    std::vector<InstanceScore> instances(bag.size);
    for (int64_t r = 0; r < bag.size; ++r) {
      InstanceScore& instance = instances[r];
      instance.bag = batch.members[b];
      instance.about = about;
      instance.score = static_cast<float>(scores[r]);
      if (data.in_memory()) instance.table_row = bag.rows[r];
      if (!attention.empty()) instance.attention = attention[first + r];
      if (batch.coords[b].defined())
        instance.coords = Slice(batch.coords[b], r, r + 1).ToVector<double>();
    }
    std::ranges::stable_sort(instances, {}, &InstanceScore::table_row);
    for (int64_t r = 0; r < bag.size; ++r) instances[r].row = r + 1;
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
