// The engine's messages as a user of the command line reads them.
#pragma once

#include <exception>

#include "sheaf/mil/base/notices.h"

namespace sheaf::mil {

/// `message` with its settings as flags: `--task regression`.
std::string WithFlags(std::string_view message);

/// The same for what an error says, made inert.
std::string MessageOf(const std::exception& error);

/// Notices that go to stderr as they are made, as progress does.
Notices PrintedNotices(bool prints_warnings = true);

/// The messages of those notices that are warnings.
std::vector<std::string> WarningsAmong(const Notices& notices);

}  // namespace sheaf::mil
