// Elements as files hold them.
#pragma once

#include <string_view>

#include "sheaf/io/output_file.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

struct Encoding {
  std::string_view safetensors;  ///< Its name there.
  std::string_view npy;  ///< Its name there, without the byte order; empty if NumPy lacks it.
  int64_t bytes;
  DataType dtype;  ///< What it is read as.
};

/// The encoding whose name in `format` is `name`.
const Encoding& EncodingNamed(std::string_view Encoding::*format, std::string_view name);

const Encoding& EncodingOf(DataType dtype);

/// Reads a tensor on the CPU. The caller has checked that the file holds that much.
XTensor ReadElements(InputFile& file, const Encoding& encoding, const Shape& shape,
                     bool big_endian = false);

void WriteElements(OutputFile& file, const XTensor& x);

/// `text` from a file, made short and printable for a message.
std::string Excerpt(std::string_view text);

}  // namespace sheaf::detail
