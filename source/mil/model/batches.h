// Bags on their way to the network: a few at a time, end to end and without padding.
#pragma once

#include <functional>
#include <limits>

#include "sheaf/mil/data/rows.h"
#include "sheaf/mil/model/workplace.h"

namespace sheaf::mil {

struct BatchLimits {
  bool draws_rows() const { return sample != std::numeric_limits<int64_t>::max(); }

  int64_t bags = 8;
  int64_t rows = 32768;  ///< A larger bag is a batch of its own.
  /// The most rows that are drawn from a bag.
  int64_t sample = std::numeric_limits<int64_t>::max();
};

struct Batch {
  std::span<const int64_t> joint;  ///< The bags of all the ranks.
  Indices members;                 ///< Those that are here, of which there may be none.
  Indices lengths;                 ///< Theirs.
  Segments bags;
  /// The rows of the longest batch that this one comes with, but for bags that go alone.
  int64_t usual_rows = 0;
  /// The members' rows end to end: on the device, but otherwise as they are stored.
  std::vector<XTensor> parts = {};
  std::vector<std::vector<XTensor>> coords = {};  ///< Without a table: of each member's sources.
};

class Batches {
 public:
  /// Unless it `wants_coords`, a batch may lack them.
  Batches(const Cohort& data, const BatchLimits& limits, Workplace workplace,
          bool wants_coords = false)
      : data_(data),
        limits_(limits),
        workplace_(std::move(workplace)),
        wants_coords_(wants_coords) {}

  /// Merges the ranks' bags, each rank's in their order, so that any stretch has about as many rows
  /// of each.
  Indices Interleaved(Indices bags) const;

  /// Visits `bags` in order. Files that are not kept are read ahead, on other threads.
  void ForEach(const Indices& bags, uint64_t seed, const std::function<void(Batch&)>& visit) const;

 private:
  int64_t LengthOf(int64_t bag) const;
  std::vector<std::span<const int64_t>> Cut(std::span<const int64_t> bags) const;
  /// Which of a bag's rows are used, in order.
  Indices Draw(int64_t bag, Generator& generator) const;
  /// What is in memory of a source, with its features on the GPU if they are kept there.
  Stored AtHand(const Source& source) const;
  XTensor Cached(int64_t id, const XTensor& rows) const;
  void AddTableRows(Generator& generator, Batch& batch) const;
  void AddSources(int64_t bag, const std::function<Stored()>& next_file, Generator& generator,
                  Batch& batch) const;

  const Cohort& data_;
  BatchLimits limits_;
  Workplace workplace_;
  bool wants_coords_;
};

}  // namespace sheaf::mil
