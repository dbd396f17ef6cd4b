#include "mil/cli/results.h"

#include <iomanip>

#include "mil/data/numbers.h"

namespace mil {
namespace {

/// JSON escapes only some control characters, and Inert writes the rest as JSON would.
std::string JsonText(const Results& value) {
  return Inert(value.dump(-1, ' ', false, Results::error_handler_t::replace));
}

std::string JsonFloat(double value) {
  const std::string number = Spell(value);
  return number.find_first_of(".e") == std::string::npos ? number + ".0" : number;
}

std::string Shown(const Results& value) {
  if (value.is_string()) return Inert(value.get_ref<const std::string&>());
  if (!value.is_number_float()) return JsonText(value);
  return std::isnan(value.get<double>()) ? "n/a" : Text(std::setprecision(4), value.get<double>());
}

/// A metric's deviations follow it on its line.
void PrintLines(std::ostream& out, const Results& results, int indent) {
  constexpr int kNameWidth = 23;
  for (const auto& item : results.items()) {
    const std::string name = Inert(item.key());
    const Results& value = item.value();
    if ((indent == 0 && name.ends_with("_std")) || value.empty()) continue;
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
          indent == 0 ? results.find(Text(name, '_', unit, "_std")) : results.end();
      if (deviation != results.end() && !std::isnan(deviation->get<double>()))
        out << Text("  ± ", std::setprecision(2), deviation->get<double>(), " among ", unit, 's');
    }
    out << '\n';
  }
}

}  // namespace

void Print(std::ostream& out, const Results& results, bool as_json) {
  if (as_json) {
    out << JsonText(results) << '\n';
  } else {
    PrintLines(out, results, 0);
  }
}

void PrintPredictions(std::ostream& out, const Dataset& data, const Task& task,
                      const std::vector<Prediction>& predictions) {
  std::vector<std::string> classes;
  classes.reserve(task.classes.size());
  for (const std::string& name : task.classes) classes.push_back(JsonText(name));
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    const Prediction& prediction = predictions[bag];
    out << (bag == 0 ? '[' : ',') << R"({"bag":)" << JsonText(data.bags[bag].name)
        << R"(,"prediction":)"
        << (prediction.empty()     ? "null"
            : task.is_regression() ? JsonFloat(prediction[0])
                                   : classes[Likeliest(prediction)]);
    for (size_t c = 0; c < classes.size(); ++c) {
      out << (c == 0 ? R"(,"probabilities":{)" : ",") << classes[c] << ':'
          << (prediction.empty() ? "null" : JsonFloat(prediction[c]));
    }
    out << (classes.empty() ? "}" : "}}");
  }
  out << "]\n";
}

}  // namespace mil
