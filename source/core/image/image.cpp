#include "sheaf/core/image/image.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/image/kernels.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf {

using namespace detail;

namespace {

using Task = WindowsKernel::Task;

Sliding Slide(const char* name, int64_t length, int64_t taps, int64_t stride, int64_t padding) {
  if (stride < 1 || stride > INT32_MAX) Fail(name, "the stride ", stride, " is out of range");
  if (padding < 0 || padding > INT32_MAX) Fail(name, "the padding ", padding, " is out of range");
  if (length < 1 || taps < 1 || taps > length + 2 * padding) {
    Fail(name, "a window of ", taps, " does not fit a side of ", length, " with a padding of ",
         padding);
  }
  return {length, taps, padding, Divider(stride), (length + 2 * padding - taps) / stride + 1};
}

WindowsKernel WindowsOf(const char* name, const XTensor& x, Size2d window, Size2d stride,
                        Size2d padding) {
  CheckFloat(name, x);
  if (x.order() != 4) Fail(name, "shape ", x.shape(), " is not [batch, channels, height, width]");
  return {Divider(x.dim(0)), Divider(x.dim(1)),
          Slide(name, x.dim(2), window.height, stride.height, padding.height),
          Slide(name, x.dim(3), window.width, stride.width, padding.width)};
}

XTensor Apply(WindowsKernel kernel, Task task, const XTensor& in, const Shape& shape,
              const XTensor& maxima = {}) {
  const XTensor wide = Unpacked(in);
  const XTensor out = Empty(shape, wide.dtype(), in.device());
  kernel.task = task;
  kernel.dtype = wide.dtype();
  kernel.whole_rows = !in.device().is_cuda();
  kernel.size = out.size();
  kernel.in = DataOf(wide);
  kernel.out = DataOf(out);
  kernel.maxima = static_cast<int32_t*>(DataOrNull(maxima));
  LaunchLoop(in.device(), kernel);
  return Converted(out, in.dtype());
}

}  // namespace

XTensor Convolve2d(const XTensor& x, const XTensor& weight, const Convolve2dOptions& options) {
  constexpr const char* kName = "Convolve2d";
  CheckAlike(kName, x, weight);
  if (weight.order() != 4 || (x.order() == 4 && weight.dim(1) != x.dim(1))) {
    Fail(kName, "a weight of shape ", weight.shape(),
         " is not [outputs, channels, height, width] for images of shape ", x.shape());
  }
  const int64_t outputs = weight.dim(0);
  if (const XTensor& bias = options.bias; bias.defined()) {
    CheckAlike(kName, x, bias);
    if (bias.shape() != Shape{outputs})
      Fail(kName, "the bias has shape ", bias.shape(), ", not [", outputs, "]");
  }
  const WindowsKernel kernel =
      WindowsOf(kName, x, {weight.dim(2), weight.dim(3)}, options.stride, options.padding);
  const Shape places{x.dim(0), kernel.down.count, kernel.across.count};
  const int64_t depth = SizeBetween(weight.shape(), 1, 4);
  const XTensor windows = Record(
      kName, Apply(kernel, Task::Copy, x, {depth, places.size()}), {x}, {},
      [kernel](const Step& step) {
        return Apply(kernel, Task::CopyGradient, step.grad, step.shape);
      },
      Adjoint(
          [kernel](const Step& step) { return Apply(kernel, Task::Copy, step.grad, step.shape); }));
  XTensor y = MatrixMul(Reshape(weight, {outputs, depth}), windows);
  if (options.bias.defined()) y = y + Unsqueeze(options.bias, 1);
  return Transpose(Reshape(y, {outputs, places[0], places[1], places[2]}), 0, 1);
}

XTensor MaxPool2d(const XTensor& x, Size2d window, const MaxPool2dOptions& options) {
  constexpr const char* kName = "MaxPool2d";
  const Size2d stride(options.stride.height == 0 ? window.height : options.stride.height,
                      options.stride.width == 0 ? window.width : options.stride.width);
  if (window.height < 1 || window.width < 1)
    Fail(kName, "a window of ", window.height, " by ", window.width, " is empty");
  const WindowsKernel kernel = WindowsOf(kName, x, window, stride, options.padding);
  for (const Sliding& side : {kernel.down, kernel.across}) {
    if (side.padding > side.taps / 2)
      Fail(kName, "the padding ", side.padding, " is more than half a window of ", side.taps);
  }
  if (SizeBetween(x.shape(), 2, 4) > INT32_MAX)
    Fail(kName, "images of shape ", x.shape(), " have more than ", INT32_MAX, " pixels");
  const Shape shape{x.dim(0), x.dim(1), kernel.down.count, kernel.across.count};
  const XTensor maxima = Empty(shape, DataType::Int32, x.device());
  return Record(
      kName, Apply(kernel, Task::Max, x, shape, maxima), {x}, {maxima},
      [kernel](const Step& step, Saved places) {
        return Apply(kernel, Task::MaxGradient, step.grad, step.shape, places);
      },
      Adjoint([](const Step& step, Saved places) {
        const auto planes = [](const XTensor& y) {
          return View(y, {y.dim(0) * y.dim(1), y.dim(2) * y.dim(3)});
        };
        const DeferChecks known_good;
        return View(TakeAlong(planes(step.grad), planes(places), 1), step.shape);
      }));
}

}  // namespace sheaf
