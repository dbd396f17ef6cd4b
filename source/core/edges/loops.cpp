#include "sheaf/core/edges/loops.h"

#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

void WriteLoops(const Bags& bags, Device device, LoopsKernel kernel) {
  kernel.layout = bags.LayoutOn(device, 1);
  kernel.finder = FinderFor(kernel.layout, device);
  kernel.edges = static_cast<const int64_t*>(DataOrNull(bags.EdgesOn(device)));
  LaunchLoop(device, kernel);
}

}  // namespace

void CheckLoops(const char* operation, const Bags& bags, Loops loops) {
  if (loops != Loops::Keep && bags.rows() != bags.size())
    Fail(operation, "loops need as many rows as bags, not ", bags.rows(), " and ", bags.size());
}

Graph WithLoops(const std::shared_ptr<const Bags>& bags, Device device, Loops loops) {
  if (loops == Loops::Keep) return {bags, device};
  const int64_t nodes = bags->size();
  const auto make = [&] {
    const int64_t edges = bags->edges() + nodes;
    XTensor offsets = Empty({nodes + 1}, DataType::Int64, device);
    XTensor rows = Empty({edges}, DataType::Int64, device);
    WriteLoops(*bags, device, {.offsets = offsets.data<int64_t>(), .rows = rows.data<int64_t>()});
    return Bags::Given{nodes, nodes, edges, edges, offsets, {}, rows, true};
  };
  return {bags->KeptBags({Bags::Table::Looped, device}, make), device};
}

XTensor OriginsWithLoops(const Bags& bags, Device device) {
  return KeptFor(bags, EdgeTable::Origins, device, [&] {
    XTensor origins = Empty({bags.edges() + bags.size()}, DataType::Int64, device);
    WriteLoops(bags, device, {.origins = origins.data<int64_t>()});
    return origins;
  });
}

}  // namespace sheaf::detail
