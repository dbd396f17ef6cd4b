// Each feature's count, mean, spread and range over some rows, leaving out missing values.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sheaf/sheaf.h"

namespace sheaf::mil {

struct FeatureSummary {
  /// Adds another's rows to these.
  void Merge(const FeatureSummary& other);

  double count = 0;
  double mean = 0;
  double squares = 0;  ///< The sum of squared deviations from the mean.
  float low = 0;
  float high = 0;
};

using Summary = std::vector<FeatureSummary>;

/// One bag's rows. A missing value is NaN.
class Instances {
 public:
  /// All the rows of a Float32 matrix, or those in `picked`.
  explicit Instances(XTensor features, std::span<const int64_t> picked = {})
      : features_(std::move(features)),
        picked_(picked),
        data_(features_.data<float>()),
        width_(features_.dim(1)) {}

  int64_t size() const { return picked_.empty() ? features_.dim(0) : std::ssize(picked_); }
  int64_t width() const { return width_; }
  const float* data() const { return data_; }
  /// Null for all the rows.
  const int64_t* picked() const { return picked_.empty() ? nullptr : picked_.data(); }
  const float* operator[](int64_t row) const {
    return data_ + width_ * (picked_.empty() ? row : picked_[row]);
  }

 private:
  XTensor features_;
  std::span<const int64_t> picked_;
  const float* data_;
  int64_t width_;
};

Summary Summarize(const Instances& rows);

/// What is kept of every bag's values, however wide they are.
struct Contents {
  /// Adds another's rows to these.
  void Merge(const Contents& other) {
    digest += other.digest;
    has_values = has_values || other.has_values;
  }

  /// A sum over the rows, so their order does not matter. Models store it, so its formula is a part
  /// of their format.
  uint64_t digest = 0;
  bool has_values = false;
};

Contents ContentsOf(const Instances& rows);

/// Both of those for a matrix.
struct Examined {
  /// The first feature that holds an infinity.
  std::optional<int64_t> FirstInfinite() const;

  int64_t count = 0;  ///< Of its rows.
  Summary summary = {};
  Contents contents = {};
};

/// Reads a matrix on the CPU once. It is in Float32 or in 16 bits.
Examined Examine(const XTensor& matrix);

}  // namespace sheaf::mil
