// When the host waits for a GPU, and what deferred checks do with bad input.
#include <atomic>

#include "sheaf/mil.h"
#include "support/testing.h"

namespace {

std::atomic<int64_t> waits = 0;
std::atomic<int64_t> bytes_to_host = 0;

}  // namespace

#ifdef SHEAF_WRAPS_CUDA
// The linker sends the library's calls of these here, to be counted.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
int __real_cudaStreamSynchronize(void* stream);
int __real_cudaEventSynchronize(void* event);
int __real_cudaDeviceSynchronize();
int __real_cudaMemcpyAsync(void* to, const void* from, size_t bytes, int kind, void* stream);

int __wrap_cudaStreamSynchronize(void* stream) {
  return ++waits, __real_cudaStreamSynchronize(stream);
}
int __wrap_cudaEventSynchronize(void* event) { return ++waits, __real_cudaEventSynchronize(event); }
int __wrap_cudaDeviceSynchronize() { return ++waits, __real_cudaDeviceSynchronize(); }

int __wrap_cudaMemcpyAsync(void* to, const void* from, size_t bytes, int kind, void* stream) {
  try {
    sheaf::Wrap(to, {1}, sheaf::Device::Cuda(), sheaf::DataType::Bool);
  } catch (const sheaf::Error&) {
    bytes_to_host += static_cast<int64_t>(bytes);
  }
  return __real_cudaMemcpyAsync(to, from, bytes, kind, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace sheaf::test {
namespace {

class Waits : public OnGpu {
 protected:
  XTensor Integers(int64_t count, int64_t limit) {
    return Cast(Uniform({count}, generator_, device()) * (limit - 1), DataType::Int64);
  }

  Generator generator_{1};
};

TEST_F(Waits, AStepWithNewBagsHasNoneOrOneForEachCheckOnCuda) {
#ifndef SHEAF_WRAPS_CUDA
  GTEST_SKIP() << "it needs the static library";
#endif
  constexpr int64_t kRows = 50000;
  constexpr int64_t kBags = 3000;
  const nn::Embedding embedding(100, 16, generator_);
  embedding.MoveTo(device());
  nn::Adam adam(embedding.parameters());
  const XTensor tokens = Integers(kRows, 100);
  const XTensor keys = Integers(kRows, kBags);
  const XTensor lengths = Full({kBags / 3}, 3, device(), DataType::Int32);
  const XTensor ends = Integers(9000, kBags);
  const XTensor labels = Integers(kBags / 3, 16);
  constexpr int64_t kChecks = 5;
  const auto step = [&] {
    const XTensor medians = ReduceMedian(embedding(tokens), KeySplit(keys, kBags), {.empty = 0});
    const XTensor mixed =
        ReduceMax(medians, Segments::FromEdges(ends, kBags - 1 - ends, kBags, kBags), {.empty = 0});
    const Segments triples = Segments::FromLengths(lengths, kBags);
    const XTensor logits = ReduceSum(CumulativeSum(Softmax(mixed, triples), triples), triples);
    Backward(nn::CrossEntropyWithLogits(logits, labels));
    nn::ClipGradNorm(embedding.parameters(), 1);
    adam.Step();
    adam.ClearGrad();
  };
  waits = bytes_to_host = 0;
  {
    const DeferChecks defer;
    step();
  }
  EXPECT_EQ(waits, 0);
  EXPECT_EQ(bytes_to_host, 0);
  step();
  EXPECT_EQ(waits, kChecks);
  EXPECT_GT(bytes_to_host, 0);
  EXPECT_LE(bytes_to_host, 64 * kChecks);
}

TEST_F(Waits, AttentionMasksAndIndexingNeedNoneUnderDeferChecksOnCuda) {
  const XTensor x = Ones({600, 2, 8}, device()).set_requires_grad(true);
  const XTensor keys = Integers(600, 7);
  const XTensor qs = Full({7}, 0.25, device());
  waits = 0;
  const DeferChecks defer;
  const Segments bags = KeySplit(keys, 7);
  const XTensor mixed = CumulativeLogSumExp(Attention(x, x, x, bags), bags);
  const XTensor middles =
      ReduceQuantile(mixed, qs, bags, {.mask = Greater(BagOfRows(bags, device()), 0)});
  Backward(ReduceSum(Scatter(x, keys, Gather(middles, keys - 1, {.fill = 0})), {.skip_nan = true}));
  EXPECT_EQ(waits, 0);
  ReduceQuantile(x, qs + 1, bags);
  EXPECT_REFUSED(Synchronize(device()), "the quantile 1.25 at position 0");
}

TEST_F(Waits, NormsPoolingAndMatricesForBagsNeedNoneUnderDeferChecksOnCuda) {
  const nn::BatchNorm norm(8);
  norm.MoveTo(device());
  for (const int64_t size : {7, 3000}) {
    const XTensor x = Normal({size * 20, 8}, generator_, device()).set_requires_grad(true);
    const XTensor matrices = Ones({size, 8, 8}, device()).set_requires_grad(true);
    const XTensor keys = Integers(x.dim(0), size);
    waits = 0;
    const DeferChecks defer;
    const Segments bags = KeySplit(keys, size);
    const XTensor rows = Standardize(MatrixMul(norm(x), matrices, bags), bags);
    Backward(ReduceSum(SoftmaxSum(rows, ReduceSum(x, 1), bags)));
    EXPECT_EQ(waits, 0);
  }
}

TEST_F(Waits, TrainingOnBagsHasNoMoreForMoreStepsOnCuda) {
  std::vector<XTensor> bags;
  std::vector<std::string> labels;
  for (int bag = 0; bag < 32; ++bag) {
    bags.push_back(Cast(Normal({300 + bag, 16}, generator_), DataType::Float16));
    labels.emplace_back(bag % 2 == 0 ? "no" : "yes");
  }
  const mil::Dataset data(bags, {mil::Label::Classes(labels)});
  const auto waits_with = [&](int64_t batch_bags) -> int64_t {
    waits = 0;
    mil::Train(data, {.epochs = 2, .batch_bags = batch_bags, .calibration = false}, {device()});
    return waits;
  };
  EXPECT_EQ(waits_with(2), waits_with(16));
}

TEST_F(Waits, BadInputIsHarmlessAndThrownAtTheNextOneOnCuda) {
  const auto expect = [&](int64_t rows, const std::function<Segments()>& make,
                          const std::string& message) {
    for (const int64_t width : {1, 8}) {
      const XTensor x = Ones({rows, width}, device()).set_requires_grad(true);
      const DeferChecks defer;
      const Segments bags = make();
      Backward(ReduceSum(ReduceMax(x, bags) + ReduceMedian(x, bags) + ReduceStd(x, bags) +
                         ReduceMode(x, bags).values));
      Backward(ReduceSum(TopK(x, 2, bags).values));
      EXPECT_EQ(ErrorOf([&] { width == 1 ? Synchronize(device()) : void(ValuesOf(x)); }), message);
      EXPECT_THAT(ReduceSum(x), Holds({static_cast<double>(x.size())}));
    }
  };
  for (const int64_t count : {4, 40000}) {
    const auto spoilt = [&](XTensor good, int64_t value) {
      Assign(Slice(good, 2, 3), Vector<int64_t>({value}));
      return good;
    };
    const auto offsets = [&](int64_t value) {
      return [=, this] {
        return Segments::FromOffsets(spoilt(Range(count + 1, device()), value), count);
      };
    };
    const std::string rows = std::to_string(count);
    expect(count, offsets(0), "Segments::FromOffsets: the offsets fall from 1 to 0 at position 2");
    expect(count, offsets(-9),
           "Segments::FromOffsets: the offsets fall from 1 to -9 at position 2");
    expect(count, offsets(1 << 30),
           "Segments::FromOffsets: the offsets fall from 1073741824 to 3 at position 3");
    expect(
        count, [&] { return Segments::FromOffsets(Range(count + 1, device()) - 5, count); },
        "Segments::FromOffsets: the first offset is -5, not 0");
    expect(
        count, [&] { return Segments::FromOffsets(Range(count + 1, device()) * 10, count); },
        "Segments::FromOffsets: the bags hold " + std::to_string(count * 10) + " rows, not " +
            rows);
    const XTensor ones = Ones({count}, device(), DataType::Int64);
    expect(
        count, [&] { return Segments::FromLengths(spoilt(Clone(ones), -1), count); },
        "Segments::FromLengths: bag 2 has the negative length -1");
    for (const int64_t bad : {int64_t{-1}, int64_t{300}, (int64_t{1} << 32) + 1}) {
      const XTensor ends = spoilt(Clone(ones), bad);
      const std::string rest = std::to_string(bad) + " at position 2 is not in [0, 300)";
      expect(
          count, [&] { return KeySplit(ends, 300); }, "KeySplit: key " + rest);
      expect(
          300, [&] { return Segments::FromEdges(ends, ones, 300, 2); },
          "Segments::FromEdges: source " + rest);
      expect(
          2, [&] { return Segments::FromEdges(ones, ends, 2, 300); },
          "Segments::FromEdges: target " + rest);
    }
  }
}

TEST_F(Waits, TheFirstBadIndexOrLabelIsThrownOnceOnCuda) {
  const XTensor x = Ones({2, 3}, device()).set_requires_grad(true);
  const DeferChecks defer;
  Backward(ReduceSum(Gather(x, Vector<int32_t>({1, 1 << 30}))));
  OneHot(Vector<int32_t>({-4}), 2);
  EXPECT_REFUSED(Synchronize(device()), "Gather: index 1073741824 at position 1");
  Synchronize(device());
  const XTensor loss = nn::CrossEntropyWithLogits(x, Vector<int64_t>({0, -100}));
  Backward(loss);
  EXPECT_REFUSED(loss.Item<float>(), "CrossEntropyWithLogits: label -100 at position 1");
  // Nothing could stand in for these, and the CPU has nothing to wait for.
  EXPECT_REFUSED(Gather(Ones({0, 3}, device()), Vector<int32_t>({0})), "not in [0, 0)");
  EXPECT_REFUSED(KeySplit(FromVector<int32_t>({5}, {1}), 2), "key 5");
}

}  // namespace
}  // namespace sheaf::test
