// The passes of a WalkKernel, for traversal.cuh.
#include "sheaf/core/edges/cuda/traversal.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

// Out of line, as they are seldom needed.
template <class Stored, class T>
SHEAF_RARE T SumAgain(const WalkKernel& kernel, T sum, int64_t bag, int64_t column) {
  return kernel.MendedSum<Stored>(sum, bag, column);
}

template <class Stored, class T>
SHEAF_RARE T RareDot(const WalkKernel& kernel, T dot, bool is_whole, uint32_t member, int32_t bag,
                     int head) {
  const int64_t row = kernel.layout.members[member];
  if (kernel.Hides(bag, member, row)) return -Infinity<T>();
  return is_whole ? kernel.MendedDot<Stored>(dot, row, bag, head) : dot;
}

/// What becomes of a bag's `kSums` sums for each column.
template <class S, int kSums>
struct SumsKeeper {
  using Kernel = WalkKernel;
  using Stored = S;
  using T = Widened<S>;
  using State = Totals<T, kSums>;

  template <int kCount>
  static __device__ __forceinline__ void Keep(const Kernel& kernel, int64_t bag, int /*head*/,
                                              int column, const State (&states)[kCount]) {
    const int64_t cell = bag * kernel.layout.inner + column;
    const auto bias =
        kernel.bias ? WidenedAt<S, kCount>(kernel.bias, 0, 0, column) : Vector<T, kCount>{};
    StoreAt<S, kCount>(kernel.sums, cell, [&](int k) {
      const T sum = states[k].fields[0] + bias.at[k];
      return isfinite(sum) ? sum : SumAgain<S>(kernel, sum, bag, column + k);
    });
    if constexpr (kSums > 1)
      StoreAt<T, kCount>(kernel.second_sums, cell, [&](int k) { return states[k].fields[1]; });
  }
};

template <WalkPass kPass, class S, int kElements>
class PlainPass : public SumsKeeper<S, SumsOf(kPass)> {
 public:
  using T = Widened<S>;
  static constexpr int kCount = kElements;
  static constexpr bool kHasDots = HasDots(kPass), kStretches = kHasDots, kHasPlaces = true;
  static constexpr int kBlocks = WalkPolicy::BlocksFor(kPass > WalkPass::Convolution, sizeof(S));

  __device__ __forceinline__ PlainPass(const WalkKernel& kernel, const LanePosition& position)
      : kernel_(kernel), position_(position) {}

  __device__ __forceinline__ void Start(int32_t bag, bool /*is_real*/, int /*length*/) {
    bag_ = bag;
    if (kConvolves) scale_ = kernel_.OrOne<T>(kernel_.bag_factors, bag);
    if (kPass <= WalkPass::Convolution) return;
    const auto own = WidenedAt<S, kCount>(kernel_.own, kernel_.layout.inner, bag, position_.column);
#pragma unroll
    for (int k = 0; k < kCount; ++k) walkers_[k].own = own.at[k];
    if (!Rectifies(kPass) || kernel_.vector == nullptr) return;
    const auto vector = WidenedAt<T, kCount>(kernel_.vector, 0, 0, position_.column);
#pragma unroll
    for (int k = 0; k < kCount; ++k) walkers_[k].vector = vector.at[k];
  }

  __device__ __forceinline__ void Add(const Member& member, uint32_t number) {
    const auto rows = OfQuad(member.row);
    Vector<S, kCount> others[kQuad];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) others[i] = Vector<S, kCount>::Load(rows_.At(rows.at[i]));
    const auto weights = SumsOf(kPass) > 0 ? OfQuad(WeightOf(member)) : Vector<T, kQuad>{};
    const unsigned counted = CountedInQuad(member);
    T dots[kQuad] = {};
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        const auto other = static_cast<T>(others[i].at[k]);
        if (counted >> i & 1) dots[i] = walkers_[k].Add(other, weights.at[i], slope_, dots[i]);
      }
    }
    if constexpr (kHasDots) AddDot(SumOfOwnInHead(dots, position_), member, number);
  }

  template <class State>
  __device__ __forceinline__ void Seal(State (&states)[kCount]) const {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      states[k].fields[0] = walkers_[k].Sum(scale_, 0);
      if constexpr (SumsOf(kPass) > 1) states[k].fields[1] = walkers_[k].second_sum * scale_;
    }
  }

 private:
  static constexpr bool kConvolves = kPass == WalkPass::Convolution;

  __device__ __forceinline__ T WeightOf(const Member& member) const {
    const T* from = kernel_.weights ? weights_.At(member.place) : nullptr;
    if (kConvolves && member.is_added_loop) {
      from = static_cast<const T*>(kernel_.loop_weights);
      if (from) from += bag_ * kernel_.loop_stride;
    }
    const T weight = from && member.counts ? __ldg(from) : 1;
    return kConvolves ? weight * kernel_.OrOne<T>(kernel_.row_factors, member.row) : weight;
  }

  /// Adds a member's dot over a stretch to that over the stretches before.
  __device__ __forceinline__ void AddDot(T dot, const Member& member, uint32_t number) const {
    if (!member.counts || !position_.reports) return;
    T& out = *dots_.At(member.place);
    dot = (position_.is_first ? 0 : out) + dot * scale_;
    const bool may_hide = kernel_.hides_loops && member.row == static_cast<uint32_t>(bag_);
    if (may_hide || (!Rectifies(kPass) && position_.is_last && !isfinite(dot)))
      dot = RareDot<S>(kernel_, dot, position_.is_last, number, bag_, position_.head);
    out = dot;
  }

  const WalkKernel& kernel_;
  const LanePosition& position_;
  const Strided<const S> rows_{kernel_.others, kernel_.layout.inner, position_.column};
  const Strided<const T> weights_{kernel_.weights, kernel_.heads, position_.head};
  const Strided<T> dots_{kernel_.dots, kernel_.heads, position_.head};
  const T slope_ = static_cast<T>(kernel_.slope);
  T scale_ = static_cast<T>(kernel_.scale);
  int32_t bag_ = 0;
  Walker<kPass, T> walkers_[kCount];
};

template <WalkPass kPass, class Stored>
void WalkAs(const Stream& stream, const WalkKernel& kernel) {
  constexpr int kCount = kPerVector<Stored>;
  constexpr bool kConvolves = kPass == WalkPass::Convolution;
  bool wide = kernel.width % kCount == 0;
  for (const void* rows :
       {kernel.others, kernel.own, kernel.vector, kernel.bias,
        static_cast<const void*>(kernel.sums), static_cast<const void*>(kernel.second_sums)})
    wide = wide && IsAligned(rows, 16);
  // Rounds would each go to scattered weights again, or write parts of the dots' sectors.
  const TraversalInput input{kernel.layout,
                             kernel.heads,
                             kernel.width,
                             kernel.places,
                             kConvolves && kernel.own,
                             kConvolves && kernel.hides_loops,
                             !HasDots(kPass) && !kernel.places};
  using Keeper = SumsKeeper<Stored, SumsOf(kPass)>;
  wide ? Traverse<PlainPass<kPass, Stored, kCount>, Keeper>(stream, kernel, input)
       : Traverse<PlainPass<kPass, Stored, 1>, Keeper>(stream, kernel, input);
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const WalkKernel& kernel) {
  const cuda::Stream stream(device);
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class Stored>(Stored) {
    VisitPass(kernel.pass, [&]<class P>(P) { cuda::WalkAs<P::value, Stored>(stream, kernel); });
  });
}

}  // namespace sheaf::detail
