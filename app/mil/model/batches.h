// Bags on their way to the network: scaled, end to end and without padding.
#pragma once

#include <functional>
#include <limits>

#include "mil/model/scaling.h"

namespace mil {

struct BatchLimits {
  int64_t bags = 8;
  int64_t rows = 32768;  ///< A larger bag is a batch of its own.
  /// The most rows that are drawn from a bag.
  int64_t sample = std::numeric_limits<int64_t>::max();
};

struct Batch {
  std::span<const int64_t> joint;  ///< The bags of all the ranks.
  Indices members;                 ///< Those that are here, of which there may be none.
  sheaf::XTensor features;         ///< The next batch is written over them.
  sheaf::Segments bags;
  std::vector<std::vector<sheaf::XTensor>> coords;  ///< In a folder: of each bag's sources.
};

class Batches {
 public:
  Batches(const Dataset& data, const BatchLimits& limits, sheaf::Device device)
      : data_(data), limits_(limits), device_(device) {}

  /// Merges the ranks' bags, each rank's in their order, so that any stretch has about as many rows
  /// of each.
  Indices Interleaved(Indices bags) const;

  /// Visits `bags` in order. Files that are not kept are read ahead, on other threads.
  void ForEach(const Indices& bags, const Scaling& scaling, uint64_t seed,
               const std::function<void(const Batch&)>& visit) const;

 private:
  int64_t RowsOf(int64_t bag) const { return std::min(data_.bags[bag].size, limits_.sample); }
  std::vector<std::span<const int64_t>> Cut(std::span<const int64_t> bags) const;
  /// Which of a bag's rows are used, in order.
  Indices Draw(int64_t bag, sheaf::Generator& generator) const;
  /// Scales a bag of a folder into `out`, and returns its sources' coordinates.
  std::vector<sheaf::XTensor> Fill(int64_t bag, const Scaler& scaler,
                                   const std::function<Stored()>& next_file,
                                   sheaf::Generator& generator, const sheaf::XTensor& out) const;

  const Dataset& data_;
  BatchLimits limits_;
  sheaf::Device device_;
};

}  // namespace mil
