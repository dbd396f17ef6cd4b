#include "sheaf/core/index/index.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/index/kernels.h"
#include "sheaf/core/index/pick.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// Indices along a dimension, as rows of the tensor seen as a matrix.
struct Places {
  XTensor rows;
  Shape table;           ///< The matrix.
  Shape taken;           ///< Of the elements in those rows.
  int64_t count, inner;  ///< Each slice gives so many elements, which lie so far apart.
};

int CheckIndexing(const char* name, const XTensor& x, const XTensor& indices, int dim) {
  CheckSameDevice(name, x, indices);
  CheckInteger(name, "indices", indices);
  return CheckDim(name, dim, x.shape());
}

constexpr int64_t kNarrow = 4;   // Wider rows are copied whole.
constexpr int64_t kFewBits = 3;  // Set in a word, on average, for one thread to list them.

Shape SharedShape(const Shape& shape, int dim, const XTensor& indices) {
  std::vector<int64_t> taken(shape.begin(), shape.end());
  taken.insert(taken.erase(taken.begin() + dim), indices.shape().begin(), indices.shape().end());
  return taken;
}

XTensor Picked(const char* name, const XTensor& x, int dim, const XTensor& indices, bool are_shared,
               const Shape& taken) {
  // Nothing is tracked, but a watcher is shown the result.
  return CopiedBy(name, Record(name, Pick(name, x, dim, indices, are_shared, taken), {x}, {},
                               PassOn, kRecorded));
}

/// The same indices for every slice.
Places SharedPlaces(const char* name, const Shape& shape, int dim, const XTensor& indices,
                    bool are_padded) {
  const Shape taken = SharedShape(shape, dim, indices);
  const int64_t outer = SizeBetween(shape, 0, dim);
  const XTensor checked = CheckedIndices(name, "index", indices, shape[dim], are_padded);
  const XTensor rows = Broadcast(View(checked, {indices.size()}), {outer, indices.size()});
  if (outer > 1) {
    LaunchLoop(rows.device(), PlacesKernel{rows.size(), shape[dim], Divider(indices.size()),
                                           Divider(1), rows.data<int64_t>()});
  }
  const int64_t inner = SizeBetween(shape, dim + 1, shape.order());
  return {rows, {outer * shape[dim], inner}, taken, indices.size(), inner};
}

/// Each slice's own indices.
Places OwnPlaces(const char* name, const Shape& shape, int dim, const XTensor& indices,
                 bool are_padded) {
  const bool has_order = indices.order() == shape.order();
  const Shape taken = has_order ? WithLength(shape, dim, indices.dim(dim)) : Shape();
  if (!has_order || BroadcastShape(taken, indices.shape()) != taken) {
    Fail(name, "indices of shape ", indices.shape(), " do not match shape ", shape,
         " outside dimension ", dim);
  }
  const XTensor rows =
      Broadcast(CheckedIndices(name, "index", indices, shape[dim], are_padded), taken);
  const int64_t inner = SizeBetween(taken, dim + 1, taken.order());
  LaunchLoop(rows.device(), PlacesKernel{rows.size(), shape[dim], Divider(taken[dim] * inner),
                                         Divider(inner), rows.data<int64_t>()});
  return {rows, {shape.size(), 1}, taken, taken[dim], inner};
}

/// Narrow rows are slow to split by their keys, which many short slices can do without.
bool GoesBySlices(const Places& places, Device device) {
  constexpr int64_t kWidest = 8;
  constexpr int64_t kLongest = 4096;
  return places.table[1] <= kWidest && places.count <= kLongest && places.taken.size() > 0 &&
         places.taken.size() / places.count >= (device.is_cuda() ? places.count : 2);
}

/// The `rows` of `x` seen as a `table`, in the shape `taken`, with `fill` if any can be -1.
XTensor RowsTaken(const XTensor& x, const Shape& table, const XTensor& rows, const Shape& taken,
                  const std::optional<Number>& fill) {
  XTensor y = View(TakeRows(View(x, table), rows), taken);
  if (fill) FillPadding(y, rows, *fill);
  return y;
}

XTensor TakePlaces(const char* name, const XTensor& x, const Places& places,
                   const std::optional<Scalar>& fill) {
  const XTensor y = RowsTaken(x, places.table, places.rows, places.taken,
                              fill ? std::optional(Number(name, *fill, x.dtype())) : std::nullopt);
  Places sizes = places;
  sizes.rows = {};
  const auto rule = [sizes, is_padded = fill.has_value()](const Step& step, Saved rows) {
    if (!GoesBySlices(sizes, rows.device())) return SumIntoRows(step, sizes.table, rows, is_padded);
    const XTensor grad = Unpacked(step.grad);
    const XTensor total = ZerosLike(grad, step.shape);
    LaunchLoop(rows.device(),
               AddAlongKernel{grad.dtype(), grad.size() / sizes.count, sizes.count, sizes.inner,
                              rows.data<int64_t>(), rows.size() == grad.size(), DataOf(grad),
                              DataToChange(total), rows.device().is_cuda()});
    return Converted(total, step.grad.dtype());
  };
  const auto again = [table = places.table](const Step& step, Saved rows) {
    return RowsTaken(step.grad, table, rows, step.shape, Number());
  };
  return CopiedBy(name, Record(name, y, {x}, {places.rows}, rule, Adjoint(again)));
}

/// A copy of `x` with `values`, or without them zeros, in those of its rows that are not -1.
XTensor WithRowsPut(const XTensor& x, int64_t width, const XTensor& rows, const XTensor& values) {
  XTensor y = CopyTo(x, x.device());
  LaunchLoop(y.device(), PutRowsKernel{SizeOf(y.dtype()), rows.size(), width, rows.data<int64_t>(),
                                       DataOrNull(values), DataToChange(y)});
  return y;
}

}  // namespace

XTensor detail::FirstsAlong(const char* operation, const XTensor& indices, int64_t limit) {
  CheckInteger(operation, "indices", indices);
  if (indices.size() > INT32_MAX)
    Fail(operation, indices.size(), " places are more than ", INT32_MAX);
  const Places places =
      OwnPlaces(operation, WithLength(indices.shape(), 1, limit), 1, indices, false);
  const Scratch<int32_t> claims(indices.device(), places.table[0]);
  XTensor firsts = Empty(indices.shape(), DataType::Int32, indices.device());
  LaunchLoop(indices.device(), FirstsKernel{indices.size(), places.rows.data<int64_t>(),
                                            claims.data(), firsts.data<int32_t>()});
  return firsts;
}

XTensor OneHot(const XTensor& indices, int64_t classes, DataType dtype) {
  const Profiled profiled("OneHot");
  CheckInteger("OneHot", "indices", indices);
  if (classes < 1) Fail("OneHot", "there are ", classes, " classes");
  std::vector<int64_t> dims(indices.shape().begin(), indices.shape().end());
  dims.push_back(classes);
  Slicing slicing;
  slicing.input = dims;
  slicing.sizes = Layout::Dense(indices.size(), classes, 1);
  return Spread(Filled(indices.shape(), dtype, indices.device(), {"OneHot", 1, dtype}), slicing,
                CheckedIndices("OneHot", "index", indices, classes));
}

XTensor Gather(const XTensor& x, const XTensor& indices) { return Gather(x, indices, {}); }

XTensor Gather(const XTensor& x, const XTensor& indices, const GatherOptions& options) {
  constexpr const char* kName = "Gather";
  const int dim = CheckIndexing(kName, x, indices, options.dim);
  if (dim == 0 && !options.fill)
    return CopiedBy(kName, GatherRows(x, CheckedIndices(kName, "index", indices, x.dim(0))));
  if (!IsTracked(x) && !options.fill && SizeBetween(x.shape(), dim + 1, x.order()) <= kNarrow)
    return Picked(kName, x, dim, indices, true, SharedShape(x.shape(), dim, indices));
  return TakePlaces(kName, x,
                    SharedPlaces(kName, x.shape(), dim, indices, options.fill.has_value()),
                    options.fill);
}

XTensor TakeAlong(const XTensor& x, const XTensor& indices, int dim,
                  const TakeAlongOptions& options) {
  constexpr const char* kName = "TakeAlong";
  const int at = CheckIndexing(kName, x, indices, dim);
  if (!IsTracked(x) && !options.fill && indices.order() == x.order() &&
      indices.shape() == WithLength(x.shape(), at, indices.dim(at)))
    return Picked(kName, x, at, indices, false, indices.shape());
  return TakePlaces(kName, x, OwnPlaces(kName, x.shape(), at, indices, options.fill.has_value()),
                    options.fill);
}

XTensor Scatter(const XTensor& x, const XTensor& indices, const XTensor& values, int dim) {
  constexpr const char* kName = "Scatter";
  const int at = CheckIndexing(kName, x, indices, dim);
  CheckAlike(kName, x, values);
  const auto [all, table, taken, count, inner] =
      (indices.order() <= 1 ? SharedPlaces : OwnPlaces)(kName, x.shape(), at, indices, false);
  if (BroadcastShape(taken, values.shape()) != taken)
    Fail(kName, "values of shape ", values.shape(), " do not broadcast to ", taken);
  if (all.size() > INT32_MAX) Fail(kName, all.size(), " places are more than ", INT32_MAX);
  const Scratch<int32_t> claims(x.device(), table[0]);
  LaunchLoop(x.device(), FirstsKernel{all.size(), all.data<int64_t>(), claims.data(), nullptr});
  return Record(
      kName, WithRowsPut(x, table[1], all, Broadcast(values, taken)), {x, values}, {all},
      [table = table, taken = taken](const Step& step, Saved rows) {
        if (step.input == 0) return WithRowsPut(step.grad, table[1], rows, {});
        return SumTo(RowsTaken(step.grad, table, rows, taken, Number()), step.shape);
      },
      Adjoint([width = table[1], taken = taken](const Step& step, Saved rows) {
        if (step.input == 0) return WithRowsPut(step.grad, width, rows, {});
        return WithRowsPut(ZerosLike(step.grad, step.shape), width, rows,
                           Broadcast(step.grad, taken));
      }));
}

XTensor NonZero(const XTensor& x) {
  const Profiled profiled("NonZero");
  CheckDefined("NonZero", x);
  const Device device = x.device();
  if (x.size() == 0) return Empty({0}, DataType::Int64, device);
  const XTensor flags = Converted(x, DataType::Bool);
  const int64_t size = CeilDiv(x.size(), kWordFlags);
  const Scratch<uint32_t> words(device, size);
  const Scratch<int64_t> before(device, size);
  const XTensor count = Empty({}, DataType::Int64, device);
  const auto* const bytes = static_cast<const uint8_t*>(DataOf(flags));
  LaunchLoop(device, PackFlagsKernel{bytes, x.size(), IsAligned(bytes, 8), words.data()});
  Tally(device, size, SetBitsTally{words.data(), before.data(), count.data<int64_t>()});
  XTensor positions = Empty({count.Item<int64_t>()}, DataType::Int64, device);
  const bool by_bits = device.is_cuda() && positions.size() > kFewBits * size;
  LaunchLoop(device,
             ListBitsKernel{size, words.data(), before.data(), by_bits, positions.data<int64_t>()});
  return positions;
}

}  // namespace sheaf
