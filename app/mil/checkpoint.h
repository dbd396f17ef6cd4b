// Training that survives Ctrl-C or a kill, by a checkpoint beside the model after each epoch.
#pragma once

#include "mil/lock.h"
#include "sheaf/mil/jobs/fit.h"

namespace sheaf::mil {

class Checkpoint {
 public:
  /// Refuses a model that another run is training, and without `resume` one whose run is
  /// unfinished. Each of `ranks` reads the checkpoint, and the first writes it.
  Checkpoint(const std::string& model, bool resume, const Ranks& ranks, Notices& notices);
  ~Checkpoint();
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  static std::string PathFor(const std::string& model) { return model + ".checkpoint"; }

  /// Whether the unfinished run is of an earlier format, which read its data literally.
  bool IsOfEarlierFormat() const;

  struct Result {
    double loss = 0;  ///< The last epoch's.
    int epoch = 0;    ///< The one that was kept.
    const Variant* variant = nullptr;
    std::vector<Importance> important_fields;
  };

  /// Trains, saves the model and removes the checkpoint. An unfinished run keeps its own recipe.
  Result TrainAndSave(Setup& setup);

 private:
  static void Interrupt(int number);
  void Resume(Fit& fit);

  std::optional<ModelLock> lock_;  ///< On the rank that writes.
  Notices& notices_;
  std::string model_;
  std::string path_;
  std::optional<TensorFile> saved_;  ///< Of the unfinished run.
};

}  // namespace sheaf::mil
