// sheaf-mil: runs a command, prints its results and turns its faults into exit codes.
#include <CLI/CLI.hpp>
#include <iomanip>
#include <iostream>

#include "mil/cli/flags.h"

namespace {

enum ExitCode { kSuccess = 0, kFailure = 1, kBadUsage = 2, kBadInput = 3 };

/// Bags of many sizes would fill a larger cache with blocks that are never asked for again.
constexpr int64_t kCacheBytes = 256 << 20;

std::string Shown(const mil::Results& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number_float()) return value.dump();
  return std::isnan(value.get<double>()) ? "n/a"
                                         : mil::Text(std::setprecision(4), value.get<double>());
}

/// A line for each value, where a metric's deviations follow it on its own.
void Print(const mil::Results& results, int indent) {
  constexpr int kNameWidth = 23;
  for (const auto& item : results.items()) {
    const std::string& name = item.key();
    const mil::Results& value = item.value();
    if ((indent == 0 && name.ends_with("_std")) || value.empty()) continue;
    std::cout << std::string(indent, ' ');
    if (value.is_structured()) {
      std::cout << name << '\n';
      Print(value, indent + 2);
      continue;
    }
    if (results.is_object()) std::cout << std::left << std::setw(kNameWidth - indent) << name + ' ';
    std::cout << Shown(value);
    for (const char* unit : {"fold", "repeat"}) {
      const auto deviation = results.find(mil::Text(name, '_', unit, "_std"));
      if (deviation != results.end() && !std::isnan(deviation->get<double>()))
        std::cout << mil::Text("  ± ", std::setprecision(2), deviation->get<double>(), " among ",
                               unit, 's');
    }
    std::cout << '\n';
  }
}

int Run(int argc, char** argv) {
  mil::Arguments arguments;
  mil::Results results;
  CLI::App app("Learns from bags of vectors that have one label each.", "sheaf-mil");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", sheaf::About);
  mil::AddCommands(app, arguments, results);
  app.footer(
      "Examples:\n"
      "  sheaf-mil inspect data.csv\n"
      "  sheaf-mil cv data.csv --repeats 5 --report report.html\n"
      "  sheaf-mil train data.csv --model model.safetensors\n"
      "  sheaf-mil predict new.csv --model model.safetensors --instances scores.csv\n"
      "  sheaf-mil cv --help\n\n"
      "Exit codes: 0 done, 1 failed, 2 wrong flags, 3 wrong input, 130 interrupted.");
  sheaf::SetCacheLimit(sheaf::Device::Cpu(), kCacheBytes);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadUsage;
  }
  if (arguments.json) {
    std::cout << results.dump(-1, ' ', false, mil::Results::error_handler_t::replace) << '\n';
  } else {
    Print(results, 0);
  }
  if (!std::cout.flush()) throw std::runtime_error("the results could not be written");
  return kSuccess;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "sheaf-mil: " << error.what() << '\n';
    return dynamic_cast<const mil::InputError*>(&error) != nullptr ? kBadInput : kFailure;
  }
}
