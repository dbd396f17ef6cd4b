#include "sheaf/mil/report/chart.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <map>

#include "sheaf/mil/base/error.h"

namespace sheaf::mil {
namespace {

constexpr double kLeft = 64, kRight = 424, kTop = 12, kBottom = 292;
constexpr std::array<const char*, 8> kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                 "#e69f00", "#56b4e9", "#7a5195", "#555555"};

/// An axis from one round number to another.
class Axis {
 public:
  Axis(const std::vector<double>& values, double from, double to) : from_(from), to_(to) {
    const auto [low, high] = std::ranges::minmax(values);
    const double rough = (high > low ? high - low : std::max(std::abs(high), 1.0)) / 5;
    const double unit = std::pow(10, std::floor(std::log10(rough)));
    step_ = unit * (rough <= unit ? 1 : rough <= 2 * unit ? 2 : rough <= 5 * unit ? 5 : 10);
    first_ = std::floor(low / step_);
    steps_ = std::max(1.0, std::ceil(high / step_) - first_);
  }

  double operator()(double value) const {
    return from_ + (to_ - from_) * (value / step_ - first_) / steps_;
  }

  std::vector<double> Ticks() const {
    std::vector<double> ticks;
    for (int i = 0; i <= steps_; ++i) ticks.push_back((first_ + i) * step_);
    return ticks;
  }

 private:
  double from_, to_, step_, first_, steps_;
};

}  // namespace

std::string Html(std::string_view text) {
  std::string html;
  for (const char c : Inert(text))
    html += std::string_view("<>&\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                         : Text("&#", int{c}, ';');
  return html;
}

std::string Figure(double value) {
  return std::isnan(value)
             ? "n/a"
             : Text(std::setprecision(3), std::setiosflags(std::ios::showpoint), value);
}

std::string Section(const std::string& title, const std::string& note,
                    const std::vector<Cells>& rows) {
  std::string html = Text("<section><h2>", Html(title), "</h2><p>", Html(note), "</p><table>\n");
  for (const Cells& row : rows) {
    const char* tag = &row == rows.data() ? "th" : "td";
    html += "<tr>";
    for (const std::string& cell : row) html += Text('<', tag, '>', Html(cell), "</", tag, '>');
    html += "</tr>\n";
  }
  return html + "</table></section>\n";
}

std::string Picture(const HeatMap& map, const std::string& caption) {
  constexpr int kShade = 8;  // So many levels share a colour, and so a path.
  std::map<int, std::string> paths;
  for (int y = 0; y < map.height; ++y) {
    const auto shade = [&](int x) { return (map.levels[y * map.width + x] + kShade - 1) / kShade; };
    for (int x = 0, end = 0; x < map.width; x = end) {
      while (end < map.width && shade(end) == shade(x)) ++end;
      if (shade(x) != 0) paths[shade(x)] += Text('M', x, ' ', y, 'h', end - x);
    }
  }
  std::string svg = Text("<figure><svg class='map' viewBox='0 -.5 ", map.width, ' ', map.height,
                         "' role='img' aria-label='", Html(caption), "'>\n");
  for (const auto& [shade, path] : paths) {
    const auto [red, green, blue] = HeatMap::ColourOf(shade * kShade - kShade / 2);
    svg += Text("<path stroke='rgb(", +red, ',', +green, ',', +blue, ")' d='", path, "'/>\n");
  }
  return svg + "</svg><figcaption>" + Html(caption) + "</figcaption></figure>\n";
}

std::string Chart(const std::string& title, const std::string& x_name, const std::string& y_name,
                  const std::vector<Series>& series) {
  std::vector<double> xs, ys;
  for (const Series& one : series) {
    for (const auto& [x, y] : one.points) {
      xs.push_back(x);
      ys.push_back(y);
    }
  }
  const Axis across(xs, kLeft, kRight), up(ys, kBottom, kTop);
  std::string svg =
      Text("<figure><h2>", Html(title), "</h2><svg viewBox='0 0 440 340' role='img' aria-label='",
           Html(title), "'>\n");
  for (const double x : across.Ticks())
    svg += Text("<path class='grid' d='M", across(x), ' ', kTop, 'V', kBottom, "'/><text x='",
                across(x), "' y='310' text-anchor='middle'>", x, "</text>\n");
  for (const double y : up.Ticks())
    svg += Text("<path class='grid' d='M", kLeft, ' ', up(y), 'H', kRight, "'/><text x='58' y='",
                up(y) + 4, "' text-anchor='end'>", y, "</text>\n");
  svg += Text("<text x='244' y='334' text-anchor='middle'>", Html(x_name),
              "</text><text transform='translate(14 152) rotate(-90)' text-anchor='middle'>",
              Html(y_name), "</text>\n");

  std::string legend;
  size_t drawn = 0;
  for (const Series& one : series) {
    const bool is_dots = one.style == Series::Style::Dots || one.points.size() == 1;
    const bool is_guide = one.style == Series::Style::Guide;
    const char* colour = is_guide ? "#999999" : kColours[drawn++ % kColours.size()];
    svg += Text("<path class='",
                is_dots    ? "dots"
                : is_guide ? "guide"
                           : "line",
                "' stroke='", colour, "' d='");
    for (const auto& point : one.points)
      svg += Text(is_dots || &point == one.points.data() ? 'M' : 'L', across(point.first), ' ',
                  up(point.second), is_dots ? "h0" : "");
    svg += "'/>\n";
    if (!one.name.empty())
      legend += Text("<span><i style='background:", colour, "'></i>", Html(one.name), "</span> ");
  }
  return svg + "</svg><figcaption>" + legend + "</figcaption></figure>\n";
}

}  // namespace sheaf::mil
