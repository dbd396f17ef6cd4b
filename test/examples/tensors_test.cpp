#include "support/testing.h"

namespace {

using namespace sheaf;
using testing::ElementsAre;

TEST(Tensors, AreMadeFromVectorsAndReadBack) {
  const XTensor x = FromVector<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(x.shape(), Shape({2, 3}));
  EXPECT_EQ(x.dim(-1), 3);
  EXPECT_EQ(x.dtype(), DataType::Float32);
  EXPECT_THAT(x.ToVector<float>(), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Tensors, BroadcastAsInNumPy) {
  const XTensor column = FromVector<float>({10, 20}, {2, 1});
  const XTensor row = FromVector<float>({1, 2, 3}, {3});
  EXPECT_THAT((column + 2 * row).ToVector<float>(), ElementsAre(12, 14, 16, 22, 24, 26));
}

TEST(Tensors, ShareMemoryUntilTheyAreCloned) {
  const XTensor x = Zeros({4});
  const XTensor view = Reshape(x, {2, -1});
  const XTensor clone = Clone(x);
  x += 1;
  EXPECT_THAT(view.ToVector<float>(), ElementsAre(1, 1, 1, 1));
  EXPECT_THAT(clone.ToVector<float>(), ElementsAre(0, 0, 0, 0));
}

TEST(Tensors, ChangeTypeOnlyThroughCast) {
  const XTensor counts = Range(3);
  EXPECT_THROW(counts * Ones({3}), Error);
  EXPECT_THAT((Cast(counts, DataType::Float32) / 2).ToVector<float>(), ElementsAre(0, 0.5, 1));
}

TEST(Tensors, MultiplyAsMatrices) {
  const XTensor a = FromVector<float>({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(MatrixMul(a, a).ToVector<float>(), ElementsAre(7, 10, 15, 22));
  EXPECT_THAT(MatrixMul(a, a, {.transpose_b = true}).ToVector<float>(), ElementsAre(5, 11, 11, 25));
}

TEST(Tensors, GiveUpRowsToGather) {
  const XTensor table = FromVector<float>({1, 2, 3, 4, 5, 6}, {3, 2});
  const XTensor rows = FromVector<int64_t>({2, 0, 2}, {3});
  EXPECT_THAT(Gather(table, rows).ToVector<float>(), ElementsAre(5, 6, 1, 2, 5, 6));
}

}  // namespace
