// How much memory operations take beside their inputs.
#include <array>

#include "support/testing.h"

namespace sheaf::test {
namespace {

class Memory : public OnBothDevices {
 protected:
  int64_t PeakOf(const std::function<void()>& work) const {
    const int64_t before = MemoryUsageOf(device()).in_use;
    ResetPeakMemory(device());
    work();
    return MemoryUsageOf(device()).peak - before;
  }

  /// Of a forward and a backward pass over one bag.
  int64_t PeakOfAttention(const Shape& shape) const {
    Generator generator(1);
    const auto draw = [&] { return Normal(shape, generator, device()).set_requires_grad(true); };
    const std::array in = {draw(), draw(), draw()};
    const int64_t peak = PeakOf([&] {
      Backward(ReduceSum(Attention(in[0], in[1], in[2], Segments::FromLengths({shape[0]}))));
    });
    // Each query's weights add up to 1.
    EXPECT_THAT(ReduceMean(in[2].grad()), Holds({1}, 1e-4));
    return peak;
  }
};
SHEAF_INSTANTIATE(Memory);

TEST_P(Memory, AttentionNeverHoldsAllItsScores) {
  const int threads = ThreadCount();
  SetThreadCount(2);  // Each has a block of scores.
  constexpr int64_t kRows = 4096;
  EXPECT_LT(PeakOfAttention({kRows, 2, 8}), kRows * kRows * 2 * 4 / 10);
  SetThreadCount(threads);
}

TEST_P(Memory, AHugeBagAttendsInThreeGigabytes) {
  if (!IsSet("SHEAF_TEST_HUGE")) GTEST_SKIP() << "set SHEAF_TEST_HUGE=1; it takes minutes on a CPU";
  const int64_t peak = PeakOfAttention({100000, 8, 64});
  RecordProperty("bytes", std::to_string(peak));
  EXPECT_LT(peak, 3'000'000'000);
}

TEST_P(Memory, LeavingElementsOutTakesNoCopy) {
  const XTensor x = Ones({2000, 500}, device());
  const ReduceOptions options{.mask = Greater(x, 0), .skip_nan = true};
  EXPECT_LT(PeakOf([&] { ReduceStd(x, 0, options); }),
            PeakOf([&] { ReduceStd(x, 0); }) + x.size() / 2);
  EXPECT_LT(PeakOf([&] { ReduceMedian(x, 1, options); }), x.size() / 2);
}

}  // namespace
}  // namespace sheaf::test
