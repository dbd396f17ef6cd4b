// The files in a folder and its subfolders, and which of them a name stands for.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace sheaf::mil {

/// The names without folder and extension that a name such as `slides/a.svs` may stand for.
std::vector<std::string> StemsOf(const std::string& name);

/// Paths here are relative to the folder, and a stem is such a path without its extension. Hidden
/// files and folders are left out.
struct Listing {
  /// Empty if the folder cannot be read.
  explicit Listing(const std::string& folder);

  /// The files of bags that a table's name stands for: one, unless it is absent or ambiguous.
  std::vector<std::string> Find(const std::string& name) const;
  /// The files of bags, in any subfolder, that have the last part of that name.
  std::vector<std::string> FindAnywhere(const std::string& name) const;
  /// The files of a stem. A .pt file beside another is taken for its copy, and left out.
  std::vector<std::string> FilesOf(const std::string& stem) const;

  std::multimap<std::string, std::string> bag_files;  ///< By stem.
  std::vector<std::string> others;                    ///< In order.
  std::vector<std::string> unreadable;                ///< Subfolders.
  bool has_top_files = false;                         ///< Of bags, outside any subfolder.

 private:
  std::multimap<std::string, std::string> stems_;  ///< By their last parts.
};

/// A file's path without its extension.
std::string FileStem(const std::string& path);

}  // namespace sheaf::mil
