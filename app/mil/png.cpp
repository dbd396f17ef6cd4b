#include "mil/png.h"

#include <png.h>

#include <stdexcept>

namespace sheaf::mil {

bool CanWritePng() { return true; }

std::string Png(int width, int height, std::span<const uint8_t> pixels,
                std::span<const uint8_t> palette) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  image.width = width;
  image.height = height;
  image.format = PNG_FORMAT_RGB_COLORMAP;
  image.colormap_entries = palette.size() / 3;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, palette.data()) ==
      0)
    throw std::runtime_error(image.message);
  file.resize(size);
  return file;
}

}  // namespace sheaf::mil
