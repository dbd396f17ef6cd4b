// All that predicting takes, and the one safetensors file that keeps it.
#pragma once

#include "mil/model/calibration.h"
#include "mil/model/network.h"
#include "mil/model/profile.h"
#include "mil/model/scaling.h"

namespace mil {

struct Model {
  Schema schema;
  Tasks tasks;
  Scaling scaling;
  Architecture architecture;
  Network network;
  Calibration calibration = Calibration::None(tasks);
  std::optional<Profile> profile = {};
  /// Whether an instance is scored as centred within its bag, as in formats 1 and 2.
  bool centres_scores = false;
};

/// What its file holds, on the CPU, and the model that such a file describes.
sheaf::TensorFile FileOf(const Model& model);
Model ModelFrom(sheaf::TensorFile& file);

void SaveModel(const std::string& path, const Model& model);

/// Whether there is a model at `path`, of any format.
bool IsModel(const std::string& path);

/// Onto the CPU.
Model LoadModel(const std::string& path);

}  // namespace mil
