#include "sheaf/mil/score/trainings.h"

#include <algorithm>

#include "sheaf/mil/base/threads.h"

namespace sheaf::mil {
namespace {

/// Each training in flight holds a batch, so those with bags of more values than this take turns.
constexpr int64_t kSmallBag = 1 << 23;

}  // namespace

void TrainEach(const Cohort& data, const Recipe& recipe, const Workplace& workplace, size_t count,
               const std::function<void(size_t, const Advance&)>& train, const Ranks::Carry& carry,
               const Advance& advance) {
  const Ranks& ranks = *workplace.peers;
  const std::vector<size_t> turns = ranks.TurnsAmong(count);
  const size_t own = turns.size();
  const auto train_own = [&](size_t i) {
    train(turns[i], [&](double share) { advance(share / static_cast<double>(own)); });
  };
  const Architecture& architecture = recipe.architecture;
  const int64_t largest = std::ranges::max_element(data.bags, {}, &Bag::size)->size;
  if (!workplace.device.is_cuda() && !workplace.team->are_several() && own > 1 &&
      detail::ThreadsHere() > 1 &&
      largest * (data.width() + architecture.hidden[0] * architecture.members) <= kSmallBag) {
    SideBySide(own, train_own);
  } else {
    for (size_t i = 0; i < own; ++i) train_own(i);
  }
  ranks.ShareTurns(count, carry);
}

}  // namespace sheaf::mil
