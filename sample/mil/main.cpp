// sheaf-mil's command line. Results go to stdout, and everything else to stderr.
#include <CLI/CLI.hpp>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>

#include "mil/read.h"
#include "mil/table.h"
#include "mil/training.h"

namespace {

enum ExitCode { kSuccess = 0, kFailure = 1, kBadUsage = 2, kBadInput = 3 };

using Results = nlohmann::ordered_json;

struct Arguments {
  std::string file;
  std::string device = "cpu";
  std::string pool = "attention";
  int folds = 10;
  int repeats = 1;
  int64_t seed = 0;
  bool json = false;
};

const std::map<std::string, mil::Pool>& Pools() {
  static const std::map<std::string, mil::Pool> pools = {
      {"max", mil::Pool::Max},       {"mean", mil::Pool::Mean},
      {"lse", mil::Pool::LogSumExp}, {"attention", mil::Pool::Attention},
      {"median", mil::Pool::Median}, {"topk", mil::Pool::TopK}};
  return pools;
}

void AddSharedOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--device", arguments.device, "Where to train")
      ->transform(CLI::IsMember({"cpu", "cuda"}, CLI::ignore_case));
  command.add_option("--pool", arguments.pool, "How a bag's instances become one vector")
      ->transform(CLI::IsMember(Pools(), CLI::ignore_case));
  command.add_option("--seed", arguments.seed, "The same seed gives the same output");
  command.add_flag("--json", arguments.json, "Print the results as JSON");
}

mil::Settings SettingsOf(const Arguments& arguments) {
  return {arguments.device == "cuda" ? sheaf::Device::Cuda() : sheaf::Device::Cpu(),
          Pools().at(arguments.pool), static_cast<uint64_t>(arguments.seed)};
}

Results Describe(const mil::Dataset& data, const mil::Score& score) {
  return {{"bags", data.bags()},
          {"instances", data.features.dim(0)},
          {"features", data.features.dim(1)},
          {"accuracy", score.accuracy},
          {"auc", score.auc}};
}

Results CrossValidate(const Arguments& arguments) {
  const mil::Settings settings = SettingsOf(arguments);
  const mil::Dataset data = mil::ReadDataset(arguments.file, std::cerr);
  const auto report = [&](int repeat, const mil::Score& score) {
    std::cerr << "repeat " << repeat + 1 << " of " << arguments.repeats << ": accuracy "
              << std::fixed << std::setprecision(3) << score.accuracy << ", AUC " << score.auc
              << '\n';
  };
  return Describe(data,
                  mil::CrossValidate(data, settings, arguments.folds, arguments.repeats, report));
}

Results Demo(const Arguments& arguments) {
  constexpr int64_t kBags = 800;
  const mil::Settings settings = SettingsOf(arguments);
  sheaf::Generator generator(~settings.seed);
  const mil::PlantedData planted = mil::PlantBags(kBags, generator);
  std::cerr << "training on generated bags, with " << arguments.pool << " pooling on "
            << settings.device << '\n';
  const mil::DemoResult result = mil::RunDemo(planted, settings);
  Results results = Describe(planted.data, result.score);
  results["top_instance_planted"] = result.key_hits;
  return results;
}

void Print(const Results& results, bool json) {
  if (json) {
    std::cout << results << '\n';
    return;
  }
  std::cout << std::left << std::fixed << std::setprecision(3);
  for (const auto& item : results.items()) {
    std::cout << std::setw(22) << item.key();
    const Results& value = item.value();
    (value.is_number_float() ? std::cout << value.get<double>() : std::cout << value.dump())
        << '\n';
  }
}

int Run(int argc, char** argv) {
  constexpr int kMost = std::numeric_limits<int>::max();
  Arguments arguments;
  CLI::App app("Trains a network on bags of vectors that have one label each.", "sheaf-mil");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", sheaf::About);
  app.footer("Examples:\n  sheaf-mil demo\n  sheaf-mil cv clean1.data --repeats 5 --json");
  CLI::App& cv = *app.add_subcommand("cv", "Cross-validate on a file");
  cv.add_option("FILE", arguments.file, "label,bag,features CSV, or UCI's Musk layout")->required();
  cv.add_option("--folds", arguments.folds, "Stratified folds")->check(CLI::Range(2, kMost));
  cv.add_option("--repeats", arguments.repeats, "Cross-validations to average")
      ->check(CLI::Range(1, kMost));
  AddSharedOptions(cv, arguments);
  AddSharedOptions(*app.add_subcommand("demo", "Find key instances planted in generated bags"),
                   arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadUsage;
  }
  Print(cv.parsed() ? CrossValidate(arguments) : Demo(arguments), arguments.json);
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
