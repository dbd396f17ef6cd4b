#include "mil/results.h"

#include <cmath>
#include <iomanip>
#include <utility>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// JSON escapes only some control characters, and EscapeControls writes the rest as JSON would.
std::string JsonText(const Results& value) {
  return EscapeControls(value.dump(-1, ' ', false, Results::error_handler_t::replace));
}

std::string JsonFloat(double value) {
  const std::string number = Spell(value);
  return number.find_first_of(".e") == std::string::npos ? number + ".0" : number;
}

std::string Shown(const Results& value) {
  if (value.is_string()) return EscapeControls(value.get_ref<const std::string&>());
  if (!value.is_number_float()) return JsonText(value);
  return std::isnan(value.get<double>()) ? "n/a" : Text(std::setprecision(4), value.get<double>());
}

constexpr int kNameWidth = 23;

/// Whether a key is that of a metric's deviation or bound. A class may have such a name, but has a
/// count.
bool Qualifies(const std::string& key, const Results& value) {
  return value.is_number_float() &&
         (key.ends_with("_std") || key.ends_with("_ci_low") || key.ends_with("_ci_high"));
}

void PrintIntervals(std::ostream& out, const Results& results, int indent) {
  std::string title = std::string(indent, ' ') + "95% confidence\n";
  for (const auto& item : results.items()) {
    const auto low = results.find(item.key() + "_ci_low");
    if (low == results.end() || !low->is_number_float() || std::isnan(low->get<double>())) continue;
    out << std::exchange(title, "") << std::string(indent + 2, ' ') << std::left
        << std::setw(kNameWidth - indent - 2) << item.key() + ' ' << Shown(*low) << " to "
        << Shown(results[item.key() + "_ci_high"]) << '\n';
  }
}

/// A metric's deviations follow it on its line, and the intervals follow all the metrics.
void PrintLines(std::ostream& out, const Results& results, int indent) {
  for (const auto& item : results.items()) {
    const std::string name = EscapeControls(item.key());
    const Results& value = item.value();
    if (Qualifies(name, value) || value.empty()) continue;
    out << std::string(indent, ' ');
    if (value.is_structured()) {
      out << name << '\n';
      PrintLines(out, value, indent + 2);
      continue;
    }
    if (results.is_object()) out << std::left << std::setw(kNameWidth - indent) << name + ' ';
    out << Shown(value);
    for (const char* unit : {"fold", "repeat"}) {
      const auto deviation =
          value.is_number_float() ? results.find(Text(name, '_', unit, "_std")) : results.end();
      if (deviation != results.end() && !std::isnan(deviation->get<double>()))
        out << Text("  ± ", std::setprecision(2), deviation->get<double>(), " among ", unit, 's');
    }
    out << '\n';
  }
  if (results.is_object()) PrintIntervals(out, results, indent);
}

void PrintPart(std::ostream& out, const Task& task, const std::vector<std::string>& classes,
               const Prediction& prediction) {
  out << (task.is_survival ? R"("risk":)" : R"("prediction":)")
      << (prediction.empty()   ? "null"
          : task.has_classes() ? classes[Called(prediction, task.threshold)]
                               : JsonFloat(prediction[0]));
  for (size_t c = 0; c < classes.size(); ++c) {
    out << (c == 0 ? R"(,"probabilities":{)" : ",") << classes[c] << ':'
        << (prediction.empty() ? "null" : JsonFloat(prediction[c]));
  }
  if (task.has_classes()) out << '}';
}

Results WithScores(Results results, const std::vector<Estimate>& estimates, bool has_folds) {
  for (const Estimate& estimate : estimates) {
    Results& to = PartOf(results, estimate.task);
    to[estimate.name] = estimate.mean;
    if (has_folds) {
      to[estimate.name + "_fold_std"] = estimate.fold_deviation;
      to[estimate.name + "_repeat_std"] = estimate.repeat_deviation;
    }
    to[estimate.name + "_ci_low"] = estimate.low;
    to[estimate.name + "_ci_high"] = estimate.high;
  }
  return results;
}

Results ResultsOf(const std::vector<Comparison>& comparisons) {
  Results results;
  for (const auto& [name, task, score, gain, low, high] : comparisons)
    PartOf(results, task)
        .update({{name, score},
                 {name + "_gain", gain},
                 {name + "_gain_ci_low", low},
                 {name + "_gain_ci_high", high}});
  return results;
}

}  // namespace

Results& PartOf(Results& results, const std::string& task) {
  return task.empty() ? results : results["tasks"][task];
}

Results ResultsOf(const std::vector<Importance>& fields) {
  constexpr size_t kMostFields = 10;
  Results results;
  for (const auto& [field, share] : std::span(fields).first(std::min(fields.size(), kMostFields)))
    results[field] = share;
  return results;
}

Results ResultsOf(const Findings& findings, bool has_folds) {
  Results results = WithScores({}, findings.estimates, has_folds);
  const Tasks& tasks = findings.problem.tasks;
  for (size_t t = 0; t < tasks.size(); ++t) {
    const std::vector<double> thresholds = findings.ThresholdsOf(t);
    if (!thresholds.empty()) PartOf(results, tasks[t].name)["threshold"] = Mean(thresholds);
  }
  if (const std::optional<RiskGroups>& risks = findings.risks)
    results.update({{"hazard_ratio", risks->hazard_ratio},
                    {"hazard_ratio_ci_low", risks->low},
                    {"hazard_ratio_ci_high", risks->high},
                    {"log_rank_chi2", risks->log_rank},
                    {"log_rank_p", risks->p}});
  if (const std::optional<Subset>& groups = findings.groups)
    results["by_group"] = WithScores({{"groups", groups->size}}, groups->estimates, false);
  for (const auto& [name, size, estimates] : findings.strata)
    results["by_column"][name] = WithScores({{"bags", size}}, estimates, false);
  const auto& [baseline, fields_alone, important_fields] = findings.skill_sources;
  if (!baseline.empty()) results["baseline"] = ResultsOf(baseline);
  if (!fields_alone.empty()) results["fields_alone"] = ResultsOf(fields_alone);
  if (!important_fields.empty()) results["important_fields"] = ResultsOf(important_fields);
  return results;
}

Results ResultsOf(const Notices& notices) {
  Results list = Results::array();
  for (const auto& [kind, message, is_warning] : notices.all())
    list.push_back({{"kind", kind}, {"message", message}, {"warning", is_warning}});
  return list;
}

void Print(std::ostream& out, const Results& results, bool as_json) {
  if (as_json) {
    out << JsonText(results) << '\n';
  } else {
    // The overall intervals stand before the scores of the parts.
    Results overall = results, parts = Results::object();
    for (const char* key :
         {"by_group", "by_column", "baseline", "fields_alone", "important_fields"}) {
      if (overall.erase(key) != 0) parts[key] = results[key];
    }
    PrintLines(out, overall, 0);
    PrintLines(out, parts, 0);
  }
}

void PrintPredictions(std::ostream& out, const Cohort& data, const Tasks& tasks,
                      const std::vector<Prediction>& predictions,
                      const std::vector<double>& novelty, const Notices& notices) {
  std::vector<std::vector<std::string>> classes(tasks.size());
  for (size_t t = 0; t < tasks.size(); ++t) {
    for (const std::string& name : tasks[t].classes) classes[t].push_back(JsonText(name));
  }
  const bool are_named = tasks.size() > 1;
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    out << (bag == 0 ? '[' : ',') << R"({"bag":)" << JsonText(data.bags[bag].name) << ',';
    for (size_t t = 0; t < tasks.size(); ++t) {
      if (are_named) out << (t == 0 ? R"("tasks":{)" : "},") << JsonText(tasks[t].name) << ":{";
      PrintPart(out, tasks[t], classes[t], PartOf(predictions[bag], tasks, t));
    }
    if (are_named) out << "}}";
    if (!novelty.empty())
      out << R"(,"novelty":)" << (std::isnan(novelty[bag]) ? "null" : JsonFloat(novelty[bag]));
    if (bag == 0 && !notices.all().empty()) out << R"(,"notices":)" << JsonText(ResultsOf(notices));
    out << '}';
  }
  out << "]\n";
}

}  // namespace sheaf::mil
