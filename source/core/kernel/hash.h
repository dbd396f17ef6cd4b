#pragma once

#include <cstdint>

#include "sheaf/tensor/shared.h"

namespace sheaf::detail {

/// Its high bits are spread evenly, also for numbers in regular steps.
SHEAF_SHARED uint64_t Hash(int64_t number) {
  const uint64_t product = static_cast<uint64_t>(number) * 0x9e3779b97f4a7c15;
  return (product ^ product >> 32) * 0xbf58476d1ce4e5b9;
}

}  // namespace sheaf::detail
