// A caller's own streams, allocator and CUDA graphs.
#include <thread>

#include "support/testing.h"

#ifdef SHEAF_HAS_CUDA_RUNTIME
#include <cuda_runtime_api.h>
#endif

namespace sheaf::test {
namespace {

TEST(NoStreams, OnTheCpu) {
  EXPECT_REFUSED(const OnStream on(Device::Cpu(), nullptr), "no streams");
}

#ifdef SHEAF_HAS_CUDA_RUNTIME

/// It does not wait for the default stream, nor that for it.
struct OwnStream {
  OwnStream() { EXPECT_EQ(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), cudaSuccess); }
  ~OwnStream() { cudaStreamDestroy(handle); }

  /// Holds up the work that follows, so that whoever fails to wait for it reads too early.
  void Stall() const {
    cudaLaunchHostFunc(
        handle, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }, nullptr);
  }

  cudaStream_t handle = nullptr;
};

struct Graph {
  Graph(const OwnStream& stream, const std::function<void()>& body) {
    EXPECT_EQ(cudaStreamBeginCapture(stream.handle, cudaStreamCaptureModeGlobal), cudaSuccess);
    EXPECT_NO_THROW(body());
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream.handle, &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiate(&runnable, graph), cudaSuccess);
    cudaGraphDestroy(graph);
  }
  ~Graph() { cudaGraphExecDestroy(runnable); }

  cudaGraphExec_t runnable = nullptr;
};

using Streams = OnGpu;

TEST_F(Streams, TakeTheWorkAndPassTensorsOnOnCuda) {
  const XTensor x = Full({1000}, 2, device());
  ValuesOf(x * 3 + 1);  // Loading a kernel can wait for the GPU.
  XTensor y;
  {
    const OwnStream stream;
    const OnStream on(device(), stream.handle);
    stream.Stall();
    y = x * 5;
    EXPECT_EQ(cudaStreamQuery(stream.handle), cudaErrorNotReady);
  }
  x += 100;
  const OwnStream other;
  const OnStream on(device(), other.handle);
  EXPECT_THAT(ReduceSum(y + x), Holds({112000}));
}

TEST_F(Streams, KeepWhatIsDroppedUntilTheyHaveReadItOnCuda) {
  XTensor x = Full({1000}, 2, device());
  ValuesOf(x * 3);
  const OwnStream stream;
  XTensor y;
  {
    const OnStream on(device(), stream.handle);
    stream.Stall();
    y = x * 5;
  }
  x = {};
  const XTensor in_its_place = Zeros({1000}, device());
  EXPECT_THAT(ReduceSum(y), Holds({10000}));
}

TEST_F(Streams, AreWaitedForWhenNoTensorIsLeftOnCuda) {
  const XTensor memory = Ones({1000}, device());
  const auto double_it = [&, data = memory.data<float>()] {
    const XTensor wrapped = Wrap(data, {1000}, device());
    wrapped *= 2;
  };
  double_it();
  Synchronize(device());
  const OwnStream stream, later;
  {
    const OnStream on(device(), stream.handle);
    stream.Stall();
    double_it();
  }
  const OnStream on(device(), later.handle);
  Synchronize(device());
  EXPECT_EQ(cudaStreamQuery(stream.handle), cudaSuccess);
  EXPECT_THAT(ReduceSum(memory), Holds({4000}));
}

TEST_F(Streams, TakeMemoryFromTheCallersAllocatorOnCuda) {
  const OwnStream stream;
  int64_t live = 0;
  const Allocator allocator = [&](int64_t bytes) {
    void* block = nullptr;
    if (bytes > 1 << 30 || cudaMallocAsync(&block, bytes, stream.handle) != cudaSuccess)
      return std::shared_ptr<void>();
    ++live;
    return std::shared_ptr<void>(
        block, [&](void* memory) { --live, cudaFreeAsync(memory, stream.handle); });
  };
  const int64_t before = MemoryUsageOf(device()).system_allocations;
  XTensor sums;
  {
    const OnStream on(device(), stream.handle, allocator);
    const XTensor x = MatrixMul(Ones({3, 600}, device()), Ones({600, 700}, device()));
    sums = ReduceMax(ReduceSum(x, KeySplit(Vector<int32_t>({1, 0, 1}), 2)), 1);
    EXPECT_REFUSED(Zeros({1 << 29}, device()), "asked the allocator");
  }
  EXPECT_EQ(live, 1);
  EXPECT_EQ(MemoryUsageOf(device()).system_allocations, before);
  EXPECT_EQ(sums.ToVector<float>(), std::vector<float>({600, 1200}));
  sums = {};
  EXPECT_EQ(live, 0);
}

TEST_F(Streams, OfTwoThreadsShareOneSegmentsOnCuda) {
  Generator generator(1);
  const XTensor keys = Cast(Uniform({60000}, generator, device()) * 99, DataType::Int64);
  const XTensor x = Normal({60000, 8}, generator, device());
  const auto work = [&](const Segments& bags) {
    const XTensor input = Detach(x).set_requires_grad(true);
    Backward(ReduceSum(ReduceMedian(Softmax(input, bags), bags, {.empty = 0})));
    return ValuesOf(input.grad());
  };
  const std::vector<double> wanted = work(KeySplit(keys, 100));
  for (int round = 0; round < 4; ++round) {
    const Segments bags = KeySplit(keys, 100);
    const auto on_a_stream = [&](bool is_stalled) {
      const OwnStream stream;
      const OnStream on(device(), stream.handle);
      // One makes the tables, late, and the other finds them.
      is_stalled ? stream.Stall()
                 : std::this_thread::sleep_for(std::chrono::milliseconds(3 * round));
      EXPECT_EQ(work(bags), wanted);
    };
    const std::jthread first(on_a_stream, true);
    const std::jthread second(on_a_stream, false);
  }
}

TEST_F(Streams, ReplayAGraphOnNewKeysAndOffsetsOnCuda) {
  Generator generator(1);
  for (const auto& [rows, width] :
       {std::pair<int64_t, int64_t>(500, 16), {70000, 1}, {70000, 20}}) {
    constexpr int64_t kBags = 300;
    const auto draw = [&, count = rows](double skew) {
      return Cast(Power(Uniform({count}, generator, device()), skew) * (kBags - 1),
                  DataType::Int64);
    };
    const XTensor keys = draw(1);
    const XTensor offsets = Zeros({kBags + 1}, device(), DataType::Int64);
    const XTensor x = Normal({rows, width}, generator, device()).set_requires_grad(true);
    const XTensor weight = Normal({width, 4000}, generator, device());
    const Segments halves = Segments::FromLengths(Vector<int64_t>({100, kBags - 100}));
    const auto step = [&] {
      const DeferChecks defer;
      x.ClearGrad();
      const Segments by_keys = KeySplit(keys, kBags);
      const Segments by_offsets = Segments::FromOffsets(offsets, x.dim(0));
      const XTensor pooled =
          ReduceSum(Softmax(x, by_offsets) * x, by_keys) +
          ReduceMedian(x, by_offsets, {.empty = 0}) +
          ReduceMax(x, Segments::FromEdges(keys, keys, x.dim(0), kBags), {.empty = 0});
      const XTensor y = ReduceSum(MatrixMul(pooled, weight), halves);
      Backward(ReduceSum(y));
      return Concatenate({Reshape(Detach(y), {-1}), Reshape(x.grad(), {-1})});
    };
    const OwnStream stream;
    const OnStream on(device(), stream.handle);
    XTensor result;
    const Graph graph(stream, [&] { result = step(); });
    for (const double skew : {1, 9, 2}) {
      Assign(keys, draw(skew));
      const XTensor lengths =
          ReduceSum(Ones({rows}, device(), DataType::Int32), KeySplit(draw(skew), kBags));
      Assign(Slice(offsets, 1, kBags + 1), CumulativeSum(lengths));
      const std::vector<double> wanted = ValuesOf(step());
      ASSERT_EQ(cudaGraphLaunch(graph.runnable, stream.handle), cudaSuccess);
      ASSERT_EQ(ValuesOf(result), wanted) << rows << " rows, skew " << skew;
    }
    Assign(Slice(keys, 0, 1), Vector<int64_t>({kBags}));
    ASSERT_EQ(cudaGraphLaunch(graph.runnable, stream.handle), cudaSuccess);
    EXPECT_REFUSED(Synchronize(device()), "KeySplit: key 300 at position 0");
  }
}

TEST_F(Streams, AGraphKeepsItsMemoryAsLongAsItLivesOnCuda) {
  const OwnStream stream;
  const int64_t before = MemoryUsageOf(device()).in_use;
  {
    XTensor x = Full({1 << 20}, 2, device());
    XTensor y;
    const Graph graph(stream, [&] {
      const OnStream on(device(), stream.handle);
      y = ReduceSum(x * 3);
    });
    x = {};
    EmptyCache(device());
    const std::vector<XTensor> others = {Zeros({1 << 20}, device()), Zeros({1 << 20}, device())};
    Synchronize(device());
    const OnStream on(device(), stream.handle);
    ASSERT_EQ(cudaGraphLaunch(graph.runnable, stream.handle), cudaSuccess);
    EXPECT_THAT(y, Holds({6 << 20}));
    EXPECT_THAT(ReduceMax(others[0] + others[1]), Holds({0}));
  }
  // The driver says in its own time that a graph is gone.
  for (int i = 0; i < 200 && MemoryUsageOf(device()).in_use > before; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_LE(MemoryUsageOf(device()).in_use, before);
}

TEST_F(Streams, RefuseToCaptureWhatWouldGoStaleOnCuda) {
  Generator generator(1);
  const XTensor x = Leaf({1, 2});
  const XTensor keys = Vector<int32_t>({1, 0});
  nn::Adam adam({x});
  std::optional<Segments> bags;
  const OwnStream stream;
  const OnStream on(device(), stream.handle);
  const Graph graph(stream, [&] {
    Backward(ReduceSum(x));
    EXPECT_REFUSED(adam.Step(), "a replay cannot count steps");
    EXPECT_REFUSED(Dropout(x, 0.5, generator), "a replay cannot draw");
    EXPECT_REFUSED(Vector({1}), "a replay cannot read the host");
    EXPECT_REFUSED(ValuesOf(x), "a replay cannot wait");
    EXPECT_REFUSED(KeySplit(keys, 2), "DeferChecks");
    const DeferChecks defer;
    bags = KeySplit(keys, 2);
  });
  EXPECT_REFUSED(ReduceSum(x, *bags), "only graphs can use it");
}

#endif

}  // namespace
}  // namespace sheaf::test
