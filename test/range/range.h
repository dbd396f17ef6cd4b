// What the tests of range share: seeded data towards both ends of each type, and a comparison with
// references in long double, whose range is far wider than any tensor's.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <tuple>

#include "support/testing.h"

namespace sheaf::test {

using Wide = long double;
using Wides = std::vector<Wide>;

struct Format {
  const char* name;
  DataType dtype;
  int digits;
  int top;  ///< The largest number is just below 2^top, and the smallest normal one is 2^(2 - top).
};

inline constexpr Format kFormats[] = {{"Float32", DataType::Float32, 24, 128},
                                      {"Float64", DataType::Float64, 53, 1024},
                                      {"Float16", DataType::Float16, 11, 16},
                                      {"BFloat16", DataType::BFloat16, 8, 128}};

class AtEveryScale : public DeviceTest,
                     public testing::WithParamInterface<std::tuple<size_t, bool>> {
 protected:
  void SetUp() override { Choose(std::get<1>(GetParam())); }

  static const Format& format() { return kFormats[std::get<0>(GetParam())]; }

  /// Exponents at which sums overflow, squares do, nothing does, squares underflow, products with
  /// small factors do, and numbers are subnormal.
  static std::vector<int> Exponents() {
    const int top = format().top;
    return {top, top - 3, top / 2 + 2, 0, -top / 2 - 2, 8 - top, 2 - top - format().digits / 2};
  }

  /// Numbers between `low` and 1, times 2^exponent, as the type holds them.
  Wides Draw(int64_t count, int exponent, double low = -1) {
    std::uniform_real_distribution<double> uniform(low, 1);
    std::vector<double> values(count);
    for (double& value : values) value = std::ldexp(uniform(random_) * 0.99, exponent);
    return Read(Cast(FromVector(values, {count}), format().dtype));
  }

  XTensor Tensor(const Wides& values, const Shape& shape) const {
    const XTensor wide = FromVector(std::vector<double>(values.begin(), values.end()), shape);
    return To(Cast(wide, format().dtype), device());
  }

  XTensor Variable(const Wides& values, const Shape& shape) const {
    return Tensor(values, shape).set_requires_grad(true);
  }

  static Wides Read(const XTensor& x) {
    const std::vector<double> values = ValuesOf(x);
    return {values.begin(), values.end()};
  }

  /// Whether each number that fits the type is right: to its own rounding, and to 256 roundings of
  /// `size` in the type that it is computed in. One that does not fit must be infinite.
  static testing::AssertionResult Near(const Wides& found, const Wides& wanted, Wide size = 0) {
    if (found.size() != wanted.size()) return testing::AssertionFailure() << "the sizes differ";
    const auto [name, dtype, digits, top] = format();
    for (size_t i = 0; i < found.size(); ++i) {
      const Wide allowed =
          std::ldexp(std::abs(wanted[i]), 1 - digits) +
          std::ldexp(std::max(size, std::abs(wanted[i])), 8 - std::max(digits, 24)) +
          std::ldexp(4.0L, 3 - top - digits);
      const bool overflows =
          std::copysign(1.0L, found[i]) * wanted[i] + allowed >= std::ldexp(1.0L, top);
      if (std::isinf(found[i]) ? overflows : std::abs(found[i] - wanted[i]) <= allowed) continue;
      return testing::AssertionFailure()
             << "element " << i << " is " << found[i] << ", not " << wanted[i];
    }
    return testing::AssertionSuccess();
  }

  static Wide Largest(const Wides& values) {
    Wide largest = 0;
    for (const Wide value : values) largest = std::max(largest, std::abs(value));
    return largest;
  }

 private:
  std::mt19937_64 random_{1};
};

// NOLINTBEGIN(bugprone-macro-parentheses): Suite is a name.
/// Runs a suite's TEST_P for each floating-point type, on both devices.
#define SHEAF_AT_EVERY_SCALE(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                         \
                           testing::Combine(testing::Range<size_t>(0, 4), testing::Bool()), \
                           [](const auto& which) {                                          \
                             return std::string(kFormats[std::get<0>(which.param)].name) +  \
                                    (std::get<1>(which.param) ? "Cuda" : "Cpu");            \
                           })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace sheaf::test
