#include "sheaf/core/shape/print.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr int64_t kMostShown = 1000;

/// How many places are shown at each end of a dimension.
int64_t EdgeOf(const Shape& shape) {
  if (shape.size() <= kMostShown) return kMostShown;
  int64_t shown = 1;
  for (const int64_t length : shape) shown *= std::min<int64_t>(length, 6);
  return shown <= kMostShown ? 3 : 1;
}

/// The positions of the elements that are shown, and the text around them.
struct Frame {
  void Add(int dim, int64_t position) {
    if (dim == shape.order()) {
      positions.push_back(position);
      between.emplace_back();
      return;
    }
    const int depth = shape.order() - 1 - dim;
    const std::string gap =
        depth == 0 ? ", " : ',' + std::string(std::min(depth, 2), '\n') + std::string(dim + 1, ' ');
    between.back() += '[';
    for (int64_t i = 0; i < shape[dim]; ++i) {
      if (i > 0) between.back() += gap;
      if (i == edge && shape[dim] > 2 * edge) {
        between.back() += "..." + gap;
        i = shape[dim] - edge;
      }
      Add(dim + 1, position * shape[dim] + i);
    }
    between.back() += ']';
  }

  Shape shape;
  int64_t edge = EdgeOf(shape);
  std::vector<int64_t> positions = {};
  std::vector<std::string> between = {""};
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const XTensor& x) {
  if (!x.defined()) return out << "undefined";
  const Profiled profiled("<<");
  Frame frame{x.shape()};
  if (x.size() == 0) {
    frame.between = {"[]"};
  } else {
    frame.Add(0, 0);
  }
  const XTensor shown = TakeRows(
      View(x, {x.size()}), FromVector(frame.positions, {std::ssize(frame.positions)}, x.device()));

  std::vector<std::string> texts;
  size_t width = 0;
  const auto spell = [&](const auto& values) {
    for (const auto value : values) {
      std::ostringstream text;
      text.copyfmt(out);
      text << std::setw(0) << std::boolalpha << value;
      width = std::max(width, texts.emplace_back(text.str()).size());
    }
  };
  if (IsFloat(x.dtype())) spell(Cast(shown, DataType::Float64).ToVector<double>());
  if (IsInteger(x.dtype())) spell(Cast(shown, DataType::Int64).ToVector<int64_t>());
  if (x.dtype() == DataType::Bool) spell(shown.ToVector<bool>());

  for (size_t i = 0; i < texts.size(); ++i) {
    out << frame.between[i] << std::string(x.order() > 1 ? width - texts[i].size() : 0, ' ')
        << texts[i];
  }
  return out << frame.between.back() << " (" << x.dtype() << ' ' << x.shape() << " on "
             << x.device() << ')';
}

std::ostream& operator<<(std::ostream& out, const Segments& bags) {
  constexpr int64_t kMostLengths = 20;
  constexpr int64_t kAtEachEnd = 3;
  const auto counted = [&](int64_t count, const char* noun) -> std::ostream& {
    return out << count << ' ' << noun << (count == 1 ? "" : "s");
  };
  const std::vector<int64_t> lengths = bags.lengths();
  counted(bags.size(), "bag") << " of ";
  counted(bags.rows(), "row") << ", with ";
  if (Bags::Of(bags)->overlaps()) counted(Bags::Of(bags)->edges(), "member") << " and ";
  out << "lengths [";
  for (int64_t k = 0; k < bags.size(); ++k) {
    if (k > 0) out << ", ";
    if (k == kAtEachEnd && bags.size() > kMostLengths) {
      out << "..., ";
      k = bags.size() - kAtEachEnd;
    }
    out << lengths[k];
  }
  return out << ']';
}

}  // namespace sheaf
