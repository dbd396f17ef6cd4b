// A batch's rows as the network takes them: scaled, centred within their bags and with some
// features dropped, all in one pass from their stored type.
#pragma once

#include <map>

#include "sheaf/mil/model/batches.h"
#include "sheaf/mil/model/scaling.h"

namespace sheaf::mil {

/// Each matrix that it gives is written over the last.
class Inputs {
 public:
  struct Options {
    double centring = 0;                 ///< As in Architecture.
    DataType dtype = DataType::Float32;  ///< On a GPU it may be BFloat16.
    /// Whether a long bag's mean is kept for its next batch, in which it has the same rows.
    bool remembers = false;
  };

  Inputs(const Scaling& scaling, Device device, const Options& options);

  /// All the rows. Those of `mask`, if it is defined, multiply them in turn. In BFloat16
  /// some spare rows follow, which are finite.
  XTensor Whole(const Batch& batch, const XTensor& mask = {});

  /// What centring takes from the rows of a batch of one bag. It is undefined without centring.
  XTensor ShiftOfOnly(const Batch& batch);

  /// The rows from `first` up to `end`, less `shift` if that is defined.
  XTensor Piece(const Batch& batch, int64_t first, int64_t end, const XTensor& shift = {});

 private:
  /// What follows the scaling. Any part may be undefined.
  struct Steps {
    XTensor shifts = {}, bag_of = {}, mask = {};
  };

  XTensor Room(const Batch& batch, int64_t rows);
  /// Fills `out` from the batch's rows, starting at `first`.
  void Write(const Batch& batch, int64_t first, const Steps& steps, const XTensor& out) const;
  XTensor ShiftOf(const Batch& batch, size_t member, int64_t first);

  XTensor mean_, scale_;
  Extremes extremes_;
  Options options_;
  XTensor room_;
  std::map<int64_t, XTensor> shifts_;  ///< By bag.
};

}  // namespace sheaf::mil
