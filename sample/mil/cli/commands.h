// What each command does. Results go to stdout, and everything else to stderr.
#pragma once

#include <nlohmann/json.hpp>

#include "mil/score/validation.h"

namespace mil {

/// Everything that the command line can say.
struct Arguments {
  std::string file;
  std::string model;
  ReadOptions reading;
  TaskOptions task;
  Recipe recipe;
  ValidationOptions validation;
  std::string device = "cpu";
  std::string predictions;
  std::string instances;
  std::string report;
  bool resume = false;
  bool json = false;
};

using Results = nlohmann::ordered_json;

Results CvCommand(const Arguments& arguments);
Results TrainCommand(const Arguments& arguments);
Results EvaluateCommand(const Arguments& arguments);
/// Gives no results if its CSV went to stdout.
Results PredictCommand(const Arguments& arguments);
Results InspectCommand(const Arguments& arguments);
Results DemoCommand(const Arguments& arguments);

}  // namespace mil
