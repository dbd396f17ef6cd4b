// Modules and optimisers in safetensors files.
#pragma once

#include <string>
#include <vector>

#include "sheaf/io/safetensors.h"
#include "sheaf/nn/module.h"
#include "sheaf/nn/optimizer.h"

namespace sheaf {

/// Writes a module's state.
void Save(const std::filesystem::path& path, const nn::Module& module,
          const Metadata& metadata = {});

/// Writes a module's state and its optimiser's, from which training can go on.
void Save(const std::filesystem::path& path, const nn::Module& module,
          const nn::Optimizer& optimizer, const Metadata& metadata = {});

/// Sets a module's state from a file, with or without an optimiser's, and returns the metadata. If
/// it throws, the module has not changed, and the error lists every tensor that does not match.
Metadata Load(const std::filesystem::path& path, const nn::Module& module);

/// The options of Load, given by name.
struct LoadOptions {
  /// With false, a tensor that only the module has keeps its values, and one that only the file has
  /// is skipped. Those that both have must still match, and there must be one.
  bool strict = true;
  /// Only the file's names that begin with this count, without it and a dot that follows it.
  std::string prefix = {};
  /// Converts floats to the module's type of float, and integers to its type of integer. A value
  /// that is out of that type's range is an error.
  bool convert_types = false;
};

/// The file's metadata, and what was not loaded, by the module's way of naming.
struct LoadResult : Metadata {
  std::vector<std::string> missing;  ///< What only the module has.
  std::vector<std::string> unused;   ///< What only the file has.
};

/// Loads a part of a file, a part of a module, or a file of other types.
LoadResult Load(const std::filesystem::path& path, const nn::Module& module,
                const LoadOptions& options);

/// Sets the optimiser's state too, matching its parameters by their names in the module. If it
/// throws, neither has changed.
Metadata Load(const std::filesystem::path& path, const nn::Module& module,
              nn::Optimizer& optimizer);

/// The same from a file that LoadTensors has read, for a caller that needs its metadata first.
Metadata Load(TensorFile file, const nn::Module& module, nn::Optimizer& optimizer);

}  // namespace sheaf
