#include "sheaf/core/segment/checks.h"

#include <array>
#include <atomic>
#include <optional>

#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/check_kernels.h"
#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

/// With one to spare, so that a compiler knows a table of two keys or more to have two words.
int64_t WordsOfBytes(int64_t count) { return CeilDiv(count, 4) + 1; }

/// For the CPU. Unlike a tally it does not say where, and so can go in vectors.
template <class T>
bool AreAllWithin(const XTensor& numbers, T low, T high) {
  const T* const in = numbers.data<T>();
  std::atomic<bool> are_all = true;
  ParallelRanges(numbers.size(), 1, [=, &are_all](int64_t begin, int64_t end) {
    int inside = 0;
    for (int64_t i = begin; i < end; ++i) inside += int{in[i] >= low} & int{in[i] <= high};
    if (inside < end - begin) are_all = false;
  });
  return are_all;
}

/// One or two checks on a device, which share a wait.
class Checks {
 public:
  Checks(const char* operation, Device device, bool can_defer)
      : operation_(operation),
        device_(device),
        defers_(can_defer && device.is_cuda() && DefersChecks()),
        far_(device, device.is_cuda() && !defers_ ? std::ssize(found_) : 0) {
    if (!defers_) RefuseCapture(operation, device, "wait for a check; see DeferChecks");
  }

  XTensor Indices(const char* role, const XTensor& integers, int64_t limit, int64_t lowest = 0) {
    return InRange<int64_t>(role, integers, limit, integers.shape(), lowest);
  }

  XTensor Keys(const char* role, const XTensor& integers, int64_t limit) {
    return AreBytes(limit)
               ? InRange<uint8_t>(role, integers, limit, {WordsOfBytes(integers.size())})
               : InRange<int32_t>(role, integers, limit, {integers.size()});
  }

  XTensor SliceKeys(const char* role, const XTensor& integers, int64_t limit, int64_t bags) {
    const int64_t count = integers.size();
    XTensor out = EmptyKeys(count, bags, device_);
    const auto check = [&]<class In, class Out>(In, Out) {
      Tally(device_, count,
            SliceKeysCheck<In, Out>{
                {integers.data<In>(), static_cast<Out*>(DataOf(out)), limit, NextSink(role), 0},
                Divider(integers.dim(1) * integers.dim(2)),
                Divider(integers.dim(2))});
    };
    if (count == 0) return out;
    VisitAmong<int32_t, int64_t>(integers.dtype(), [&](auto in) {
      AreBytes(bags) ? check(in, uint8_t{}) : check(in, int32_t{});
    });
    return out;
  }

  FaultSink NextSink(const char* role) {
    Fault* const all = device_.is_cuda() ? far_.data() : found_.data();
    return {operation_, role, defers_ ? nullptr : all + count_++, BackendOf(device_).fault_box(),
            defers_ && AssertChecks::IsOn()};
  }

  /// Throws the first fault, and else returns the first result unless it is deferred.
  std::optional<Fault> Finish() {
    if (count_ == 0) return std::nullopt;
    if (device_.is_cuda())
      CopyBytes(found_.data(), Device::Cpu(), far_.data(), device_, count_ * int{sizeof(Fault)});
    for (const Fault& fault : found_) fault.Raise();
    return found_[0];
  }

 private:
  template <class Out>
  XTensor InRange(const char* role, const XTensor& integers, int64_t limit, const Shape& shape,
                  int64_t lowest = 0) {
    XTensor out = Empty(shape, sizeof(Out) == 8 ? DataType::Int64 : DataType::Int32, device_);
    if (integers.size() == 0) return out;
    VisitAmong<int32_t, int64_t>(integers.dtype(), [&]<class In>(In) {
      Tally(device_, integers.size(),
            RangeCheck<In, Out>{integers.data<In>(), static_cast<Out*>(DataOf(out)), limit,
                                NextSink(role), lowest});
    });
    return out;
  }

  const char* operation_;
  Device device_;
  bool defers_;
  int64_t count_ = 0;
  std::array<Fault, 2> found_;
  Scratch<Fault> far_;
};

/// With a limit of 0, nothing could stand in for a bad integer.
bool CanDefer(const XTensor& integers, int64_t limit) { return limit > 0 || integers.size() == 0; }

}  // namespace

XTensor CheckedIndices(const char* operation, const char* role, const XTensor& integers,
                       int64_t limit, bool are_padded) {
  Checks checks(operation, integers.device(), are_padded || CanDefer(integers, limit));
  XTensor indices = checks.Indices(role, integers, limit, are_padded ? -1 : 0);
  checks.Finish();
  return indices;
}

XTensor CheckedKeys(const char* operation, const char* role, const XTensor& integers,
                    int64_t limit) {
  Checks checks(operation, integers.device(), CanDefer(integers, limit));
  XTensor keys = checks.Keys(role, integers, limit);
  checks.Finish();
  return keys;
}

XTensor CheckedSliceKeys(const char* operation, const char* role, const XTensor& integers,
                         int64_t limit) {
  Checks checks(operation, integers.device(), CanDefer(integers, limit));
  XTensor keys = checks.SliceKeys(role, integers, limit, integers.dim(0) * limit * integers.dim(2));
  checks.Finish();
  return keys;
}

Indices IndicesIn(const XTensor& indices) {
  return {DataOrNull(indices), indices.defined() && indices.dtype() == DataType::Int64};
}

void CheckBagCount(const char* operation, int64_t count) {
  if (count > Bags::kMostBags) Fail(operation, count, " bags are more than ", Bags::kMostBags);
}

Keys KeysIn(const XTensor& memory, int64_t limit) { return {DataOf(memory), AreBytes(limit)}; }

XTensor EmptyKeys(int64_t count, int64_t limit, Device device) {
  return Empty({AreBytes(limit) ? WordsOfBytes(count) : count}, DataType::Int32, device);
}

std::pair<XTensor, XTensor> CheckedEdges(const char* operation, const XTensor& sources,
                                         const XTensor& targets, int64_t rows, int64_t bags) {
  Checks checks(operation, sources.device(), CanDefer(sources, std::min(rows, bags)));
  std::pair both{checks.Indices("source", sources, rows), checks.Keys("target", targets, bags)};
  checks.Finish();
  return both;
}

XTensor CheckedShares(const char* operation, const char* role, const XTensor& numbers) {
  XTensor shares = EmptyLike(numbers);
  if (shares.size() == 0) return shares;
  Checks checks(operation, numbers.device(), true);
  Tally(numbers.device(), numbers.size(),
        BoundsCheck<double>{numbers.data<double>(), shares.data<double>(), 0, 1,
                            Fault::Kind::NotAShare, checks.NextSink(role)});
  checks.Finish();
  return shares;
}

void CheckWithin(const char* operation, const char* rule, const XTensor& numbers, double low,
                 double high) {
  if (numbers.size() == 0) return;
  const Device device = numbers.device();
  VisitFloat(numbers.dtype(), [&]<class T>(T) {
    const auto least = static_cast<T>(low), most = static_cast<T>(high);
    if (!device.is_cuda() && AreAllWithin(numbers, least, most)) return;
    Checks checks(operation, device, true);
    Tally(device, numbers.size(),
          BoundsCheck<T>{numbers.data<T>(), nullptr, least, most, Fault::Kind::OutOfBounds,
                         checks.NextSink(rule)});
    checks.Finish();
  });
}

void RunCheck(const char* operation, const char* role, Device device,
              const std::function<void(const FaultSink&)>& launch) {
  Checks checks(operation, device, true);
  launch(checks.NextSink(role));
  checks.Finish();
}

CheckedOffsets CheckOffsets(const char* operation, const XTensor& integers, bool are_lengths,
                            int64_t rows) {
  const Device device = integers.device();
  const int64_t bags = integers.size() - (are_lengths ? 0 : 1);
  const XTensor offsets = Empty({bags + 1}, DataType::Int64, device);
  Checks checks(operation, device, rows == 0 || (rows > 0 && bags > 0));
  VisitAmong<int32_t, int64_t>(integers.dtype(), [&]<class In>(In) {
    Tally(device, bags + 1,
          OffsetsCheck<In>{integers.data<In>(), offsets.data<int64_t>(), bags, rows, are_lengths,
                           checks.NextSink("")});
  });
  const std::optional<Fault> found = checks.Finish();
  return {offsets, found ? found->numbers[0] : rows, found ? found->numbers[1] : rows};
}

}  // namespace sheaf::detail
