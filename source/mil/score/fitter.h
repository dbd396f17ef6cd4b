// All the training that one model takes, an epoch at a time.
#pragma once

#include "sheaf/mil/model/training.h"
#include "sheaf/mil/score/blend.h"

namespace sheaf::mil {

/// First trains on inner folds of the training bags. What those models say of the bags that they
/// did not see calibrates the final one, weighs it against the ridge model, and chooses its
/// threshold, or for survival its last epoch.
class Fitter {
 public:
  /// All that is kept of the inner folds.
  struct Record {
    size_t finished = 0;
    /// The held-out bags' predictions, end to end: after each epoch if one is to be chosen, and
    /// otherwise after the last.
    std::vector<std::vector<double>> predictions = {};
  };

  /// Draws bags to validate on, if the recipe needs them and the fold has none.
  Fitter(const Problem& problem, Fold fold, const Recipe& recipe, const Workplace& workplace);

  /// There are none if the training bags are all of one group.
  size_t inner_folds() const { return inner_.size(); }
  bool is_in_inner_folds() const { return record_.finished < inner_trainings_; }
  const Record& record() const { return record_; }
  /// That of the inner fold under way, or of the final model.
  const Trainer& trainer() const { return *trainer_; }
  bool done() const { return !is_in_inner_folds() && HasEnded(); }
  double share_done() const;

  /// Returns the mean loss.
  double RunEpoch(const Advance& advance = {});

  /// The ridge model of the same bags and inner folds; without `lists`, of their own fields alone.
  /// It needs no checkpoint, since it is quick and depends on no epoch.
  Baseline FitBaseline(const Indices& population, bool lists, const Advance& advance) const;

  /// The model's probabilities are those for the classes' shares of the `population`, which if it
  /// is empty is the training bags. Unless the recipe is of the network alone, it needs a
  /// `baseline` for the same population.
  Pipeline Finish(const Indices& population = {}, const Baseline* baseline = nullptr);

  /// Goes on from the record and the trainer's checkpoint, with its `notes`, of an earlier run.
  /// Throws an Error if they are damaged.
  void Resume(Record record, TensorFile checkpoint);

 private:
  bool HasEnded() const { return trainer_->done() || trainer_->epoch() >= last_epoch_; }
  /// The part of all the work that is an inner fold, or after those the final training.
  double ShareOf(size_t stage) const;
  InnerFolds InnerFoldsFor(const Indices& population) const;
  void StartTraining();
  void Note(const Pipeline& model, size_t slot);

  const Problem& problem_;
  Fold fold_;
  Recipe recipe_;
  Workplace workplace_;
  bool chooses_epoch_;
  std::vector<Fold> inner_;
  size_t inner_trainings_ = 0;  ///< How many of them a network is trained on: all or none.
  Record record_;
  std::optional<Trainer> trainer_;
  int last_epoch_;
};

/// Says so if the recipe called for inner folds and a model has had none.
void NoteIfNoInnerFolds(const Recipe& recipe, const Tasks& tasks, size_t inner_folds,
                        Notices& notices);

}  // namespace sheaf::mil
