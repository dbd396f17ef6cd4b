// Tables, charts and heat maps as HTML and SVG, for the report's style sheet.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sheaf/mil/report/heat_map.h"

namespace sheaf::mil {

/// `text` as HTML that shows it, whatever it holds.
std::string Html(std::string_view text);

/// A number in three digits.
std::string Figure(double value);

using Cells = std::vector<std::string>;

/// A table with a title and a note. The first row is the header.
std::string Section(const std::string& title, const std::string& note,
                    const std::vector<Cells>& rows);

struct Series {
  enum class Style { Line, Dots, Guide };

  std::string name;  ///< For the legend, unless it is empty.
  std::vector<std::pair<double, double>> points = {};
  Style style = Style::Line;
};

/// A figure with a caption, axes and a legend.
std::string Chart(const std::string& title, const std::string& x_name, const std::string& y_name,
                  const std::vector<Series>& series);

std::string Picture(const HeatMap& map, const std::string& caption);

}  // namespace sheaf::mil
