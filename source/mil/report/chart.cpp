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

/// The points with a corner before each, where the one before ends.
std::vector<BandedPoint> Stepped(const std::vector<BandedPoint>& points) {
  std::vector<BandedPoint> corners;
  for (const BandedPoint& point : points) {
    if (!corners.empty()) {
      corners.push_back(corners.back());
      corners.back().x = point.x;
    }
    corners.push_back(point);
  }
  return corners;
}

class Plot {
 public:
  Plot(const std::vector<double>& xs, const std::vector<double>& ys)
      : across_(xs, kLeft, kRight), up_(ys, kBottom, kTop) {}

  std::string Axes(const std::string& x_name, const std::string& y_name) const {
    std::string svg;
    for (const double x : across_.Ticks())
      svg += Text("<path class='grid' d='M", across_(x), ' ', kTop, 'V', kBottom, "'/><text x='",
                  across_(x), "' y='310' text-anchor='middle'>", x, "</text>\n");
    for (const double y : up_.Ticks())
      svg += Text("<path class='grid' d='M", kLeft, ' ', up_(y), 'H', kRight, "'/><text x='58' y='",
                  up_(y) + 4, "' text-anchor='end'>", y, "</text>\n");
    return svg +
           Text("<text x='244' y='334' text-anchor='middle'>", Html(x_name),
                "</text><text transform='translate(14 152) rotate(-90)' text-anchor='middle'>",
                Html(y_name), "</text>\n");
  }

  std::string Draw(const Series& series, const char* colour) const {
    using enum Series::Style;
    const auto path = [&](const char* kind, const std::string& moves) {
      return moves.empty() ? ""
                           : Text("<path class='", kind, "' ",
                                  kind == std::string_view("band") ? "fill" : "stroke", "='",
                                  colour, "' d='", moves, "'/>\n");
    };
    const auto corners = [&](const std::vector<BandedPoint>& points) {
      return series.style == Steps ? Stepped(points) : points;
    };
    std::string svg = path("band", Outline(corners(series.band)));
    if (series.style == Bars) svg += path("bars", Intervals(series.points));
    if (series.style != Dots)
      svg += path(series.style == Guide ? "guide" : "line", Through(corners(series.points)));
    if (series.style == Dots || series.style == Bars || series.points.size() == 1)
      svg += path(series.style == Dots ? "dots" : "points", AtEach(series.points, "h0"));
    return svg + path("marks", AtEach(series.marks, "m-3 0h6m-3 -4v8"));
  }

  /// A row of numbers at risk, at this height.
  std::string AtRisk(const Series& series, const char* colour, int y) const {
    std::string svg = Text("<g class='risk'><path stroke='", colour, "' d='M16 ", y - 4, "h20'/>");
    for (const double x : across_.Ticks()) {
      // Three times a tenth is more than 0.3, which the tick says.
      const double shown = x * (1 - 1e-12);
      svg += Text("<text x='", across_(x), "' y='", y, "' text-anchor='middle'>",
                  series.at_risk(shown), "</text>");
    }
    return svg + "</g>\n";
  }

 private:
  std::string At(char move, double x, double y) const {
    return Text(move, across_(x), ' ', up_(y));
  }

  std::string Through(const std::vector<BandedPoint>& points) const {
    std::string moves;
    for (const BandedPoint& point : points)
      moves += At(moves.empty() ? 'M' : 'L', point.x, point.y);
    return moves;
  }

  std::string AtEach(const std::vector<BandedPoint>& points, const char* shape) const {
    std::string moves;
    for (const BandedPoint& point : points) moves += At('M', point.x, point.y) + shape;
    return moves;
  }

  std::string Intervals(const std::vector<BandedPoint>& points) const {
    std::string moves;
    for (const auto& [x, y, low, high] : points) {
      if (!std::isnan(low)) moves += At('M', x, low) + At('L', x, high);
    }
    return moves;
  }

  std::string Outline(const std::vector<BandedPoint>& band) const {
    std::vector<BandedPoint> edge(2 * band.size());
    for (size_t i = 0; i < band.size(); ++i) {
      edge[i] = {band[i].x, band[i].high};
      edge[edge.size() - 1 - i] = {band[i].x, band[i].low};
    }
    return Through(edge);
  }

  Axis across_, up_;
};

}  // namespace

std::string Html(std::string_view text) {
  std::string html;
  for (const char c : EscapeControls(text))
    html += std::string_view("<>&\"'").find(c) == std::string_view::npos ? std::string(1, c)
                                                                         : Text("&#", int{c}, ';');
  return html;
}

std::string Figure(double value) {
  return std::isnan(value)
             ? "n/a"
             : Text(std::setprecision(3), std::setiosflags(std::ios::showpoint), value);
}

std::string Interval(double low, double high) {
  return std::isnan(low) ? "n/a" : Figure(low) + " to " + Figure(high);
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

std::string ColourBar(const Task& task) {
  constexpr int kMargin = 22, kShade = 5;
  const std::string title = Html(Text("Score", task.name.empty() ? "" : " for " + task.name,
                                      task.has_classes() ? " (log-odds)"
                                      : task.is_survival ? " (log of the relative hazard)"
                                                         : " (standard deviations)"));
  std::string svg = Text(
      "<svg xmlns='http://www.w3.org/2000/svg' class='bar' viewBox='0 0 300 56' width='300' "
      "font-family='sans-serif' font-size='12' text-anchor='middle' role='img' aria-label='",
      title, "'>\n");
  for (int first = 0; first < HeatMap::kLevels; first += kShade) {
    const auto [red, green, blue] = HeatMap::ColourOf(first + (kShade + 1) / 2);
    svg += Text("<rect x='", kMargin + first, "' y='20' width='", kShade,
                "' height='14' shape-rendering='crispEdges' fill='rgb(", +red, ',', +green, ',',
                +blue, ")'/>\n");
  }
  for (const int score : {-4, -2, -1, 0, 1, 2, 4}) {
    const double x = kMargin + HeatMap::LevelOf(score) - 0.5;
    svg += Text("<path stroke='#4a5563' d='M", x, " 34v4'/><text x='", x, "' y='51'>", score,
                "</text>\n");
  }
  return svg + "<text x='150' y='13'>" + title + "</text></svg>\n";
}

std::string Chart(const std::string& title, const std::string& x_name, const std::string& y_name,
                  const std::vector<Series>& series, const std::string& note) {
  constexpr int kHeight = 340, kRow = 18;
  std::vector<double> xs, ys;
  for (const Series& one : series) {
    for (const BandedPoint& point : one.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  const Plot plot(xs, ys);
  std::string svg = plot.Axes(x_name, y_name), legend;
  size_t drawn = 0;
  int height = kHeight;
  for (const Series& one : series) {
    const char* colour =
        one.style == Series::Style::Guide ? "#999999" : kColours[drawn++ % kColours.size()];
    svg += plot.Draw(one, colour);
    if (!one.name.empty())
      legend += Text("<span><i style='background:", colour, "'></i>", Html(one.name), "</span> ");
    if (!one.at_risk) continue;
    if (height == kHeight)
      svg += Text("<text x='4' y='", (height += kRow) - 8, "'>Number at risk</text>\n");
    svg += plot.AtRisk(one, colour, (height += kRow) - 8);
  }
  return Text("<figure><h2>", Html(title), "</h2><svg viewBox='0 0 440 ", height,
              "' role='img' aria-label='", Html(title), "'>\n", svg, "</svg><figcaption>", legend,
              note.empty() ? "" : "<p>" + Html(note) + "</p>", "</figcaption></figure>\n");
}

}  // namespace sheaf::mil
