// Line and dot charts as SVG, for the report's style sheet.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mil {

/// `text` as HTML that shows it, whatever it holds.
std::string Html(std::string_view text);

struct Series {
  enum class Style { Line, Dots, Guide };

  std::string name;  ///< For the legend, unless it is empty.
  std::vector<std::pair<double, double>> points = {};
  Style style = Style::Line;
};

/// A figure with a caption, axes and a legend.
std::string Chart(const std::string& title, const std::string& x_name, const std::string& y_name,
                  const std::vector<Series>& series);

}  // namespace mil
