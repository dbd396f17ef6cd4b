#include "sheaf/core/recurrent/recur.h"

#include <algorithm>
#include <span>

#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/order/order.h"
#include "sheaf/core/recurrent/kernels.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf::detail {
namespace {

/// How many of these descending lengths have a member at `step`.
int64_t Unfinished(std::span<const int64_t> lengths, int64_t step) {
  return std::ranges::partition_point(lengths, [&](int64_t n) { return n > step; }) -
         lengths.begin();
}

/// Takes the slots from `first` on, which have these lengths, through their steps one by one.
void RunSteps(Device device, const GruKernel& gru, int64_t first,
              std::span<const int64_t> lengths) {
  const int64_t width = gru.width;
  const int64_t row_bytes = width * SizeOf(gru.dtype);
  const Scratch<char> parts(device, std::ssize(lengths) * 3 * row_bytes);
  void* const states = static_cast<char*>(gru.states) + first * row_bytes;
  ProductKernel product{.dtype = gru.dtype,
                        .factor_type = gru.dtype,
                        .batch = 1,
                        .rows = 0,
                        .columns = gru.is_gradient ? width : 3 * width,
                        .depth = gru.is_gradient ? 3 * width : width,
                        .a = gru.is_gradient ? parts.data() : states,
                        .b = gru.weight,
                        .transpose_a = false,
                        .transpose_b = false,
                        .bias = gru.bias,
                        .epilogue = Formula::Add,
                        .accumulates = gru.is_gradient,
                        .tf32 = Tf32Allowed(),
                        .out = gru.is_gradient ? states : parts.data()};
  for (int64_t done = 0; done < lengths[0]; ++done) {
    const int64_t step = gru.is_gradient ? lengths[0] - 1 - done : done;
    product.rows = Unfinished(lengths, step);
    if (!gru.is_gradient) Launch(device, product);
    Launch(device, GruStepKernel{gru, step, first, product.rows, parts.data()});
    if (gru.is_gradient) Launch(device, product);
  }
}

/// The bags as the kernels take them, on one device.
struct Sequences {
  Sequences(const Segments& segments, Device device, bool reversed)
      : slots(Sort(Bags::Of(segments)->LengthsOn(device, DataType::Int64), {.descending = true})),
        offsets(Bags::Of(segments)->OffsetsOn(device)),
        members(Bags::Of(segments)->MembersOn(device)),
        rows(segments.rows()),
        is_reversed(reversed) {}

  GruKernel KernelFor(const XTensor& states, bool is_gradient) const {
    return {.dtype = states.dtype(),
            .is_gradient = is_gradient,
            .is_reversed = is_reversed,
            .bags = states.dim(0),
            .width = states.dim(1),
            .order = slots.indices.data<int64_t>(),
            .offsets = offsets.data<int64_t>(),
            .members = static_cast<const int64_t*>(DataOrNull(members)),
            .states = DataOf(states)};
  }

  void Run(const GruKernel& gru) const {
    if (rows == 0) return;
    const Device device = offsets.device();
    if constexpr (kCudaBuilt) {
      if (device.is_cuda() && gru.width <= GruPolicy::kMostWholeWidth)
        return RunOnCuda(device, gru);
    }
    const std::vector<int64_t> lengths = slots.values.ToVector<int64_t>();
    const int64_t tile = device.is_cuda() ? gru.bags : GruPolicy::TileBags(gru.bags, gru.width);
    ParallelFor(CeilDiv(gru.bags, tile), rows * gru.width * 16, [&](int64_t task) {
      const int64_t first = task * tile;
      RunSteps(device, gru, first,
               std::span(lengths).subspan(first, std::min(tile, gru.bags - first)));
    });
  }

  SortResult slots;  ///< The length and the bag of each.
  XTensor offsets, members;
  int64_t rows;
  bool is_reversed;
};

/// The same in recorded operations, for second derivatives.
XTensor RecurPlainly(const Sequences& sequences, Saved input_parts, Saved weight, Saved bias,
                     XTensor state) {
  const DeferChecks known_good;
  const int64_t width = weight.dim(1);
  const std::vector<int64_t> thirds(3, width);
  const std::vector<int64_t> lengths = sequences.slots.values.ToVector<int64_t>();
  const XTensor begins = TakeRows(sequences.offsets, sequences.slots.indices);
  const XTensor starts = sequences.is_reversed ? begins + sequences.slots.values - 1 : begins;
  std::vector<XTensor> rows;
  std::vector<XTensor> states;
  for (int64_t step = 0; Unfinished(lengths, step) > 0; ++step) {
    const int64_t count = Unfinished(lengths, step);
    const XTensor members = Slice(starts, 0, count) + (sequences.is_reversed ? -step : step);
    rows.push_back(sequences.members.defined() ? TakeRows(sequences.members, members) : members);
    state = Slice(state, 0, count);
    const std::vector<XTensor> of_input = Split(Gather(input_parts, rows.back()), thirds, 1);
    const std::vector<XTensor> of_state =
        Split(MatrixMul(state, weight, {.transpose_b = true, .bias = bias}), thirds, 1);
    const XTensor candidate = Tanh(of_input[2] + Sigmoid(of_input[0] + of_state[0]) * of_state[2]);
    state =
        states.emplace_back(candidate + Sigmoid(of_input[1] + of_state[1]) * (state - candidate));
  }
  if (rows.empty()) return Slice(input_parts, 0, width, 1);
  return Gather(Concatenate(states), Sort(Concatenate(rows)).indices);
}

/// The gradients of the input's part, of the states' part and of the first states.
std::vector<XTensor> RecurBack(const Sequences& sequences, const XTensor& grad, Saved weight,
                               Saved gates, Saved before) {
  const int64_t width = weight.dim(1);
  const XTensor of_input = Empty({sequences.rows, 3 * width}, grad.dtype(), grad.device());
  const XTensor of_state = EmptyLike(of_input);
  const XTensor carried = ZerosLike(grad, {sequences.slots.indices.size(), width});
  GruKernel gru = sequences.KernelFor(carried, true);
  gru.weight = DataOf(weight);
  gru.in = DataOf(grad);
  gru.out = DataOf(of_input);
  gru.gates = DataOf(gates);
  gru.before = DataOf(before);
  gru.state_part_grads = DataOf(of_state);
  sequences.Run(gru);
  return {of_input, of_state, carried};
}

}  // namespace

XTensor Recur(const XTensor& input_parts, const XTensor& weight, const XTensor& bias,
              const XTensor& initial, const Segments& bags, bool is_reversed) {
  const Profiled profiled("Gru");
  const Device device = weight.device();
  const int64_t width = weight.dim(1);
  const Sequences sequences(bags, device, is_reversed);
  const XTensor firsts = GatherRows(initial, sequences.slots.indices);
  const TensorList::Held inputs = {input_parts, weight, bias, firsts};
  const XTensor y = Empty({bags.rows(), width}, weight.dtype(), device);
  XTensor gates;
  XTensor before;
  if (std::ranges::any_of(inputs, IsTracked)) {
    gates = Empty({bags.rows(), 4 * width}, weight.dtype(), device);
    before = EmptyLike(y);
  }
  const XTensor states = CopyTo(firsts, device);
  const XTensor transposed = Transposed(weight, 3 * width, width);
  GruKernel gru = sequences.KernelFor(states, false);
  gru.weight = DataOf(transposed);
  gru.bias = DataOf(bias);
  gru.in = DataOf(input_parts);
  gru.out = DataOf(y);
  gru.gates = DataOrNull(gates);
  gru.before = DataOrNull(before);
  sequences.Run(gru);

  const auto rule = [sequences](const Step& step, Saved factors, Saved kept, Saved met) {
    std::vector<XTensor>& made = step.handed_on;
    if (made.empty()) made = RecurBack(sequences, step.grad, factors, kept, met);
    if (step.input == 1) return MatrixMul(made[1], met, {.transpose_a = true});
    if (step.input == 2) return SumTo(made[1], step.shape);
    return std::move(made[step.input == 0 ? 0 : 2]);
  };
  const auto plain = [sequences](Saved parts, Saved factors, Saved shifts, Saved state) {
    return RecurPlainly(sequences, parts, factors, shifts, state);
  };
  return Record("Gru", y, TensorList(inputs), {weight, gates, before}, rule,
                Decomposition(TensorList(inputs), plain));
}

}  // namespace sheaf::detail
