#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace sheaf::mil {

bool CanWritePng();

/// The file of a picture whose pixels, row by row, are positions in a palette of red, green and
/// blue bytes.
std::string Png(int width, int height, std::span<const uint8_t> pixels,
                std::span<const uint8_t> palette);

}  // namespace sheaf::mil
