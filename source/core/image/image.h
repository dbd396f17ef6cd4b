// Windows that slide over images of floats, of shape `[batch, channels, height, width]`. Along each
// side there are (length + 2 padding - window) / stride + 1 of them, rounded down.
#pragma once

#include <cstdint>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// A number for each side of an image: `3`, or `{3, 5}`.
struct Size2d {
  /// The same for both sides.
  Size2d(int64_t both) : height(both), width(both) {}
  Size2d(int64_t down, int64_t across) : height(down), width(across) {}

  int64_t height, width;
};

/// The options of Convolve2d, given by name.
struct Convolve2dOptions {
  Size2d stride = 1;   ///< From one window to the next.
  Size2d padding = 0;  ///< Zeros at each edge.
  XTensor bias = {};   ///< A vector with an element for each output channel.
};

/// The dot product of each window with each filter of `weight`, whose shape is
/// `[outputs, channels, height, width]`. Filters are not flipped. It works on a copy of all the
/// windows, which is kept for the weight's gradient.
XTensor Convolve2d(const XTensor& x, const XTensor& weight, const Convolve2dOptions& options = {});

/// The options of MaxPool2d, given by name.
struct MaxPool2dOptions {
  Size2d stride = 0;   ///< From one window to the next; 0 stands for the window's size.
  Size2d padding = 0;  ///< Places at each edge that count for nothing; at most half a window.
};

/// The maximum of each window in each channel, or NaN if it has one. The first of equal elements
/// gets the gradient.
XTensor MaxPool2d(const XTensor& x, Size2d window, const MaxPool2dOptions& options = {});

}  // namespace sheaf
