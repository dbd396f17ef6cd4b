// All the training that one model takes, an epoch at a time.
#pragma once

#include "sheaf/mil/model/training.h"
#include "sheaf/mil/score/folds.h"

namespace sheaf::mil {

/// First rehearses on inner folds of the training bags. What those models say of the bags that they
/// did not see calibrates the final one, and chooses its threshold, or for survival its last epoch.
class Fitter {
 public:
  /// All that is kept of the rehearsals.
  struct Record {
    size_t finished = 0;
    /// The held-out bags' predictions, end to end: after each epoch if one is to be chosen, and
    /// otherwise after the last.
    std::vector<std::vector<double>> predictions = {};
  };

  /// Draws bags to validate on, if the recipe needs them and the fold has none.
  Fitter(const Problem& problem, Fold fold, const Recipe& recipe, const Workplace& workplace);

  /// There are none if the recipe needs none, or if the training bags are all of one group.
  size_t rehearsals() const { return inner_.size(); }
  bool is_rehearsing() const { return record_.finished < inner_.size(); }
  const Record& record() const { return record_; }
  /// That of the rehearsal under way, or of the final model.
  const Trainer& trainer() const { return *trainer_; }
  bool done() const { return !is_rehearsing() && HasEnded(); }
  double share_done() const;

  /// Returns the mean loss.
  double RunEpoch(const Advance& advance = {});

  /// The model's probabilities are those for the classes' shares of the `population`, which by
  /// default is its training bags.
  Pipeline Finish(const Indices& population = {});

  /// Goes on from the record and the trainer's checkpoint, with its `notes`, of an earlier run.
  /// Throws an Error if they are damaged.
  void Resume(Record record, TensorFile checkpoint);

 private:
  bool HasEnded() const { return trainer_->done() || trainer_->epoch() >= last_epoch_; }
  /// The part of all the work that is a rehearsal, or after those the final training.
  double ShareOf(size_t stage) const;
  std::vector<HeldOut> PartsOf(const std::vector<double>& predictions) const;
  void StartTraining();
  void Note(const Pipeline& model, size_t slot);

  const Problem& problem_;
  Fold fold_;
  Recipe recipe_;
  Workplace workplace_;
  bool chooses_epoch_;
  std::vector<Fold> inner_;
  Record record_;
  std::optional<Trainer> trainer_;
  int last_epoch_;
};

/// Says so if the recipe called for rehearsals and a model has had none.
void NoteIfUnrehearsed(const Recipe& recipe, const Tasks& tasks, size_t rehearsals,
                       Notices& notices);

}  // namespace sheaf::mil
