#include "mil/model/predict.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace mil {

using namespace sheaf;

namespace {

constexpr int64_t kBatchBags = 1024;

/// With many classes, instances are scored a few at a time, to hold no more logits than this.
constexpr int64_t kMostLogits = 1 << 20;

/// Ranks hand their explanations over after about so many rows each.
constexpr int64_t kExplainedRows = 1 << 17;

/// For each task, in Float64 on the CPU: logits, or for a regression values in the labels' unit.
std::vector<XTensor> Answers(const Model& model, const Encoded& encoded, const Segments& bags) {
  const XTensor outputs =
      Cast(To(model.network.Answer(encoded, bags), Device::Cpu()), DataType::Float64);
  std::vector<XTensor> answers;
  for (int64_t task = 0, first = 0; task < std::ssize(model.tasks);
       first += model.tasks[task++].outputs()) {
    const auto [mean, deviation] = model.scaling.targets[task];
    const int64_t count = model.tasks[task].outputs();
    const auto shifts = model.calibration.shifts.begin() + first;
    answers.push_back(ScaleAndShift(Slice(outputs, first, first + count, 1), deviation, mean) *
                          model.calibration.scales[task] +
                      FromVector(std::vector(shifts, shifts + count), {count}));
  }
  return answers;
}

/// Each row's logit of the class that it is `about`, against all the others'.
XTensor LogOdds(const XTensor& logits, const XTensor& about) {
  const XTensor is_about = Equal(Range(logits.dim(1)), about);
  return ReduceSum(Where(is_about, logits, 0), 1) -
         ReduceLogSumExp(Where(is_about, -INFINITY, logits), 1);
}

/// For each task, the score of each of a batch's rows as a bag of its own.
std::vector<std::vector<float>> ScoresAlone(const Model& model, const Encoded& encoded,
                                            const std::vector<Indices>& about) {
  const Tasks& tasks = model.tasks;
  const int64_t rows = encoded[0].dim(0), step = kMostLogits / FirstOutput(tasks, tasks.size()) + 1;
  std::vector<std::vector<float>> scores(tasks.size());
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t end = std::min(first + step, rows);
    Encoded part;
    for (const XTensor& view : encoded) part.push_back(Slice(view, first, end));
    std::vector<XTensor> answers =
        Answers(model, part, Segments::FromOffsets(Count(end - first + 1)));
    for (size_t task = 0; task < tasks.size(); ++task) {
      if (tasks[task].has_classes())
        answers[task] =
            LogOdds(answers[task],
                    FromVector(Indices(about[task].begin() + first, about[task].begin() + end),
                               {end - first, 1}));
      for (const double score : answers[task].ToVector<double>())
        scores[task].push_back(static_cast<float>(score));
    }
  }
  return scores;
}

void ExplainBatch(const Model& model, const Dataset& data, const Batch& batch,
                  const Encoded& encoded, const Encoded& alone,
                  std::span<const Prediction> predictions, const Explain& explain) {
  const Tasks& tasks = model.tasks;
  std::vector<Indices> about(tasks.size());
  for (size_t task = 0; task < tasks.size(); ++task) {
    for (size_t b = 0; b < batch.members.size(); ++b)
      about[task].insert(
          about[task].end(), data.bags[batch.members[b]].size,
          tasks[task].is_binary() ? 1 : Likeliest(PartOf(predictions[b], tasks, task)));
  }
  const std::vector<std::vector<float>> scores = ScoresAlone(model, alone, about);
  const XTensor weights = model.network.Attention(encoded, batch.bags);
  const std::vector<float> attention =
      weights.defined() ? weights.ToVector<float>() : std::vector<float>();
  int64_t first = 0;
  for (size_t b = 0; b < batch.members.size(); ++b) {
    const Bag& bag = data.bags[batch.members[b]];
    Explanation explanation;
    explanation.bag = batch.members[b];
    Indices order = Count(bag.size);
    if (data.in_memory()) {
      SortBy(order, [&](int64_t r, int64_t s) { return bag.rows[r] < bag.rows[s]; });
      for (const int64_t r : order) explanation.table_rows.push_back(bag.rows[r]);
    } else {
      explanation.coords = batch.coords[b];
    }
    const auto in_order = [&](const std::vector<float>& all) {
      std::vector<float> own(all.empty() ? 0 : bag.size);
      for (size_t i = 0; i < own.size(); ++i) own[i] = all[first + order[i]];
      return own;
    };
    for (size_t task = 0; task < tasks.size(); ++task)
      explanation.scores.push_back({about[task][first], in_order(scores[task])});
    explanation.attention = in_order(attention);
    explain(explanation);
    first += bag.size;
  }
}

std::vector<Prediction> PredictOwn(const Model& model, const Dataset& data, const Indices& bags,
                                   const PredictOptions& options) {
  const NoGrad no_grad;
  model.network.set_training(false);
  std::vector<Prediction> predictions;
  Batches batches(data, {.bags = kBatchBags, .rows = options.batch_rows},
                  model.network.parameters()[0].device());
  batches.ForEach(bags, model.scaling, 0, [&](const Batch& batch) {
    // An instance's score must not depend on the rest of its bag, as it would after centring.
    const bool scores_apart =
        options.explain && model.architecture.centring > 0 && !model.centres_scores;
    const Encoded apart = scores_apart ? model.network.EncodeUncentred(batch.features) : Encoded();
    const Encoded encoded = model.network.Encode(batch.features, batch.bags);
    std::vector<XTensor> parts = Answers(model, encoded, batch.bags);
    for (size_t task = 0; task < parts.size(); ++task) {
      if (model.tasks[task].has_classes()) parts[task] = Softmax(parts[task], 1);
    }
    const XTensor answers = Concatenate(parts, 1);
    if (!std::isfinite(ReduceSum(answers).Item<double>()))
      throw InputError("the model's weights give no finite answer; train it again");
    for (int64_t b = 0; b < batch.bags.size(); ++b)
      predictions.push_back(Slice(answers, b, b + 1).ToVector<double>());
    if (options.explain)
      ExplainBatch(model, data, batch, encoded, scores_apart ? apart : encoded,
                   std::span(predictions).last(batch.members.size()), options.explain);
    if (options.advance) options.advance(static_cast<double>(batch.members.size()));
  });
  return predictions;
}

std::vector<Prediction> PredictTogether(const Model& model, const Dataset& data,
                                        const Indices& bags, const PredictOptions& options) {
  const Indices own = data.OwnOf(bags);
  std::vector<Explanation> explained, explanations(options.explain ? bags.size() : 0);
  PredictOptions here = options;
  if (options.explain) here.explain = [&](const Explanation& one) { explained.push_back(one); };
  if (options.advance) {
    here.advance = [&](double done) {
      options.advance(done * static_cast<double>(bags.size()) / static_cast<double>(own.size()));
    };
  }
  std::vector<Prediction> predicted = PredictOwn(model, data, own, here), predictions(bags.size());
  size_t taken = 0;
  data.ranks->Share(
      bags.size(), [&](size_t i) { return data.bags[bags[i]].owner; },
      [&](size_t i, Parcel& parcel) {
        if (parcel.is_packing()) {
          predictions[i] = std::move(predicted[taken]);
          if (options.explain) explanations[i] = std::move(explained[taken]);
          ++taken;
        }
        parcel(predictions[i]);
        if (!options.explain) return;
        auto& [bag, scores, attention, table_rows, coords] = explanations[i];
        parcel(bag, attention, table_rows, coords);
        scores.resize(model.tasks.size());
        for (auto& [about, values] : scores) parcel(about, values);
      });
  if (data.ranks->is_first()) std::ranges::for_each(explanations, std::cref(options.explain));
  return predictions;
}

}  // namespace

Prediction PartOf(const Prediction& prediction, const Tasks& tasks, size_t task) {
  if (prediction.empty()) return {};
  const auto first = prediction.begin() + FirstOutput(tasks, task);
  return {first, first + tasks[task].outputs()};
}

Whereabouts WhereaboutsOf(const Dataset& data, const Explanation& explanation, int64_t instance) {
  if (data.in_memory()) return {instance + 1};
  const std::vector<Source>& sources = data.bags[explanation.bag].sources;
  size_t source = 0;
  while (instance >= sources[source].size) instance -= sources[source++].size;
  const XTensor& coords = explanation.coords[source];
  if (!coords.defined()) return {instance + 1, &sources[source]};
  return {instance + 1, &sources[source],
          std::span(coords.data<double>() + instance * coords.dim(1), coords.dim(1))};
}

int64_t Likeliest(const Prediction& prediction) {
  return std::ranges::max_element(prediction) - prediction.begin();
}

std::vector<Prediction> Predict(const Model& model, const Dataset& data, const Indices& bags,
                                const PredictOptions& options) {
  if (!data.ranks->are_several()) return PredictOwn(model, data, bags, options);
  std::vector<Prediction> predictions;
  for (auto next = bags.begin(); next != bags.end();) {
    Indices round;
    for (int64_t rows = 0;
         next != bags.end() && (!options.explain || rows < kExplainedRows * data.ranks->size);
         rows += data.bags[*next++].size)
      round.push_back(*next);
    std::ranges::move(PredictTogether(model, data, round, options),
                      std::back_inserter(predictions));
  }
  return predictions;
}

}  // namespace mil
