// Training that survives Ctrl-C or a kill, by a checkpoint beside the model after each epoch.
#pragma once

#include "mil/cli/lock.h"
#include "mil/model/training.h"

namespace mil {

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
  };

  /// Trains on the problem's bags, saves the model and removes the checkpoint.
  Result TrainAndSave(const Problem& problem, Recipe recipe, sheaf::Device device) const;

 private:
  static void Interrupt(int number);

  std::optional<ModelLock> lock_;  ///< On the rank that writes.
  Notices& notices_;
  std::string model_;
  std::string path_;
  bool exists_;
};

}  // namespace mil
