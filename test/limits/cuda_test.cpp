// GPUs unlike the usual one: two of them, or one without memory pools.
#include <dlfcn.h>

#include "support/testing.h"

#ifdef SHEAF_WRAPS_CUDA
// The linker sends the library's calls of these two here, so that a GPU can deny having pools.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
namespace {
bool denies_pools = false;
}  // namespace

extern "C" {
int __real_cudaDeviceGetAttribute(int* value, int attribute, int device);
int __real_cudaMemPoolCreate(void* pool, const void* properties);

int __wrap_cudaDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kMemoryPoolsSupported = 115;
  const int status = __real_cudaDeviceGetAttribute(value, attribute, device);
  if (denies_pools && attribute == kMemoryPoolsSupported) *value = 0;
  return status;
}

int __wrap_cudaMemPoolCreate(void* pool, const void* properties) {
  constexpr int kNotSupported = 801;
  return denies_pools ? kNotSupported : __real_cudaMemPoolCreate(pool, properties);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace sheaf::test {
namespace {

/// Death tests run in a fresh process, which has not used a GPU yet.
class Gpus : public DeviceTest {
 protected:
  Gpus() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  void SetUp() override { Choose(true); }
};

bool IsInUse(int gpu) {
  const auto get_state = reinterpret_cast<int (*)(int, unsigned*, int*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  return get_state(gpu, &flags, &active) == 0 && active != 0;
}

/// Allocates, computes and frees in each of the ways that reach the runtime.
bool WorksOn(Device gpu) {
  const XTensor x = To(Pinned({1100, 1100}, gpu), gpu) + 1;
  const bool is_right = ReduceMin(MatrixMul(x, x)).Item<float>() == 1100;
  Wrap(x.data(), {1}, gpu, x.dtype(), std::make_shared<int>());
  EmptyCache(gpu);
  return is_right;
}

TEST_F(Gpus, WorkWithoutMemoryPools) {
#ifdef SHEAF_WRAPS_CUDA
  const auto run = [] {
    denies_pools = true;
    std::exit(WorksOn(Device::Cuda()) && IsInUse(0) ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
#else
  GTEST_SKIP() << "it needs the static library";
#endif
}

TEST_F(Gpus, CopyToEachOther) {
  if (CudaDeviceCount() < 2) GTEST_SKIP() << "it needs two GPUs";
  const XTensor x = Leaf({1, 2});
  const XTensor y = To(x * 2, Device::Cuda(1));
  EXPECT_THAT(y, Holds({2, 4}));
  Backward(ReduceSum(y * y));
  EXPECT_THAT(x.grad(), Holds({8, 16}));
}

TEST_F(Gpus, AreUntouchedUntilTheyAreUsed) {
  if (CudaDeviceCount() < 2) GTEST_SKIP() << "it needs two GPUs";
  EXPECT_EXIT(std::exit(WorksOn(Device::Cuda(1)) && IsInUse(1) && !IsInUse(0) ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace sheaf::test
