// What each command does. Results go to stdout, and everything else to stderr.
#pragma once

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

void CvCommand(const Arguments& arguments);
void TrainCommand(const Arguments& arguments);
void EvaluateCommand(const Arguments& arguments);
void PredictCommand(const Arguments& arguments);
void InspectCommand(const Arguments& arguments);
void DemoCommand(const Arguments& arguments);

}  // namespace mil
