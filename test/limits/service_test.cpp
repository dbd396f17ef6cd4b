// What a long-running program relies on: threads, running out of memory, and shutting down.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>

#include "support/testing.h"

namespace sheaf::test {
namespace {

constexpr int kThreads = 4;

struct Net : nn::Module {
  explicit Net(Generator generator)
      : encode(RegisterModule("encode", nn::Sequential({nn::Linear(8, 32, generator), Gelu,
                                                        nn::Dropout(0.1, generator)}))),
        pool(RegisterModule("pool",
                            nn::ConcatenatedPooling({nn::AttentionPooling(32, generator),
                                                     nn::QuantilePooling(), nn::TopKPooling(2)}))),
        head(RegisterModule("head", nn::Linear(96, 1, generator))) {}

  XTensor operator()(const XTensor& x, const Segments& bags) const {
    return head(pool(encode(x), bags));
  }

  nn::Sequential encode;
  nn::Pooling pool;
  nn::Linear head;
};

using Values = std::vector<float>;

/// Expects `work(i)` to give the same on threads that start together as it does afterwards alone.
void ExpectSameSideBySide(const std::function<Values(int)>& work) {
  std::promise<void> start;
  const std::shared_future<void> started = start.get_future();
  std::vector<std::future<Values>> results(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    results[i] = std::async(std::launch::async, [&work, started, i] {
      started.wait();
      return work(i);
    });
  }
  start.set_value();
  for (const auto& result : results) result.wait();
  for (int i = 0; i < kThreads; ++i) EXPECT_EQ(results[i].get(), work(i)) << i;
}

SHEAF_ON_BOTH_DEVICES(Threads);

TEST_P(Threads, TrainSeparateModelsOnSharedData) {
  Generator generator(1);
  const XTensor x = Normal({600, 8}, generator, device());
  const XTensor y = Normal({7, 1}, generator, device());
  const Segments bags = KeySplit(Cast(Uniform({600}, generator, device()) * 7, DataType::Int32), 7);
  ExpectSameSideBySide([&](int seed) {
    const Net net{Generator(seed)};
    net.MoveTo(device());
    nn::AdamW optimizer(net.parameters());
    for (int step = 0; step < 10; ++step) {
      Backward(nn::MeanSquaredError(net(x, bags), y));
      optimizer.Step();
      optimizer.ClearGrad();
      if (step == seed) EmptyCache(device());
    }
    return net(x, bags).ToVector<float>();
  });
}

TEST_P(Threads, InferWithOneSharedModel) {
  const Net net{Generator(1)};
  net.MoveTo(device());
  net.set_training(false);
  const Segments bags = Segments::FromLengths({3, 0, 400, 17});
  ExpectSameSideBySide([&](int seed) {
    const NoGrad no_grad;
    Generator generator(seed);
    std::vector<XTensor> answers(20);
    for (XTensor& answer : answers) answer = net(Normal({420, 8}, generator, device()), bags);
    return Concatenate(answers).ToVector<float>();
  });
}

/// Whether `work` returns true in a child of this process, without hanging.
bool HoldsInAChild(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(work() ? 0 : 1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(Fork, AChildGoesOnUsingThreads) {
  const int threads = ThreadCount();
  SetThreadCount(3);
  const XTensor x = Ones({1024, 1024});
  const auto works = [&] {
    return ReduceSum(x).Item<float>() == 1 << 20 &&
           ReduceMax(MatrixMul(Slice(x, 0, 300), x)).Item<float>() == 1024;
  };
  EXPECT_TRUE(works());
  EXPECT_TRUE(HoldsInAChild([&] { return works() && HoldsInAChild(works); }));
  EXPECT_TRUE(works());
  SetThreadCount(threads);
}

TEST(Fork, AChildFindsNoLockHeld) {
  if (IsSet("SHEAF_TEST_UNCACHED")) GTEST_SKIP() << "a sanitizer's allocator has locks of its own";
  const Segments bags = Segments::FromLengths({1, 2});
  const auto works = [&] { return ReduceSum(Ones({3}), bags).ToVector<float>()[1] == 2; };
  std::atomic<bool> done = false;
  const auto busy = std::async(std::launch::async, [&] {
    while (!done) works();
  });
  int children = 0;
  while (children < 100 && HoldsInAChild(works)) ++children;
  done = true;
  busy.wait();
  EXPECT_EQ(children, 100);
}

/// Its death tests run in a fresh process, which has no other threads and no GPU context yet.
class Process : public OnBothDevices {
 protected:
  Process() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

SHEAF_INSTANTIATE(Process);

TEST_P(Process, TensorsInStaticStorageOutliveMain) {
  const auto run = [&] {
    // Made before Sheaf's own statics and the CUDA runtime's, so destroyed after them.
    static std::vector<XTensor> tensors;
    static std::optional<Segments> bags;
    bags = Segments::FromLengths({3, 1});
    const XTensor leaf = Ones({4, 4}, device()).set_requires_grad(true);
    tensors = {ReduceMedian(MatrixMul(leaf, leaf), *bags), Pinned({8}, device())};
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "^$");
}

TEST_P(Process, OutOfMemoryEmptiesTheCacheBeforeItThrows) {
  if (IsSet("SHEAF_TEST_UNCACHED") || (device().is_cuda() && !IsSet("SHEAF_TEST_HUGE")))
    GTEST_SKIP() << "it needs the cache, and to fill a GPU, SHEAF_TEST_HUGE=1";
  const int64_t block = device().is_cuda() ? 1 << 28 : 1 << 22;
  const auto run = [&] {
    SetThreadCount(1);
    SetCacheLimit(device(), INT64_MAX);
    if (!device().is_cuda()) {
      rlim_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlimit limit = {pages * getpagesize() + 64 * block, RLIM_INFINITY};
      setrlimit(RLIMIT_AS, &limit);
    }
    std::vector<XTensor> held;
    std::cerr << ErrorOf([&] {
      while (true) held.push_back(Zeros({block}, device()));
    });
    const int64_t blocks = std::ssize(held);
    held.clear();
    // The cache now holds all the memory, in blocks of the wrong size.
    const bool was_cached = MemoryUsageOf(device()).cached >= 4 * block * blocks;
    const bool works = ReduceMin(Ones({block * (blocks / 2)}, device())).Item<float>() == 1;
    std::exit(was_cached && works ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0),
              "asked for " + std::to_string(4 * block) + " bytes");
}

}  // namespace
}  // namespace sheaf::test
