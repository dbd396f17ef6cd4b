#include "sheaf/mil/read/folder.h"

#include <map>

#include "sheaf/mil/read/bag_file.h"
#include "sheaf/mil/read/survey.h"
#include "sheaf/mil/read/table_folder.h"

namespace sheaf::mil {
namespace {

namespace fs = std::filesystem;

void RefuseNoFiles(const std::string& folder, const Listing& listing) {
  if (!listing.bag_files.empty()) return;
  const Place place{folder};
  std::error_code error;
  if (const fs::directory_iterator opened(folder, error); error) place.Refuse(error.message());
  place.Refuse(
      "the folder has no .npy, .safetensors, .h5 or .pt files, and no tables",
      listing.others.empty() ? "" : Text(", only others such as ", Quoted(listing.others[0])));
}

void NoteUnused(const std::vector<std::string>& files, const std::string& reason,
                Notices& notices) {
  if (files.empty()) return;
  notices.Add("unused_files", files.size(), " files, such as ", Quoted(files[0]), ", ", reason,
              " and are not used");
}

void SetFile(Source& source, const std::string& folder, const std::string& file) {
  source.file = fs::path(folder) / file;
  source.stem = FileStem(file);
}

/// Makes a bag of each file, but for copies.
void TakeAll(const std::string& folder, const Listing& listing, Cohort& data, Notices& notices) {
  if (!listing.unreadable.empty())
    Place{folder}.Refuse("the subfolder ", Quoted(listing.unreadable[0]), " cannot be read");
  std::vector<std::string> copies, unknown;
  for (const auto& [stem, file] : listing.bag_files) {
    const std::vector<std::string> files = listing.FilesOf(stem);
    const std::string path = fs::path(folder) / file;
    if (files.size() > 1)
      Place{folder}.Refuse(Quoted(files[0]), " and ", Quoted(files[1]),
                           " are the same bag; move one away");
    if (file != files[0]) {
      copies.push_back(file);
    } else {
      if (!IsUtf8(stem)) Place{path}.Refuse("the file's name is not UTF-8; rename it");
      Bag& bag = data.bags.emplace_back();
      bag.name = stem;
      SetFile(bag.sources.emplace_back(Source{stem}), folder, file);
    }
  }
  for (const std::string& file : listing.others) {
    if (!listing.bag_files.contains(FileStem(file))) unknown.push_back(file);
  }
  NoteUnused(copies, "have the name of another bag's file", notices);
  NoteUnused(unknown, "are not .npy, .safetensors, .h5 or .pt files", notices);
}

/// Names them all, unless no bag has a file, when the column is more likely wrong.
void RefuseAbsent(const std::vector<const Source*>& absent, bool are_all, const std::string& folder,
                  const Listing& listing, const Cohort& data) {
  if (absent.empty()) return;
  constexpr size_t kExamples = 20;
  const size_t shown = are_all ? std::min(absent.size(), kExamples) : absent.size();
  std::string others, elsewhere;
  for (size_t i = 0; i < shown; ++i) {
    const Source& source = *absent[i];
    if (i != 0)
      others +=
          Text(i == 1 ? "" : ", ", '"', EscapeControls(source.name), "\" on line ", source.line);
    if (const auto near = listing.FindAnywhere(source.name); elsewhere.empty() && !near.empty())
      elsewhere = Text("name a file by its path in the folder, such as ", Quoted(near[0]), ", ");
  }
  Place{data.path, absent[0]->line}.Refuse(
      "bag ", Quoted(absent[0]->name), " has no file in ", folder,
      others.empty() ? ""
                     : Text(", nor do ", absent.size() - 1, " more",
                            shown < absent.size() ? ", such as " : ": ", others),
      "; ", elsewhere, "remove the row", others.empty() ? "" : "s", ", or check ",
      Setting{"bag_column"}, " and ", Setting{"header"});
}

/// Gives each of the table's bags its file.
void TakeNamed(const std::string& folder, const Listing& listing, Cohort& data, Notices& notices) {
  std::map<std::string, int64_t> line_of;
  std::vector<const Source*> absent;
  for (Bag& bag : data.bags) {
    for (Source& source : bag.sources) {
      const Place place{data.path, source.line};
      const std::vector<std::string> files = listing.Find(source.name);
      if (files.empty()) {
        absent.push_back(&source);
        continue;
      }
      if (files.size() > 1)
        place.Refuse("to this row, ", Quoted(files[0]), " and ", Quoted(files[1]), " in ", folder,
                     " are the same bag; name the file in full, or move one away");
      SetFile(source, folder, files[0]);
      if (const auto [first, is_new] = line_of.emplace(source.stem, source.line); !is_new)
        place.Refuse("bag ", Quoted(source.name), " has the same file as the bag on line ",
                     first->second, ", or one that differs only in its extension");
    }
  }
  RefuseAbsent(absent, line_of.empty(), folder, listing, data);
  std::vector<std::string> unused;
  for (const auto& [stem, file] : listing.bag_files) {
    if (!line_of.contains(stem)) unused.push_back(file);
  }
  NoteUnused(unused, Text("have no row in ", EscapeControls(data.path)), notices);
}

}  // namespace

std::vector<std::string> BagFilesIn(const std::string& folder) {
  const Listing listing(folder);
  std::vector<std::string> paths;
  paths.reserve(listing.bag_files.size());
  for (const auto& [stem, file] : listing.bag_files) paths.push_back(fs::path(folder) / file);
  for (const std::string& file : TablesIn(folder)) paths.push_back(fs::path(folder) / file);
  return paths;
}

void ReadFolder(const std::string& folder, Cohort& data, const ReadOptions& options,
                Notices& notices) {
  const Listing listing(folder);
  RefuseNoFiles(folder, listing);
  const bool takes_all = data.bags.empty();
  if (takes_all) {
    TakeAll(folder, listing, data, notices);
  } else {
    TakeNamed(folder, listing, data, notices);
  }
  std::vector<std::string> models = SurveyFiles(data, options, takes_all, notices);
  for (std::string& model : models) model = fs::path(model).lexically_relative(folder);
  NoteUnused(models, "hold the weights of models", notices);
  if (data.width() == 0) Place{folder}.Refuse("no bag's file has any rows");
  data.format = "a file for each bag";
}

}  // namespace sheaf::mil
