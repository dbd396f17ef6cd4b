#include "mil/values.h"

#include <charconv>
#include <cmath>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {

CLI::Validator OneOf(const std::vector<std::string>& words) {
  return CLI::IsMember(words, CLI::ignore_case);
}

CLI::Validator Within(const Bounds<double>& bounds) {
  return {[low = bounds.low, high = bounds.high](const std::string& text) {
            const std::optional<double> value = ParseNumber(text);
            return value && *value >= low && *value <= high
                       ? ""
                       : Text(text, " is not a number from ", low, " to ", high);
          },
          ""};
}

CLI::Validator Counting(uint64_t low, uint64_t high) {
  return {[=](std::string& text) {
            const std::string trimmed = CLI::detail::trim_copy(text);
            uint64_t value = 0;
            const auto [end, error] =
                std::from_chars(trimmed.data() + (trimmed.starts_with('+') ? 1 : 0),
                                trimmed.data() + trimmed.size(), value);
            if (error != std::errc() || *end != '\0' || value < low || value > high)
              return Text(text, " is not a whole number from ", low, " to ", high);
            text = std::to_string(value);
            return std::string();
          },
          ""};
}

CLI::Validator Bytes() {
  return {[](std::string& text) {
            std::string size = Lower(text);
            if (size.ends_with('b')) size.pop_back();
            const size_t unit =
                size.empty() ? std::string::npos : std::string_view("kmgt").find(size.back());
            const double bytes = text == "0" ? 0
                                 : unit == std::string::npos
                                     ? -1
                                     : ParseNumber(size.substr(0, size.size() - 1)).value_or(-1) *
                                           std::pow(1000, unit + 1);
            if (!(bytes >= 0 && bytes < 1e18))
              return Text(text, " is not 0 or a size such as 500M or 8G");
            text = std::to_string(std::llround(bytes));
            return std::string();
          },
          ""};
}

void RefuseEmptyValues(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    // pandas leaves a column without a name.
    if (option->get_expected_min() == 0 || option->check_lname("ignore-column")) continue;
    option->transform(CLI::Validator(
        [](const std::string& text) { return text.empty() ? "the value is empty" : ""; }, ""));
  }
}

}  // namespace sheaf::mil
