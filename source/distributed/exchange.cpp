#include "sheaf/distributed/exchange.h"

#include <algorithm>

#include "sheaf/distributed/agreement.h"
#include "sheaf/distributed/combine.h"
#include "sheaf/distributed/peers.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

XTensor Combined(const XTensor& x, Reduction reduction, const Group& group,
                 const XTensor& factors) {
  Transport* const transport = Peers::Of(group).TransportOf(x.device());
  const int64_t width = SizeOf(x.dtype()), stretch = kMostBytes / width;
  XTensor y = EmptyLike(x);
  for (int64_t first = 0; first < x.size(); first += stretch) {
    const int64_t count = std::min(stretch, x.size() - first);
    Parts parts;
    for (int end = 1; end <= group.size(); ++end)
      parts.at.push_back(count * end / group.size() * width);
    const int64_t own = parts.SizeOf(group.rank()) / width;
    XTensor terms = View(x, {count}, first);
    if (transport != nullptr) {
      const XTensor sent = std::exchange(terms, Empty({group.size(), own}, x.dtype(), x.device()));
      transport->Deal(static_cast<char*>(DataOf(sent)), parts, static_cast<char*>(DataOf(terms)));
    }
    char* const results = static_cast<char*>(DataOf(y)) + first * width;
    LaunchLoop(x.device(), CombineKernel{x.dtype(), reduction, group.size(), own, DataOf(terms),
                                         static_cast<const double*>(DataOrNull(factors)),
                                         results + parts.at[group.rank()]});
    if (transport != nullptr) transport->Share(results, parts);
  }
  return y;
}

XTensor Summed(const char* name, const XTensor& x, const Group& group) {
  return Record(
      name, Combined(x, Reduction::Sum, group), {x}, {},
      [name, group, call = Peers::Of(group).calls](const Step& step) {
        return SummedGradient(name, call, step.grad, group);
      },
      kRecorded);
}

XTensor SummedGradient(const char* name, int64_t call, const XTensor& grad, const Group& group) {
  Agree("Backward", group, [&](std::ostream& out) {
    out << "reached " << name << ", the group's call " << call << ", with " << grad.shape()
        << " in ";
    DescribeTensor(out, "Backward", grad, group);
  });
  return Summed(name, grad, group);
}

XTensor Gathered(const XTensor& x, const std::vector<int64_t>& sizes, const Shape& shape,
                 const Group& group) {
  const int64_t width = SizeOf(x.dtype());
  Parts parts;
  for (const int64_t size : sizes) parts.at.push_back(parts.at.back() + size * width);
  XTensor y = Empty(shape, x.dtype(), x.device());
  CopyElements(View(y, x.shape(), parts.at[group.rank()] / width), x);
  if (Transport* const transport = Peers::Of(group).TransportOf(x.device()))
    transport->Share(static_cast<char*>(DataOf(y)), parts);
  return y;
}

}  // namespace sheaf::detail
