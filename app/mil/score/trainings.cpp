#include "mil/score/trainings.h"

#include <algorithm>

#include "mil/threads.h"

namespace mil {
namespace {

/// Each training in flight holds a batch, so those with bags of more values than this take turns.
constexpr int64_t kSmallBag = 1 << 23;

}  // namespace

void TrainEach(const Dataset& data, const Recipe& recipe, const Workplace& workplace, size_t count,
               const std::function<void(size_t, const Advance&)>& train, const Ranks::Carry& carry,
               const Advance& advance) {
  const Ranks& ranks = workplace.ranks;
  const std::vector<size_t> turns = ranks.TurnsAmong(count);
  const size_t own = turns.size();
  const auto train_own = [&](size_t i) {
    train(turns[i], [&](double share) { advance(share / static_cast<double>(own)); });
  };
  const Architecture& architecture = recipe.architecture;
  const int64_t largest = std::ranges::max_element(data.bags, {}, &Bag::size)->size;
  if (!workplace.device.is_cuda() && !data.ranks->are_several() && own > 1 &&
      sheaf::ThreadCount() > 1 &&
      largest * (data.width() + architecture.hidden[0] * architecture.members) <= kSmallBag) {
    SideBySide(own, train_own);
  } else {
    for (size_t i = 0; i < own; ++i) train_own(i);
  }
  ranks.ShareTurns(count, carry);
}

}  // namespace mil
