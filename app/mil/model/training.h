// Fitting a model to some bags, an epoch at a time.
#pragma once

#include "mil/model/batches.h"
#include "mil/model/model.h"

namespace mil {

/// Everything that decides what is learnt.
struct Recipe {
  Architecture architecture;
  BatchLimits limits;
  int epochs = 30;
  double learning_rate = 2e-3;
  double weight_decay = 0.05;
  bool balance = false;  ///< Whether each class weighs the same, whatever its number of bags.
  uint64_t seed = 0;
};

/// What training throws once its loss is not finite.
class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a classifier is trained towards.
struct ClassTargets {
  std::vector<float> weights;  ///< Of a bag of each class; their mean over the bags is 1.
  std::vector<float> shares;   ///< Each class's part of all the weight.
};

class Trainer {
 public:
  /// Nothing is learnt from the problem's other bags, not even the scaling.
  Trainer(const Problem& problem, Indices bags, const Recipe& recipe, sheaf::Device device);

  const Model& model() const { return model_; }
  int epoch() const { return epoch_; }
  bool done() const { return epoch_ >= recipe_.epochs; }

  /// Returns the mean loss. After each step, `advance` gets that step's share of the whole
  /// training.
  double RunEpoch(const std::function<void(double)>& advance = {});

  /// The same loss over other bags, which teach the model nothing.
  double LossOn(const Indices& bags) const;

  /// `run` names the data and the recipe, so that no other run takes up this checkpoint.
  void SaveCheckpoint(const std::string& path, const std::string& run) const;
  void Resume(const std::string& path, const std::string& run);

 private:
  /// Summed over the batch's bags.
  sheaf::XTensor Loss(const Batch& batch) const;

  const Problem& problem_;
  Indices bags_;
  Recipe recipe_;
  sheaf::Device device_;
  Model model_;
  sheaf::nn::AdamW optimizer_;
  Batches batches_;
  ClassTargets classes_;
  int epoch_ = 0;
};

/// Trains from start to end.
Model Train(const Problem& problem, const Indices& bags, const Recipe& recipe,
            sheaf::Device device);

}  // namespace mil
