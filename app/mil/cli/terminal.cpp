#include "mil/cli/terminal.h"

#include <algorithm>
#include <iostream>

#include "mil/data/error.h"

namespace mil {

std::string WithFlags(std::string_view message) {
  return Spelled(message, [](const Setting& setting) {
    std::string flag = Text("--", setting.name);
    std::ranges::replace(flag, '_', '-');
    return setting.value.empty() ? flag : Text(flag, ' ', setting.value);
  });
}

std::string MessageOf(const std::exception& error) {
  const auto* input = dynamic_cast<const InputError*>(&error);
  return Inert(WithFlags(input != nullptr ? input->message() : error.what()));
}

Notices PrintedNotices() {
  return {[](const Notice& notice) {
            std::cerr << Text(notice.is_warning ? "warning: " : "", WithFlags(notice.message),
                              '\n');
          },
          std::cerr};
}

std::vector<std::string> WarningsAmong(const Notices& notices) {
  std::vector<std::string> warnings;
  for (const Notice& notice : notices.all()) {
    if (notice.is_warning) warnings.push_back(WithFlags(notice.message));
  }
  return warnings;
}

}  // namespace mil
