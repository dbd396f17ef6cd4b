#include "sheaf/io/npy.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "sheaf/core/shape/shape.h"
#include "sheaf/io/elements.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/profiler.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kLongestNpyHeader = 1 << 16;

/// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }
class Header {
 public:
  explicit Header(std::string text) : text_(std::move(text)) {
    std::erase_if(text_, [](char c) { return c == ' ' || c == '\n'; });
    std::replace(text_.begin(), text_.end(), '"', '\'');
  }

  /// What stands between `open`, right after the key, and the next of `ends`.
  std::string_view Value(const std::string& key, const std::string& open, const char* ends) const {
    const std::string lead = '\'' + key + "':" + open;
    const size_t at = text_.find(lead);
    const size_t end = at == std::string::npos ? at : text_.find_first_of(ends, at + lead.size());
    if (end == std::string::npos) Refuse("the header has no plain `", key, "`: ", Excerpt(text_));
    return std::string_view(text_).substr(at + lead.size(), end - at - lead.size());
  }

  std::vector<int64_t> Dims() const {
    const std::string_view list = Value("shape", "(", ")");
    std::vector<int64_t> dims;
    for (const char *next = list.data(), *end = next + list.size(); next < end; ++next) {
      const auto [stop, error] = std::from_chars(next, end, dims.emplace_back());
      next = stop + (stop < end && *stop == 'L' ? 1 : 0);  // Python 2 wrote 3L.
      if (error != std::errc() || (next < end && *next != ','))
        Refuse("the shape ", Excerpt(list), " is not a list of lengths");
    }
    return dims;
  }

 private:
  std::string text_;
};

XTensor ReadNpy(InputFile& file) {
  if (file.left() < std::ssize(kMagic) || file.ReadText(kMagic.size()) != kMagic)
    Refuse("this is not an .npy file");
  const uint64_t version = file.ReadNumber(2) & 0xff;
  if (version < 1 || version > 3) Refuse("version ", version, " of .npy is unknown");
  const uint64_t length = file.ReadNumber(version == 1 ? 2 : 4);
  if (length > kLongestNpyHeader)
    Refuse("a header of ", length, " bytes is over the limit of ", kLongestNpyHeader);
  const Header header(file.ReadText(length));

  const std::string_view type = header.Value("descr", "'", "'");
  const bool has_order = type.find_first_of("<>|=") == 0;
  const Encoding& encoding = EncodingNamed(&Encoding::npy, type.substr(has_order ? 1 : 0));
  const std::string_view fortran = header.Value("fortran_order", "", ",}");
  if (fortran != "True" && fortran != "False") Refuse("fortran_order is ", Excerpt(fortran));
  std::vector<int64_t> dims = header.Dims();
  const Shape shape(dims);
  const int64_t bytes = shape.size() * encoding.bytes;
  if (bytes != file.left()) {
    Refuse(bytes > file.left() ? "the file is truncated" : "the file is too long", ": shape ",
           shape, " needs ", bytes, " bytes, and there are ", file.left());
  }
  if (fortran == "False") return ReadElements(file, encoding, shape, type[0] == '>');

  std::reverse(dims.begin(), dims.end());
  std::vector<int> order(dims.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return Permute(ReadElements(file, encoding, dims, type[0] == '>'), order);
}

}  // namespace

void SaveNpy(const std::filesystem::path& path, const XTensor& x) {
  const Profiled profiled("SaveNpy");
  CheckDefined("SaveNpy", x);
  Naming("SaveNpy", path, [&] {
    const Encoding& encoding = EncodingOf(x.dtype());
    if (encoding.npy.empty()) Refuse("NumPy has no ", x.dtype(), "; Cast it, or use SaveTensors");
    std::string header = std::string("{'descr': '") + (encoding.bytes == 1 ? '|' : '<') +
                         std::string(encoding.npy) + "', 'fortran_order': False, 'shape': (";
    for (const int64_t length : x.shape()) header += std::to_string(length) + ", ";
    header += "), }";
    // With the ten bytes before it and its line end, the header fills a multiple of 64.
    header.resize((header.size() + 74) / 64 * 64 - 11, ' ');
    header += '\n';
    header =
        std::string(kMagic) +
        std::string{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)} +
        header;

    OutputFile file(path);
    file.Write(header.data(), std::ssize(header));
    WriteElements(file, x);
    file.Commit();
  });
}

XTensor LoadNpy(const std::filesystem::path& path) {
  const Profiled profiled("LoadNpy");
  return Naming("LoadNpy", path, [&] {
    InputFile file(path);
    return ReadNpy(file);
  });
}

}  // namespace sheaf
