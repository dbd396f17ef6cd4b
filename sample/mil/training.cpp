#include "mil/training.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "mil/metrics.h"
#include "mil/table.h"

namespace mil {

using namespace sheaf;

namespace {

constexpr int kEpochs = 40;
constexpr int64_t kBatchBags = 16;
constexpr double kLearningRate = 2e-3;
constexpr double kWeightDecay = 0.05;

std::vector<int64_t> Numbers(int64_t first, int64_t end) {
  std::vector<int64_t> numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// Calls `visit(batch)` for `bags` in batches of nearly equal size.
template <class Visitor>
void ForEachBatch(const Dataset& data, std::span<const int64_t> bags, Device device,
                  const Visitor& visit) {
  for (size_t batches = (bags.size() + kBatchBags - 1) / kBatchBags; batches > 0; --batches) {
    const size_t size = bags.size() / batches;
    visit(MakeBatch(data, bags.first(size), device));
    bags = bags.subspan(size);
  }
}

Model Train(const Dataset& data, std::vector<int64_t> bags, const Settings& settings,
            Generator generator) {
  Model model(data.features.dim(1), settings.pool, generator, settings.device);
  nn::AdamW optimizer(model.parameters(), {.weight_decay = kWeightDecay});
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    optimizer.set_learning_rate(kLearningRate * (kEpochs - epoch) / kEpochs);
    std::shuffle(bags.begin(), bags.end(), generator);
    ForEachBatch(data, bags, settings.device, [&](const Batch& batch) {
      const XTensor logits = model.Logits(batch.features, batch.bags, &generator);
      Backward(nn::BinaryCrossEntropyWithLogits(logits, batch.labels));
      optimizer.Step();
      optimizer.ClearGrad();
    });
  }
  return model;
}

std::vector<float> Predict(const Model& model, const Dataset& data, std::span<const int64_t> bags,
                           Device device) {
  const NoGrad no_grad;
  std::vector<float> logits;
  ForEachBatch(data, bags, device, [&](const Batch& batch) {
    for (const float logit : model.Logits(batch.features, batch.bags).ToVector<float>()) {
      if (std::isnan(logit))
        throw InputError("a held-out bag's features overflow once they are scaled");
      logits.push_back(logit);
    }
  });
  return logits;
}

void CheckEnoughBags(const Dataset& data, int folds) {
  const int64_t positives = std::count(data.labels.begin(), data.labels.end(), 1);
  if (std::min(positives, data.bags() - positives) < 2) {
    throw InputError("cross-validation needs two bags of each class, but there are " +
                     std::to_string(positives) + " positive and " +
                     std::to_string(data.bags() - positives) + " negative");
  }
  if (folds > data.bags()) {
    throw InputError(std::to_string(folds) + " folds are more than the " +
                     std::to_string(data.bags()) + " bags; lower --folds");
  }
}

}  // namespace

std::vector<int> StratifiedFolds(const std::vector<float>& labels, int folds,
                                 Generator& generator) {
  std::vector<int64_t> order = Numbers(0, std::ssize(labels));
  std::shuffle(order.begin(), order.end(), generator);
  std::stable_partition(order.begin(), order.end(), [&](int64_t bag) { return labels[bag] == 1; });
  std::vector<int> fold_of(labels.size());
  for (size_t i = 0; i < order.size(); ++i) fold_of[order[i]] = static_cast<int>(i % folds);
  return fold_of;
}

Score CrossValidate(const Dataset& data, const Settings& settings, int folds, int repeats,
                    const std::function<void(int, const Score&)>& report) {
  CheckEnoughBags(data, folds);
  Generator generator(settings.seed);
  Score total;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const std::vector<int> fold_of = StratifiedFolds(data.labels, folds, generator);
    std::vector<float> logits(data.bags());
    for (int fold = 0; fold < folds; ++fold) {
      std::vector<int64_t> training;
      std::vector<int64_t> held_out;
      for (int64_t bag = 0; bag < data.bags(); ++bag) {
        (fold_of[bag] == fold ? held_out : training).push_back(bag);
      }
      const Dataset scaled = Standardize(data, training);
      const Model model = Train(scaled, training, settings, Generator(generator()));
      const std::vector<float> found = Predict(model, scaled, held_out, settings.device);
      for (size_t i = 0; i < held_out.size(); ++i) logits[held_out[i]] = found[i];
    }
    const Score score{Accuracy(logits, data.labels), Auc(logits, data.labels)};
    if (report) report(repeat, score);
    total = {total.accuracy + score.accuracy, total.auc + score.auc};
  }
  return {total.accuracy / repeats, total.auc / repeats};
}

DemoResult RunDemo(const PlantedData& planted, const Settings& settings) {
  const int64_t split = planted.data.bags() * 3 / 4;
  const std::vector<int64_t> training = Numbers(0, split);
  const std::vector<int64_t> held_out = Numbers(split, planted.data.bags());
  const Dataset data = Standardize(planted.data, training);
  const Model model = Train(data, training, settings, Generator(settings.seed));
  const std::vector<float> logits = Predict(model, data, held_out, settings.device);
  const std::vector<float> labels(data.labels.begin() + split, data.labels.end());

  const NoGrad no_grad;
  const int64_t instances = data.features.dim(0);
  const XTensor scores = model.Logits(To(data.features, settings.device),
                                      Segments::FromOffsets(Numbers(0, instances + 1)));
  const std::vector<int64_t> top =
      ArgMax(scores, Segments::FromLists(data.rows, instances)).ToVector<int64_t>();
  double hits = 0;
  for (const int64_t bag : held_out) hits += planted.is_key[top[bag]];
  return {{Accuracy(logits, labels), Auc(logits, labels)},
          hits / std::accumulate(labels.begin(), labels.end(), 0.0)};
}

}  // namespace mil
