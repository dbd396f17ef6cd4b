// What each command does. Results go to stdout, and everything else to stderr.
#pragma once

#include "mil/score/validation.h"

namespace mil {

/// Everything that the command line can say.
struct Arguments {
  std::string file;
  std::string model;
  ReadOptions reading;
  std::vector<std::string> labels;  ///< As given, before they go into `reading`.
  bool has_folds = false;           ///< Whether their number was given.
  TaskOptions task;
  Recipe recipe;
  ValidationOptions validation;
  std::optional<int64_t> bootstrap;
  std::string device = "cpu";
  std::optional<int64_t> memory;  ///< In bytes.
  std::string predictions;
  std::string instances;
  std::string report;
  std::string heatmaps;
  bool resume = false;
  bool allows_shift = false;
  bool allows_training_bags = false;
  bool json = false;
  const Ranks* ranks = &Alone();
};

void CvCommand(const Arguments& arguments);
void TrainCommand(const Arguments& arguments);
void EvaluateCommand(const Arguments& arguments);
void PredictCommand(const Arguments& arguments);
void InspectCommand(const Arguments& arguments);
void DemoCommand(const Arguments& arguments);

}  // namespace mil
