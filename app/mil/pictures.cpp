#include "mil/pictures.h"

#include <unistd.h>
#include <zlib.h>

#include <cctype>
#include <climits>
#include <cstring>
#include <filesystem>

#include "mil/output.h"
#include "mil/png.h"

namespace sheaf::mil {
namespace {

namespace fs = std::filesystem;

/// A task's name as a part of a file's. Of ASCII, what is not a letter, a digit, - or _ is as in a
/// URL.
std::string Escaped(const std::string& name) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const bool is_plain = Inert(name) == name;
  std::string escaped;
  for (const unsigned char c : name)
    escaped += (c >= 0x80 ? is_plain : std::isalnum(c) != 0 || c == '-' || c == '_')
                   ? Text(static_cast<char>(c))
                   : Text('%', kDigits[c >> 4], kDigits[c & 15]);
  return escaped;
}

/// `name` in at most so many bytes. A longer one loses characters from its middle, and a checksum
/// of the whole takes their place.
std::string Fitted(const std::string& name, size_t most) {
  if (name.size() <= most) return name;
  const std::string mark =
      Text('~', crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()), '~');
  const auto is_inside_character = [&](size_t at) { return (name[at] & 0xC0) == 0x80; };
  size_t head = (most - std::min(most, mark.size())) / 2, tail = name.size() - head;
  while (head > 0 && is_inside_character(head)) --head;
  while (is_inside_character(tail)) ++tail;
  return name.substr(0, head) + mark + name.substr(tail);
}

}  // namespace

void CheckHeatMapFolder(const std::string& folder) {
  if (folder.empty()) return;
  const Place place{folder};
  if (!CanWritePng())
    place.Refuse(
        "this sheaf-mil was built without libpng; install it and build again, or leave out "
        "--heatmaps");
  fs::path there = Resolved(folder);
  for (std::error_code absent; !fs::exists(there, absent) && there.has_relative_path();)
    there = there.parent_path();
  if (!fs::is_directory(there))
    place.Refuse("--heatmaps takes a folder, and ", there.string(), " is a file");
  if (access(there.c_str(), W_OK) != 0)
    place.Refuse("the folder cannot be written to: ", std::strerror(errno));
}

void SaveHeatMaps(const std::string& folder, const Tasks& tasks, const std::vector<HeatMap>& maps) {
  fs::create_directories(folder);
  std::vector<uint8_t> palette;
  for (int level = 0; level <= HeatMap::kLevels; ++level) {
    for (const uint8_t part : HeatMap::ColourOf(level)) palette.push_back(part);
  }
  for (const HeatMap& map : maps) {
    const fs::path path = fs::path(folder) / Text(map.source->stem, tasks.size() > 1 ? "." : "",
                                                  Escaped(tasks[map.task].name), ".png");
    fs::create_directories(path.parent_path());
    const size_t longest =
        std::min<size_t>(NAME_MAX, pathconf(path.parent_path().c_str(), _PC_NAME_MAX));
    WriteFile(path.parent_path() / Fitted(path.filename(), longest),
              [&](std::ostream& out) { out << Png(map.width, map.height, map.levels, palette); });
  }
}

}  // namespace sheaf::mil
