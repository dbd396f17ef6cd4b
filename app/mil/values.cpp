#include "mil/values.h"

#include <charconv>

namespace sheaf::mil {
namespace {

/// CLI11 itself would read 010 as 8, -1 as the largest unsigned number, and any larger as that too.
std::string InDecimal(std::string& text) {
  const std::string digits = CLI::detail::trim_copy(text, " +");
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || *end != '\0') return text + " is not a whole number below 2^64";
  text = std::to_string(value);
  return "";
}

}  // namespace

CLI::Validator OneOf(const std::vector<std::string>& words) {
  return CLI::IsMember(words, CLI::ignore_case);
}

CLI::Validator Bytes() {
  const CLI::AsNumberWithUnit in_bytes(std::map<std::string, double>{{"k", 1e3},
                                                                     {"kb", 1e3},
                                                                     {"m", 1e6},
                                                                     {"mb", 1e6},
                                                                     {"g", 1e9},
                                                                     {"gb", 1e9},
                                                                     {"t", 1e12},
                                                                     {"tb", 1e12}});
  return {[=](std::string& text) {
            // A bare number is too easily meant in gigabytes.
            const bool is_size = text.find_first_of("0123456789.") == 0 &&
                                 (text == "0" || std::isalpha(text.back(), std::locale::classic()));
            return is_size ? in_bytes(text) : text + " is not 0 or a size such as 500M or 8G";
          },
          ""};
}

void CheckValues(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    // pandas leaves a column without a name.
    if (option->get_expected_min() == 0 || option->check_lname("ignore-column")) continue;
    if (option->get_type_name().ends_with("INT")) option->transform(CLI::Validator(InDecimal, ""));
    option->transform(CLI::Validator(
        [](const std::string& text) { return text.empty() ? "the value is empty" : ""; }, ""));
  }
}

}  // namespace sheaf::mil
