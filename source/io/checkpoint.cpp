#include "sheaf/io/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "sheaf/core/index/index.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/io/elements.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

/// The version of the names of the layers' and the optimisers' tensors. Other programs write none.
constexpr const char* kFormatKey = "sheaf.format";
constexpr const char* kFormat = "1";

/// No name in a module has a slash.
constexpr std::string_view kOptimizer = "optimizer/";

/// An optimiser's state is kept by position. This has the module's name for each position, followed
/// by a comma; it is empty for a parameter that is not the module's. Files without it are matched
/// by position.
constexpr const char* kNamesKey = "sheaf.parameters";

using Positions = std::map<const TensorState*, size_t>;

Positions PositionsIn(const nn::Optimizer& optimizer) {
  Positions positions;
  for (const XTensor& x : optimizer.parameters())
    positions.emplace(&TensorState::Of(x), positions.size());
  return positions;
}

std::vector<std::string> NamesIn(const nn::Optimizer& optimizer, const NamedTensors& of_module) {
  const Positions positions = PositionsIn(optimizer);
  std::vector<std::string> names(positions.size());
  for (const auto& [name, x] : of_module) {
    const auto found = positions.find(&TensorState::Of(x));
    if (found != positions.end()) names[found->second] = name;
  }
  return names;
}

/// Where `optimizer` has each parameter that a file lists. Those without a name go in order.
std::vector<size_t> Match(const std::string& listed, const nn::Optimizer& optimizer,
                          const NamedTensors& of_module) {
  Positions left = PositionsIn(optimizer);
  const std::vector<XTensor> parameters = optimizer.parameters();
  const std::vector<std::string> names = NamesIn(optimizer, of_module);
  std::vector<size_t> matches;
  auto unnamed = names.begin();
  std::istringstream list(listed);
  for (std::string name; std::getline(list, name, ',');) {
    XTensor x = of_module.contains(name) ? of_module.at(name) : XTensor();
    if (name.empty()) {
      unnamed = std::find(unnamed, names.end(), "");
      if (unnamed != names.end()) x = parameters[unnamed++ - names.begin()];
    }
    const auto match = left.extract(x.defined() ? &TensorState::Of(x) : nullptr);
    if (!match) {
      Refuse("the optimiser lacks ",
             name.empty() ? "a parameter outside the module" : Excerpt(name),
             ", whose state the file holds");
    }
    matches.push_back(match.mapped());
  }
  if (!left.empty()) {
    const size_t position =
        std::ranges::min_element(left, {}, &Positions::value_type::second)->second;
    Refuse("the file holds no state for the optimiser's parameter ", position,
           names[position].empty() ? "" : ", ",
           names[position].empty() ? "" : Excerpt(names[position]));
  }
  return matches;
}

/// Moves the state of position i to `matches[i]`. What does not fit is left for set_state to
/// refuse.
NamedTensors Reordered(NamedTensors state, const std::vector<size_t>& matches) {
  NamedTensors moved;
  for (size_t i = 0; i < matches.size(); ++i) {
    const std::string prefix = std::to_string(i) + '.';
    auto at = state.lower_bound(prefix);
    for (; at != state.end() && at->first.starts_with(prefix); at = state.erase(at))
      moved[std::to_string(matches[i]) + '.' + at->first.substr(prefix.size())] = at->second;
  }
  const auto steps = state.find("steps");
  if (steps != state.end() && steps->second.dtype() == DataType::Int64 &&
      steps->second.shape() == Shape{std::ssize(matches)}) {
    const std::vector<int64_t> counts = steps->second.ToVector<int64_t>();
    std::vector<int64_t> placed(counts.size());
    for (size_t i = 0; i < counts.size(); ++i) placed[matches[i]] = counts[i];
    steps->second = FromVector(placed, steps->second.shape());
  }
  moved.merge(state);
  return moved;
}

void Write(const std::filesystem::path& path, const nn::Module& module,
           const nn::Optimizer* optimizer, Metadata metadata) {
  for (const char* key : {kFormatKey, kNamesKey}) {
    if (metadata.contains(key)) Fail("Save", "the metadata key `", key, "` is Sheaf's own");
  }
  metadata.emplace(kFormatKey, kFormat);
  NamedTensors tensors = module.state();
  if (optimizer != nullptr) {
    for (const std::string& name : NamesIn(*optimizer, tensors)) metadata[kNamesKey] += name + ',';
    for (const auto& [name, x] : optimizer->state()) tensors[std::string(kOptimizer) + name] = x;
  }
  SaveTensors(path, tensors, metadata);
}

bool IsConvertible(DataType from, DataType to) {
  return (IsFloat(from) && IsFloat(to)) || (IsInteger(from) && IsInteger(to));
}

/// `x` in the type of `like`, if they are both floats or both integers.
XTensor InTypeOf(const XTensor& like, const XTensor& x, const std::string& name) {
  if (x.dtype() == like.dtype() || !IsConvertible(x.dtype(), like.dtype())) return x;
  XTensor converted = Cast(x, like.dtype());
  const XTensor is_lost = IsFloat(x.dtype()) ? Abs(converted) == HUGE_VAL && Abs(x) != HUGE_VAL
                                             : Cast(converted, x.dtype()) != x;
  if (NonZero(is_lost).size() > 0)
    Refuse("the tensor ", Excerpt(name), " has values that do not fit ", like.dtype());
  return converted;
}

/// The state to give a module whose own is `own`, from the tensors in a file.
NamedTensors Chosen(const NamedTensors& in_file, const NamedTensors& own,
                    const LoadOptions& options, LoadResult& result) {
  NamedTensors chosen;
  for (const auto& [full, x] : in_file) {
    if (!full.starts_with(options.prefix)) continue;
    std::string name = full.substr(options.prefix.size());
    if (!options.prefix.empty() && name.starts_with('.')) name.erase(0, 1);
    if (options.strict || own.contains(name)) {
      chosen[name] =
          options.convert_types && own.contains(name) ? InTypeOf(own.at(name), x, name) : x;
    } else {
      result.unused.push_back(name);
    }
  }
  if (chosen.empty() && !own.empty() && !in_file.empty()) {
    Refuse("no tensor in the file has one of the module's names after the prefix ",
           Excerpt(options.prefix), "; its first is ", Excerpt(in_file.begin()->first),
           ", and the module's ", Excerpt(own.begin()->first));
  }
  for (const auto& entry : own) {
    if (chosen.contains(entry.first)) continue;
    result.missing.push_back(entry.first);
    if (!options.strict && !in_file.empty()) chosen.insert(entry);
  }
  return chosen;
}

/// Names the option that helps, if only convertible types differ. set_state lists any other faults.
void CheckTypes(const NamedTensors& chosen, const NamedTensors& own) {
  if (chosen.size() != own.size()) return;
  std::vector<std::string> differing;
  for (const auto& [name, x] : chosen) {
    const auto like = own.find(name);
    if (like == own.end() || like->second.shape() != x.shape()) return;
    if (like->second.dtype() == x.dtype()) continue;
    if (!IsConvertible(x.dtype(), like->second.dtype())) return;
    differing.push_back(name);
  }
  if (differing.empty()) return;
  const XTensor &given = chosen.at(differing[0]), &wanted = own.at(differing[0]);
  Refuse("the tensor `", differing[0], "` is ", given.dtype(), ' ', given.shape(),
         ", but should be ", wanted.dtype(), ' ', wanted.shape(),
         differing.size() > 1 ? ", and others differ in type too" : "",
         "; Load(path, module, {.convert_types = true}) converts types");
}

LoadResult Restore(TensorFile file, const nn::Module& module, nn::Optimizer* optimizer,
                   const LoadOptions& options = {}) {
  LoadResult result;
  NamedTensors of_module;
  NamedTensors of_optimizer;
  for (const auto& [name, x] : file.tensors) {
    (name.starts_with(kOptimizer) ? of_optimizer[name.substr(kOptimizer.size())]
                                  : of_module[name]) = x;
  }
  const auto format = file.metadata.extract(kFormatKey);
  if (format && format.mapped() != kFormat)
    Refuse("format ", Excerpt(format.mapped()), " needs a later version of Sheaf");
  const auto names = file.metadata.extract(kNamesKey);
  of_module = Chosen(of_module, module.state(), options, result);
  CheckTypes(of_module, module.state());
  result.merge(file.metadata);
  if (optimizer == nullptr) {
    module.set_state(of_module);
    return result;
  }
  if (of_optimizer.empty()) Refuse("the file holds no optimiser");
  if (names)
    of_optimizer = Reordered(of_optimizer, Match(names.mapped(), *optimizer, module.state()));
  const NamedTensors before = optimizer->state();
  optimizer->set_state(of_optimizer);
  try {
    module.set_state(of_module);
  } catch (...) {
    optimizer->set_state(before);
    throw;
  }
  return result;
}

LoadResult Read(const std::filesystem::path& path, const nn::Module& module,
                nn::Optimizer* optimizer, const LoadOptions& options = {}) {
  TensorFile file = LoadTensors(path);
  return Naming("Load", path, [&] { return Restore(std::move(file), module, optimizer, options); });
}

}  // namespace

void Save(const std::filesystem::path& path, const nn::Module& module, const Metadata& metadata) {
  Write(path, module, nullptr, metadata);
}

void Save(const std::filesystem::path& path, const nn::Module& module,
          const nn::Optimizer& optimizer, const Metadata& metadata) {
  Write(path, module, &optimizer, metadata);
}

Metadata Load(const std::filesystem::path& path, const nn::Module& module) {
  return Read(path, module, nullptr);
}

LoadResult Load(const std::filesystem::path& path, const nn::Module& module,
                const LoadOptions& options) {
  return Read(path, module, nullptr, options);
}

Metadata Load(const std::filesystem::path& path, const nn::Module& module,
              nn::Optimizer& optimizer) {
  return Read(path, module, &optimizer);
}

Metadata Load(TensorFile file, const nn::Module& module, nn::Optimizer& optimizer) try {
  return Restore(std::move(file), module, &optimizer);
} catch (const Error& error) {
  Fail("Load", error.what());
}

}  // namespace sheaf
