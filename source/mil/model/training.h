// Fitting a model to some bags, an epoch at a time.
#pragma once

#include <cmath>

#include "sheaf/mil/model/inputs.h"
#include "sheaf/mil/model/loss.h"
#include "sheaf/mil/model/pipeline.h"
#include "sheaf/mil/model/recipe.h"
#include "sheaf/mil/nested/inputs.h"

namespace sheaf::mil {

/// What training throws once its loss is not finite.
class Diverged : public InputError {
 public:
  using InputError::InputError;
};

/// Gets a step's share of some whole work.
using Advance = std::function<void(double)>;

class Trainer {
 public:
  /// Nothing is learnt from the problem's other bags, not even the scaling. With patience, the
  /// `validation` bags choose the epoch. If the bags are dealt among ranks, the recipe's batch is
  /// that of them all, and each works on its own bags of it.
  Trainer(const Problem& problem, Indices bags, Indices validation, const Recipe& recipe,
          const Workplace& workplace);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  /// As it is after the latest epoch.
  const Pipeline& model() const { return model_; }
  int epoch() const { return epoch_; }
  /// The one whose weights are kept.
  int kept_epoch() const { return best_ ? best_epoch_ : epoch_; }
  bool done() const {
    return epoch_ >= recipe_.epochs || (best_ && epoch_ - best_epoch_ >= recipe_.patience);
  }

  /// Returns the mean loss.
  double RunEpoch(const Advance& advance = {});

  /// The same loss over other bags, which teach the model nothing.
  double LossOn(const Indices& bags) const;

  /// Ends the training, and leaves the network in evaluation mode.
  Pipeline Finish();

  /// The name in a checkpoint of the caller's `notes`: numbers that are too many for its metadata.
  static constexpr const char* kNotes = "notes";

  void SaveCheckpoint(const std::string& path, Metadata metadata, const XTensor& notes = {}) const;
  /// Throws an Error if the checkpoint is damaged.
  void Resume(TensorFile checkpoint);

 private:
  /// The heads' outputs for `bags`, from those for this rank's own, which alone have links.
  XTensor Joined(const std::vector<XTensor>& own, std::span<const int64_t> bags) const;

  /// All that a checkpoint keeps but the optimiser.
  nn::Module CheckpointModule(const XTensor& notes) const;

  const Problem& problem_;
  Indices bags_, validation_;
  Recipe recipe_;
  Workplace workplace_;
  Pipeline model_;
  Inputs inputs_;
  std::optional<NestedInputs> records_;  ///< For samples without a matrix.
  nn::AdamW optimizer_;
  Loss loss_;  ///< Before any bag.
  int epoch_ = 0;
  std::optional<Network> best_;
  int best_epoch_ = 0;
  double best_loss_ = INFINITY;
};

/// Trains from start to end, without calibration.
Pipeline Train(const Problem& problem, const Indices& bags, const Recipe& recipe,
               const Workplace& workplace, const Advance& advance = {});

}  // namespace sheaf::mil
