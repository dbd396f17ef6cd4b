// Training that survives Ctrl-C or a kill, by a checkpoint beside the model after each epoch.
#pragma once

#include "mil/model/training.h"

namespace mil {

class Checkpoint {
 public:
  /// Without `resume`, refuses to overwrite the checkpoint of an unfinished run.
  Checkpoint(const std::string& model, bool resume);

  /// Trains on all the bags, saves the model and removes the checkpoint. Returns the last loss.
  double TrainAndSave(const Problem& problem, const Recipe& recipe, sheaf::Device device) const;

 private:
  std::string model_;
  std::string path_;
  bool exists_;
};

}  // namespace mil
