#include "mil/terminal.h"

#include <algorithm>
#include <iostream>
#include <memory>

#include "mil/progress_bar.h"
#include "sheaf/mil/base/error.h"

namespace sheaf::mil {
namespace {

/// `word`, in quotes if a shell would split or expand it.
std::string ForShell(const std::string& word) {
  if (word.find_first_of(" \t\"'\\$`&|;<>()*?[]{}#~!") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + '\'';
}

}  // namespace

std::string WithFlags(std::string_view message) {
  return Spelled(message, [](const Setting& setting) {
    std::string flag = Text("--", setting.name);
    std::ranges::replace(flag, '_', '-');
    return setting.value.empty() ? flag : Text(flag, ' ', ForShell(setting.value));
  });
}

std::string MessageOf(const std::exception& error) {
  const auto* input = dynamic_cast<const InputError*>(&error);
  return EscapeControls(WithFlags(input != nullptr ? input->message() : error.what()));
}

Notices PrintedNotices(bool prints_warnings) {
  const auto print = [=](const Notice& notice) {
    if (prints_warnings || !notice.is_warning)
      std::cerr << Text(notice.is_warning ? "warning: " : "", notice.message, '\n');
  };
  const auto draw = [](std::string_view stage) -> Meter {
    return [bar = std::make_shared<ProgressBar>(std::string(stage))](double share) {
      bar->Show(share);
    };
  };
  return Notices({print, draw, WithFlags});
}

std::vector<std::string> WarningsAmong(const Notices& notices) {
  std::vector<std::string> warnings;
  for (const Notice& notice : notices.all()) {
    if (notice.is_warning) warnings.push_back(notice.message);
  }
  return warnings;
}

}  // namespace sheaf::mil
