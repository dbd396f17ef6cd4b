// Tables, charts and heat maps as HTML and SVG, for the report's style sheet.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sheaf/mil/report/heat_map.h"
#include "sheaf/mil/score/bands.h"

namespace sheaf::mil {

/// `text` as HTML that shows it, whatever it holds.
std::string Html(std::string_view text);

/// A number in three digits.
std::string Figure(double value);

/// Two such numbers as an interval.
std::string Interval(double low, double high);

using Cells = std::vector<std::string>;

/// A table with a title and a note. The first row is the header.
std::string Section(const std::string& title, const std::string& note,
                    const std::vector<Cells>& rows);

struct Series {
  /// Bars are dots with their intervals, joined by a line. Steps hold each value until the next.
  enum class Style { Line, Dots, Guide, Bars, Steps };

  std::string name;  ///< For the legend, unless it is empty.
  std::vector<BandedPoint> points = {};
  Style style = Style::Line;
  std::vector<BandedPoint> band = {};   ///< A shade between their bounds.
  std::vector<BandedPoint> marks = {};  ///< Crosses, as for censored times.
  /// The number at risk at some x, to be written under each tick.
  std::function<int64_t(double)> at_risk = {};
};

/// A figure with a title, axes, a legend and a note.
std::string Chart(const std::string& title, const std::string& x_name, const std::string& y_name,
                  const std::vector<Series>& series, const std::string& note = "");

std::string Picture(const HeatMap& map, const std::string& caption);

/// The scale of a task's heat maps, as SVG that also stands alone.
std::string ColourBar(const Task& task);

}  // namespace sheaf::mil
