// The passes of an EdgeAttentionKernel, for traversal.cuh.
#include "sheaf/core/edges/attend_kernels.h"
#include "sheaf/core/edges/cuda/traversal.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

using Attention = EdgeAttentionKernel;

/// What the passes share: the scores of a bag's own node with its members, and their gradient.
/// Every kind of score is symmetric, so the bag may be a target or a source.
template <EdgeScore kKind, class S, bool kOfSources>
class Scorer {
 public:
  using Kernel = Attention;
  using Stored = S;
  using T = Widened<S>;
  static constexpr int kCount = Attention::ColumnsFor(sizeof(S));
  static constexpr bool kStretches = false, kHasPlaces = true;

  __device__ __forceinline__ Scorer(const Kernel& kernel, const LanePosition& position)
      : kernel_(kernel), position_(position) {}

 protected:
  using Row = Vector<S, kCount>;
  static constexpr bool kHasRows = kKind != EdgeScore::Gat, kIsDot = kKind == EdgeScore::Dot;

  /// What four members bring: their values or the result's gradient, and the rows of their scores.
  struct Others {
    Row carried[kQuad], scored[kQuad];
  };

  __device__ __forceinline__ auto OwnAt(const void* rows, int64_t bag) const {
    return WidenedAt<S, kCount>(rows, kernel_.layout.inner, bag, position_.column);
  }

  __device__ __forceinline__ void StartScores(int32_t bag) {
    const void* const rows = !kOfSources       ? kernel_.targets
                             : kernel_.sources ? kernel_.sources
                                               : kernel_.values;
    if constexpr (kHasRows) {
      const auto own = OwnAt(rows, bag);
      const auto vector =
          kIsDot ? own : WidenedAt<T, kCount>(kernel_.vector, 0, 0, position_.column);
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        scorers_[k].own = own.at[k], scorers_[k].vector = vector.at[k];
    } else {
      scorers_[0].own = WidenedAt<S, 1>(rows, kernel_.heads, bag, position_.head).at[0];
    }
  }

  __device__ __forceinline__ Others Read(const Member& member) const {
    const auto rows = OfQuad(member.row);
    Others others;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) others.carried[i] = Row::Load(carried_.At(rows.at[i]));
#pragma unroll
    for (int i = 0; kHasRows && i < kQuad; ++i) {
      const bool is_same = !kOfSources && kernel_.sources == nullptr;
      others.scored[i] = is_same ? others.carried[i] : Row::Load(scored_.At(rows.at[i]));
    }
    return others;
  }

  /// For Gat, the source's number that its scores are made of.
  __device__ __forceinline__ T NumberOf(const Member& member) const {
    return kHasRows ? 0 : static_cast<T>(*scored_.At(member.row));
  }

  __device__ __forceinline__ T FactorOf(const Member& member) const {
    if (kernel_.factors == nullptr || !member.counts) return 1;
    const int64_t place = member.is_added_loop ? kernel_.layout.rows + member.row : member.place;
    return WidenedAt<S, 1>(kernel_.factors, kernel_.heads, place, position_.head).at[0];
  }

  /// The score of the lane's member. It is rounded, so that all the walks find the same.
  __device__ __forceinline__ T ScoreOf(const Others& others, T number) {
    T score = 0;
    if constexpr (kHasRows) {
      T parts[kQuad] = {};
#pragma unroll
      for (int i = 0; i < kQuad * kCount; ++i) {
        const auto other = static_cast<T>(others.scored[i / kCount].at[i % kCount]);
        parts[i / kCount] = scorers_[i % kCount].Add(other, 0, slope_, parts[i / kCount]);
      }
      score = SumOfOwnInHead(parts, position_);
    } else {
      score = scorers_[0].Add(number, 0, slope_, 0);
    }
    return sizeof(T) == 4 ? __fmul_rn(score, scale_) : __dmul_rn(score, scale_);
  }

  const Kernel& kernel_;
  const LanePosition& position_;
  const Strided<const S> carried_{kOfSources ? kernel_.grad : kernel_.values, kernel_.layout.inner,
                                  position_.column};
  const Strided<const S> scored_{kOfSources ? kernel_.targets : kernel_.sources,
                                 kHasRows ? kernel_.layout.inner : kernel_.heads,
                                 kHasRows ? position_.column : position_.head};
  const T slope_ = static_cast<T>(kernel_.slope), scale_ = static_cast<T>(kernel_.scale);
  Walker<kIsDot ? WalkPass::Dots : WalkPass::RectifiedDots, T> scorers_[kCount];
};

/// A column's mean under the softmax of some members' scores.
template <class T>
struct SoftMean {
  template <class U>
  using In = SoftMean<U>;
  enum { kMean, kPeak, kTotal, kFields };

  __device__ void Merge(const SoftMean& other) {
    const T peak = fmax(fields[kPeak], other.fields[kPeak]);
    const T own = fields[kTotal] * Decay(peak - fields[kPeak]);
    const T its = other.fields[kTotal] * Decay(peak - other.fields[kPeak]);
    const T total = own + its, inverse = total == 0 ? 0 : 1 / total;
    fields[kMean] = fields[kMean] * (own * inverse) + other.fields[kMean] * (its * inverse);
    fields[kPeak] = peak;
    fields[kTotal] = total;
  }

  T fields[kFields] = {0, ::cuda::std::numeric_limits<T>::lowest(), 0};
};

template <class S>
struct MeansKeeper {
  using Kernel = Attention;
  using T = Widened<S>;
  using State = SoftMean<T>;

  template <int kCount>
  static __device__ __forceinline__ void Keep(const Kernel& kernel, int64_t bag, int head,
                                              int column, const State (&states)[kCount]) {
    const T total = states[0].fields[State::kTotal];
    const auto mean = [&](int k) { return states[k].fields[State::kMean]; };
    const auto bias = kernel.bias
                          ? WidenedAt<S, kCount>(kernel.bias, kernel.bias_stride, bag, column)
                          : Vector<T, kCount>{};
    const int64_t cell = bag * kernel.layout.inner + column;
    StoreAt<S, kCount>(kernel.out, cell, [&](int k) { return mean(k) + bias.at[k]; });
    if (kernel.norms == nullptr) return;
    StoreAt<T, kCount>(kernel.means, cell, mean);
    if (column != head * kernel.width) return;
    Vector<T, Kernel::kNorms>{states[0].fields[State::kPeak], total == 0 ? 0 : 1 / total}.Store(
        static_cast<T*>(kernel.norms) + (bag * kernel.heads + head) * Kernel::kNorms);
  }
};

/// The sums so far are scaled down whenever a higher score comes.
template <EdgeScore kKind, class S>
class ForwardPass : public Scorer<kKind, S, false> {
  using Base = Scorer<kKind, S, false>;

 public:
  using Base::Base, Base::kCount;
  using T = Widened<S>;
  using State = SoftMean<T>;
  static constexpr bool kHasDots = Base::kHasRows;
  static constexpr int kBlocks = WalkPolicy::AttentionBlocksFor(kHasDots, false, sizeof(S));

  __device__ __forceinline__ void Start(int32_t bag, bool /*is_real*/, int length) {
    this->StartScores(bag);
    unit_ = 1.0F / static_cast<float>(1U << (32 - __clz(length)));
  }

  __device__ __forceinline__ void Add(const Member& member, uint32_t /*number*/) {
    const T number = this->NumberOf(member), factor = this->FactorOf(member);
    const auto others = this->Read(member);
    const T score = this->ScoreOf(others, number);
    const auto scores = OfQuad(member.counts ? score : -Infinity<T>());
    const unsigned counted = CountedInQuad(member);
    const auto factors = this->kernel_.factors ? OfQuad(factor) : Vector<T, kQuad>{1, 1, 1, 1};
    T peak = peak_;
#pragma unroll
    for (const T each : scores.at) peak = fmax(peak, each);
    const T kept = Decay(peak - peak_);
    peak_ = peak;
    total_ *= kept;
#pragma unroll
    for (T& sum : sums_) sum *= kept;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const T term = Decay(peak - scores.at[i]) * unit_;
      total_ += term;
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        const auto value = static_cast<T>(others.carried[i].at[k]);
        if (counted >> i & 1) sums_[k] += term * factors.at[i] * value;
      }
    }
  }

  __device__ __forceinline__ void Seal(State (&states)[kCount]) const {
    const T inverse = total_ == 0 ? 0 : 1 / total_;
#pragma unroll
    for (int k = 0; k < kCount; ++k) states[k] = {{sums_[k] * inverse, peak_, total_ / unit_}};
  }

  template <int kColumns>
  static __device__ __forceinline__ void Keep(const Attention& kernel, int64_t bag, int head,
                                              int column, const State (&states)[kColumns]) {
    MeansKeeper<S>::Keep(kernel, bag, head, column, states);
  }

 private:
  T unit_ = 1;  ///< A power of two that keeps the total below 1, so that no sum overflows.
  T peak_ = State().fields[State::kPeak], total_ = 0;
  T sums_[kCount] = {};
};

/// A column's two sums are for `score_grad` and `other_grad`.
template <class S>
struct GradientsKeeper {
  using Kernel = Attention;
  using T = Widened<S>;
  using State = Totals<T, 2>;

  template <int kCount>
  static __device__ __forceinline__ void Keep(const Kernel& kernel, int64_t bag, int head,
                                              int column, const State (&states)[kCount]) {
    const int64_t cell = bag * kernel.layout.inner + column;
    const auto first = [&](int k) { return states[k].fields[0]; };
    const auto second = [&](int k) { return states[k].fields[1]; };
    if (kernel.score_grad && kernel.kind != EdgeScore::Gat) {
      StoreAt<S, kCount>(kernel.score_grad, cell, first);
    } else if (kernel.score_grad && column == head * kernel.width) {
      StoreAt<S, 1>(kernel.score_grad, bag * kernel.heads + head, first);
    }
    if (kernel.other_grad == nullptr) return;
    if (kernel.walk == Kernel::Walk::OfTargets)
      return StoreAt<T, kCount>(kernel.other_grad, cell, second);
    StoreAt<S, kCount>(kernel.other_grad, cell,
                       [&](int k) { return kernel.sources ? second(k) : second(k) + first(k); });
  }
};

/// With g for the gradient of a target's result, a score's is its share times the dot product of g
/// and the source's values with the edge's factor, less that of g and the mean.
template <EdgeScore kKind, class S, bool kOfSources>
class GradientPass : public Scorer<kKind, S, kOfSources> {
  using Base = Scorer<kKind, S, kOfSources>;
  using Base::kernel_, Base::position_, Base::scorers_, Base::slope_, Base::kHasRows;

 public:
  using Base::Base, Base::kCount;
  using T = Widened<S>;
  using State = Totals<T, 2>;
  static constexpr bool kHasDots = true;
  static constexpr int kBlocks = WalkPolicy::AttentionBlocksFor(kHasRows, true, sizeof(S));

  __device__ __forceinline__ void Start(int32_t bag, bool is_real, int /*length*/) {
    this->StartScores(bag);
    own_ = this->OwnAt(kOfSources ? kernel_.values : kernel_.grad, bag);
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      walkers_[k].own = scorers_[k].own, walkers_[k].vector = scorers_[k].vector;
    if constexpr (!kOfSources) {
      const auto means =
          WidenedAt<T, kCount>(kernel_.means, kernel_.layout.inner, bag, position_.column);
      const auto norms =
          WidenedAt<T, Attention::kNorms>(kernel_.norms, kernel_.heads * Attention::kNorms, bag,
                                          position_.head * Attention::kNorms);
      const T of_mean = SumInHead(position_.is_real ? DotWithOwn(means) : 0, position_);
      terms_ = {norms.at[0], norms.at[1], of_mean, scorers_[0].own};
      if (is_real && position_.reports && threadIdx.x % kQuad == 0)
        terms_.Store(all_terms_.At(bag));
    }
  }

  __device__ __forceinline__ void Add(const Member& member, uint32_t /*number*/) {
    const Terms terms = kOfSources ? Terms::Load(all_terms_.At(member.row)) : terms_;
    const T number = kOfSources ? terms.at[Attention::kOwnScore] : this->NumberOf(member);
    const T factor = this->FactorOf(member);
    const auto others = this->Read(member);
    T parts[kQuad];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) parts[i] = DotWithOwn(others.carried[i]);
    const T share = Decay(terms.at[Attention::kPeak] - this->ScoreOf(others, number)) *
                    terms.at[Attention::kInverseTotal];
    const T of_score =
        share * (SumOfOwnInHead(parts, position_) * factor - terms.at[Attention::kGradientOfMean]);
    if (!kHasRows && member.counts) walkers_[0].Add(number, of_score, slope_, 0);
    const auto of_scores = kHasRows ? OfQuad(of_score) : Vector<T, kQuad>{};
    const auto shares = kOfSources ? OfQuad(share * factor) : Vector<T, kQuad>{};
    const unsigned counted = CountedInQuad(member);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        if (!(counted >> i & 1)) continue;
        if (kHasRows)
          walkers_[k].Add(static_cast<T>(others.scored[i].at[k]), of_scores.at[i], slope_, 0);
        if (kOfSources) of_values_[k] += shares.at[i] * static_cast<T>(others.carried[i].at[k]);
      }
    }
  }

  __device__ __forceinline__ void Seal(State (&states)[kCount]) const {
    const T scale = this->scale_;
    // For Gat, each lane of a quad has added up its own members.
    const auto parts = kHasRows ? Vector<T, kQuad>{} : OfQuad(walkers_[0].sum);
    const T of_quad = (parts.at[0] + parts.at[1] + parts.at[2] + parts.at[3]) * scale;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      states[k] = {{kHasRows ? walkers_[k].Sum(scale, 0) : of_quad,
                    kOfSources ? of_values_[k] : walkers_[k].second_sum * scale}};
    }
  }

  template <int kColumns>
  static __device__ __forceinline__ void Keep(const Attention& kernel, int64_t bag, int head,
                                              int column, const State (&states)[kColumns]) {
    GradientsKeeper<S>::Keep(kernel, bag, head, column, states);
  }

 private:
  using Terms = Vector<T, Attention::kTerms>;
  static constexpr WalkPass kTermsOfScores = Base::kIsDot              ? WalkPass::Sums
                                             : kHasRows && !kOfSources ? WalkPass::SlopesAndSums
                                                                       : WalkPass::Slopes;

  template <class Values>
  __device__ __forceinline__ T DotWithOwn(const Values& values) const {
    T dot = 0;
#pragma unroll
    for (int k = 0; k < kCount; ++k) dot += static_cast<T>(values.at[k]) * own_.at[k];
    return dot;
  }

  const Strided<T> all_terms_{kernel_.terms, kernel_.heads* Attention::kTerms,
                              position_.head* Attention::kTerms};
  Vector<T, kCount> own_;  ///< A source's values, or the gradient of a target's result.
  Terms terms_ = {};       ///< A target's own.
  Walker<kTermsOfScores, T> walkers_[kCount];
  T of_values_[kCount] = {};
};

template <EdgeScore kKind, class S>
void AttendAs(const Stream& stream, const Attention& kernel) {
  using enum Attention::Walk;
  const TraversalInput input{kernel.layout,
                             kernel.heads,
                             kernel.width,
                             kernel.places,
                             kernel.loops != Loops::Keep,
                             kernel.loops == Loops::Replace,
                             kernel.factors == nullptr};
  if (kernel.walk == Forward)
    return Traverse<ForwardPass<kKind, S>, MeansKeeper<S>>(stream, kernel, input);
  kernel.walk == OfSources
      ? Traverse<GradientPass<kKind, S, true>, GradientsKeeper<S>>(stream, kernel, input)
      : Traverse<GradientPass<kKind, S, false>, GradientsKeeper<S>>(stream, kernel, input);
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const EdgeAttentionKernel& kernel) {
  using enum EdgeScore;
  const cuda::Stream stream(device);
  VisitAmong<float, double, Float16, BFloat16>(kernel.dtype, [&]<class S>(S) {
    const auto attend = kernel.kind == Dot   ? cuda::AttendAs<Dot, S>
                        : kernel.kind == Gat ? cuda::AttendAs<Gat, S>
                                             : cuda::AttendAs<GatV2, S>;
    attend(stream, kernel);
  });
}

}  // namespace sheaf::detail
