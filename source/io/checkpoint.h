// Modules and optimisers in safetensors files.
#pragma once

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
/// it throws, the module has not changed.
Metadata Load(const std::filesystem::path& path, const nn::Module& module);

/// Sets the optimiser's state too, matching its parameters by their names in the module. If it
/// throws, neither has changed.
Metadata Load(const std::filesystem::path& path, const nn::Module& module,
              nn::Optimizer& optimizer);

}  // namespace sheaf
