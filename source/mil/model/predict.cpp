#include "sheaf/mil/model/predict.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "sheaf/mil/model/forward.h"

namespace sheaf::mil {

namespace {

constexpr int64_t kBatchBags = 1024;

/// With many classes, instances are scored a few at a time, to hold no more logits than this.
constexpr int64_t kMostLogits = 1 << 20;

/// Ranks hand their explanations over after about so many rows each.
constexpr int64_t kExplainedRows = 1 << 17;

/// For each task, in Float64 on the CPU: logits, or for a regression values in the labels' unit.
std::vector<XTensor> Answers(const Pipeline& model, const XTensor& heads) {
  const XTensor outputs = Cast(To(model.network.Answer(heads), Device::Cpu()), DataType::Float64);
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

/// Makes the whole model's `answers` of its network's, for bags that this rank owns.
void AddRidgeAnswers(const Pipeline& model, const Coder& coder, const Indices& bags,
                     std::vector<XTensor>& answers) {
  const XTensor own = model.ridge->Answer(DesignOf(model.ridge->regressors, coder, Alone(), bags));
  for (int64_t task = 0, first = 0; task < std::ssize(answers); first += answers[task++].dim(1))
    answers[task] = answers[task] * model.network_shares[task] +
                    Slice(own, first, first + answers[task].dim(1), 1);
}

/// Each row's logit of the class that it is `about`, against all the others'.
XTensor LogOdds(const XTensor& logits, const XTensor& about) {
  const XTensor is_about = Equal(Range(logits.dim(1)), about);
  return ReduceSum(Where(is_about, logits, 0), 1) -
         ReduceLogSumExp(Where(is_about, -INFINITY, logits), 1);
}

/// Adds to each task's `scores` that of each of some rows as a bag of its own. The rows are those
/// of a batch from `start` on.
void AddScoresAlone(const Pipeline& model, const Encoded& encoded,
                    const std::vector<Indices>& about, int64_t start,
                    std::vector<std::vector<float>>& scores) {
  const Tasks& tasks = model.tasks;
  const int64_t rows = encoded[0].dim(0), step = kMostLogits / FirstOutput(tasks, tasks.size()) + 1;
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t end = std::min(first + step, rows);
    Encoded part;
    for (const XTensor& view : encoded) part.push_back(Slice(view, first, end));
    std::vector<XTensor> answers =
        Answers(model, model.network.Heads(part, Segments::FromOffsets(Count(end - first + 1))));
    for (size_t task = 0; task < tasks.size(); ++task) {
      const auto classes = about[task].begin() + start;
      if (tasks[task].has_classes())
        answers[task] = LogOdds(
            answers[task], FromVector(Indices(classes + first, classes + end), {end - first, 1}));
      for (const double score : answers[task].ToVector<double>())
        scores[task].push_back(static_cast<float>(score));
    }
  }
}

/// What is kept of the pass that predicts a batch, to explain it.
struct Traces {
  std::vector<XTensor> attention;  ///< The scores of each piece.
  Encoded whole;                   ///< The views, if they also serve to score the instances.
};

/// An instance's score must not depend on the rest of its bag, as it would after centring.
bool ScoresApart(const Pipeline& model) {
  return model.architecture.centring > 0 && !model.centres_scores;
}

void ExplainBatch(const Pipeline& model, const Cohort& data, const Batch& batch, Forward& forward,
                  const Traces& traces, std::span<const Prediction> predictions,
                  const Explain& explain) {
  const Tasks& tasks = model.tasks;
  std::vector<Indices> about(tasks.size());
  for (size_t task = 0; task < tasks.size(); ++task) {
    for (size_t b = 0; b < batch.members.size(); ++b)
      about[task].insert(
          about[task].end(), batch.lengths[b],
          tasks[task].is_binary() ? 1 : Likeliest(PartOf(predictions[b], tasks, task)));
  }
  std::vector<std::vector<float>> scores(tasks.size());
  const auto score = [&](int64_t start, const Encoded& views) {
    AddScoresAlone(model, views, about, start, scores);
  };
  traces.whole.empty() ? forward.Encode(batch, !ScoresApart(model), score) : score(0, traces.whole);
  std::vector<float> attention;
  if (traces.attention[0].defined())
    attention = ReduceMean(Softmax(Concatenate(traces.attention), batch.bags), 1).ToVector<float>();
  int64_t first = 0;
  for (size_t b = 0; b < batch.members.size(); ++b) {
    const Bag& bag = data.bags[batch.members[b]];
    Explanation explanation;
    explanation.bag = batch.members[b];
    Indices order = Count(bag.size);
    if (data.is_table()) {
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

std::vector<Prediction> PredictOwn(const Pipeline& model, const Cohort& data, const Indices& bags,
                                   const Workplace& workplace, const Predicting& options) {
  const NoGrad no_grad;
  const MixedPrecision unmixed(DataType::Float32);
  // Other threads may be using a finished model, which is in that mode already.
  if (model.network.training()) model.network.set_training(false);
  std::vector<Prediction> predictions;
  Forward forward(model, data, workplace.device, options.batch_rows);
  const Batches batches(data, {.bags = kBatchBags, .rows = forward.most_rows()}, workplace,
                        options.explain != nullptr);
  const Coder coder(model.coding, data);
  batches.ForEach(bags, 0, [&](const Batch& batch) {
    Traces traces;
    std::vector<XTensor> parts =
        Answers(model, forward.Heads(batch, [&](int64_t /*first*/, const Encoded& views) {
          if (!options.explain) return;
          traces.attention.push_back(model.network.AttentionScores(views));
          if (!ScoresApart(model) && views[0].dim(0) == batch.bags.rows()) traces.whole = views;
        }));
    if (model.ridge) AddRidgeAnswers(model, coder, batch.members, parts);
    for (size_t task = 0; task < parts.size(); ++task) {
      if (model.tasks[task].has_classes()) parts[task] = Softmax(parts[task], 1);
    }
    const XTensor answers = Concatenate(parts, 1);
    if (!std::isfinite(ReduceSum(answers).Item<double>()))
      throw InputError("the model's weights give no finite prediction; train it again");
    for (int64_t b = 0; b < batch.bags.size(); ++b)
      predictions.push_back(Slice(answers, b, b + 1).ToVector<double>());
    if (options.explain)
      ExplainBatch(model, data, batch, forward, traces,
                   std::span(predictions).last(batch.members.size()), options.explain);
    if (options.advance) options.advance(static_cast<double>(batch.members.size()));
  });
  return predictions;
}

std::vector<Prediction> PredictTogether(const Pipeline& model, const Cohort& data,
                                        const Indices& bags, const Workplace& workplace,
                                        const Predicting& options) {
  const Ranks& team = *workplace.team;
  const Indices own = OwnOf(data, team, bags);
  std::vector<Explanation> explained, explanations(options.explain ? bags.size() : 0);
  Predicting here = options;
  if (options.explain) here.explain = [&](const Explanation& one) { explained.push_back(one); };
  if (options.advance) {
    here.advance = [&](double done) {
      options.advance(done * static_cast<double>(bags.size()) / static_cast<double>(own.size()));
    };
  }
  std::vector<Prediction> predicted = PredictOwn(model, data, own, workplace, here),
                          predictions(bags.size());
  size_t taken = 0;
  team.Share(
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
  if (team.is_first()) std::ranges::for_each(explanations, std::cref(options.explain));
  return predictions;
}

}  // namespace

bool ScoresInstances(const Pipeline& model) {
  return model.schema.width > 0 && std::ranges::max(model.network_shares) > 0;
}

Prediction PartOf(const Prediction& prediction, const Tasks& tasks, size_t task) {
  if (prediction.empty()) return {};
  const auto first = prediction.begin() + FirstOutput(tasks, task);
  return {first, first + tasks[task].outputs()};
}

XTensor TensorOf(const std::vector<Prediction>& predictions, const Tasks& tasks) {
  const int64_t outputs = FirstOutput(tasks, tasks.size());
  std::vector<double> values(predictions.size() * outputs, NAN);
  for (size_t i = 0; i < predictions.size(); ++i)
    std::ranges::copy(predictions[i], &values[i * outputs]);
  return FromVector(values, {std::ssize(predictions), outputs});
}

InstanceLocation LocationOf(const Cohort& data, const Explanation& explanation, int64_t instance) {
  const std::vector<Source>& sources = data.bags[explanation.bag].sources;
  if (data.is_table()) {
    if (data.locations.empty()) return {instance + 1};
    const RowLocation& location = data.locations[explanation.table_rows[instance]];
    return {instance + 1, &*std::ranges::find(sources, location.source_line, &Source::line),
            location.coords};
  }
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

int64_t Called(const Prediction& prediction, Threshold threshold) {
  if (!threshold) return Likeliest(prediction);
  return prediction[1] >= *threshold ? 1 : 0;
}

std::vector<Prediction> Predict(const Pipeline& model, const Cohort& data, const Indices& bags,
                                const Workplace& workplace, const Predicting& options) {
  const Ranks& team = *workplace.team;
  if (options.explain && !ScoresInstances(model))
    Place{data.path}.Refuse(
        data.has_matrix()
            ? "the model has no network to score instances"
            : Text("nested samples have no instances to score; ask for ", Setting{"explanations"}));
  if (!team.are_several()) return PredictOwn(model, data, bags, workplace, options);
  std::vector<Prediction> predictions;
  for (auto next = bags.begin(); next != bags.end();) {
    Indices round;
    for (int64_t rows = 0;
         next != bags.end() && (!options.explain || rows < kExplainedRows * team.size);
         rows += data.bags[*next++].size)
      round.push_back(*next);
    std::ranges::move(PredictTogether(model, data, round, workplace, options),
                      std::back_inserter(predictions));
  }
  return predictions;
}

}  // namespace sheaf::mil
