// Totals over a sequence, for kernels that check it or make tables from it. A body has:
//
// - Read(i): the item. It has no side effect, so that loads can overlap.
// - Of(i, item): its Total, whose default is neutral and whose `+` is exact.
// - Conclude(all), which is called once.
// - Perhaps Places(all): whether there is a second pass, of Place(i, item, own, before, all). There
//   `before` is the total of the earlier items.
// - Perhaps After(i): a later index, such that the items in between are neutral and place nothing.
//   The CPU skips them.
//
// The family's .cu file instantiates TallyOnCuda for it.
#pragma once

#include <utility>
#include <vector>

#include "sheaf/core/kernel/arithmetic.h"

namespace sheaf::detail {

template <class Body>
concept Placing = requires(Body body, typename Body::Total all) {
  body.Places(all);
};

template <class Body>
int64_t NextItem(const Body& body, int64_t i) {
  if constexpr (requires { body.After(i); }) return body.After(i);
  return i + 1;
}

template <class Body>
void TallyOnCpu(int64_t count, const Body& shared_body) {
  using Total = typename Body::Total;
  constexpr int64_t kSteps = 4;  // For an item.
  constexpr int64_t kPart = kParallelWork / 4 / kSteps;
  std::vector<Total> totals(CeilDiv(count, kPart));
  ParallelRanges(count, kSteps, [&](int64_t begin, int64_t end) {
    const Body body = shared_body;  // A local copy cannot alias what it writes.
    Total total;
    for (int64_t i = begin; i < end; i = NextItem(body, i))
      total = total + body.Of(i, body.Read(i));
    totals[begin / kPart] = total;
  });
  Total all;
  for (Total& total : totals) total = std::exchange(all, all + total);
  shared_body.Conclude(all);
  if constexpr (Placing<Body>) {
    if (!shared_body.Places(all)) return;
    ParallelRanges(count, kSteps, [&](int64_t begin, int64_t end) {
      const Body body = shared_body;
      Total before = totals[begin / kPart];
      for (int64_t i = begin; i < end; i = NextItem(body, i)) {
        const auto item = body.Read(i);
        const Total own = body.Of(i, item);
        body.Place(i, item, own, before, all);
        before = before + own;
      }
    });
  }
}

template <class Body>
void TallyOnCuda(Device device, int64_t count, const Body& body);

template <class Body>
void Tally(Device device, int64_t count, const Body& body) {
  if (!device.is_cuda()) return TallyOnCpu(count, body);
  if constexpr (kCudaBuilt) TallyOnCuda(device, count, body);
}

}  // namespace sheaf::detail
