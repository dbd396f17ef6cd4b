#include "mil/csv.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <map>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// The name of one of a task's columns, after its comma.
std::string Title(const char* what, const Task& task, const std::string& of_class = "") {
  return ',' + CsvText(Text(what, task.name.empty() ? "" : "_", task.name,
                            of_class.empty() ? "" : "_", of_class));
}

std::string Header(const Tasks& tasks, bool has_labels) {
  std::string header;
  for (const Task& task : tasks) {
    if (has_labels) header += task.is_survival ? ",time,event" : Title("label", task);
  }
  for (const Task& task : tasks) {
    header += Title(task.is_survival ? "risk" : "prediction", task);
    for (const std::string& name : task.classes) header += Title("probability", task, name);
  }
  return header;
}

std::string BagFields(const Bag& bag, const Tasks& tasks, const Prediction& prediction,
                      const std::function<Threshold(size_t task)>& threshold_of) {
  std::string fields;
  for (const std::string& label : bag.labels) fields += ',' + CsvText(label);
  for (size_t t = 0; t < tasks.size(); ++t) {
    const Prediction part = PartOf(prediction, tasks, t);
    if (part.empty()) {
      fields.append(tasks[t].classes.size() + 1, ',');
    } else if (tasks[t].has_classes()) {
      fields += ',' + CsvText(tasks[t].classes[Called(part, threshold_of(t))]);
    }
    for (const double value : part) fields += ',' + Spell(value);
  }
  return fields;
}

}  // namespace

std::string CsvText(const std::string& name) {
  const size_t first = name.find_first_not_of(" \t\r\n");
  const bool is_formula = first != std::string::npos && name.find_first_of("=+-@") == first &&
                          !std::isfinite(ParseNumber(name).value_or(NAN));
  const std::string text = (is_formula ? "'" : "") + EscapeControls(name, "\t\r\n");
  return text.find_first_of(",;\" \t\r\n") == std::string::npos ? text
                                                                : Text(std::quoted(text, '"', '"'));
}

void WritePredictions(std::ostream& out, const Cohort& data, const Tasks& tasks,
                      const std::vector<Prediction>& predictions,
                      const std::vector<double>& novelty) {
  out << "bag" << Header(tasks, !data.bags[0].labels.empty())
      << (novelty.empty() ? "\n" : ",novelty\n");
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    out << CsvText(data.bags[bag].name)
        << BagFields(data.bags[bag], tasks, predictions[bag],
                     [&](size_t t) { return tasks[t].threshold; });
    if (!novelty.empty()) out << ',' << (std::isnan(novelty[bag]) ? "" : Spell(novelty[bag]));
    out << '\n';
  }
}

void WriteFoldPredictions(std::ostream& out, const Problem& problem, const Validation& validation) {
  std::multimap<std::pair<int64_t, int64_t>, std::string> rows;
  for (size_t f = 0; f < validation.trials.size(); ++f) {
    const Trial& trial = validation.trials[f];
    for (size_t i = 0; i < trial.bags.size(); ++i) {
      const Bag& bag = problem.data.bags[trial.bags[i]];
      rows.emplace(
          std::pair(trial.repeat, trial.bags[i]),
          Text(CsvText(bag.name), ',', trial.repeat + 1, ',', CsvText(validation.fittings[f].fold),
               BagFields(bag, problem.tasks, trial.predictions[i],
                         [&](size_t t) { return trial.ThresholdOf(i, t); })));
    }
  }
  out << "bag,repeat,fold" << Header(problem.tasks, true) << '\n';
  for (const auto& row : rows) out << row.second << '\n';
}

void WriteReasons(std::ostream& out, const Cohort& data, const Indices& bags,
                  const std::vector<std::vector<Reason>>& reasons, int64_t repeat,
                  const std::optional<std::string>& fold) {
  for (size_t i = 0; i < bags.size(); ++i) {
    for (const auto& [path, value, effect, task] : reasons[i])
      out << CsvText(data.bags[bags[i]].name)
          << (fold ? Text(',', repeat + 1, ',', CsvText(*fold)) : "")
          << (task.empty() ? "" : ',' + CsvText(task)) << ',' << CsvText(path) << ','
          << CsvText(value) << ',' << Spell(effect) << '\n';
  }
}

InstanceWriter::InstanceWriter(std::ostream& out, const Cohort& data, const Tasks& tasks,
                               bool has_attention, bool has_folds)
    : out_(out),
      data_(data),
      tasks_(tasks),
      has_attention_(has_attention),
      has_folds_(has_folds),
      has_sources_(!data.is_table() && data.schema.columns.has(kMerge)) {
  out << "bag" << (has_folds ? ",repeat,fold" : "") << (has_sources_ ? ",source" : "") << ",row"
      << (data.is_table() ? ",line" : "") << (data.names.empty() ? "" : ",name")
      << std::string_view(",x,y,z").substr(0, 2 * data.coordinates);
  for (const Task& task : tasks)
    out << (task.has_classes() ? Title("class", task) : "") << Title("score", task);
  out << (has_attention ? ",attention\n" : "\n");
}

void InstanceWriter::Write(const Explanation& explanation, int64_t repeat,
                           const std::string& fold) const {
  const Bag& bag = data_.bags[explanation.bag];
  const std::string start =
      CsvText(bag.name) + (has_folds_ ? Text(',', repeat + 1, ',', CsvText(fold)) : "");
  std::vector<std::string> about(tasks_.size());
  for (size_t t = 0; t < tasks_.size(); ++t) {
    if (tasks_[t].has_classes())
      about[t] = ',' + CsvText(tasks_[t].classes[explanation.scores[t].about]);
  }
  for (int64_t i = 0; i < bag.size; ++i) {
    const InstanceLocation place = LocationOf(data_, explanation, i);
    out_ << start << (has_sources_ ? ',' + CsvText(place.source->name) : "") << ',' << place.row;
    if (data_.is_table()) out_ << ',' << data_.lines[explanation.table_rows[i]];
    if (!data_.names.empty()) out_ << ',' << CsvText(data_.names[explanation.table_rows[i]]);
    for (int64_t d = 0; d < data_.coordinates; ++d)
      out_ << ','
           << (d < std::ssize(place.coords) && !(data_.is_table() && std::isnan(place.coords[d]))
                   ? Spell(place.coords[d])
                   : "");
    for (size_t t = 0; t < tasks_.size(); ++t)
      out_ << about[t] << ',' << Spell(explanation.scores[t].values[i]);
    if (has_attention_)
      out_ << ',' << (explanation.attention.empty() ? "" : Spell(explanation.attention[i]));
    out_ << '\n';
  }
}

}  // namespace sheaf::mil
