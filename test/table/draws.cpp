// Random integers and permutations, against SplitMix64 in plain integers. An input gives only its
// shape and its device.
#include <algorithm>
#include <numeric>

#include "table/case.h"

namespace sheaf::test {
namespace {

constexpr uint64_t kSeed = 5, kGoldenStep = 0x9e3779b97f4a7c15;

uint64_t Mixed(uint64_t z) {
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/// Element `i` of the first tensor, as a fraction of 128 bits times `range`, rounded down.
uint64_t Drawn(uint64_t i, uint64_t range) {
  const uint64_t high = Mixed(Mixed(kSeed + kGoldenStep) + i * kGoldenStep);
  return (__uint128_t{high} * range + (__uint128_t{Mixed(high)} * range >> 64)) >> 64;
}

std::vector<Problem> DrawnShapes() {
  std::vector<Problem> problems;
  for (const Shape& shape : {Shape{0}, Shape{1}, Shape{33}, Shape{5000}, Shape{70001}})
    problems.push_back({.inputs = {{shape}}, .is_distinct = true});
  return problems;
}

Case Integers(const char* name, int64_t low, int64_t high, DataType dtype) {
  const auto run = [=](const Call& call) {
    Generator generator(kSeed);
    return RandomIntegers(call.in[0].shape(), low, high, generator, call.in[0].device(), dtype);
  };
  const auto reference = [=](const Problem& problem) {
    Array y = problem.inputs[0];
    for (size_t i = 0; i < y.values.size(); ++i)
      y.values[i] = static_cast<double>(low + static_cast<int64_t>(Drawn(i, high - low)));
    return y;
  };
  return Case{name, DrawnShapes, run, reference}.WithoutGradient().Exact();
}

Case Permutations() {
  const auto run = [](const Call& call) {
    Generator generator(kSeed);
    return Permutation(call.in[0].size(), generator, call.in[0].device());
  };
  const auto reference = [](const Problem& problem) {
    Array y = problem.inputs[0];
    std::iota(y.values.begin(), y.values.end(), 0);
    std::ranges::sort(y.values, {},
                      [](double i) { return Drawn(static_cast<uint64_t>(i), UINT64_MAX); });
    return y;
  };
  return Case{"Permutation", DrawnShapes, run, reference}.WithoutGradient().Exact();
}

}  // namespace

std::vector<Case> RandomDraws() {
  return {Integers("RandomIntegers", -7, int64_t{3} << 50, DataType::Int64),
          Integers("RandomIntegersInInt32", -3, 10, DataType::Int32), Permutations()};
}

}  // namespace sheaf::test
