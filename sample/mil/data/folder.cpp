#include "mil/data/folder.h"

#include <cmath>
#include <map>

#include "mil/data/bag_file.h"
#include "mil/progress.h"

namespace mil {
namespace {

namespace fs = std::filesystem;

/// The files of a folder, by their names without the extension.
std::map<std::string, fs::path> List(const std::string& folder) {
  const Place place{folder};
  std::map<std::string, fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    if (!IsBagFile(path) || path.filename().string().starts_with('.')) continue;
    const auto [first, is_new] = files.emplace(NameFrom(path.stem().string(), place), path);
    if (!is_new)
      place.Refuse(Quoted(first->second.filename().string()), " and ",
                   Quoted(path.filename().string()), " are the same bag; move one away");
  }
  if (error) place.Refuse(error.message());
  if (files.empty()) place.Refuse("the folder has no .npy, .safetensors or .h5 files");
  return files;
}

void FindFiles(const std::string& folder, Dataset& data, std::ostream& notes) {
  const std::map<std::string, fs::path> files = List(folder);
  if (data.bags.empty()) {
    for (const auto& file : files) data.bags.emplace_back().name = file.first;
  }
  std::map<std::string, int64_t> line_of;
  for (Bag& bag : data.bags) {
    auto file = files.find(bag.name);
    // A table may name the slide, such as a.svs, where the folder has a.h5.
    const std::string extension = fs::path(bag.name).extension().string();
    if (file == files.end() && extension.find_first_not_of(".0123456789") != std::string::npos)
      file = files.find(fs::path(bag.name).stem().string());
    if (file == files.end()) {
      data.PlaceOf(bag).Refuse("bag ", Quoted(bag.name), " has no file in ", folder,
                               "; remove the row, or check --bag-column and --header");
    }
    if (const auto [first, is_new] = line_of.emplace(file->first, bag.line); !is_new)
      data.PlaceOf(bag).Refuse("bag ", Quoted(bag.name), " has the same file as the bag on line ",
                               first->second);
    bag.file = file->second.string();
  }
  for (const auto& [name, path] : files) {
    if (line_of.contains(name)) continue;
    notes << files.size() - line_of.size() << " files, such as " << Quoted(path.filename().string())
          << ", have no row in " << data.path << " and are not used\n";
    break;
  }
}

}  // namespace

Dataset ReadFolder(const std::string& folder, Dataset labels, std::ostream& notes) {
  Dataset data = std::move(labels);
  FindFiles(folder, data, notes);
  Progress progress(notes, "reading", static_cast<double>(data.size()));
  for (Bag& bag : data.bags) {
    const Instances rows = ReadBagFile(bag.file);
    if (data.width() == 0) data.schema.width = rows.width();
    if (rows.width() != data.width())
      Place{bag.file}.Refuse("there are ", rows.width(), " features, but ", data.bags[0].file,
                             " has ", data.width());
    if (rows.coords().defined())
      data.coordinates = std::max(data.coordinates, rows.coords().dim(1));
    bag.size = rows.size();
    bag.summary = Summarize(rows);
    for (int64_t f = 0; f < data.width(); ++f) {
      const FeatureSummary& feature = bag.summary[f];
      if (std::isinf(feature.low) || std::isinf(feature.high))
        Place{bag.file}.Refuse("feature ", f + 1, " holds a value that is not a finite Float32");
      data.missing += bag.size - std::llround(feature.count);
    }
    progress.Advance(1);
  }
  data.format = "a file for each bag";
  return data;
}

}  // namespace mil
