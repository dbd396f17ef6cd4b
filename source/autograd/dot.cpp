#include <iomanip>
#include <map>
#include <sstream>

#include "sheaf/autograd/xnet.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

std::string XNet::ToDot() const {
  std::ostringstream dot;
  std::map<const void*, size_t> numbers;
  const auto node = [&](const void* identity, std::string_view name, const Shape& shape,
                        const char* outline) {
    const auto [entry, is_new] = numbers.try_emplace(identity, numbers.size());
    if (is_new) {
      dot << "  n" << entry->second
          << " [label=" << std::quoted(std::string(name) + ' ' + detail::Listed(shape))
          << ", shape=" << outline << "];\n";
    }
    return entry->second;
  };
  const auto operation = [&](const XLink& link) {
    return node(&link, link.name(), link.shape(), "box");
  };
  const auto leaf = [&](const XTensor& x) {
    return node(&detail::TensorState::Of(x), "leaf", x.shape(), "ellipse");
  };

  dot << "digraph {\n";
  if (links_.empty()) leaf(root_);
  for (const auto& link : links_) {
    const size_t to = operation(*link);
    for (const XLink::Input& input : link->inputs()) {
      if (!input.link && !input.leaf.defined()) continue;
      const size_t from = input.link ? operation(*input.link) : leaf(input.leaf);
      dot << "  n" << from << " -> n" << to << ";\n";
    }
  }
  return dot.str() + "}\n";
}

}  // namespace sheaf
