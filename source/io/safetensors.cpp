// A file is the length of its header in 8 bytes, the header in JSON, and the tensors end to end.
#include "sheaf/io/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "sheaf/io/elements.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;
using Json = nlohmann::json;

namespace {

constexpr uint64_t kLongestHeader = 1 << 24;
constexpr int kDeepestHeader = 8;
constexpr const char* kMetadata = "__metadata__";

void CheckLength(uint64_t header) {
  if (header > kLongestHeader)
    Refuse("a safetensors header of ", header, " bytes is over the limit of ", kLongestHeader);
}

/// Each level would cost the parser some 60 times the byte that opens it.
void CheckDepth(const std::string& header) {
  bool quoted = false;
  int depth = 0;
  for (size_t i = 0; i < header.size(); ++i) {
    const char c = header[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += int{c == '[' || c == '{'} - int{c == ']' || c == '}'};
    if (depth > kDeepestHeader) Refuse("the header is nested more than ", kDeepestHeader, " deep");
  }
}

struct Entry {
  std::string name;
  const Encoding* encoding;
  Shape shape;
  int64_t begin, end;
};

Entry EntryOf(const std::string& name, const Json& facts) {
  const auto counts = [&](const char* key) {
    const auto is_count = [](const Json& n) {
      return n.is_number_unsigned() && std::in_range<int64_t>(n.get<uint64_t>());
    };
    const auto list = facts.find(key);
    if (list == facts.end() || !list->is_array() ||
        !std::all_of(list->begin(), list->end(), is_count)) {
      Refuse("`", key, "` is not a list of counts");
    }
    return list->get<std::vector<int64_t>>();
  };
  try {
    const std::vector<int64_t> span = counts("data_offsets");
    if (span.size() != 2) Refuse("`data_offsets` is not a pair");
    if (!facts.contains("dtype") || !facts["dtype"].is_string()) Refuse("`dtype` is not a name");
    Entry entry{name, &EncodingNamed(&Encoding::safetensors, facts["dtype"].get<std::string>()),
                counts("shape"), span[0], span[1]};
    const int64_t bytes = entry.shape.size() * entry.encoding->bytes;
    if (span[1] - span[0] != bytes)
      Refuse("shape ", entry.shape, " needs ", bytes, " bytes, but has ", span[1] - span[0]);
    return entry;
  } catch (const Error& error) {
    Refuse("the tensor ", Excerpt(name), ": ", error.what());
  }
}

TensorFile Read(InputFile& file) {
  const uint64_t length = file.ReadNumber(8);
  CheckLength(length);
  const std::string text = file.ReadText(length);
  CheckDepth(text);
  const Json header = Json::parse(text, nullptr, false);
  if (!header.is_object()) Refuse("the header is not a JSON object");

  TensorFile contents;
  std::vector<Entry> entries;
  for (const auto& item : header.items()) {
    const Json& value = item.value();
    if (item.key() != kMetadata) {
      entries.push_back(EntryOf(item.key(), value));
    } else if (!value.is_null()) {
      if (!value.is_object() || !std::all_of(value.begin(), value.end(),
                                             [](const Json& each) { return each.is_string(); }))
        Refuse("the metadata is not all text");
      contents.metadata = value.get<Metadata>();
    }
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
  });
  int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered)
      Refuse("the tensor ", Excerpt(entry.name), " starts at byte ", entry.begin,
             ", not right after the last at ", covered);
    covered = entry.end;
  }
  if (covered != file.left()) {
    Refuse(covered > file.left() ? "the file is truncated" : "the file is too long",
           ": its tensors need ", covered, " bytes, and there are ", file.left());
  }
  for (const Entry& entry : entries)
    contents.tensors[entry.name] = ReadElements(file, *entry.encoding, entry.shape);
  return contents;
}

void Write(const std::filesystem::path& path, const NamedTensors& tensors,
           const Metadata& metadata) {
  std::vector<std::pair<std::string, XTensor>> list(tensors.begin(), tensors.end());
  for (const auto& [name, x] : list) {
    if (name == kMetadata) Refuse("a tensor cannot be named ", kMetadata);
    if (!x.defined()) Refuse("the tensor ", Excerpt(name), " is undefined");
  }
  // With the widest types first, each tensor is aligned for readers that map the file.
  std::stable_sort(list.begin(), list.end(), [](const auto& a, const auto& b) {
    return SizeOf(a.second.dtype()) > SizeOf(b.second.dtype());
  });
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadata] = metadata;
  int64_t covered = 0;
  for (const auto& [name, x] : list) {
    header[name] = {{"dtype", EncodingOf(x.dtype()).safetensors},
                    {"shape", std::vector<int64_t>(x.shape().begin(), x.shape().end())},
                    {"data_offsets", {covered, covered + BytesOf(x)}}};
    covered += BytesOf(x);
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    Refuse("a name or the metadata is not UTF-8");
  }
  const uint64_t length = (text.size() + 7) / 8 * 8;
  CheckLength(length);
  text.resize(length, ' ');

  OutputFile file(path);
  file.Write(&length, sizeof length);
  file.Write(text.data(), std::ssize(text));
  for (const auto& entry : list) WriteElements(file, entry.second);
  file.Commit();
}

}  // namespace

void SaveTensors(const std::filesystem::path& path, const NamedTensors& tensors,
                 const Metadata& metadata) {
  const Profiled profiled("SaveTensors");
  Naming("SaveTensors", path, [&] { Write(path, tensors, metadata); });
}

TensorFile LoadTensors(const std::filesystem::path& path) {
  const Profiled profiled("LoadTensors");
  return Naming("LoadTensors", path, [&] {
    InputFile file(path);
    return Read(file);
  });
}

}  // namespace sheaf
