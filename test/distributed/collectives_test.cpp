#include <mpi.h>

#include "distributed/ranks.h"

namespace sheaf::test {
namespace {

using Collectives = OnRanks;
SHEAF_INSTANTIATE(Collectives);

TEST(World, StartsMpiOnlyUnderALauncher) {
  const Group group = Group::World();
  const char* launched = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (launched == nullptr) launched = std::getenv("PMI_SIZE");
  int is_started = 0;
  MPI_Initialized(&is_started);
  EXPECT_EQ(is_started != 0, launched != nullptr);
  EXPECT_EQ(std::to_string(group.size()), launched != nullptr ? launched : "1");
  EXPECT_EQ(group.local_size(), group.size());
  EXPECT_EQ(group.local_rank(), group.rank());
  if (CudaDeviceCount() == 0) {
    EXPECT_REFUSED(group.gpu(), "no GPU is available");
  } else {
    EXPECT_EQ(group.gpu().index(), group.rank() % CudaDeviceCount());
  }
}

TEST_P(Collectives, AllReduceJoinsTheRanksElements) {
  const XTensor x = Vector({1, 10, -1}) * (rank + 1);
  const double n = size, sum = n * (n + 1) / 2;
  EXPECT_THAT(AllReduce(x, group), Holds({sum, 10 * sum, -sum}));
  EXPECT_THAT(AllReduce(x, Reduction::Mean, group), Holds({sum / n, 10 * sum / n, -sum / n}));
  EXPECT_THAT(AllReduce(x, Reduction::Max, group), Holds({n, 10 * n, -1}));
  EXPECT_THAT(AllReduce(x, Reduction::Min, group), Holds({1, 10, -n}));
  EXPECT_THAT(AllReduce(x, Reduction::Median, group), Holds({sum / n, 10 * sum / n, -sum / n}));
  EXPECT_EQ(AllReduce(Full({}, true, device(), DataType::Bool), group).Item<int64_t>(), size);
  EXPECT_THAT(AllReduce(Cast(x, DataType::BFloat16), group), Holds({sum, 10 * sum, -sum}));
  EXPECT_EQ(AllReduce(Zeros({0, 2}, device()), group).shape(), (Shape{0, 2}));
}

TEST_P(Collectives, SumsAreInTheOrderOfTheRanks) {
  constexpr int64_t kCount = 1001;
  std::vector<double> wanted(kCount);
  XTensor own;
  for (int r = 0; r < size; ++r) {
    Generator generator(r);
    const XTensor x = Exp(Normal({kCount}, generator, Device::Cpu(), DataType::Float64) * 9);
    std::ranges::transform(wanted, ValuesOf(x), wanted.begin(), std::plus());
    if (r == rank) own = To(x, device());
  }
  EXPECT_THAT(AllReduce(own, group), Holds(wanted));
}

TEST_P(Collectives, ASumThatFitsIsRight) {
  if (size != 3) GTEST_SKIP() << "this needs three ranks";
  EXPECT_THAT(AllReduce(Vector({is_last ? -3e38F : 3e38F}), group), Holds({3e38}));
  EXPECT_THAT(AllReduce(Vector<double>({is_last ? -1e308 : 1e308}), group), Holds({1e308}));
}

TEST_P(Collectives, AllGatherPutsRowsEndToEnd) {
  std::vector<double> wanted;
  for (int r = 0; r < size; ++r) wanted.insert(wanted.end(), size_t{2} * r, r);
  const XTensor all = AllGather(Full({rank, 2}, rank, device()), group);
  EXPECT_EQ(all.shape(), (Shape{size * (size - 1) / 2, 2}));
  EXPECT_THAT(all, Holds(wanted));
  ExpectClose(AllGather(Full({}, rank, device(), DataType::Int64), group), Range(size), 0);
}

TEST_P(Collectives, BroadcastCopiesTheRoots) {
  const XTensor x = Full({2}, rank, device());
  EXPECT_THAT(Broadcast(x, group), Holds({0, 0}));
  EXPECT_THAT(Broadcast(x, group, {.root = size - 1}), Holds({size - 1.0, size - 1.0}));
  EXPECT_THAT(x, Holds({1.0 * rank, 1.0 * rank}));
  EXPECT_REFUSED((void)Broadcast(x, group, {.root = size}), "is not one of");
}

TEST_P(Collectives, TensorsOfSeveralMessagesArriveWhole) {
  constexpr int64_t kCount = 9'000'001;
  const XTensor numbers = Range(kCount, device());
  const auto same = [](const XTensor& a, const XTensor& b) {
    return ReduceMin(Equal(a, b)).Item<bool>();
  };
  EXPECT_TRUE(same(AllReduce(numbers, group), numbers * size));
  EXPECT_TRUE(same(Broadcast(numbers + rank, group), numbers));
  const XTensor own = Slice(numbers, kCount * rank / size, kCount * (rank + 1) / size);
  EXPECT_TRUE(same(AllGather(own, group), numbers));
}

TEST_P(Collectives, GradientsAreOfTheSumOfTheRanksRoots) {
  const XTensor x = Vector({2}).set_requires_grad(true);
  const auto gradient = [&](const XTensor& y) {
    return Gradients(ReduceSum(y) * (rank + 1), {x})[0];
  };
  const double all = size * (size + 1) / 2.0;
  EXPECT_THAT(gradient(AllReduce(x, group)), Holds({all}));
  EXPECT_THAT(gradient(AllReduce(x, Reduction::Max, group)), Holds({rank == 0 ? all : 0}));
  EXPECT_THAT(gradient(Broadcast(x, group, {.root = size - 1})), Holds({is_last ? all : 0}));
  EXPECT_THAT(gradient(AllGather(x, group) * Range(size, device(), DataType::Float32)),
              Holds({all * rank}));

  const XTensor cubes = ReduceSum(Power(AllGather(x, group), 3) + Power(Broadcast(x, group), 3));
  const XTensor first = Gradients(cubes, {x}, {.create_graph = true})[0];
  EXPECT_THAT(Gradients(ReduceSum(first), {x})[0],
              Holds({12.0 * size * (rank == 0 ? size + 1 : 1)}, 1e-6));
}

TEST_P(Collectives, RanksThatDisagreeAreNamedAndCanGoOn) {
  if (size == 1) GTEST_SKIP() << "this needs several ranks";
  const std::string others =
      size == 2 ? "rank 0 has " : "ranks 0-" + std::to_string(size - 2) + " have ";
  const std::string last = "; rank " + std::to_string(size - 1) + " has ";
  const XTensor x = Zeros({2, 3}, device());
  const XTensor wider = is_last ? Zeros({2, 4}, device()) : x;
  EXPECT_REFUSED(RequireSame("the seed", is_last ? "2" : "1", group),
                 "the seed: the ranks disagree: " + others + '1' + last + '2');
  EXPECT_REFUSED((void)AllReduce(wider, group), "[2, 3]" + last + "Float32");
  EXPECT_REFUSED((void)AllGather(wider, group), "rows of shape [4]");
  EXPECT_REFUSED((void)Broadcast(x, group, {.root = rank}), "from rank 1");
  EXPECT_REFUSED((void)AllReduce(is_last ? Cast(x, DataType::Int32) : x, group), last + "Int32");
  EXPECT_REFUSED((void)AllReduce(Clone(x).set_requires_grad(is_last), group), "needs a gradient");
  EXPECT_REFUSED((void)(is_last ? AllGather(x, group) : AllReduce(x, group)), last);
  EXPECT_REFUSED((void)AllReduce(is_last ? XTensor() : x, group),
                 last + "failed (AllReduce: the tensor is undefined)");
  EXPECT_REFUSED(ReduceAcross(wider, Reduction::Sum, 0, group), "result of shape [4]");
  EXPECT_REFUSED(ReduceAcross(x, is_last ? Reduction::Max : Reduction::Min, 0, group),
                 last + "a Max");
  EXPECT_REFUSED(ReduceAcross(Zeros({2, 2}, device()), Reduction::Sum, is_last ? 1 : 0, group),
                 "dimensions [1]");
  EXPECT_REFUSED(ReduceAcross(x, Reduction::Sum, Segments::FromLengths({is_last ? 3 : 2}), group),
                 "the bags are for 3 rows");
  EXPECT_REFUSED(QuantileAcross(x, is_last ? 0.25 : 0.5, group), "at 0.25");
  EXPECT_REFUSED(QuantileAcross(x, Full({}, is_last ? 0.25 : 0.5, device()), group), "checksum");
  EXPECT_REFUSED(AverageGradients({wider}, group), last + "1 parameters of 8 numbers");
  EXPECT_REFUSED(AverageGradients({x}, group, {.weight = is_last ? -1.0 : 1.0}), "not negative");

  const XTensor leaf = Vector({1}).set_requires_grad(true);
  const XTensor a = AllReduce(leaf, group), b = AllReduce(leaf, group);
  EXPECT_REFUSED(Backward(is_last ? a : b), "reached AllReduce, the group's call");
  EXPECT_THAT(AllReduce(Vector({1}), group), Holds({1.0 * size}));
}

}  // namespace
}  // namespace sheaf::test
