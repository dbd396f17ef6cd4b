#include "sheaf/operations/shifted_statistics.h"

#include <algorithm>

#include "sheaf/core/reduce/several.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

XTensor ShiftedStatistics(const XTensor& rows, const XTensor& shift, const Segments& edges,
                          const std::vector<Reduction>& reductions, double floor) {
  constexpr const char* kName = "ShiftedStatistics";
  CheckAlike(kName, rows, shift);
  const XTensor found = ReduceSeveral(rows, reductions, edges, {.empty = 0});
  if (found.order() != 3 || shift.shape() != Shape{found.dim(0), found.dim(2)})
    Fail(kName, "shifts of shape ", shift.shape(), " do not suit statistics of ", found.shape());
  ShiftKernel start{found.dtype(), found.size() > 0 ? found.dim(0) : 0, Divider(found.dim(2)),
                    static_cast<int>(reductions.size())};
  std::ranges::copy(reductions, start.reductions);
  start.floor = floor;
  const auto run = [start, edges](const XTensor& statistics, const XTensor& in,
                                  const XTensor& shifts, const XTensor& out,
                                  const XTensor& shift_grad = {}) {
    ShiftKernel kernel = start;
    kernel.offsets = Bags::Of(edges)->OffsetsOn(statistics.device()).data<int64_t>();
    kernel.found = DataOf(statistics);
    kernel.in = DataOrNull(in);
    kernel.shifts = DataOrNull(shifts);
    kernel.out = DataOrNull(out);
    kernel.shift_grad = DataOrNull(shift_grad);
    LaunchLoop(statistics.device(), kernel);
    return out;
  };
  // A result is above the floor exactly where its statistic was, and the next product keeps it.
  const XTensor y = run(found, found, shift, EmptyLike(found));
  return Record(
      kName, y, {found, shift}, {y},
      [run](const Step& step, Saved result) {
        if (step.handed_on.empty()) {
          step.handed_on = {EmptyLike(result),
                            Empty({result.dim(0), result.dim(2)}, result.dtype(), result.device())};
          (void)run(result, step.grad, {}, step.handed_on[0], step.handed_on[1]);
        }
        return std::move(step.handed_on[step.input]);
      },
      Adjoint([run](const Step& step, Saved result) {
        return step.input == 0 ? run(result, step.grad, {}, EmptyLike(result))
                               : run(result, {}, step.grad, EmptyLike(result));
      }));
}

}  // namespace sheaf::detail
