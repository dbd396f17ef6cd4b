// The processes that share a command. A call with several is collective, as in sheaf/distributed.h.
#pragma once

#include <functional>

#include "sheaf/mil/base/parcel.h"

namespace sheaf::mil {

/// As it stands, one process. Only the program itself knows of more, so nothing else needs MPI.
class Ranks {
 public:
  /// Names an item's values.
  using Carry = std::function<void(size_t item, Parcel& parcel)>;

  virtual ~Ranks() = default;

  /// Whether this is the one that prints and writes.
  bool is_first() const { return rank == 0; }
  bool are_several() const { return size > 1; }

  virtual Device Gpu() const { return Device::Cuda(); }
  /// The same for ranks that share that GPU.
  virtual std::string GpuId() const { return ""; }
  virtual XTensor AllGather(const XTensor& rows) const { return rows; }
  virtual void AverageGradients(const std::vector<XTensor>& /*parameters*/,
                                double /*weight*/) const {}
  /// Throws an InputError that names the ranks, unless all give the same value.
  virtual void RequireSame(const std::string& /*what*/, const std::string& /*value*/) const {}

  /// The same for a file's bytes, which each rank may find elsewhere or not at all.
  void RequireSameFile(const std::string& path) const;

  /// Gives every rank each of `count` items, from the one that has it.
  void Share(size_t count, const std::function<int(size_t)>& owner_of, const Carry& carry) const;

  /// The items that fall to this rank when `count` are dealt in turn.
  std::vector<size_t> TurnsAmong(size_t count) const;
  /// Shares items that were dealt so.
  void ShareTurns(size_t count, const Carry& carry) const;

  /// Each rank's `own`.
  template <class T>
  std::vector<T> OfEach(const T& own) const {
    std::vector<T> all(size, own);
    ShareTurns(size, [&](size_t other, Parcel& parcel) { parcel(all[other]); });
    return all;
  }

  /// The least of some limits, once each is divided among the ranks that share it.
  double ShareOf(const std::vector<Limit>& limits) const;

  int rank = 0, size = 1;
};

const Ranks& Alone();

}  // namespace sheaf::mil
