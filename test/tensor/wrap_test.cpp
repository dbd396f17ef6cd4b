// Wrapped memory is the user's, and can hold what Sheaf itself never writes.
#include <array>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Wrapping);

TEST(WrappingNumbers, AsAnotherTypeIsRefused) {
  std::array<double, 2> doubles = {1, 2};
  std::array<int32_t, 2> integers = {1, 2};
  std::array<uint16_t, 2> halves = {0x3c00, 0x4000};
  const Device cpu = Device::Cpu();
  EXPECT_REFUSED(Wrap(doubles.data(), {2}, cpu, DataType::Float32), "64-bit floats, not Float32");
  EXPECT_REFUSED(Wrap(doubles.data(), {2}, cpu, DataType::Int64), "64-bit floats, not Int64");
  EXPECT_REFUSED(Wrap(integers.data(), {2}, cpu, DataType::Float32), "integers, not Float32");
  EXPECT_REFUSED(Wrap(integers.data(), {2}, cpu, DataType::Bool), "32-bit integers, not Bool");
  EXPECT_THAT(Wrap(doubles.data(), {2}, cpu, DataType::Float64), Holds({1, 2}));
  EXPECT_THAT(Wrap(halves.data(), {2}, cpu, DataType::Float16), Holds({1, 2}));
}

TEST_P(Wrapping, AnyByteButZeroIsTrue) {
  Generator generator(1);
  for (const Shape& shape : {Shape{2, 1}, Shape{300, 1}, Shape{70, 3}, Shape{9, 48}}) {
    std::vector<uint8_t> bytes(shape.size());
    for (uint8_t& byte : bytes) byte = generator() % 3 == 0 ? 0 : 1 + generator() % 255;
    bytes[1] = 255;
    const XTensor foreign = To(Wrap(bytes.data(), shape, Device::Cpu(), DataType::Bool), device());
    const XTensor clean =
        FromVector(std::vector<bool>(bytes.begin(), bytes.end()), shape, device());
    const XTensor x = Normal(shape, generator, device()).set_requires_grad(true);
    const Segments bags = KeySplit(Mod(Range(shape[0], device()) * 7, 5), 5);
    const auto results = [&](const XTensor& flags) {
      std::vector<XTensor> all = {
          Cast(flags, DataType::Float32), NonZero(flags),      LogicalNot(flags),
          LogicalAnd(flags, clean),       Equal(flags, clean), Where(flags, x, 0)};
      const auto add = [&](const auto& over) {
        const XTensor masked = ReduceMean(x, over, {.empty = 0, .mask = flags});
        all.insert(
            all.end(),
            {ReduceSum(flags, over), ReduceProduct(flags, over), ReduceMax(flags, over),
             ReduceMin(flags, over), ArgMax(flags, over), ArgMin(flags, over),
             CumulativeSum(flags, over), ReduceMode(flags, over).counts, Sort(flags, over).indices,
             TopK(flags, 2, over).indices, masked, Gradients(ReduceSum(masked), {x})[0],
             Softmax(x, over, {.mask = flags}), ReduceMedian(x, over, {.mask = flags}),
             ReduceMode(x, over, {.mask = flags}).values,
             TopK(x, 2, over, {.mask = flags}).indices});
      };
      add(0);
      add(1);
      add(bags);
      return all;
    };
    OnEachTarget([&] {
      const std::vector<XTensor> found = results(foreign);
      const std::vector<XTensor> wanted = results(clean);
      for (size_t i = 0; i < found.size(); ++i)
        EXPECT_THAT(found[i], Holds(ValuesOf(wanted[i]))) << shape << ", result " << i;
    });
    EXPECT_EQ(static_cast<int>(sheaf::Slice(Reshape(foreign, {-1}), 1, 2).Item<bool>()), 1);
    const TemporaryFolder folder;
    SaveNpy(folder / "foreign.npy", foreign);
    SaveNpy(folder / "clean.npy", clean);
    EXPECT_EQ(BytesIn(folder / "foreign.npy"), BytesIn(folder / "clean.npy"));
  }
}

}  // namespace
}  // namespace sheaf::test
