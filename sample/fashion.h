// Reads Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017).
#pragma once

#include <sheaf/sheaf.h>
#include <zlib.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

/// Where Debian's dataset-fashion-mnist puts it.
inline constexpr const char* kFashionFolder = "/usr/share/datasets/fashion-mnist";
inline constexpr int64_t kSide = 28;
inline constexpr int64_t kPixels = kSide * kSide;

/// The bytes of a compressed IDX file after its header.
inline sheaf::XTensor ReadIdx(const std::string& path, int header, const sheaf::Shape& shape,
                              sheaf::Device device) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::vector<uint8_t> bytes(header + shape.size());
  if (!file || gzread(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    throw std::runtime_error(path + " is missing or cut short; install dataset-fashion-mnist");
  }
  return sheaf::FromVector(std::vector<int32_t>(bytes.begin() + header, bytes.end()), shape,
                           device);
}

struct Images {
  Images(const std::string& stem, int64_t count, sheaf::Device device)
      : pixels(Cast(ReadIdx(stem + "-images-idx3-ubyte.gz", 16, {count, kPixels}, device),
                    sheaf::DataType::Float32) /
               255),
        labels(ReadIdx(stem + "-labels-idx1-ubyte.gz", 8, {count}, device)) {}

  sheaf::XTensor pixels, labels;
};
