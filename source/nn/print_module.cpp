// A module as text: a line for it, and an indented one for each of its parts.
#include <ostream>

#include "sheaf/nn/node.h"

namespace sheaf::detail {
namespace {

using Node = ModuleAccess::Node;

/// The class in a signature from SignatureFor, without its namespaces or template arguments.
std::string_view ClassIn(std::string_view signature) {
  constexpr std::string_view kLead = "M = ";
  const size_t end = signature.rfind(']');
  if (end == std::string_view::npos) return "Module";
  std::string_view name = signature.substr(0, end).substr(signature.find(kLead) + kLead.size());
  if (name.ends_with('>')) {
    int depth = 0;
    do {
      depth += name.back() == '>' ? 1 : name.back() == '<' ? -1 : 0;
      name.remove_suffix(1);
    } while (depth > 0 && !name.empty());
  }
  return name.substr(name.rfind(':') + 1);
}

void PrintLine(std::ostream& out, const Node& node, const char* signature) {
  const std::string_view own = ClassIn(signature);
  const bool is_base = own == "Module" || own == "Pooling";
  out << (is_base && !node.label.kind.empty() ? node.label.kind : own);
  bool is_open = false;
  const auto next = [&]() -> std::ostream& {
    return out << (std::exchange(is_open, true) ? ", " : "(");
  };
  if (!node.label.settings.empty()) next() << node.label.settings;
  for (const Node::Member& member : node.members) {
    if (!member.tensor.defined()) continue;
    next() << member.name << ' ' << member.tensor.shape();
    if (member.is_parameter && !member.tensor.requires_grad()) out << " frozen";
  }
  if (is_open) out << ')';
}

void PrintParts(std::ostream& out, const Node& node, const std::string& indent) {
  for (const Node::Member& member : node.members) {
    if (member.tensor.defined() || member.generator) continue;
    out << '\n' << indent << member.name << ": ";
    if (!member.module) {
      out << "function";
      continue;
    }
    PrintLine(out, *member.module, member.module->label.signature);
    PrintParts(out, *member.module, indent + "  ");
  }
}

}  // namespace

void NoteClass(const nn::Module& module, const char* signature) {
  const std::string_view name = ClassIn(signature);
  if (name == "Module" || name == "Pooling") return;
  const std::lock_guard lock(Node::structure);
  ModuleAccess::NodeOf(module)->label.signature = signature;
}

std::ostream& PrintModule(std::ostream& out, const nn::Module& module, const char* signature) {
  const Node& node = *ModuleAccess::NodeOf(module);
  const std::vector<XTensor> parameters = module.parameters();
  int64_t count = 0;
  for (const XTensor& x : parameters) count += x.size();
  const std::lock_guard lock(Node::structure);
  PrintLine(out, node, *node.label.signature != 0 ? node.label.signature : signature);
  if (count > 0) {
    out << " with " << count << (count == 1 ? " parameter" : " parameters") << " in "
        << parameters[0].dtype() << " on " << parameters[0].device();
  }
  if (!node.training) out << ", in evaluation mode";
  PrintParts(out, node, "  ");
  return out;
}

}  // namespace sheaf::detail
