#pragma once

#include <concepts>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sheaf/core/random/random.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::nn {
class Module;
}  // namespace sheaf::nn

namespace sheaf::detail {

struct ModuleAccess;

/// Text with the name of `M` in it.
template <class M>
const char* SignatureFor() {
  return __PRETTY_FUNCTION__;
}

void NoteClass(const nn::Module& module, const char* signature);
std::ostream& PrintModule(std::ostream& out, const nn::Module& module, const char* signature);
void CopyModule(const nn::Module& module, const std::function<void()>& copy, bool has_code);

}  // namespace sheaf::detail

namespace sheaf::nn {

/// A pointer to a module's generator. In a Clone of the module it points to the clone's own.
struct RegisteredGenerator : std::shared_ptr<Generator> {
  RegisteredGenerator() = default;
  RegisteredGenerator(const RegisteredGenerator& other);
  RegisteredGenerator& operator=(const RegisteredGenerator&) = default;
};

/// A part of a network, with named parameters and modules of its own. Like a tensor it is a handle:
/// copies share everything, and those from Clone nothing. Layers start on the CPU, in Float32 and
/// in training mode.
class Module {
 public:
  /// A module with nothing in it.
  Module();
  /// Another handle to the same module.
  Module(const Module& other);
  Module(Module&&) = default;
  ~Module() = default;

  /// Makes this handle refer to another module. If it is a part, as in `net.head =
  /// nn::Linear(...)`, the new module takes the old one's name and mode; make the optimiser after
  /// that. That is refused while there are copies of the part's handle, which would go on using the
  /// old one.
  Module& operator=(const Module& other) &;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  Module& operator=(Module&& other) &;

  /// Replaces a part at any depth in the same way, though there are copies. Those keep the old
  /// module, so a copy of this one must not be used again.
  template <std::derived_from<Module> M>
  void ReplaceModule(M& part, std::type_identity_t<M> other) const {
    Release(part);
    part = std::move(other);
  }

  /// Each parameter once, in the order of registration, for an optimiser.
  std::vector<XTensor> parameters() const;

  /// The parameters themselves, under dotted names such as `encoder.0.weight`.
  NamedTensors named_parameters() const;

  /// All that a file keeps: the parameters and buffers themselves, and the generators' states.
  NamedTensors state() const;

  /// Copies in a state of the same names, shapes and types, from any device; generators may be left
  /// out. If it throws, nothing has changed.
  void set_state(const NamedTensors& state) const;

  /// Whether the module is being trained, which turns dropout on.
  bool training() const;

  /// Sets the mode of this module and of all those in it.
  void set_training(bool training) const;

  /// Whether none of its parameters requires a gradient.
  bool frozen() const;

  /// Makes all its parameters stop collecting gradients, and forget those they have, so that no
  /// optimiser changes them; or start again. Gradients still pass through to its inputs.
  void set_frozen(bool frozen) const;

  /// Moves the parameters, their gradients and the buffers; handles to them follow.
  void MoveTo(Device device) const;

  /// Converts those of them that are floats to another floating-point type.
  void CastTo(DataType dtype) const;

 protected:
  /// Makes `value` a parameter, and returns it. A name is made of letters, digits, `_` and `-`,
  /// perhaps in parts between dots; no name in a module may be the first parts of another.
  Droppable RegisterParameter(const std::string& name, XTensor value);

  /// Keeps a tensor that is saved and moved but not trained, and returns it.
  Droppable RegisterBuffer(const std::string& name, XTensor value);

  /// Keeps a generator whose state is saved, so that resumed training draws the same numbers.
  RegisteredGenerator RegisterGenerator(const std::string& name, Generator generator);

  /// Makes `module` a part of this one, and returns it.
  template <std::derived_from<Module> M>
  M RegisterModule(const std::string& name, M module) {
    Adopt(name, module);
    detail::NoteClass(module, detail::SignatureFor<M>());
    return module;
  }

 private:
  friend class UseCheck;
  friend struct detail::ModuleAccess;
  struct Node;
  struct Place;

  /// Notes that this becomes a part of `whole`, unless that is a part of this.
  void Link(const std::shared_ptr<Node>& whole, const std::string& name) const;
  void Adopt(const std::string& name, Module& module);
  /// Registers `successor` in this part's place, of which this becomes the only handle.
  void Reseat(const Module& successor);
  /// Makes `part` the only handle of its place.
  void Release(Module& part) const;

  std::shared_ptr<Node> node_;
  std::shared_ptr<Place> place_;
};

/// A copy of the same class with tensors, generators and parts of its own, and without gradients.
/// Tied parameters stay tied. The class must hold its parts by value, and so must the functions in
/// it; a part that is only held through a pointer is an error.
template <std::derived_from<Module> M>
[[nodiscard]] M Clone(const M& module) {
  std::optional<M> copy;
  const auto make_copy = [&] { copy.emplace(module); };
  detail::CopyModule(module, make_copy, !std::same_as<M, Module>);
  return *std::move(copy);
}

/// Writes the module's class and size, and then a line for each part with its tensors' shapes.
template <std::derived_from<Module> M>
std::ostream& operator<<(std::ostream& out, const M& module) {
  return detail::PrintModule(out, module, detail::SignatureFor<M>());
}

}  // namespace sheaf::nn
