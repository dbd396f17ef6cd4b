#include "mil/pictures.h"

#include <unistd.h>
#include <zlib.h>

#include <cctype>
#include <climits>
#include <cstring>
#include <filesystem>

#include "mil/output.h"
#include "mil/png.h"
#include "sheaf/mil/report/chart.h"
#include "sheaf/mil/report/geojson.h"

namespace sheaf::mil {
namespace {

namespace fs = std::filesystem;

/// A name as a part of a file's. Of ASCII, what is not a letter, a digit, - or _ is as in a
/// URL.
std::string Escaped(const std::string& name) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const bool is_plain = EscapeControls(name) == name;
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

void CheckFolder(const std::string& folder, const char* flag) {
  if (folder.empty()) return;
  const Place place{folder};
  fs::path there = Resolved(folder);
  for (std::error_code absent; !fs::exists(there, absent) && there.has_relative_path();)
    there = there.parent_path();
  if (!fs::is_directory(there))
    place.Refuse(flag, " takes a folder, and ", there.string(), " is a file");
  if (access(there.c_str(), W_OK) != 0)
    place.Refuse("the folder cannot be written to: ", std::strerror(errno));
}

std::string StemOf(const Cohort& data, const Bag& bag, const Source& source) {
  if (!data.is_table()) return source.stem;
  return Escaped(bag.name) + (data.schema.columns.has(kMerge) ? '.' + Escaped(source.name) : "");
}

std::string SuffixOf(const Task& task) { return task.name.empty() ? "" : '.' + Escaped(task.name); }

void SaveIn(const fs::path& folder, const std::string& name,
            const std::function<void(std::ostream&)>& write) {
  const fs::path path = folder / name;
  fs::create_directories(path.parent_path());
  const size_t longest =
      std::min<size_t>(NAME_MAX, pathconf(path.parent_path().c_str(), _PC_NAME_MAX));
  WriteFile(path.parent_path() / Fitted(path.filename(), longest), write);
}

}  // namespace

void CheckHeatMapFolder(const std::string& folder) {
  if (!folder.empty() && !CanWritePng())
    Place{folder}.Refuse(
        "this sheaf-mil was built without libpng; install it and build again, or leave out "
        "--heatmaps");
  CheckFolder(folder, "--heatmaps");
}

void CheckGeoJsonFolder(const std::string& folder) { CheckFolder(folder, "--geojson"); }

void SaveHeatMaps(const std::string& folder, const Cohort& data, const Pipeline& model,
                  const Explanation& explanation) {
  std::vector<uint8_t> palette;
  for (int level = 0; level <= HeatMap::kLevels; ++level) {
    for (const uint8_t part : HeatMap::ColourOf(level)) palette.push_back(part);
  }
  for (const Slide& slide : SlidesOf(data, explanation)) {
    const std::string stem = StemOf(data, data.bags[explanation.bag], *slide.source);
    for (size_t task = 0; task < model.tasks.size(); ++task) {
      const HeatMap map = HeatMapOf(slide, LevelsOf(model, explanation, task));
      SaveIn(folder, stem + SuffixOf(model.tasks[task]) + ".png",
             [&](std::ostream& out) { out << Png(map.width, map.height, map.levels, palette); });
    }
  }
}

void SaveGeoJson(const std::string& folder, const Cohort& data, const Pipeline& model,
                 const Explanation& explanation) {
  for (const Slide& slide : SlidesOf(data, explanation)) {
    SaveIn(folder, StemOf(data, data.bags[explanation.bag], *slide.source) + ".geojson",
           [&](std::ostream& out) { WriteGeoJson(out, data, model, explanation, slide); });
  }
}

void SaveColourBars(const std::string& folder, const Tasks& tasks) {
  for (const Task& task : tasks) {
    SaveIn(folder, "colour_bar" + SuffixOf(task) + ".svg",
           [&](std::ostream& out) { out << ColourBar(task); });
  }
}

}  // namespace sheaf::mil
