// How each collective starts: the ranks make sure that they are all making the same call.
#pragma once

#include <functional>
#include <ostream>
#include <span>

#include "sheaf/distributed/group.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// `describe` checks this rank's arguments, and writes all of them that the ranks must share. If
/// the texts differ, or any rank's throws, every rank throws; nothing else has been sent by then.
void Agree(const char* operation, const Group& group,
           const std::function<void(std::ostream&)>& describe);

/// Checks that `x` can be exchanged. Writes its type, its kind of device and whether it is tracked.
void DescribeTensor(std::ostream& out, const char* operation, const XTensor& x, const Group& group);

/// Stands for bytes that are too many for a message.
std::string Checksum(std::span<const std::byte> bytes);

}  // namespace sheaf::detail
