// One block's steps in a radix selection. An element's digits are those of its key and then those
// of its position, which settles ties. Each round counts the candidates by their next digit and
// keeps the digit that holds the goal, until one candidate is left. Once the candidates are a
// small share, a block lists those that it has, and later rounds read only them.
#pragma once

#include "sheaf/core/order/cuda/slices.cuh"

namespace sheaf::detail::cuda {

using Count = unsigned long long;

/// How far a slice's selection has come. It is all zeros at the start.
template <class Key>
struct Search {
  using Bits = std::make_unsigned_t<Key>;
  static constexpr int kKeyBits = 8 * sizeof(Key);
  enum Phase { Fresh, Counting, Found, Done };

  static __device__ Bits BitsOf(Key value) { return value ^ ~kHighestKey<Key>; }

  __device__ bool IsCandidate(Key value, int64_t at) const {
    return (BitsOf(value) & key_mask) == key && (at & position_mask) == position;
  }

  Phase phase;
  int known;   ///< Bits.
  bool lists;  ///< The candidates are few, and the answer is all among them.
  Bits key, key_mask;
  int64_t position, position_mask;
  SelectKernel::Goal goal;  ///< Its mass counts from the first candidate.
};

/// A block's candidates, as positions in its share, in no order.
struct Shortlist {
  bool is_made;
  int size;
  uint16_t at[SlicePolicy::kMostListed];
};

template <class Key, bool kWeighted, Omits kOmits, int kBits>
struct Searcher {
  static constexpr int kBins = 1 << kBits;
  static constexpr bool kCounts = kOmits != Omits::Nothing && !kWeighted;
  using State = Search<Key>;

  /// In shared memory. Masses are added in halves, as it has no quick 64-bit atomics.
  struct Bins {
    __device__ Count CountOf(int bin) const { return counts[bin]; }
    __device__ Count MassOf(int bin) const {
      return kWeighted ? Count{highs[bin]} << 32 | lows[bin] : counts[bin];
    }
    __device__ void AddMass(int bin, Count mass) {
      const auto low = static_cast<unsigned>(mass);
      const bool carries = atomicAdd(&lows[bin], low) + low < low;
      atomicAdd(&highs[bin], static_cast<unsigned>(mass >> 32) + carries);
    }

    int candidates;
    unsigned left_out;  ///< Counted in the first round.
    unsigned counts[kBins], lows[kWeighted ? kBins : 1], highs[kWeighted ? kBins : 1];
  };

  /// The next digit: of the key or of the position.
  struct Digit {
    bool of_key;
    int shift, mask;
  };

  __device__ Digit NextDigit(const State& search) const {
    const bool of_key = search.known < State::kKeyBits;
    const int left =
        State::kKeyBits + (of_key ? 0 : 64 - __clzll(share.slice.length - 1)) - search.known;
    const int bits = Least(kBits, left);
    return {of_key, left - bits, (1 << bits) - 1};
  }

  /// Calls `visit(key, position)` for this thread's elements, with several loads in flight.
  template <class Visitor>
  __device__ void ForEachKey(bool listed, const Visitor& visit) const {
    KeySlice<Key> own = share.slice;
    if (kOmits != Omits::Masked) own.mask = nullptr;
    const int size = listed ? list.size : share.size;
    const int step = blockDim.x;
    int i = threadIdx.x;
    if (!listed && !own.where.members && !own.mask) {
      KeySlice<Key> part = own;
      part.bits += share.first;
      for (; i + (SlicePolicy::kLoadsInFlight - 1) * step < size;
           i += SlicePolicy::kLoadsInFlight * step) {
        Key keys[SlicePolicy::kLoadsInFlight];
#pragma unroll
        for (int k = 0; k < SlicePolicy::kLoadsInFlight; ++k) keys[k] = part[i + k * step];
#pragma unroll
        for (int k = 0; k < SlicePolicy::kLoadsInFlight; ++k)
          visit(keys[k], share.first + (i + k * step));
      }
    }
    for (; i < size; i += SlicePolicy::kListedLoads * step) {
      int at[SlicePolicy::kListedLoads];
      Key keys[SlicePolicy::kListedLoads];
#pragma unroll
      for (int k = 0; k < SlicePolicy::kListedLoads; ++k) {
        at[k] = Least(i + k * step, size - 1);
        if (listed) at[k] = list.at[at[k]];
      }
#pragma unroll
      for (int k = 0; k < SlicePolicy::kListedLoads; ++k) keys[k] = own[share.first + at[k]];
#pragma unroll
      for (int k = 0; k < SlicePolicy::kListedLoads; ++k) {
        if (i + k * step < size) visit(keys[k], share.first + at[k]);
      }
    }
  }

  /// Fills the bins from this block's share. In the first round, returns whether it has a NaN.
  __device__ bool CountCandidates(const State search, Bins& bins) const {
    for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
      bins.counts[bin] = 0;
      if constexpr (kWeighted) bins.lows[bin] = bins.highs[bin] = 0;
    }
    if (threadIdx.x == 0) bins.candidates = bins.left_out = 0;
    const bool listed = search.phase != State::Fresh && list.is_made;
    const bool lists = search.lists && !listed;
    __syncthreads();
    const Digit digit = NextDigit(search);
    // A thread adds up a stretch of one bin itself, so equal data does not queue at one address.
    int held_bin = 0;
    Count held = 0;
    const auto add = [&](int bin, int64_t position) {
      atomicAdd(&bins.counts[bin], 1);
      if constexpr (kWeighted) {
        if (bin != held_bin && held > 0) bins.AddMass(held_bin, held);
        held = (bin == held_bin ? held : 0) + masses[position];
        held_bin = bin;
      }
    };
    const auto add_and_list = [&](int bin, int64_t position) {
      add(bin, position);
      if (!lists) return;
      const int place = atomicAdd(&bins.candidates, 1);
      if (place < SlicePolicy::kMostListed) list.at[place] = position - share.first;
    };
    Key highest = 0;
    if (kCounts && search.phase == State::Fresh && kernel.kept) {
      unsigned left_out = 0;
      ForEachKey(false, [&](Key key, int64_t position) {
        highest = Greatest(highest, key);
        const bool is_kept =
            kOmits == Omits::NaN ? key != ~kHighestKey<Key> : share.slice.Keeps(position, key);
        is_kept ? add(State::BitsOf(key) >> digit.shift, position) : void(++left_out);
      });
      left_out = TotalInWarp(left_out);
      if (Lane() == 0) atomicAdd(&bins.left_out, left_out), atomicAdd(&bins.counts[0], left_out);
    } else if (search.phase == State::Fresh) {
      ForEachKey(false, [&](Key key, int64_t position) {
        highest = Greatest(highest, key);
        add(State::BitsOf(key) >> digit.shift, position);
      });
    } else if (digit.of_key) {
      ForEachKey(listed, [&](Key key, int64_t position) {
        const auto bits = State::BitsOf(key);
        if ((bits & search.key_mask) != search.key) return;
        add_and_list(bits >> digit.shift & digit.mask, position);
      });
    } else {
      ForEachKey(listed, [&](Key key, int64_t position) {
        if (!search.IsCandidate(key, position)) return;
        add_and_list(position >> digit.shift & digit.mask, position);
      });
    }
    if (held > 0) bins.AddMass(held_bin, held);
    const bool has_nan = __syncthreads_or(share.slice.IsNaN(highest) && kernel.top == 0);
    if (lists && threadIdx.x == 0) {
      list.size = bins.candidates;
      list.is_made = bins.candidates <= SlicePolicy::kMostListed;
    }
    return has_nan;
  }

  /// Advances `search` by the whole slice's bins; the first warp does it. A slice with a NaN is
  /// turned into a search for what follows the highest number, which is the first NaN.
  template <class Totals>
  __device__ void Choose(State& search, const Totals& bins, bool has_nan, Count left_out) const {
    if (threadIdx.x >= kWarp) return;
    State next = search;
    __syncwarp();
    constexpr int kOwn = kBins / kWarp;
    Count own = 0;
    for (int i = 0; i < kOwn; ++i) own += bins.MassOf(Lane() * kOwn + (i + Lane()) % kOwn);
    Count through = own;
    for (int gap = 1; gap < kWarp; gap *= 2) {
      const Count earlier = __shfl_up_sync(kAllLanes, through, gap);
      through += Lane() >= gap ? earlier : 0;
    }
    const Count total = __shfl_sync(kAllLanes, through, kWarp - 1);
    if (kCounts && next.phase == State::Fresh && kernel.kept && Lane() == 0)
      kernel.kept[share.slice.cell] = total - left_out;
    if (next.phase == State::Fresh && (total == 0 || has_nan)) {
      if (Lane() > 0) return;
      if (total == 0) kernel.out[share.slice.cell] = {Neighbours::kEmpty, Neighbours::kEmpty};
      search = {total == 0 ? State::Done : State::Found,
                0,
                false,
                State::BitsOf(kHighestKey<Key> - 1),
                ~typename State::Bits{0},
                0,
                0,
                {0, true}};
      return;
    }
    if (next.phase == State::Fresh)
      next.goal = kernel.GoalOf(share.slice.cell, total, kCounts ? total - left_out : total);
    if (through < next.goal.mass || through - own >= next.goal.mass) return;
    next.goal.mass -= through - own;
    int bin = Lane() * kOwn;
    for (; bins.MassOf(bin) < next.goal.mass; ++bin) next.goal.mass -= bins.MassOf(bin);
    const Digit digit = NextDigit(next);
    if (digit.of_key) {
      next.key |= static_cast<typename State::Bits>(bin) << digit.shift;
      next.key_mask |= static_cast<typename State::Bits>(digit.mask) << digit.shift;
    } else {
      next.position |= int64_t{bin} << digit.shift;
      next.position_mask |= int64_t{digit.mask} << digit.shift;
    }
    next.known += __popc(digit.mask);
    const bool next_is_beyond = next.goal.next && next.goal.mass == bins.MassOf(bin);
    next.lists =
        bins.CountOf(bin) * SlicePolicy::kListedShare <= share.slice.length && !next_is_beyond;
    next.phase = bins.CountOf(bin) == 1 ? State::Found : State::Counting;
    search = next;
  }

  /// Writes the one candidate if this block has it. If the next element is wanted too, returns the
  /// first one of this block's share that comes after the candidate.
  __device__ Placed<Key> Locate(const State search) const {
    Neighbours& out = kernel.out[share.slice.cell];
    Placed<Key> after = Placed<Key>::Last();
    const auto last_key = static_cast<Key>(State::BitsOf(search.key | ~search.key_mask));
    const auto first_key = static_cast<Key>(State::BitsOf(search.key));
    ForEachKey(list.is_made, [&](Key key, int64_t position) {
      if (key < first_key) return;
      if (key <= last_key) {
        const int64_t place = position & search.position_mask;
        if (place == search.position) {
          out.lower = position;
          if (!search.goal.next) out.upper = position;
        }
        if (place <= search.position) return;
      }
      after = Least(after, {key, position});
    });
    return search.goal.next ? LeastInBlock(after) : after;
  }

  /// Writes the element that follows the candidate in the whole slice.
  __device__ void EmitNext(const State& search, const Placed<Key>& after) const {
    if (threadIdx.x > 0 || !search.goal.next) return;
    Neighbours& out = kernel.out[share.slice.cell];
    out.upper = after.position;
    if (search.goal.mass == 0) out.lower = after.position;
  }

  const SelectKernel& kernel;
  Share<Key> share;
  Shortlist& list;
  SelectKernel::Masses<Key> masses;
};

}  // namespace sheaf::detail::cuda
