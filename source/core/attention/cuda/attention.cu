// Each pass goes to tiles.cuh if the GPU has tensor cores for it and the heads are up to 128 wide,
// and then or otherwise to plain.cuh. No pass has atomics, so the bits are the same every time.
#include <numbers>

#include "sheaf/core/attention/cuda/plain.cuh"
#include "sheaf/core/attention/cuda/tiles.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

using Policy = AttentionPolicy;

int AttributeOf(const Stream& stream, cudaDeviceAttr attribute) {
  int value = 0;
  Check(cudaDeviceGetAttribute(&value, attribute, stream.device().index()), "asking about a GPU");
  return value;
}

/// A warp for each of so many, while there are blocks.
int64_t PlainBlocksFor(int64_t count) {
  return Least(CeilDiv(count, Policy::kPlainThreads / kWarp), Policy::kPlainBlocks);
}

/// False if this GPU cannot.
template <AttentionPass kPass, int kWidth, class T>
bool RunTiles(const Stream& stream, AttentionJob<T> job, const Layout& own, const Layout& other) {
  using Kind = Tiles<kPass, T, kWidth>;
  const auto kernel = AttendInTiles<kPass, T, kWidth>;
  cudaFuncAttributes built;
  Check(cudaFuncGetAttributes(&built, kernel), "asking about a kernel");
  if (built.ptxVersion < 80) return false;
  const size_t most_bytes = AttributeOf(stream, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  int warps = own.rows >= own.bags * Policy::kLongBag ? Policy::kMostWarps : Policy::kWarps;
  while (warps > 0 && Kind::SharedBytesFor(warps) > most_bytes) warps /= 2;
  if (warps == 0) return false;
  Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             Least(most_bytes, Kind::SharedBytesFor(Policy::kMostWarps))),
        "granting shared memory");

  const int64_t per_head = CeilDiv(own.rows, warps * 16);
  job.shares = Greatest<int64_t>(1, Least(Policy::kBusyBlocks / (per_head * job.heads),
                                          other.rows / per_head / Policy::kFewestShared));
  const int64_t places = own.rows * job.heads, shared = job.shares > 1 ? job.shares * places : 0;
  const Scratch<float> partial(stream.device(), shared * (job.widths[0] + job.widths[1]));
  const Scratch<SoftmaxState<float>> states(stream.device(), shared);
  job.partial[0] = partial.data();
  job.partial[1] = partial.data() + shared * job.widths[0];
  AttentionJob<T> of_blocks = job;
  if (job.shares > 1) of_blocks.states = states.data();
  Clear(stream, job.is_spoilt, 1);
  Queue(stream, kernel, per_head * job.heads * job.shares,
        {warps * kWarp, Kind::SharedBytesFor(warps)}, of_blocks, static_cast<int>(per_head));
  for (int sum = 0; job.shares > 1 && sum < 2; ++sum) {
    if (Makes(kPass, sum))
      Loop(stream, places * job.widths[sum],
           JoinShares<T>{job, sum, Kind::kForward ? states.data() : nullptr});
  }
  return true;
}

template <AttentionPass kPass, class T>
void RunPass(const Stream& stream, const AttentionKernel& kernel,
             const Query<Widened<T>>* queries) {
  using Sum = Widened<T>;
  constexpr bool kOfKeys = kPass == AttentionPass::Keys;
  const Layout& own = kOfKeys ? kernel.key_bags : kernel.query_bags;
  const Layout& other = kOfKeys ? kernel.query_bags : kernel.key_bags;
  const Scratch<Reach> reach(stream.device(), own.rows);
  const Scratch<int> is_spoilt(stream.device(), 1);
  Loop(stream, own.rows, FindReach{own, other, kernel.causal, kOfKeys, reach.data()});
  const auto in = [](const void* data) { return static_cast<const T*>(data); };
  AttentionJob<T> job{{in(kernel.queries), in(kernel.grad)},
                      {in(kernel.keys), in(kernel.values)},
                      {static_cast<T*>(kOfKeys ? kernel.key_grad : kernel.query_grad),
                       static_cast<T*>(kOfKeys ? kernel.value_grad : kernel.out)},
                      {static_cast<int>(kernel.width), static_cast<int>(kernel.value_width)},
                      static_cast<int>(own.rows),
                      static_cast<int>(kernel.heads),
                      static_cast<Sum>(kernel.scale),
                      static_cast<Sum>(kernel.scale * std::numbers::log2e),
                      reach.data(),
                      static_cast<SoftmaxState<Sum>*>(kernel.states),
                      queries,
                      is_spoilt.data()};
  if (kOfKeys) std::swap(job.own, job.other);
  bool is_tiled = false;
  if constexpr (sizeof(T) < sizeof(double)) {
    const int64_t width = Greatest(kernel.width, kernel.value_width);
    is_tiled = width <= 32   ? RunTiles<kPass, 32>(stream, job, own, other)
               : width <= 64 ? RunTiles<kPass, 64>(stream, job, own, other)
                             : width <= 128 && RunTiles<kPass, 128>(stream, job, own, other);
  }
  if (!is_tiled) job.is_spoilt = nullptr;
  Queue(stream, AttendPlainly<kPass, T>, PlainBlocksFor(own.rows * kernel.heads),
        Policy::kPlainThreads, job);
}

template <class T>
void AttendAs(const Stream& stream, const AttentionKernel& kernel) {
  using Sum = Widened<T>;
  if (kernel.grad == nullptr) return RunPass<AttentionPass::Forward, T>(stream, kernel, nullptr);
  const int64_t count = kernel.query_bags.rows * kernel.heads;
  const Scratch<Query<Sum>> queries(stream.device(), count);
  Queue(stream, DescribeQueries<T>, PlainBlocksFor(count), Policy::kPlainThreads, count,
        static_cast<int>(kernel.value_width), static_cast<const T*>(kernel.out),
        static_cast<const T*>(kernel.grad), static_cast<const SoftmaxState<Sum>*>(kernel.states),
        queries.data());
  RunPass<AttentionPass::Queries, T>(stream, kernel, queries.data());
  RunPass<AttentionPass::Keys, T>(stream, kernel, queries.data());
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const AttentionKernel& kernel) {
  const cuda::Stream stream(device);
  VisitAmong<float, double, Float16, BFloat16>(
      kernel.dtype, [&]<class T>(T) { cuda::AttendAs<T>(stream, kernel); });
}

}  // namespace sheaf::detail
