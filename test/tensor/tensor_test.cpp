#include "support/testing.h"

namespace sheaf::test {
namespace {

TEST(Shapes, RefuseWhatCannotExist) {
  constexpr int64_t kLong = int64_t{1} << 32;
  EXPECT_REFUSED(Shape({kLong, kLong}), "the size of [4294967296, 4294967296] overflows");
  EXPECT_REFUSED(Shape({0, kLong, kLong}), "overflows");
  EXPECT_REFUSED(Shape({2, -1}), "negative length -1");
  EXPECT_REFUSED(Shape(std::vector<int64_t>(9, 1)), "9 dimensions");
  EXPECT_REFUSED(Shape({2})[1], "dimension 1 is out of range");
}

TEST(Devices, RefuseWhatIsNotThere) {
  EXPECT_REFUSED(Device::Cuda(CudaDeviceCount()), "no GPU");
  EXPECT_REFUSED(SetThreadCount(0), "0 is not between 1 and");
}

SHEAF_ON_BOTH_DEVICES(Tensor);

TEST_P(Tensor, HoldsEachType) {
  EXPECT_EQ(Vector<double>({0.1}).Item<double>(), 0.1);
  EXPECT_EQ(Full({}, INT64_MIN + 1, device(), DataType::Int64).Item<int64_t>(), INT64_MIN + 1);
  EXPECT_EQ(Vector<bool>({true, false}).ToVector<bool>(), std::vector<bool>({true, false}));
  EXPECT_THAT(Range(3, device(), DataType::Int32), Holds({0, 1, 2}));
  EXPECT_THAT(Zeros({0, 2}, device()), Holds({}));
}

TEST_P(Tensor, RefusesMisreading) {
  EXPECT_REFUSED(FromVector<float>({1, 2, 3}, {2, 2}, device()),
                 "3 values do not fill shape [2, 2]");
  EXPECT_REFUSED(Vector({1, 2}).Item<float>(), "shape [2] does not hold exactly one");
  EXPECT_REFUSED(Vector({1}).ToVector<double>(), "asked for Float64 from a tensor of Float32");
  EXPECT_REFUSED(Range(2, device()).set_requires_grad(true), "not Int64");
  EXPECT_REFUSED(XTensor().shape(), "undefined");
}

TEST_P(Tensor, AnAllocationTooLargeLeavesTheDeviceUsable) {
  EXPECT_REFUSED(Zeros({int64_t{1} << 48}, device()), "asked for 1125899906842624 bytes");
  EXPECT_THAT(Vector({1}) + 1, Holds({2}));
}

TEST_P(Tensor, FreedMemoryIsCachedWithinALimit) {
  const int64_t limit = MemoryUsageOf(device()).cache_limit;
  SetCacheLimit(device(), 10000);
  EmptyCache(device());
  ResetPeakMemory(device());
  const MemoryUsage before = MemoryUsageOf(device());
  for (int i = 0; i < 5; ++i) Zeros({1000}, device());
  EXPECT_EQ(MemoryUsageOf(device()).system_allocations, before.system_allocations + 1);
  EXPECT_EQ(MemoryUsageOf(device()).peak, before.in_use + 4096);
  EXPECT_EQ(MemoryUsageOf(device()).cached, 4096);
  for (int64_t size = 100; size < 5000; size += 100) Zeros({size}, device());
  EXPECT_LE(MemoryUsageOf(device()).cached, 10000);
  EmptyCache(device());
  EXPECT_EQ(MemoryUsageOf(device()).cached, 0);
  EXPECT_EQ(MemoryUsageOf(device()).in_use, before.in_use);
  SetCacheLimit(device(), limit);
}

}  // namespace
}  // namespace sheaf::test
