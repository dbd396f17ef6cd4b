// The table's operations on images.
#include <cmath>

#include "table/case.h"

namespace sheaf::test {
namespace {

struct Windows {
  Size2d size, stride, padding;
};

std::vector<Problem> ImageProblems(const Windows& windows, bool with_filters) {
  const auto [height, width] = windows.size;
  std::vector<Problem> problems;
  for (const Shape& shape : {Shape{0, 2, 5, 5}, Shape{1, 1, height, width}, Shape{2, 3, 6, 11},
                             Shape{3, 2, 12, 7}, Shape{9, 4, 47, 112}}) {
    Problem& problem = problems.emplace_back(Problem{{{shape}}});
    if (!with_filters) continue;
    problem.inputs.insert(problem.inputs.end(), {{{3, shape[1], height, width}}, {{3}}});
  }
  return problems;
}

/// Calls `take(result so far, element, filter's weight)` for each element of each window.
template <class Take>
Array Slid(const Problem& problem, const Windows& windows, double start, const Take& take) {
  const Shape& in = problem.inputs[0].shape;
  const bool has_filters = problem.inputs.size() > 1;
  const auto [size, stride, padding] = windows;
  const Shape out{in[0], has_filters ? 3 : in[1],
                  (in[2] + 2 * padding.height - size.height) / stride.height + 1,
                  (in[3] + 2 * padding.width - size.width) / stride.width + 1};
  const int64_t taps = size.height * size.width * (has_filters ? in[1] : 1);
  Array result{out};
  for (int64_t i = 0; i < out.size(); ++i) {
    const int64_t plane = i / out[3] / out[2];
    double value = has_filters ? problem.inputs[2].values[plane % 3] : start;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t y =
          i / out[3] % out[2] * stride.height + tap / size.width % size.height - padding.height;
      const int64_t x = i % out[3] * stride.width + tap % size.width - padding.width;
      if (y < 0 || y >= in[2] || x < 0 || x >= in[3]) continue;
      const int64_t from = has_filters ? plane / 3 * in[1] + tap / size.width / size.height : plane;
      value = take(value, problem.inputs[0].values[(from * in[2] + y) * in[3] + x],
                   has_filters ? problem.inputs[1].values[plane % 3 * taps + tap] : 1);
    }
    result.values.push_back(value);
  }
  return result;
}

Case Convolution(const char* name, const Windows& windows) {
  return Case{
      name, [=] { return ImageProblems(windows, true); },
      [=](const Call& call) {
        return Convolve2d(call.in[0], call.in[1], {windows.stride, windows.padding, call.in[2]});
      },
      [=](const Problem& problem) {
        return Slid(problem, windows, 0,
                    [](double sum, double x, double weight) { return sum + x * weight; });
      }}
      .NearZeroAsNearOne();
}

Case Pooling(const char* name, const Windows& windows) {
  return Case{name, [=] { return ImageProblems(windows, false); },
              [=](const Call& call) {
                return MaxPool2d(call.in[0], windows.size, {windows.stride, windows.padding});
              },
              [=](const Problem& problem) {
                return Slid(problem, windows, -HUGE_VAL, [](double peak, double x, double /*one*/) {
                  return x > peak || std::isnan(x) ? x : peak;
                });
              }}
      .Exact();
}

}  // namespace

std::vector<Case> Images() {
  return {
      Convolution("Convolve2d", {3, 1, 0}),
      Convolution("Convolve2dStridedAndPadded", {{2, 5}, {3, 2}, {3, 1}}),
      Pooling("MaxPool2d", {2, 2, 0}),
      Pooling("MaxPool2dOverlappingAndPadded", {{3, 4}, {2, 1}, {1, 2}}),
      Pooling("MaxPool2dWithGaps", {2, 3, {0, 1}}),
  };
}

}  // namespace sheaf::test
