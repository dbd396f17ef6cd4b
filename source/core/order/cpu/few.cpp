// Compares each of a few keys with all the others, a vector of them at a time.
#include "sheaf/core/order/cpu/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/order/cpu/few.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {

template <class Key, bool kRank>
void CompareFew(const FewKeys<Key>& keys, int count, FewKeys<Key>& out) {
  using V = Pack<Key>;
  for (int first = 0; first < count; first += V::kLanes) {
    const V own = V::Load(&keys[first]);
    const V position = V::Iota() + first;
    V tally = 0;
    for (int i = 0; i < count; ++i) {
      const V other = keys[i];
      const Mask<Key> counts = kRank ? other < own || (other == own && position > i) : other == own;
      tally = Select(counts, tally + 1, tally);
    }
    tally.Store(&out[first]);
  }
}

// clang-format off
void Rank32(const FewKeys<int32_t>& keys, int count, FewKeys<int32_t>& out) { CompareFew<int32_t, true>(keys, count, out); }
void Rank64(const FewKeys<int64_t>& keys, int count, FewKeys<int64_t>& out) { CompareFew<int64_t, true>(keys, count, out); }
void Count32(const FewKeys<int32_t>& keys, int count, FewKeys<int32_t>& out) { CompareFew<int32_t, false>(keys, count, out); }
void Count64(const FewKeys<int64_t>& keys, int count, FewKeys<int64_t>& out) { CompareFew<int64_t, false>(keys, count, out); }
// clang-format on

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(Rank32);
HWY_EXPORT(Rank64);
HWY_EXPORT(Count32);
HWY_EXPORT(Count64);

void RankFew(const FewKeys<int32_t>& keys, int count, FewKeys<int32_t>& ranks) {
  HWY_DYNAMIC_DISPATCH(Rank32)(keys, count, ranks);
}
void RankFew(const FewKeys<int64_t>& keys, int count, FewKeys<int64_t>& ranks) {
  HWY_DYNAMIC_DISPATCH(Rank64)(keys, count, ranks);
}
void CountFew(const FewKeys<int32_t>& keys, int count, FewKeys<int32_t>& counts) {
  HWY_DYNAMIC_DISPATCH(Count32)(keys, count, counts);
}
void CountFew(const FewKeys<int64_t>& keys, int count, FewKeys<int64_t>& counts) {
  HWY_DYNAMIC_DISPATCH(Count64)(keys, count, counts);
}

}  // namespace sheaf::detail
#endif
