#pragma once

#include <cstdint>
#include <limits>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// A seeded source of random numbers, which also works with `std::shuffle` and `<random>`. A tensor
/// costs it one draw, and has the same elements on every device and at every thread count.
class Generator {
 public:
  using result_type = uint64_t;

  /// A generator in the state `seed`.
  explicit Generator(uint64_t seed) : state_(seed) {}

  /// The seed of a generator that would go on as this one will.
  uint64_t state() const { return state_; }

  /// The next 64 random bits.
  uint64_t operator()();

  /// The smallest draw.
  static constexpr uint64_t min() { return 0; }
  /// The largest draw.
  static constexpr uint64_t max() { return std::numeric_limits<uint64_t>::max(); }

 private:
  uint64_t state_;
};

/// Floats drawn evenly from [0, 1).
XTensor Uniform(const Shape& shape, Generator& generator, Device device = Device::Cpu(),
                DataType dtype = DataType::Float32);

/// Floats drawn from the standard normal distribution; devices agree to rounding.
XTensor Normal(const Shape& shape, Generator& generator, Device device = Device::Cpu(),
               DataType dtype = DataType::Float32);

/// Integers drawn evenly from [low, high).
XTensor RandomIntegers(const Shape& shape, int64_t low, int64_t high, Generator& generator,
                       Device device = Device::Cpu(), DataType dtype = DataType::Int64);

/// The Int64 numbers 0, 1, ..., count - 1 in a random order.
XTensor Permutation(int64_t count, Generator& generator, Device device = Device::Cpu());

/// Sets each element to 0 with probability `rate`, and divides the others by 1 - rate.
XTensor Dropout(const XTensor& x, double rate, Generator& generator);

}  // namespace sheaf
