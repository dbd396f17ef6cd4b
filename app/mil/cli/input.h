// How the commands get their data.
#pragma once

#include "mil/cli/commands.h"
#include "mil/data/split.h"

namespace mil {

sheaf::Device DeviceOf(const Arguments& arguments);

/// The files that hold the user's data, with the bags that no row names.
std::vector<std::string> InputsOf(const Arguments& arguments);

/// The bags that cv or train has a use for, without those that have no rows.
Dataset ReadToTrain(const Arguments& arguments, Uses uses, Notices& notices);

/// The bags that a saved model is to predict, or if it `scores` them to be tested on.
Dataset ReadToApply(const Arguments& arguments, const Model& model, bool scores, Notices& notices);

/// What is to be learnt from `data`.
Problem ProblemOf(const Dataset& data, const Arguments& arguments, Notices& notices);

}  // namespace mil
