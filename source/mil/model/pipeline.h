// All that predicting takes, and the one safetensors file that keeps it.
#pragma once

#include "sheaf/mil/model/calibration.h"
#include "sheaf/mil/model/network.h"
#include "sheaf/mil/model/profile.h"
#include "sheaf/mil/model/scaling.h"
#include "sheaf/mil/ridge/ridge.h"

namespace sheaf::mil {

struct Pipeline {
  Schema schema;
  Tasks tasks;
  Scaling scaling;
  Architecture architecture;
  Network network;
  Coding coding = {};                                  ///< Of the schema's tree.
  Calibration calibration = Calibration::None(tasks);  ///< The network's.
  /// An answer is the calibrated network's times its task's share, plus the ridge model's.
  std::vector<double> network_shares = std::vector<double>(tasks.size(), 1);
  std::optional<Ridge> ridge = {};
  std::vector<Importance> important_fields = {};  ///< Among the training bags, if it has reasons.
  std::optional<Profile> profile = {};
  /// Whether an instance is scored as centred within its bag, as in formats 1 and 2.
  bool centres_scores = false;
};

/// The same if it is there already, and otherwise a copy.
Pipeline OnDevice(const Pipeline& model, Device device);

/// What its file holds, on the CPU, and the model that such a file describes.
TensorFile FileOf(const Pipeline& model);
Pipeline ModelFrom(TensorFile& file);

void SaveModel(const std::string& path, const Pipeline& model);

/// Whether there is a model at `path`, of any format.
bool IsModel(const std::string& path);

/// Onto the CPU, in evaluation mode.
Pipeline LoadModel(const std::string& path);

}  // namespace sheaf::mil
