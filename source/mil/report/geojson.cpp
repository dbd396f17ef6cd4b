#include "sheaf/mil/report/geojson.h"

#include <cmath>
#include <iomanip>
#include <utility>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/report/heat_map.h"

namespace sheaf::mil {
namespace {

/// EscapeControls text has no control character, and so only its quotes and backslashes need
/// escaping.
std::string JsonString(const std::string& text) { return Text(std::quoted(EscapeControls(text))); }

/// A closed ring, or nothing if a corner is too far out for a number.
std::string SquareAt(double left, double top, double side) {
  if (!std::isfinite(left + side) || !std::isfinite(top + side)) return "";
  const std::string x0 = Spell(left), x1 = Spell(left + side), y0 = Spell(top),
                    y1 = Spell(top + side);
  return "[[[" + x0 + ',' + y0 + "],[" + x1 + ',' + y0 + "],[" + x1 + ',' + y1 + "],[" + x0 + ',' +
         y1 + "],[" + x0 + ',' + y0 + "]]]";
}

}  // namespace

void WriteGeoJson(std::ostream& out, const Cohort& data, const Pipeline& model,
                  const Explanation& explanation, const Slide& slide) {
  std::vector<std::pair<std::string, const std::vector<float>*>> measurements;
  for (size_t t = 0; t < model.tasks.size(); ++t) {
    const std::string& name = model.tasks[t].name;
    measurements.emplace_back(JsonString(name.empty() ? "score" : "score_" + name),
                              &explanation.scores[t].values);
  }
  if (!explanation.attention.empty())
    measurements.emplace_back(JsonString("attention"), &explanation.attention);
  const std::vector<uint8_t> levels = LevelsOf(model, explanation, 0);
  const double side = slide.source->patch > 0 ? slide.source->patch : slide.step * Slide::kShrink,
               back = data.is_table() ? side / 2 : 0;

  out << R"({"type":"FeatureCollection","features":[)";
  const char* before = "\n";
  for (size_t p = 0; p < slide.points.size(); ++p) {
    const auto [x, y] = slide.points[p];
    const std::string square = SquareAt(x * Slide::kShrink - back, y * Slide::kShrink - back, side);
    if (square.empty()) continue;
    const int64_t i = slide.instances[p];
    const auto [red, green, blue] = HeatMap::ColourOf(levels[i]);
    out << std::exchange(before, ",\n")
        << R"({"type":"Feature","geometry":{"type":"Polygon","coordinates":)" << square
        << R"(},"properties":{"objectType":"detection",)";
    if (!data.names.empty())
      out << R"("name":)" << JsonString(data.names[explanation.table_rows[i]]) << ',';
    out << R"("color":[)" << +red << ',' << +green << ',' << +blue << R"(],"measurements":{)";
    const char* comma = "";
    for (const auto& [name, values] : measurements) {
      if (std::isfinite((*values)[i]))
        out << std::exchange(comma, ",") << name << ':' << Spell((*values)[i]);
    }
    out << "}}}";
  }
  out << "\n]}\n";
}

}  // namespace sheaf::mil
