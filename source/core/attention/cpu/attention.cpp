// Each product of two blocks is one call of BLAS, and what lies between them is done in vectors
// while the block is in the cache. Both passes cut the same blocks, and so find the same scores.
#include <utility>

#include "sheaf/core/attention/cpu/tasks.h"
#include "sheaf/core/matrix/cpu/gemm.h"
#include "sheaf/tensor/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/attention/cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

using Policy = AttentionPolicy;

/// One head's rows of a tensor.
template <class T>
struct Rows {
  T* operator[](int64_t row) const { return data + row * pitch; }
  Factor<T> From(int64_t row, bool transposed = false) const {
    return {(*this)[row], pitch, transposed};
  }
  void Clear(int64_t first, int64_t count) const {
    for (int64_t row = first; row < first + count; ++row) std::fill_n((*this)[row], width, 0);
  }

  T* data;
  int64_t pitch, width;
};

/// exp(score - peak). Weights that would be subnormal, and so slow, are 0 well before that.
template <class V>
HWY_INLINE V WeightOf(V score, V peak) {
  const V gap = peak - score;
  return Only(!(gap > (sizeof(LaneOf<V>) == 4 ? 60 : 600)), Decay(gap));
}

/// One head of one bag.
template <class T>
class Head {
  using V = Pack<T>;
  static constexpr int64_t kLanes = V::kLanes;

 public:
  /// `room` is for two blocks of scores.
  Head(const AttentionKernel& kernel, int64_t bag, int64_t head, T* room)
      : kernel_(kernel),
        head_(head),
        first_query_(kernel.query_bags.Begin(bag)),
        first_key_(kernel.key_bags.Begin(bag)),
        queries_(kernel.query_bags.Begin(bag + 1) - first_query_),
        keys_(kernel.key_bags.Begin(bag + 1) - first_key_),
        scores_{room, std::min(Policy::kKeys, CeilDiv(keys_, kLanes) * kLanes) + Policy::kPadding,
                0},
        slopes_{scores_[std::min(Policy::kQueries, queries_)], scores_.pitch, 0} {}

  Rows<T> OfQueries(const void* tensor, int64_t width) const {
    return {
        static_cast<T*>(const_cast<void*>(tensor)) + (first_query_ * kernel_.heads + head_) * width,
        kernel_.heads * width, width};
  }
  Rows<T> OfKeys(const void* tensor, int64_t width) const {
    Rows<T> rows = OfQueries(tensor, width);
    rows.data = rows[first_key_ - first_query_];
    return rows;
  }

  void Forward(const AttentionTask& task) const {
    const Rows<T> v = OfKeys(kernel_.values, kernel_.value_width);
    const Rows<T> out = OfQueries(kernel_.out, kernel_.value_width);
    for (int64_t i = task.part * Policy::kQueries; i < queries_;
         i += task.parts * Policy::kQueries) {
      const int64_t rows = std::min(Policy::kQueries, queries_ - i);
      const int64_t seen = SeenBy(i + rows - 1);
      T peaks[Policy::kQueries];
      T sums[Policy::kQueries];
      std::fill_n(peaks, rows, std::numeric_limits<T>::lowest());
      std::fill_n(sums, rows, 0);
      if (seen == 0) out.Clear(i, rows);
      for (int64_t j = 0; j < seen; j += Policy::kKeys) {
        const int64_t columns = std::min(Policy::kKeys, seen - j);
        Score(i, rows, j, columns);
        for (int64_t r = 0; r < rows; ++r) {
          const T decay = Weigh(scores_[r], columns, peaks[r], sums[r]);
          if (j > 0 && decay != 1) Scale(out[i + r], out.width, decay);
        }
        AddKeys({i, rows, j, columns}, scores_, v, out, 1, j > 0);
      }
      for (int64_t r = 0; r < rows; ++r) {
        StateOf(i + r) = {peaks[r], sums[r] == 0 ? 0 : 1 / sums[r]};
        Scale(out[i + r], out.width, StateOf(i + r).inverse);
      }
    }
  }

  /// Writes the gradients of the task's keys and values, and to `dq` what they give the queries.
  void Backward(const AttentionTask& task, const Rows<T>& dq, T* dots) const {
    const Rows<T> q = OfQueries(kernel_.queries, kernel_.width);
    const Rows<T> k = OfKeys(kernel_.keys, kernel_.width);
    const Rows<T> v = OfKeys(kernel_.values, kernel_.value_width);
    const Rows<T> grad = OfQueries(kernel_.grad, v.width);
    const Rows<T> dk = OfKeys(kernel_.key_grad, k.width);
    const Rows<T> dv = OfKeys(kernel_.value_grad, v.width);
    const auto scale = static_cast<T>(kernel_.scale);
    for (int64_t i = 0; i < queries_; ++i)
      dots[i] = Dot(grad[i], OfQueries(kernel_.out, v.width)[i], v.width);
    dq.Clear(0, queries_);
    for (int64_t j = task.part * Policy::kKeys; j < keys_; j += task.parts * Policy::kKeys) {
      dk.Clear(j, std::min(Policy::kKeys, keys_ - j));
      dv.Clear(j, std::min(Policy::kKeys, keys_ - j));
      for (int64_t i = 0; i < queries_; i += Policy::kQueries) {
        const int64_t rows = std::min(Policy::kQueries, queries_ - i);
        const int64_t columns = std::min(Policy::kKeys, SeenBy(i + rows - 1) - j);
        if (columns <= 0) continue;
        Score(i, rows, j, columns);
        Multiply<T>({{rows, columns, v.width},
                     grad.From(i),
                     v.From(j, true),
                     slopes_[0],
                     slopes_.pitch,
                     false});
        const Block block{i, rows, j, columns};
        for (int64_t r = 0; r < rows; ++r) Differentiate(block, r, dots[i + r]);
        AddQueries(block, scores_, grad, dv, 1);
        AddQueries(block, slopes_, q, dk, scale);
        AddKeys(block, slopes_, k, dq, scale, true);
      }
    }
  }

 private:
  /// The queries from `i` on, and the keys from `j` on.
  struct Block {
    int64_t i, rows, j, columns;
  };

  SoftmaxState<T>& StateOf(int64_t query) const {
    return static_cast<SoftmaxState<T>*>(
        kernel_.states)[(first_query_ + query) * kernel_.heads + head_];
  }

  /// How many keys a query sees.
  int64_t SeenBy(int64_t query) const {
    return kernel_.causal ? std::max<int64_t>(0, keys_ - (queries_ - 1 - query)) : keys_;
  }

  /// How many of a block's keys its row `r` sees.
  int64_t SeenIn(const Block& block, int64_t r) const {
    return std::clamp<int64_t>(SeenBy(block.i + r) - block.j, 0, block.columns);
  }

  static bool AreFinite(const Rows<T>& x, int64_t first, int64_t end) {
    V zeros = 0;
    for (int64_t row = first; row < end; ++row) {
      for (int64_t c = 0; c < x.width; c += kLanes)
        zeros = zeros + V::Load(x[row] + c, x.width - c) * 0;
    }
    return All(zeros == 0);
  }

  /// Gives each query the keys' rows of `x`, times its weights. A key that is not seen has the
  /// weight 0, which would not hide an infinity or a NaN; then each query has a product of its own.
  void AddKeys(const Block& block, const Rows<T>& weights, const Rows<T>& x, const Rows<T>& out,
               T scale, bool adds) const {
    const auto [i, rows, j, columns] = block;
    const int64_t step = AreFinite(x, j + SeenIn(block, 0), j + columns) ? rows : 1;
    for (int64_t r = 0; r < rows; r += step) {
      const int64_t seen = SeenIn(block, r + step - 1);
      if (seen > 0) {
        Multiply<T>({{step, x.width, seen},
                     weights.From(r),
                     x.From(j),
                     out[i + r],
                     out.pitch,
                     adds,
                     scale});
      } else if (!adds) {
        out.Clear(i + r, step);
      }
    }
  }

  /// The other way round: adds the queries' rows of `x` to the keys that they see.
  void AddQueries(const Block& block, const Rows<T>& weights, const Rows<T>& x, const Rows<T>& out,
                  T scale) const {
    const auto [i, rows, j, columns] = block;
    const int64_t step = SeenIn(block, 0) == columns || AreFinite(x, i, i + rows) ? rows : 1;
    for (int64_t r = 0; r < rows; r += step) {
      const int64_t seen = SeenIn(block, r + step - 1);
      if (seen == 0) continue;
      Multiply<T>({{seen, x.width, step},
                   weights.From(r, true),
                   x.From(i + r),
                   out[j],
                   out.pitch,
                   true,
                   scale});
    }
  }

  /// A block of scores, with minus infinity for keys that are not seen and up to a whole vector.
  void Score(int64_t i, int64_t rows, int64_t j, int64_t columns) const {
    Multiply<T>({{rows, columns, kernel_.width},
                 OfQueries(kernel_.queries, kernel_.width).From(i),
                 OfKeys(kernel_.keys, kernel_.width).From(j, true),
                 scores_[0],
                 scores_.pitch,
                 false,
                 static_cast<T>(kernel_.scale)});
    const int64_t end = CeilDiv(columns, kLanes) * kLanes;
    for (int64_t r = 0; r < rows; ++r) {
      const int64_t seen = std::max<int64_t>(0, SeenBy(i + r) - j);
      for (int64_t c = seen / kLanes * kLanes; c < end; c += kLanes)
        Select(V::First(std::max<int64_t>(0, seen - c)), V::Load(scores_[r] + c), Lowest<V>())
            .Store(scores_[r] + c);
    }
  }

  /// Turns a row of scores into weights below the new peak, and returns by how much the earlier
  /// weights have decayed.
  static HWY_INLINE T Weigh(T* row, int64_t columns, T& peak, T& sum) {
    const typename V::Tag tag;
    V top[2] = {peak, peak};
    for (int64_t c = 0; c < columns; c += kLanes) {
      const V score = V::Load(row + c);
      top[0] = std::exchange(top[1], Select(score > top[0], score, top[0]));
    }
    const V highest = hn::MaxOfLanes(tag, hn::Max(top[0].raw, top[1].raw));
    V total = 0;
    for (int64_t c = 0; c < columns; c += kLanes) {
      const V weight = WeightOf(V::Load(row + c), highest);
      weight.Store(row + c);
      total = total + weight;
    }
    const T before = std::exchange(peak, hn::GetLane(highest.raw));
    const T decay = sum == 0 || before == peak ? 1 : hn::GetLane(WeightOf<V>(before, highest).raw);
    sum = sum * decay + hn::GetLane(hn::SumOfLanes(tag, total.raw));
    return decay;
  }

  /// Turns a row of scores into weights, and the weights' gradients into those of the scores.
  HWY_INLINE void Differentiate(const Block& block, int64_t r, T dot) const {
    const SoftmaxState<T> state = StateOf(block.i + r);
    const int64_t seen = SeenIn(block, r);
    T* const scores = scores_[r];
    T* const slopes = slopes_[r];
    for (int64_t c = 0; c < seen; c += kLanes) {
      const V weight = WeightOf<V>(V::Load(scores + c), state.peak) * state.inverse;
      weight.Store(scores + c);
      (weight * (V::Load(slopes + c) - dot)).Store(slopes + c);
    }
    std::fill(scores + seen, scores + block.columns, 0);
    std::fill(slopes + seen, slopes + block.columns, 0);
  }

  static HWY_INLINE void Scale(T* row, int64_t width, T factor) {
    for (int64_t c = 0; c < width; c += kLanes)
      (V::Load(row + c, width - c) * factor).Store(row + c, width - c);
  }

  static HWY_INLINE T Dot(const T* a, const T* b, int64_t width) {
    V sum = 0;
    for (int64_t c = 0; c < width; c += kLanes)
      sum = sum + V::Load(a + c, width - c) * V::Load(b + c, width - c);
    return hn::GetLane(hn::SumOfLanes(typename V::Tag(), sum.raw));
  }

  const AttentionKernel& kernel_;
  const int64_t head_, first_query_, first_key_, queries_, keys_;
  const Rows<T> scores_, slopes_;
};

template <class T>
void AttendAs(const AttentionKernel& kernel) {
  constexpr int64_t kRoom = 2 * Policy::kQueries * (Policy::kKeys + Policy::kPadding);
  const AttentionTasks tasks(kernel);
  const Layout& bags = kernel.query_bags;
  const int64_t pitch = kernel.heads * kernel.width;
  const Scratch<T> spare(Device::Cpu(), tasks.spare_rows * pitch);
  const int64_t work = std::min(tasks.work, kParallelWork) * kernel.heads * 4;
  ParallelFor(std::ssize(tasks.list) * kernel.heads, work, [&](int64_t i) {
    const AttentionTask& task = tasks.list[i / kernel.heads];
    const Scratch<T> room(Device::Cpu(), kRoom + bags.Begin(task.bag_end) - bags.Begin(task.bag));
    for (int64_t bag = task.bag; bag < task.bag_end; ++bag) {
      const Head<T> head(kernel, bag, i % kernel.heads, room.data());
      if (kernel.grad == nullptr) {
        head.Forward(task);
        continue;
      }
      Rows<T> dq = head.OfQueries(kernel.query_grad, kernel.width);
      if (task.part > 0) dq.data = &spare[task.spare_row * pitch + i % kernel.heads * kernel.width];
      head.Backward(task, dq, &room[kRoom]);
    }
  });
  for (const AttentionTask& task : tasks.list) {
    if (kernel.grad == nullptr || task.part == 0) continue;
    T* const total = static_cast<T*>(kernel.query_grad) + bags.Begin(task.bag) * pitch;
    const T* const share = &spare[task.spare_row * pitch];
    ParallelRanges((bags.Begin(task.bag_end) - bags.Begin(task.bag)) * pitch, 1,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t at = begin; at < end; ++at) total[at] += share[at];
                   });
  }
}

}  // namespace

void RunAttention(const AttentionKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) { AttendAs<T>(kernel); });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunAttention);
void RunOnCpu(const AttentionKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunAttention)(kernel); }

}  // namespace sheaf::detail
#endif
