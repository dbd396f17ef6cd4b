// The file is a zip archive of one folder. In it, data.pkl describes each tensor as a view of a
// storage, and data/KEY holds that storage's elements.
#include "sheaf/mil/read/torch_file.h"

#include <zip.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>

#include "sheaf/mil/data/cohort.h"
#include "sheaf/mil/read/pickle_numpy.h"
#include "sheaf/tensor/types.h"

namespace sheaf::mil {

namespace {

class Archive {
 public:
  explicit Archive(const std::string& path)
      : place_{path}, zip_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    const char* const first = zip_ ? zip_get_name(zip_.get(), 0, 0) : nullptr;
    if (first == nullptr) {
      place_.Refuse(
          "it cannot be opened as a zip archive; it is unreadable or cut short, or in the format "
          "of PyTorch before 1.6, which torch.load and torch.save would renew");
    }
    folder_ = std::string(first).substr(0, std::string_view(first).find('/') + 1);
    std::error_code unreadable;
    bytes_ = std::filesystem::file_size(path, unreadable);
  }

  bool Has(const std::string& name) const {
    return zip_name_locate(zip_.get(), (folder_ + name).c_str(), 0) >= 0;
  }

  /// PyTorch compresses nothing, so no entry is larger than the file.
  int64_t SizeOf(const std::string& name) const {
    zip_stat_t entry;
    if (zip_stat(zip_.get(), (folder_ + name).c_str(), 0, &entry) != 0)
      place_.Refuse("it is a zip archive, but torch.save did not write it: there is no ",
                    Quoted(name));
    if (entry.size > bytes_)
      place_.Refuse(Quoted(name), " is larger than the file; save it again with torch.save");
    return static_cast<int64_t>(entry.size);
  }

  void Read(const std::string& name, void* to, int64_t size) const {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(
        zip_fopen(zip_.get(), (folder_ + name).c_str(), 0), zip_fclose);
    // The checksum is compared on reading past the end.
    char beyond = 0;
    if (!entry || zip_fread(entry.get(), to, size) != size ||
        zip_fread(entry.get(), &beyond, 1) != 0)
      place_.Refuse(Quoted(name), " in it is damaged: ",
                    entry ? zip_file_strerror(entry.get()) : zip_strerror(zip_.get()));
  }

  std::string TextOf(const std::string& name) const {
    const int64_t size = SizeOf(name);
    std::string text(size, '\0');
    Read(name, text.data(), size);
    return text;
  }

 private:
  Place place_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::string folder_;
  uint64_t bytes_ = 0;
};

using Kind = Pickle::Value::Kind;

/// A pickle can name one long text many times.
constexpr size_t kLongestText = 200;

/// Where a tensor's elements are in its storage.
struct Strided {
  /// Whether they all lie within so many, and are no more.
  bool Fits(int64_t stored) const {
    auto last = static_cast<double>(first);
    double count = 1;
    for (size_t d = 0; d < lengths.size(); ++d) {
      if (lengths[d] < 0 || strides[d] < 0) return false;
      last += static_cast<double>(lengths[d] - 1) * static_cast<double>(strides[d]);
      count *= static_cast<double>(lengths[d]);
    }
    return count == 0 || (first >= 0 && last < static_cast<double>(stored) &&
                          count <= static_cast<double>(stored));
  }

  XTensor From(const XTensor& storage) const {
    const Shape shape(lengths);
    bool is_whole = shape.size() == storage.size();
    for (int64_t d = std::ssize(lengths) - 1, stride = 1; d >= 0; stride *= lengths[d--])
      is_whole = is_whole && (lengths[d] == 1 || strides[d] == stride);
    if (is_whole) return Reshape(storage, shape);
    XTensor places = Full({}, first, Device::Cpu(), DataType::Int64);
    for (size_t d = 0; d < lengths.size(); ++d)
      places = Unsqueeze(places, -1) + Range(lengths[d]) * strides[d];
    return Gather(storage, places);
  }

  int64_t first = 0;
  std::vector<int64_t> lengths, strides;
};

/// PyTorch negates a tensor lazily, with a bit beside its storage. Conjugating a real one does
/// nothing.
bool IsNegated(const Pickle& pickle, const Pickle::Value& arguments, const Place& place) {
  constexpr size_t kBits = 6;
  if (arguments.parts.size() <= kBits) return false;
  const Pickle::Value& bits = pickle.PartOf(arguments, kBits);
  bool is_negated = false;
  for (size_t i = 0; i < bits.parts.size(); i += 2) {
    const std::string_view bit = pickle.PartOf(bits, i).text;
    if (bit != "neg" && bit != "conj")
      place.Refuse("a tensor is marked as ", Quoted(bit), ", which is unknown; save its .clone()");
    if (bit == "neg") is_negated = pickle.PartOf(bits, i + 1, Kind::Integer).integer != 0;
  }
  return is_negated;
}

XTensor ReadTensor(const Archive& archive, const Pickle& pickle, const Pickle::Value& arguments,
                   const Place& place) {
  static const std::map<std::string_view, DataType> types = {
      {"HalfStorage", DataType::Float16},  {"BFloat16Storage", DataType::BFloat16},
      {"FloatStorage", DataType::Float32}, {"DoubleStorage", DataType::Float64},
      {"IntStorage", DataType::Int32},     {"LongStorage", DataType::Int64}};
  const Pickle::Value& storage =
      pickle.PartOf(pickle.PartOf(arguments, 0, Kind::Reference), 0, Kind::Tuple);
  const std::string_view type = pickle.PartOf(storage, 1, Kind::Name).text;
  if (!types.contains(type))
    place.Refuse("a tensor has the type ", Quoted(type),
                 "; save it as floats, or as int32 or int64");
  const DataType dtype = types.at(type);
  const std::string entry = Text("data/", pickle.PartOf(storage, 2, Kind::String).text);
  const int64_t stored = archive.SizeOf(entry) / detail::SizeOf(dtype);

  Strided view{pickle.PartOf(arguments, 1, Kind::Integer).integer, {}, {}};
  const Pickle::Value& lengths = pickle.PartOf(arguments, 2, Kind::Tuple);
  if (lengths.parts.size() > 3) place.Refuse("a tensor has more than 3 dimensions");
  for (size_t d = 0; d < lengths.parts.size(); ++d) {
    view.lengths.push_back(pickle.PartOf(lengths, d, Kind::Integer).integer);
    view.strides.push_back(
        pickle.PartOf(pickle.PartOf(arguments, 3, Kind::Tuple), d, Kind::Integer).integer);
  }
  if (!view.Fits(stored))
    place.Refuse(
        "a tensor has more elements than the file holds; if it is expanded, save it after "
        ".contiguous()");
  if (std::ranges::count(view.lengths, 0) > 0)
    return Zeros({view.lengths[0] == 0 || (view.lengths.size() == 3 && view.lengths[1] == 0)
                      ? 0
                      : view.lengths[0],
                  0});
  const XTensor elements = Zeros({stored}, Device::Cpu(), dtype);
  archive.Read(entry, elements.data(), stored * detail::SizeOf(dtype));
  return view.From(IsNegated(pickle, arguments, place) ? -elements : elements);
}

/// Undefined if the value is neither a dense tensor nor a NumPy array.
XTensor ArrayIn(const Archive& archive, const Pickle& pickle, const Pickle::Value& value,
                const Place& place) {
  const Pickle::Value* const parameter = pickle.ArgumentsOf(value, "_rebuild_parameter");
  const Pickle::Value* const tensor =
      pickle.ArgumentsOf(parameter ? pickle.PartOf(*parameter, 0) : value, "_rebuild_tensor_v2");
  return tensor ? ReadTensor(archive, pickle, *tensor, place) : NumPyArrayIn(pickle, value, place);
}

/// A dictionary's entries by their keys; none for any other value.
std::map<std::string, const Pickle::Value*> EntriesOf(const Pickle& pickle) {
  const Pickle::Value& root = pickle.root();
  std::map<std::string, const Pickle::Value*> entries;
  for (size_t i = 0; root.kind == Kind::Dictionary && i + 1 < root.parts.size(); i += 2)
    entries[std::string(pickle.PartOf(root, i).text.substr(0, kLongestText))] =
        &pickle.PartOf(root, i + 1);
  return entries;
}

}  // namespace

TensorFile ReadTorchFile(const std::string& path, const std::vector<std::string>& names) {
  const Place place{path};
  const Archive archive(path);
  const std::string description = archive.TextOf("data.pkl");
  if (archive.Has("byteorder") && archive.TextOf("byteorder") != "little")
    place.Refuse("it was saved on a big-endian machine");
  const Pickle pickle(description, place);
  TensorFile file;
  if (pickle.root().kind != Kind::Dictionary) {
    file.tensors[names[0]] = ArrayIn(archive, pickle, pickle.root(), place);
    if (!file.tensors[names[0]].defined())
      place.Refuse("it holds neither a tensor nor a dictionary of them, nor a NumPy array");
  }
  for (const auto& [name, value] : EntriesOf(pickle)) {
    if (std::ranges::count(names, name) != 0) {
      file.tensors[name] = ArrayIn(archive, pickle, *value, place);
      if (!file.tensors[name].defined())
        place.Refuse(name, " is not a dense tensor or a NumPy array");
    } else if (value->kind == Kind::String) {
      file.metadata[name] = value->text.substr(0, kLongestText);
    } else if (value->kind == Kind::Integer) {
      file.metadata[name] = std::to_string(value->integer);
    }
  }
  return file;
}

bool IsTorchModel(const std::string& path, const std::vector<std::string>& names) {
  const Archive archive(path);
  const std::string description = archive.TextOf("data.pkl");
  const Pickle pickle(description, Place{path});
  const auto entries = EntriesOf(pickle);
  return std::ranges::none_of(names,
                              [&](const std::string& name) { return entries.contains(name); }) &&
         std::ranges::any_of(pickle.values(), [](const Pickle::Value& value) {
           return value.text.ends_with("weight");
         });
}

}  // namespace sheaf::mil
