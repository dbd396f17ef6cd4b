#include "sheaf/mil/model/inputs.h"

#include <algorithm>
#include <bit>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/mil/model/input_kernel.h"
#include "sheaf/tensor/state.h"

namespace sheaf::mil {
namespace {

/// In a batch of bags that are this long on average, each gets launches of its own.
constexpr int64_t kBagWorthLaunches = 256;

/// In standard deviations. Even an extreme that is kept must leave room for the network's sums.
float LimitOf(Extremes extremes) {
  return extremes == Extremes::Compress ? 2.5F : extremes == Extremes::Clip ? 3 : 1e12F;
}

/// For each new shape of a product in 16 bits, cuBLAS takes longer to choose a kernel than to run
/// it. So batches come in only a few sizes for each doubling.
int64_t WithSpareRows(int64_t rows) {
  constexpr uint64_t kSizes = 16, kLeastStep = 64;
  const auto step =
      static_cast<int64_t>(std::max(std::bit_floor<uint64_t>(rows) / kSizes, kLeastStep));
  return (rows + step - 1) / step * step;
}

const float* FloatsOf(const XTensor& x) { return static_cast<const float*>(detail::DataOrNull(x)); }

}  // namespace

Inputs::Inputs(const Scaling& scaling, Device device, const Options& options)
    : mean_(FromVector(scaling.mean, {std::ssize(scaling.mean)}, device)),
      scale_(FromVector(scaling.scale, mean_.shape(), device)),
      extremes_(scaling.extremes),
      options_(options) {}

XTensor Inputs::Room(const Batch& batch, int64_t rows) {
  const bool pads = options_.dtype == DataType::BFloat16;
  if (!room_.defined() || room_.dim(0) < rows) {
    room_ = {};  // Before the larger one is made.
    const int64_t most = std::max(rows, batch.usual_rows);
    room_ = pads ? Zeros({WithSpareRows(most), mean_.size()}, mean_.device(), options_.dtype)
                 : detail::Empty({most, mean_.size()}, options_.dtype, mean_.device());
  }
  return Slice(room_, 0, pads ? WithSpareRows(rows) : rows);
}

void Inputs::Write(const Batch& batch, int64_t first, const Steps& steps,
                   const XTensor& out) const {
  const int64_t end = first + out.dim(0);
  const auto* const bag_of = static_cast<const int64_t*>(detail::DataOrNull(steps.bag_of));
  int64_t passed = 0;
  for (const XTensor& part : batch.parts) {
    const int64_t start = std::exchange(passed, passed + part.dim(0)),
                  from = std::max(start, first), to = std::min(passed, end);
    if (from >= to) continue;
    detail::Launch(
        out.device(),
        detail::InputKernel{.rows = detail::DataOf(Slice(part, from - start, to - start)),
                            .stored = part.dtype(),
                            .count = to - from,
                            .width = out.dim(1),
                            .mean = FloatsOf(mean_),
                            .scale = FloatsOf(scale_),
                            .limit = LimitOf(extremes_),
                            .compresses = extremes_ == Extremes::Compress,
                            .shifts = FloatsOf(steps.shifts),
                            .bag_of = bag_of != nullptr ? bag_of + from : nullptr,
                            .mask = FloatsOf(steps.mask),
                            .period = steps.mask.defined() ? steps.mask.dim(0) : 1,
                            .first = from,
                            .out = detail::DataToChange(Slice(out, from - first, to - first)),
                            .dtype = out.dtype()});
  }
}

// The bits depend on the bag alone, so a resumed run finds those that an unbroken one has kept.
XTensor Inputs::ShiftOf(const Batch& batch, size_t member, int64_t first) {
  if (const auto known = shifts_.find(batch.members[member]); known != shifts_.end())
    return known->second;
  // A CPU adds the rows up while they are in its cache.
  const Device device = mean_.device();
  const int64_t width = mean_.size(), length = batch.lengths[member],
                step = std::min(length, (device.is_cuda() ? 1 << 25 : 1 << 18) / width + 1);
  const XTensor scaled = detail::Empty({step, width}, DataType::Float32, device);
  XTensor sum;
  for (int64_t done = 0; done < length; done += step) {
    const XTensor some = Slice(scaled, 0, std::min(step, length - done));
    Write(batch, first + done, {}, some);
    sum = done == 0 ? ReduceSum(some, 0) : sum + ReduceSum(some, 0);
  }
  sum *= options_.centring / static_cast<double>(length);
  if (options_.remembers) shifts_[batch.members[member]] = sum;
  return sum;
}

XTensor Inputs::Whole(const Batch& batch, const XTensor& mask) {
  const int64_t rows = batch.bags.rows();
  XTensor room = Room(batch, rows);
  const XTensor out = Slice(room, 0, rows);
  if (options_.centring == 0) {
    Write(batch, 0, {.mask = mask}, out);
  } else if (rows >= kBagWorthLaunches * batch.bags.size()) {
    for (int64_t b = 0, first = 0; b < batch.bags.size(); first += batch.lengths[b++])
      Write(batch, first, {.shifts = ShiftOf(batch, b, first), .mask = mask},
            Slice(out, first, first + batch.lengths[b]));
  } else {
    const XTensor scaled = out.dtype() == DataType::Float32
                               ? out
                               : detail::Empty(out.shape(), DataType::Float32, out.device());
    Write(batch, 0, {}, scaled);
    Indices bag_of;
    for (int64_t b = 0; b < batch.bags.size(); ++b)
      bag_of.insert(bag_of.end(), batch.lengths[b], b);
    Write(batch, 0,
          {ReduceMean(scaled, batch.bags) * options_.centring,
           FromVector(bag_of, {rows}, out.device()), mask},
          out);
  }
  return room;
}

XTensor Inputs::ShiftOfOnly(const Batch& batch) {
  return options_.centring == 0 ? XTensor() : ShiftOf(batch, 0, 0);
}

XTensor Inputs::Piece(const Batch& batch, int64_t first, int64_t end, const XTensor& shift) {
  XTensor out = Slice(Room(batch, end - first), 0, end - first);
  Write(batch, first, {.shifts = shift}, out);
  return out;
}

}  // namespace sheaf::mil
