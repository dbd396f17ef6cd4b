// How the commands get their data.
#pragma once

#include "mil/commands.h"
#include "sheaf/mil/jobs/job.h"

namespace sheaf::mil {

/// It is empty for `auto`.
std::optional<Device> DeviceOf(const Arguments& arguments);

/// The files that hold the user's data, with the bags that no row names.
std::vector<std::string> InputsOf(const Arguments& arguments);

/// A job that says what it has read, and refuses data that cannot give the outputs. It refers to
/// the arguments.
Job JobOf(const Arguments& arguments, Notices& notices);

}  // namespace sheaf::mil
