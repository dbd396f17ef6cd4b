#include "sheaf/mil/read/pickle_numpy.h"

#include <algorithm>
#include <map>
#include <span>

#include "sheaf/tensor/types.h"

namespace sheaf::mil {

namespace {

using Pickled = Pickle::Value;

/// The parts of an array, which each protocol gives in its own order.
struct PickledArray {
  const Pickled &lengths, &type, &bytes;
  bool is_by_columns;
};

DataType NumPyTypeOf(const Pickle& pickle, const Pickled& type, const Place& place) {
  static const std::map<std::string, DataType> types = {{"<f2", DataType::Float16},
                                                        {"<f4", DataType::Float32},
                                                        {"<f8", DataType::Float64},
                                                        {"<i4", DataType::Int32},
                                                        {"<i8", DataType::Int64}};
  const std::string name = Text(pickle.PartOf(pickle.PartOf(type, 2), 1).text,
                                pickle.PartOf(pickle.PartOf(type, 1), 0).text);
  if (!types.contains(name))
    place.Refuse("a NumPy array has the type ", Quoted(name),
                 "; save it as little-endian floats, int32 or int64");
  return types.at(name);
}

/// Protocol 2, which torch.save uses, has no bytes. It writes each as a character, in UTF-8.
bool Decode(std::string_view text, std::span<char> bytes) {
  size_t at = 0;
  for (char& byte : bytes) {
    if (at >= text.size()) return false;
    const unsigned lead = static_cast<unsigned char>(text[at]), is_pair = lead >> 7;
    const unsigned last = static_cast<unsigned char>(text[std::min(at + is_pair, text.size() - 1)]);
    byte = static_cast<char>(last ^ (is_pair & lead) << 6);
    at += 1 + is_pair;
  }
  return at == text.size();
}

XTensor Unpickled(const Pickle& pickle, const PickledArray& array, const Place& place) {
  const DataType dtype = NumPyTypeOf(pickle, array.type, place);
  const Pickled* const encoded = pickle.ArgumentsOf(array.bytes, "encode");
  const std::string_view text = (encoded ? pickle.PartOf(*encoded, 0) : array.bytes).text;
  if (array.lengths.parts.size() > 3) place.Refuse("a NumPy array has more than 3 dimensions");
  const auto require = [&](bool fits) {
    if (!fits) place.Refuse("a NumPy array in it is damaged: its shape does not fit its bytes");
  };
  std::vector<int64_t> lengths;
  auto size = static_cast<double>(detail::SizeOf(dtype));
  for (size_t d = 0; d < array.lengths.parts.size(); ++d) {
    lengths.push_back(pickle.PartOf(array.lengths, d, Pickled::Kind::Integer).integer);
    require(lengths.back() >= 0);
    size *= static_cast<double>(lengths.back());
  }
  require(size <= static_cast<double>(text.size()));
  if (size == 0) return Zeros({lengths.size() < 2 ? 0 : lengths.end()[-2], 0});
  if (array.is_by_columns) std::ranges::reverse(lengths);
  XTensor x = Zeros(lengths, Device::Cpu(), dtype);
  const std::span bytes(static_cast<char*>(x.data()), static_cast<size_t>(size));
  require(encoded ? Decode(text, bytes) : text.copy(bytes.data(), bytes.size()) == text.size());
  return array.is_by_columns && x.order() > 1 ? Transpose(x, 0, x.order() - 1) : x;
}

}  // namespace

XTensor NumPyArrayIn(const Pickle& pickle, const Pickled& value, const Place& place) {
  if (const Pickled* const given = pickle.ArgumentsOf(value, "_frombuffer")) {
    const std::string_view order = pickle.PartOf(*given, 3).text;
    if (order != "C" && order != "F")
      place.Refuse("a NumPy array has its axes in an unusual order; save a contiguous copy");
    return Unpickled(pickle,
                     {pickle.PartOf(*given, 2), pickle.PartOf(*given, 1), pickle.PartOf(*given, 0),
                      order == "F"},
                     place);
  }
  if (pickle.ArgumentsOf(value, "_reconstruct") == nullptr) return {};
  const Pickled& state = pickle.PartOf(value, 2, Pickled::Kind::Tuple);
  return Unpickled(pickle,
                   {pickle.PartOf(state, 1), pickle.PartOf(state, 2), pickle.PartOf(state, 4),
                    pickle.PartOf(state, 3).integer != 0},
                   place);
}

}  // namespace sheaf::mil
