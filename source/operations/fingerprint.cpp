#include "sheaf/operations/fingerprint.h"

#include <algorithm>

#include "sheaf/operations/kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// Each array's hash, less the `known` one if there are any.
XTensor Hashes(const Arrays& arrays, const XTensor& known, bool asserts) {
  if (arrays.empty() || (known.defined() && known.size() != std::ssize(arrays)))
    Fail("Fingerprint", "cannot be that of ", arrays.size(), " arrays");
  const Device device = arrays[0].bits.device();
  XTensor hashes = Empty({std::ssize(arrays)}, DataType::Int64, device);
  for (size_t i = 0; i < arrays.size(); ++i) {
    const XTensor& x = arrays[i].bits;
    CheckSameDevice("Fingerprint", x, known.defined() ? known : hashes);
    const auto hash = [&]<class Word>(Word) {
      Tally(device, BytesOf(x) / int{sizeof(Word)},
            HashBody<Word>{static_cast<const Word*>(DataOf(x)),
                           known.defined() ? known.data<int64_t>() + i : nullptr,
                           hashes.data<int64_t>() + i, asserts});
    };
    const int64_t width = SizeOf(x.dtype());
    width == 8 ? hash(uint64_t{}) : width == 4 ? hash(uint32_t{}) : hash(uint8_t{});
  }
  return hashes;
}

}  // namespace

Fingerprint::Fingerprint(const Arrays& arrays) : hashes_(Hashes(arrays, {}, false)) {}

bool Fingerprint::Matches(const Arrays& arrays) const {
  return std::ranges::all_of(Hashes(arrays, hashes_, false).ToVector<int64_t>(),
                             [](int64_t difference) { return difference == 0; });
}

bool Fingerprint::MatchesOrAsserts(const Arrays& arrays) const {
  if (!hashes_.device().is_cuda()) return Matches(arrays);
  static_cast<void>(Hashes(arrays, hashes_, true));
  return true;
}

}  // namespace sheaf::operations
