#include "sheaf/tensor/fault.h"

#include <atomic>
#include <bit>

#include "sheaf/tensor/fail.h"

namespace sheaf::detail {

void Fault::Raise() const {
  const auto [a, b, c] = numbers;
  switch (kind) {
    case Kind::None:
      return;
    case Kind::OutOfRange:
      Fail<OutOfRange>(operation, role, " ", a, " at position ", b, " is not in [0, ", c, ")");
    case Kind::OutOfPaddedRange:
      Fail<OutOfRange>(operation, role, " ", a, " at position ", b, " is neither -1 nor in [0, ", c,
                       ")");
    case Kind::FirstOffset:
      Fail(operation, "the first offset is ", a, ", not 0");
    case Kind::Fall:
      Fail(operation, "the offsets fall from ", a, " to ", b, " at position ", c);
    case Kind::NegativeLength:
      Fail(operation, "bag ", a, " has the negative length ", b);
    case Kind::Overflow:
      Fail(operation, "the total overflows; the longest bag has ", a, " rows");
    case Kind::Total:
      Fail(operation, "the bags hold ", a, " rows, not ", b);
    case Kind::NotAShare:
      Fail(operation, role, " ", std::bit_cast<double>(a), " at position ", b,
           " is not between 0 and 1");
  }
}

void FaultBox::Raise() {
  std::atomic_ref shared(state);
  int filled = Filled;
  if (shared != filled || !shared.compare_exchange_strong(filled, Claimed)) return;
  const Fault taken = fault;
  shared = Free;
  taken.Raise();
}

}  // namespace sheaf::detail
