#include "sheaf/io/checkpoint.h"

#include "sheaf/io/elements.h"

namespace sheaf {

using namespace detail;

namespace {

/// The version of the names of the layers' and the optimisers' tensors. Other programs write none.
constexpr const char* kFormatKey = "sheaf.format";
constexpr const char* kFormat = "1";

/// No name in a module has a slash.
constexpr std::string_view kOptimizer = "optimizer/";

void Write(const std::filesystem::path& path, NamedTensors tensors, const NamedTensors& optimizer,
           Metadata metadata) {
  if (!metadata.emplace(kFormatKey, kFormat).second)
    Fail("Save", "the metadata key `", kFormatKey, "` is Sheaf's own");
  for (const auto& [name, x] : optimizer) tensors[std::string(kOptimizer) + name] = x;
  SaveTensors(path, tensors, metadata);
}

Metadata Read(const std::filesystem::path& path, const nn::Module& module,
              nn::Optimizer* optimizer) {
  TensorFile file = LoadTensors(path);
  NamedTensors of_module;
  NamedTensors of_optimizer;
  for (const auto& [name, x] : file.tensors) {
    (name.starts_with(kOptimizer) ? of_optimizer[name.substr(kOptimizer.size())]
                                  : of_module[name]) = x;
  }
  Naming("Load", path, [&] {
    const auto format = file.metadata.extract(kFormatKey);
    if (format && format.mapped() != kFormat)
      Refuse("format ", Excerpt(format.mapped()), " needs a later version of Sheaf");
    if (optimizer == nullptr) return module.set_state(of_module);
    if (of_optimizer.empty()) Refuse("the file holds no optimiser");
    const NamedTensors before = optimizer->state();
    optimizer->set_state(of_optimizer);
    try {
      module.set_state(of_module);
    } catch (...) {
      optimizer->set_state(before);
      throw;
    }
  });
  return std::move(file.metadata);
}

}  // namespace

void Save(const std::filesystem::path& path, const nn::Module& module, const Metadata& metadata) {
  Write(path, module.state(), {}, metadata);
}

void Save(const std::filesystem::path& path, const nn::Module& module,
          const nn::Optimizer& optimizer, const Metadata& metadata) {
  Write(path, module.state(), optimizer.state(), metadata);
}

Metadata Load(const std::filesystem::path& path, const nn::Module& module) {
  return Read(path, module, nullptr);
}

Metadata Load(const std::filesystem::path& path, const nn::Module& module,
              nn::Optimizer& optimizer) {
  return Read(path, module, &optimizer);
}

}  // namespace sheaf
