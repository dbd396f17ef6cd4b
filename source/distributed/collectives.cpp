#include "sheaf/distributed/collectives.h"

#include <numeric>

#include "sheaf/core/math/compare.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/distributed/across.h"
#include "sheaf/distributed/agreement.h"
#include "sheaf/distributed/exchange.h"
#include "sheaf/distributed/peers.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf {

using namespace detail;

XTensor AllReduce(const XTensor& x, const Group& group) {
  return AllReduce(x, Reduction::Sum, group);
}

XTensor AllReduce(const XTensor& x, Reduction reduction, const Group& group) {
  constexpr const char* kName = "AllReduce";
  Agree(kName, group, [&](std::ostream& out) {
    DescribeTensor(out, kName, x, group);
    out << " of shape " << x.shape();
    if (reduction != Reduction::Sum) out << ", for a " << NameOf(kName, reduction);
  });
  if (reduction == Reduction::Sum)
    return Summed(kName, IsFloat(x.dtype()) ? x : Cast(x, DataType::Int64), group);
  return Reshape(ReduceAcrossOver(Reshape(x, {1, x.size()}), reduction, Axes(0), group, {}, kName),
                 x.shape());
}

XTensor AllGather(const XTensor& x, const Group& group) {
  constexpr const char* kName = "AllGather";
  XTensor rows;
  Agree(kName, group, [&](std::ostream& out) {
    DescribeTensor(out, kName, x, group);
    rows = x.order() == 0 ? Unsqueeze(x, 0) : x;
    out << " in rows of shape " << WithRows(rows.shape(), {});
  });
  std::vector<int64_t> counts = Gathered(std::vector{rows.dim(0)}, group);
  const int64_t first = std::reduce(counts.begin(), counts.begin() + group.rank());
  const Shape shape = WithLength(rows.shape(), 0, std::reduce(counts.begin(), counts.end()));
  for (int64_t& count : counts) count *= SizeBetween(shape, 1, shape.order());
  return Record(
      kName, Gathered(rows, counts, shape, group), {rows}, {},
      [group, first, call = Peers::Of(group).calls](const Step& step) {
        return Slice(SummedGradient(kName, call, step.grad, group), first, first + step.shape[0]);
      },
      kRecorded);
}

XTensor Broadcast(const XTensor& x, const Group& group, const BroadcastOptions& options) {
  constexpr const char* kName = "Broadcast";
  Agree(kName, group, [&](std::ostream& out) {
    DescribeTensor(out, kName, x, group);
    if (options.root < 0 || options.root >= group.size())
      Fail<OutOfRange>(kName, "the root ", options.root, " is not one of ", group.size(), " ranks");
    out << " of shape " << x.shape() << ", from rank " << options.root;
  });
  const bool is_root = group.rank() == options.root;
  const XTensor y = is_root ? CopyTo(x, x.device()) : EmptyLike(x);
  if (Transport* const transport = Peers::Of(group).TransportOf(x.device()))
    transport->Broadcast(static_cast<char*>(DataOf(y)), BytesOf(y), options.root);
  return Record(
      kName, y, {x}, {},
      [group, is_root, call = Peers::Of(group).calls](const Step& step) {
        // The other ranks' zeros keep their link, so that a second pass is collective too.
        return Where(Full({}, is_root, step.grad.device(), DataType::Bool),
                     SummedGradient(kName, call, step.grad, group), 0);
      },
      kRecorded);
}

}  // namespace sheaf
