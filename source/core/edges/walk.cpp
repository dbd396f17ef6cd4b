#include "sheaf/core/edges/walk.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"

namespace sheaf::detail {

std::shared_ptr<const Bags> Graph::Walked() const {
  return is_reversed ? bags->TransposedOn(device) : bags;
}

Layout Graph::LayoutFor(int64_t inner) const {
  // A GPU counts in 32 bits.
  constexpr int64_t kMostCount = (int64_t{1} << 32) - 1024;
  constexpr int64_t kMostColumns = 1 << 28;
  if (device.is_cuda() &&
      (std::max(bags->edges(), bags->rows()) > kMostCount || inner > kMostColumns)) {
    Fail("Segments", bags->edges(), " edges from ", bags->rows(), " rows of ", inner,
         " elements are too many for a GPU's graph layers");
  }
  return Walked()->LayoutOn(device, inner);
}

XTensor Graph::Places() const {
  // The edges of the transposed bags are the members of the others.
  XTensor given = order == Order::AsGiven ? bags->EdgesOn(device) : XTensor();
  if (!is_reversed) return given;
  XTensor members = Walked()->EdgesOn(device);
  if (!given.defined()) return members;
  return KeptFor(*bags, EdgeTable::BackPlaces, device, [&] { return TakeRows(given, members); });
}

Segments Graph::Groups() const {
  return order == Order::AsGiven ? bags->OfEdges(device) : bags->OfMembers(device);
}

WalkResults Walk(WalkPass pass, const Graph& graph, const WalkInputs& in, const Scoring& scoring) {
  const XTensor& x = in.others;
  const DataType wide = IsHalf(x.dtype()) ? DataType::Float32 : x.dtype();
  const int64_t nodes = graph.is_reversed ? graph.bags->rows() : graph.bags->size();
  const int64_t heads = x.dim(1);
  const Shape shape{nodes, heads, x.dim(2)};
  const WalkResults out{
      SumsOf(pass) > 0 ? Empty(shape, x.dtype(), graph.device) : XTensor(),
      SumsOf(pass) > 1 ? Empty(shape, wide, graph.device) : XTensor(),
      HasDots(pass) ? Empty({graph.bags->edges(), heads}, wide, graph.device) : XTensor()};
  FillSaved({}, [&] {
    if (shape.size() == 0) {
      if (HasDots(pass)) CopyElements(out.dots, ZerosLike(out.dots, out.dots.shape()));
      return;
    }
    const XTensor places = HasDots(pass) || in.weights.defined() ? graph.Places() : XTensor();
    Launch(graph.device, WalkKernel{pass,
                                    x.dtype(),
                                    graph.LayoutFor(heads * x.dim(2)),
                                    heads,
                                    x.dim(2),
                                    static_cast<const int64_t*>(DataOrNull(places)),
                                    DataOf(x),
                                    DataOrNull(in.own),
                                    DataOrNull(in.weights),
                                    DataOrNull(in.vector),
                                    scoring.slope,
                                    scoring.scale,
                                    scoring.hides_loops,
                                    DataOrNull(out.sums),
                                    DataOrNull(out.second_sums),
                                    DataOrNull(out.dots),
                                    DataOrNull(in.row_factors),
                                    DataOrNull(in.bag_factors),
                                    DataOrNull(in.loop_weights),
                                    in.loop_weights.defined() && in.loop_weights.size() > 1,
                                    DataOrNull(in.bias)});
  });
  return out;
}

}  // namespace sheaf::detail
