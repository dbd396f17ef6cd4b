// Bags on their way to the network: scaled, end to end and without padding.
#pragma once

#include <array>
#include <functional>
#include <limits>

#include "mil/model/scaling.h"

namespace mil {

struct BatchLimits {
  int64_t bags = 8;
  int64_t rows = 32768;  ///< A larger bag is a batch of its own.
  int64_t sample =
      std::numeric_limits<int64_t>::max();  ///< The most rows that are drawn from a bag.
};

/// Valid until the visit that gets it returns.
struct Batch {
  std::span<const int64_t> members;  ///< Which bags these are.
  sheaf::XTensor features;
  sheaf::Segments bags;
  std::vector<sheaf::XTensor> coords;  ///< Each bag's, if it is whole.
};

class Batches {
 public:
  Batches(const Dataset& data, const BatchLimits& limits, sheaf::Device device)
      : data_(data), limits_(limits), device_(device) {}

  /// Visits `bags` in order. Files are read on another thread, one batch ahead.
  void ForEach(const Indices& bags, const Scaling& scaling, uint64_t seed,
               const std::function<void(const Batch&)>& visit);

 private:
  int64_t RowsOf(int64_t bag) const { return std::min(data_.bags[bag].size, limits_.sample); }
  std::vector<std::span<const int64_t>> Cut(std::span<const int64_t> bags) const;
  Batch Fill(std::span<const int64_t> members, const Scaling& scaling, sheaf::Generator& generator,
             sheaf::XTensor& buffer) const;

  const Dataset& data_;
  BatchLimits limits_;
  sheaf::Device device_;
  std::array<sheaf::XTensor, 2> buffers_;  ///< One is filled while the other is in use.
};

}  // namespace mil
