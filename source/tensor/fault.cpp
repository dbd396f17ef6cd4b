#include "sheaf/tensor/fault.h"

#include <atomic>
#include <bit>
#include <utility>

#include "sheaf/tensor/fail.h"

namespace sheaf::detail {
namespace {

thread_local constinit bool asserting = false;

}  // namespace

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
    case Kind::OutOfBounds:
      Fail(operation, role, ", but position ", b, " has ", std::bit_cast<double>(a));
  }
}

void FaultBox::Raise() {
  std::atomic_ref shared(state);
  if (shared == Asserted) fault.Raise();
  int arrived = Arrived;
  if (shared != arrived || !shared.compare_exchange_strong(arrived, Claimed)) return;
  const Fault taken = fault;
  shared = Free;
  taken.Raise();
}

AssertChecks::AssertChecks() : was_on_(std::exchange(asserting, true)) {}
AssertChecks::~AssertChecks() { asserting = was_on_; }
bool AssertChecks::IsOn() { return asserting; }

}  // namespace sheaf::detail
