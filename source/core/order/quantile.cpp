#include "sheaf/core/order/quantile.h"

#include <optional>

#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/order/blend.h"
#include "sheaf/core/order/held.h"
#include "sheaf/core/reduce/widen.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

QuantileMethod detail::CheckQuantiles(const char* name, const Quantiles& quantiles, DataType dtype,
                                      const ReduceOptions& options) {
  using enum QuantileMethod;
  for (const double q : quantiles.list()) {
    if (!(q >= 0 && q <= 1)) Fail(name, "the quantile ", q, " is not between 0 and 1");
  }
  const QuantileMethod method =
      options.method.value_or(options.weights.defined() ? InvertedCdf : Linear);
  if (options.weights.defined() && method != InvertedCdf) {
    Fail(name, "with weights the only method is InvertedCdf");
  }
  if (!IsFloat(dtype) && Interpolates(method)) {
    Fail(name, "cannot interpolate ", dtype,
         "; Cast it, or choose the method Lower, Higher, Nearest or InvertedCdf");
  }
  return method;
}

XTensor detail::AlignQuantiles(const char* name, const XTensor& x, const XTensor& q,
                               const Shape& result) {
  CheckSameDevice(name, x, q);
  CheckFloat(name, q);
  std::vector<int64_t> dims(q.shape().begin(), q.shape().end());
  if (q.order() == 1 && result.order() > 1) dims.resize(result.order(), 1);
  if ((q.order() > 1 && q.order() != result.order()) || BroadcastShape(result, dims) != result)
    Fail(name, "quantiles of shape ", q.shape(), " do not match a result of shape ", result);
  return Cast(Reshape(q, dims), DataType::Float64);
}

namespace {

/// The quantiles of a call. They are blended one after another, since two can share an element.
struct Request {
  int64_t size() const { return std::ssize(list); }

  QuantileRequest At(int64_t i) const {
    return {method, list[i], static_cast<const double*>(DataOrNull(own_qs)),
            static_cast<const int64_t*>(DataOrNull(kept))};
  }

  /// For quantile i, whose results or their gradients are in `results`.
  BlendKernel::Arguments Blending(int64_t i, const XTensor& elements, const XTensor& results,
                                  bool backward) const {
    const int64_t skipped = i * slicing.result.size();
    return {slicing.layout(),
            At(i),
            static_cast<const Neighbours*>(DataOf(neighbours)) + skipped,
            DataOf(elements),
            DataOf(View(results, slicing.result, skipped)),
            backward};
  }

  Slicing slicing;
  QuantileMethod method;
  std::vector<double> list;
  XTensor own_qs = {};
  XTensor kept = {};
  XTensor neighbours = {};  ///< Of each quantile in each slice, as pairs of Int64.
};

/// Runs `kernel_of(i)` for each quantile in turn. The CPU does so for a few slices at a time, whose
/// elements then stay in its cache.
template <class Maker>
void BlendEach(const Request& request, Device device, const Maker& kernel_of) {
  std::vector<BlendKernel> kernels;
  kernels.reserve(request.size());
  for (int64_t i = 0; i < request.size(); ++i) kernels.push_back(kernel_of(i));
  if (device.is_cuda()) {
    for (const BlendKernel& kernel : kernels) LaunchLoop(device, kernel);
    return;
  }
  ParallelRanges(request.slicing.result.size(), request.size(), [&](int64_t begin, int64_t end) {
    const auto loop = [=](int64_t /*cells*/, const auto body) {
      for (int64_t cell = begin; cell < end; ++cell) body(cell);
    };
    for (const BlendKernel& kernel : kernels) kernel(loop);
  });
}

/// Fills the request's neighbours, and its counts of what is kept.
void FindNeighbours(const Sliced& in, const Request& request) {
  const Slicing& s = in.slicing;
  const XTensor& found = request.neighbours;
  const bool is_cuda = found.device().is_cuda();
  const bool sorts = is_cuda && GpuSortsFor(request.size(), s.sizes);
  // A GPU counts as it selects.
  if (request.kept.defined() && (sorts || !is_cuda)) CopyElements(request.kept, CountKept(in));
  if (found.size() == 0) return;
  std::optional<HeldSlices> weights;
  XTensor mean;
  XTensor least;
  if (in.weights.defined()) {
    const Sliced full{WeightsOfElements(in), {}, s};
    mean = FoldSlices(full, Fold::Mean).values;
    least = FoldSlices(full, Fold::Extreme, {.smallest = true}).values;
    // They must lie as the elements do.
    weights.emplace(full, s.layout(), false, false, !in.mask.defined());
  }
  const HeldSlices x(in, sorts ? LayoutForSorting(s) : s.layout());
  const SelectKernel select{x.slices,
                            request.At(0),
                            static_cast<Neighbours*>(DataOf(found)),
                            weights ? weights->slices.bits : nullptr,
                            DataOrNull(mean),
                            DataOrNull(least),
                            0,
                            static_cast<int64_t*>(DataOrNull(request.kept))};
  Launch(found.device(), QuantilesKernel{select, request.list.data(), request.size()});
}

XTensor GradientOfQuantiles(const Request& request, const XTensor& grad) {
  const Slicing& s = request.slicing;
  XTensor total = ZerosLike(grad, s.input);
  if (!s.sizes.overlaps) {
    BlendEach(request, grad.device(), [&](int64_t i) {
      return BlendKernel{request.Blending(i, total, grad, true), grad.dtype()};
    });
    return total;
  }
  // Several bags can have a neighbour in one row.
  const int64_t cells = s.result.size();
  const XTensor shares = Empty({2, cells}, grad.dtype(), grad.device());
  const XTensor rows = Empty({2, cells}, DataType::Int64, grad.device());
  for (int64_t i = 0; i < request.size(); ++i) {
    BlendKernel kernel{request.Blending(i, shares, grad, true), grad.dtype()};
    kernel.arguments.rows = rows.data<int64_t>();
    LaunchLoop(grad.device(), kernel);
    for (int64_t side = 0; side < 2 * cells; side += cells) {
      MapInto("Backward", total, Formula::Add,
              {total, Spread(View(shares, s.result, side), s, View(rows, s.result, side))});
    }
  }
  return total;
}

/// The quantiles of any `x` by the neighbours that have been found, which is linear; recorded.
XTensor Blended(const Request& request, const XTensor& x) {
  const auto blend = [request](const XTensor& elements) {
    XTensor y =
        Empty({request.size(), request.slicing.result.size()}, elements.dtype(), elements.device());
    BlendEach(request, y.device(), [&](int64_t i) {
      return BlendKernel{request.Blending(i, elements, y, false), y.dtype()};
    });
    return y;
  };
  return Record(
      "ReduceQuantile", blend(x), {x}, {},
      [request](const Step& step) { return GradientOfQuantiles(request, step.grad); },
      Adjoint([blend](const Step& step) { return blend(step.grad); }));
}

/// How the quantiles change if `x` and `q` are added to the input and the quantiles, either of
/// which may be undefined. That is bilinear, and `slopes` is the part that is in `q` alone.
XTensor PlainQuantiles(const Request& request, const XTensor& slopes, const XTensor& x,
                       const XTensor& q, DataType dtype) {
  if (!q.defined()) return Blended(request, x);
  const Slicing& s = request.slicing;
  if (!x.defined()) return Cast(q * slopes, dtype);
  const auto neighbour = [&](int side) {
    Request alone = request;
    alone.neighbours =
        Broadcast(Slice(request.neighbours, side, side + 1, 2), request.neighbours.shape());
    return Reshape(Blended(alone, x), s.result);
  };
  const XTensor counts =
      request.kept.defined()
          ? Converted(request.kept, x.dtype())
          : MapSlices(x, s, Formula::Abs, {SliceLengths(s, x.device(), x.dtype())});
  const XTensor gaps = ScaleAndShift(counts + (request.method == QuantileMethod::Weibull ? 1 : -1),
                                     request.method == QuantileMethod::Midpoint ? 0 : 1, 0);
  const XTensor rise =
      Cast(q, x.dtype()) * (Cast(slopes, x.dtype()) + (neighbour(1) - neighbour(0)) * gaps);
  return Reshape(Blended(request, x), s.result) + rise;
}

XTensor Quantile(const char* name, const XTensor& x, const Quantiles& quantiles, const Axes& over,
                 const ReduceOptions& options) {
  CheckNumeric(name, x);
  if (IsHalf(x.dtype())) {
    const auto again = [&](const XTensor& wide, const auto&... rest) {
      return Quantile(name, wide, quantiles, rest...);
    };
    return ThroughFloat32(name, again, x, over, options);
  }
  const QuantileMethod method = CheckQuantiles(name, quantiles, x.dtype(), options);
  const Sliced in = SliceUp(name, x, over, options, kEmpty | kWeights | kMethod);
  const Shape& result = in.slicing.result;
  const Number empty = EmptyOrNaN(name, options, x.dtype());
  const Request plain{in.slicing, method,
                      quantiles.tensor().defined() ? std::vector{0.0} : quantiles.list()};
  Request request = plain;
  XTensor q;
  if (quantiles.tensor().defined()) {
    q = AlignQuantiles(
        name, x, IsFloat(x.dtype()) ? quantiles.tensor() : Detach(quantiles.tensor()), result);
    request.own_qs = Broadcast(CheckedShares(name, "the quantile", q), result);
  }
  if (in.omits() && !in.weights.defined())
    request.kept = Empty(result, DataType::Int64, x.device());
  request.neighbours = Empty({request.size(), result.size(), 2}, DataType::Int64, x.device());
  FillSaved({&request.neighbours, &request.kept}, [&] { FindNeighbours(in, request); });

  std::vector<int64_t> dims(result.begin(), result.end());
  if (quantiles.is_list()) dims.insert(dims.begin(), request.size());
  XTensor slopes = IsTracked(q) ? Empty(result, DataType::Float64, x.device()) : XTensor();
  const XTensor y = MakeValues(dims, x.dtype(), {&slopes}, [&] {
    XTensor values = Empty(dims, x.dtype(), x.device());
    const HeldOmission omission(IsFloat(x.dtype()) ? Sliced() : in);
    BlendEach(request, x.device(), [&](int64_t i) {
      BlendKernel kernel{request.Blending(i, in.x, values, false), x.dtype(), empty};
      kernel.arguments.slopes = static_cast<double*>(DataOrNull(slopes));
      kernel.arguments.omission = omission;
      return kernel;
    });
    return values;
  });
  return Record(
      name, y, {in.x, q}, {slopes, request.own_qs, request.kept, request.neighbours},
      [plain](const Step& step, Saved rates, Saved own_qs, Saved kept, Saved found) {
        if (step.input == 1)
          return SumTo(Converted(step.grad, DataType::Float64), step.shape, rates);
        return GradientOfQuantiles({plain.slicing, plain.method, plain.list, own_qs, kept, found},
                                   step.grad);
      },
      Decomposition({Nothing(), Nothing()},
                    [request, slopes, dtype = x.dtype()](Saved dx, Saved dq) {
                      return PlainQuantiles(request, slopes, dx, dq, dtype);
                    }));
}

}  // namespace

Quantiles::Quantiles(const XTensor& tensor) : is_list_(false), tensor_(tensor) {
  CheckDefined("Quantiles", tensor);
}

XTensor detail::ReduceMedianOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  return Quantile("ReduceMedian", x, 0.5, over, options);
}

XTensor detail::ReduceQuantileOver(const XTensor& x, const Quantiles& q, const Axes& over,
                                   const ReduceOptions& options) {
  return Quantile("ReduceQuantile", x, q, over, options);
}

}  // namespace sheaf
