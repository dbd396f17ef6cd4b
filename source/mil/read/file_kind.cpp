#include "sheaf/mil/read/file_kind.h"

#include <algorithm>

namespace sheaf::mil {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kBlank = " \t\r\n";
constexpr const char* kExport = "export the table as CSV, with a row for each instance";
constexpr const char* kUnpack = "unpack it first, as only gzip is read directly";
constexpr const char* kConvert =
    "save each bag as .npy, or all as CSV with a row for each instance";

struct Signature {
  std::string_view bytes;
  const char* kind;
  std::string advice;
  size_t offset = 0;
};

std::vector<Signature> Signatures() {
  const Setting bags{"bags"};
  const std::string one_bag =
      Text("if it is one bag, give its folder to ", bags,
           " with a table of labels, or to predict; "
           "if it holds many, export them as CSV, with a row for each instance");
  return {
      {"MATLAB ", "a MATLAB .mat file", kConvert},
      {"\x89HDF", "an HDF5 file", one_bag},
      {"\x93NUMPY", "a NumPy .npy file", one_bag},
      {"\0\0\0\0{"sv, "a safetensors file",
       Text("a model goes after ", Setting{"model"}, ", and a bag into the folder of ", bags), 4},
      {"PAR1", "a Parquet file", kExport},
      {"ARROW1", "an Arrow or Feather file", kExport},
      {"SQLite format", "an SQLite database", kExport},
      {"\xD0\xCF\x11\xE0", "an Excel .xls workbook or the like", kExport},
      {"PK\3\4", "a zip archive, as Excel's .xlsx, NumPy's .npz and PyTorch's .pt are",
       Text("save each bag as .npy or .pt in the folder of ", bags,
            ", or all as CSV with a row for each instance")},
      {"X\n\0\0"sv, "an R .rds file", kExport},
      {"RDX", "an R .RData file", kExport},
      {"\x80\2", "a Python pickle", kConvert},
      {"\x80\3", "a Python pickle", kConvert},
      {"\x80\4", "a Python pickle", kConvert},
      {"\x80\5", "a Python pickle", kConvert},
      {"BZh", "a bzip2 file", kUnpack},
      {"\xFD\x37zXZ", "an xz file", kUnpack},
      {"\x28\xB5\x2F\xFD", "a Zstandard file", kUnpack},
      {"ustar", "a tar archive", kUnpack, 257},
      {"II*\0"sv, "a TIFF image", "extract its features first"},
      {"II+\0"sv, "a TIFF image", "extract its features first"}};
}

}  // namespace

void RefuseKnownBinary(std::string_view start, const Place& place) {
  // A column can be named PAR1 too.
  if (std::ranges::none_of(start, [](unsigned char byte) { return byte < '\t'; })) return;
  for (const auto& [bytes, kind, advice, offset] : Signatures()) {
    if (offset < start.size() && start.substr(offset).starts_with(bytes))
      place.Refuse("this is ", kind, ", not a table of text; ", advice);
  }
}

void RefuseZeros(std::string_view bytes, const Place& place) {
  if (bytes.find('\0') == std::string_view::npos) return;
  place.Refuse(
      "this is not UTF-8 text, as it holds zero bytes; if it is UTF-16, as Excel's Unicode Text "
      "is, pass ",
      Setting{"encoding", "utf-16"});
}

bool IsJson(std::string_view path, std::string_view text) {
  if (path.ends_with(".gz")) path.remove_suffix(3);
  if (path.ends_with(".json") || path.ends_with(".jsonl")) return true;
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos || (text[first] != '{' && text[first] != '[')) return false;
  const size_t second = text.find_first_not_of(kBlank, first + 1);
  // A table's first column may be named [id].
  return second == std::string_view::npos ||
         std::string_view("\"{[").find(text[second]) != std::string_view::npos ||
         text[second] == (text[first] == '{' ? '}' : ']') ||
         text[text.find_last_not_of(kBlank)] == (text[first] == '{' ? '}' : ']');
}

void RefuseMarkup(std::string_view text, const Place& place) {
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return;
  const std::string start = Lower(text.substr(first, 9));
  if (start.starts_with("<?xml") || start.starts_with("<html") || start == "<!doctype")
    place.Refuse("this is XML or a web page, not a table of text; ", kExport);
}

}  // namespace sheaf::mil
