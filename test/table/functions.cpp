// The table's functions, activations and comparisons.
#include <algorithm>
#include <cmath>

#include "table/case.h"

namespace sheaf::test {

std::vector<Case> MathFunctions() {
  using Function = std::function<XTensor(const XTensor&)>;
  using Plain = double (*)(double);
  std::vector<Case> rows;
  const auto smooth = [&](const char* name, const Function& run, Plain plain) {
    rows.push_back(Unary(name, run, plain).Within(4));
  };
  // Finite differences would step over an edge.
  const auto edged = [&](const char* name, const Function& run, Plain plain) {
    rows.push_back(Unary(name, run, plain).Within(4).WithoutGradient());
  };
  const auto for_positives = [&](const std::string& name, const Function& run, Plain plain) {
    edged(name.c_str(), run, plain);
    rows.push_back(Unary(
                       name + "OfPositives", [=](const auto& x) { return run(Abs(x) + 0.5); },
                       [=](double x) { return plain(std::abs(x) + 0.5); })
                       .Within(8)
                       .NearZeroAsNearOne());
  };
  const auto compared = [&](const char* name, XTensor (*run)(const XTensor&, const XTensor&),
                            auto plain) {
    rows.push_back(Binary(name, run, plain).WithIntegers().WithoutGradient().Exact());
  };

  smooth("Exp", Exp, std::exp);
  smooth("Sin", Sin, std::sin);
  smooth("Cos", Cos, std::cos);
  rows.push_back(Unary(
                     "Tan", [](const auto& x) { return Tan(x * 0.5); },
                     [](double x) { return std::tan(x / 2); })
                     .Within(8));
  rows.push_back(Unary("IsNan", IsNan, [](double x) { return std::isnan(x) ? 1 : 0; })
                     .WithIntegers()
                     .WithoutGradient()
                     .Exact());
  rows.push_back(Binary(
                     "Mod", [](const auto& a, const auto& b) { return Mod(a, b); },
                     [](double a, double b) { return std::fmod(a, b); })
                     .WithoutGradient()
                     .Exact());
  rows.push_back(Unary(
                     "ModOfNumber", [](const auto& x) { return Mod(x, -3); },
                     [](double x) { return std::fmod(x, -3); })
                     .WithIntegers()
                     .Exact());
  smooth(
      "Cube", [](const auto& x) { return Power(x, 3); }, [](double x) { return x * x * x; });
  smooth(
      "PowerOfNumber", [](const auto& x) { return Power(0.5, x); },
      [](double x) { return std::exp2(-x); });
  smooth(
      "LeakyRectify", [](const auto& x) { return LeakyRectify(x, 0.25); },
      [](double x) { return x > 0 ? x : x / 4; });
  smooth(
      "HardTanH", [](const auto& x) { return HardTanH(x * 0.875); },
      [](double x) { return std::clamp(x * 0.875, -1.0, 1.0); });
  smooth("Silu", Silu, [](double x) { return x < -1e3 ? 0 : x / (1 + std::exp(-x)); });
  smooth("Softplus", Softplus, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); });
  for_positives("Log", Log, std::log);
  for_positives("Log1p", Log1p, std::log1p);
  for_positives("Sqrt", Sqrt, std::sqrt);
  edged("Floor", Floor, std::floor);
  edged("Ceil", Ceil, std::ceil);
  edged("Round", Round, std::nearbyint);
  compared("Equal", Equal, std::equal_to<>());
  compared("NotEqual", NotEqual, std::not_equal_to<>());
  compared("Less", Less, std::less<>());
  compared("LessOrEqual", LessOrEqual, std::less_equal<>());
  compared("Greater", Greater, std::greater<>());
  compared("GreaterOrEqual", GreaterOrEqual, std::greater_equal<>());
  rows.insert(
      rows.end(),
      {
          Unary("Gelu", Gelu,
                [](double x) { return x < -1e3 ? 0 : x * std::erfc(-x / std::sqrt(2)) / 2; })
              .Within(4)
              .NearZeroAsNearOne(),
          Unary("Abs", Abs, [](double x) { return std::abs(x); }).WithIntegers().Exact(),
          Unary("Sign", Sign, [](double x) { return x > 0   ? 1
                                                    : x < 0 ? -1
                                                            : x; })
              .WithIntegers()
              .Exact(),
          Unary(
              "Clip", [](const auto& x) { return Clip(x, 0, 4); },
              [](double x) { return std::clamp(x, 0.0, 4.0); })
              .WithIntegers()
              .Exact(),
          Binary(
              "Power", [](const auto& a, const auto& b) { return Power(Abs(a) + 0.5, b); },
              [](double a, double b) { return std::pow(std::abs(a) + 0.5, b); })
              .Within(8),
          Binary(
              "Maximum", [](const auto& a, const auto& b) { return Maximum(a, b); },
              [](double a, double b) { return std::max(a, b); })
              .WithIntegers()
              .Exact(),
          Binary(
              "Minimum", [](const auto& a, const auto& b) { return Minimum(a, b); },
              [](double a, double b) { return std::min(a, b); })
              .WithIntegers()
              .Exact(),
          Binary(
              "Where", [](const auto& a, const auto& b) { return Where(Greater(a, 0), a, b); },
              [](double a, double b) { return a > 0 ? a : b; })
              .WithIntegers()
              .Exact(),
      });
  return rows;
}

}  // namespace sheaf::test
