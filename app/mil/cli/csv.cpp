#include "mil/cli/csv.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <map>

#include "mil/data/numbers.h"

namespace mil {
namespace {

std::string PredictionHeader(const Task& task) {
  std::string header = ",prediction";
  for (const std::string& name : task.classes) header += ',' + CsvText("probability_" + name);
  return header + '\n';
}

std::string PredictionFields(const Task& task, const Prediction& prediction) {
  if (prediction.empty()) return std::string(task.classes.size() + 1, ',') + '\n';
  std::string fields =
      task.is_regression() ? "" : ',' + CsvText(task.classes[Likeliest(prediction)]);
  for (const double value : prediction) fields += ',' + Spell(value);
  return fields + '\n';
}

}  // namespace

std::string CsvText(const std::string& name) {
  const size_t first = name.find_first_not_of(" \t\r\n");
  const bool is_formula = first != std::string::npos && name.find_first_of("=+-@") == first &&
                          !std::isfinite(ParseNumber(name).value_or(NAN));
  const std::string text = (is_formula ? "'" : "") + Inert(name, "\t\r\n");
  return text.find_first_of(",;\" \t\r\n") == std::string::npos ? text
                                                                : Text(std::quoted(text, '"', '"'));
}

void WritePredictions(std::ostream& out, const Dataset& data, const Task& task,
                      const Outcomes& outcomes) {
  const bool has_labels = !outcomes.targets.empty();
  out << (has_labels ? "bag,label" : "bag") << PredictionHeader(task);
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    out << CsvText(data.bags[bag].name);
    if (has_labels) out << ',' << CsvText(data.bags[bag].label);
    out << PredictionFields(task, outcomes.predictions[bag]);
  }
}

void WriteFoldPredictions(std::ostream& out, const Problem& problem,
                          const std::vector<FoldResult>& folds) {
  std::map<std::pair<int64_t, int64_t>, std::string> rows;
  for (const FoldResult& fold : folds) {
    for (size_t i = 0; i < fold.bags.size(); ++i) {
      const Bag& bag = problem.data.bags[fold.bags[i]];
      rows[{fold.repeat, fold.bags[i]}] =
          Text(CsvText(bag.name), ',', fold.repeat + 1, ',', CsvText(fold.name), ',',
               CsvText(bag.label), PredictionFields(problem.task, fold.outcomes.predictions[i]));
    }
  }
  out << "bag,repeat,fold,label" << PredictionHeader(problem.task);
  for (const auto& row : rows) out << row.second;
}

std::function<void(const std::vector<InstanceScore>&)> InstanceWriter(std::ostream& out,
                                                                      const Dataset& data,
                                                                      const Model& model) {
  const Task& task = model.task;
  out << "bag,row" << (data.in_memory() ? ",line" : "") << (data.names.empty() ? "" : ",name")
      << std::string_view(",x,y,z").substr(0, 2 * data.coordinates)
      << (task.is_regression() ? "" : ",class") << ",score"
      << (std::ranges::count(model.architecture.pools, "attention") != 0 ? ",attention\n" : "\n");
  return [&out, &data, &task](const std::vector<InstanceScore>& instances) {
    const std::string bag = CsvText(data.bags[instances[0].bag].name);
    const std::string about =
        task.is_regression() ? "" : ',' + CsvText(task.classes[instances[0].about]);
    for (const InstanceScore& instance : instances) {
      out << bag << ',' << instance.row;
      if (data.in_memory()) out << ',' << data.lines[instance.table_row];
      if (!data.names.empty()) out << ',' << CsvText(data.names[instance.table_row]);
      for (int64_t d = 0; d < data.coordinates; ++d)
        out << ',' << (d < std::ssize(instance.coords) ? Spell(instance.coords[d]) : "");
      out << about << ',' << Spell(instance.score);
      if (instance.attention) out << ',' << Spell(*instance.attention);
      out << '\n';
    }
  };
}

}  // namespace mil
