// libFuzzer's entry for the reader that SHEAF_FUZZ_READER names: safetensors, npy, torch, arff,
// table, splits, json or links. A reader may accept or refuse its input; anything else is a fault.
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>
#include <sstream>

#include "mil/inspect.h"
#include "sheaf/mil/data/outline.h"
#include "sheaf/mil/data/split.h"
#include "sheaf/mil/data/task.h"
#include "sheaf/mil/data/tree.h"
#include "sheaf/mil/read/read.h"
#include "sheaf/mil/read/split_files.h"
#include "sheaf/mil/read/torch_file.h"

namespace {

namespace mil = sheaf::mil;

/// The path of one of three files in memory, which holds `bytes`.
std::string FileOf(std::string_view bytes, size_t number = 0) {
  static const std::array files = {memfd_create("input", 0), memfd_create("input", 0),
                                   memfd_create("input", 0)};
  const int file = files.at(number);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

/// A zip archive of a pickle and two storages. Its checksums would stop a changed file before its
/// pickle.
std::string Archived(const std::string& pickle) {
  std::string entries, directory;
  const auto put = [](std::string& to, std::initializer_list<std::pair<size_t, int>> numbers) {
    for (const auto& [number, bytes] : numbers)
      to.append(reinterpret_cast<const char*>(&number), bytes);
  };
  const std::string storage(224, '\0');
  for (const auto& [name, data] : {std::pair<std::string, std::string>("a/data.pkl", pickle),
                                   {"a/data/0", storage},
                                   {"a/data/1", storage}}) {
    std::string header;
    put(header, {{20, 2},
                 {0, 8},
                 {crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()), 4},
                 {data.size(), 4},
                 {data.size(), 4},
                 {name.size(), 4}});
    directory += std::string("PK\1\2\24\0", 6) + header;
    put(directory, {{0, 8}, {0, 2}, {entries.size(), 4}});
    directory += name;
    entries.append("PK\3\4").append(header).append(name).append(data);
  }
  std::string end = "PK\5\6";
  put(end, {{0, 4}, {3, 2}, {3, 2}, {directory.size(), 4}, {entries.size(), 4}, {0, 2}});
  return entries + directory + end;
}

void ReadBags(const std::string& path, const mil::ReadOptions& options) {
  mil::Notices notes;
  mil::Cohort data = mil::ReadCohort(path, options, notes);
  mil::DescribeLayout(data).dump();
  data.DropEmptyBags();
  mil::SettleSplits(data);
  data.CanonicalOrder();
  if (!options.needs_labels) return;
  mil::NoteRareClass(
      {data, mil::ChooseTasks(data, {.kind = options.is_survival ? "survival" : ""}, notes)},
      notes);
}

/// The input's length chooses the flags, so that seeds can be ordinary files.
mil::ReadOptions OptionsFor(size_t size) {
  mil::ReadOptions options;
  if (size % 5 == 1) options.columns = {"1", "2", "", "3"};
  if (size % 7 == 1) options.decimal = size % 2 == 0 ? ',' : '.';
  if (size % 11 == 1) options.header = size % 2 == 0;
  if (size % 13 == 1) options.ignored = {"3"};
  if (size % 17 == 1) options.expected = {2, {"x", "y"}, {}};
  if (size % 47 == 1) options.expected = {3, {"x", "y"}, {}, {{1, {"a", "b"}}}};
  if (size % 19 == 1) options.encoding = size % 2 == 0 ? "utf-16" : "windows-1252";
  if (size % 23 == 1) options.features = {"4"};
  if (size % 29 == 1) options.columns[mil::kFold] = "4";
  if (size % 31 == 1) options.columns[mil::kMerge] = "3";
  if (size % 37 == 1) options.split_columns = {"4"};
  if (size % 41 == 1) options.coded = {"4"};
  if (size % 43 <= 1) {
    options.columns[mil::kLabel] = "1";
    options.more_labels = {"4"};
    options.is_survival = size % 43 == 0;
  }
  if (size % 86 == 0) options.marks_censoring = true;
  options.keeps_spellings = size % 53 == 1;
  options.ignores_weights = size % 2 == 0;
  options.skips_unlabelled = size % 3 == 0;
  options.needs_labels = size % 34 != 1;
  return options;
}

/// Reads the trees to train on, and again as the model would, which must give the same. With
/// `links`, form feeds part a table from two that are linked to it.
void ReadTrees(std::string_view bytes, bool links) {
  mil::ReadOptions options = bytes.size() % 2 == 0 ? mil::ReadOptions() : OptionsFor(bytes.size());
  options.expected.reset();
  if (bytes.size() % 3 == 0) options.as_of = {"date"};
  if (bytes.size() % 9 == 0) options.as_of.emplace_back("t");
  for (const char* key : {":j", ":k"}) {
    const size_t cut = bytes.rfind('\f');
    if (!links || cut == std::string_view::npos) break;
    options.links.insert(options.links.begin(),
                         FileOf(bytes.substr(cut + 1), options.links.size() + 1) + key);
    bytes = bytes.substr(0, cut);
  }
  const std::string path = FileOf(bytes);
  mil::Notices notes;
  mil::Cohort data = mil::ReadCohort(path, options, notes);
  if (!data.has_trees()) return;
  if (mil::DescribeLayout(data).dump().empty() || !mil::IsUtf8(mil::OutlineOf(data))) std::abort();
  if (mil::TreeSchemaFrom(mil::TextOf(data.schema.tree)) != data.schema.tree) std::abort();
  options.expected = data.schema;
  const mil::Cohort again = mil::ReadCohort(path, options, notes);
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    constexpr int64_t kMostRows = 1 << 16;
    if (mil::RowsInTree(data, bag) > kMostRows) continue;
    int64_t rows = 0;
    for (const mil::TreeRows& level : mil::TreesOf(data, {&bag, 1})) rows += level.size();
    if (rows != mil::RowsInTree(data, bag)) std::abort();
    if (again.size() == data.size() && rows != mil::RowsInTree(again, bag)) std::abort();
  }
  mil::SettleSplits(data);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr std::string_view kReader = SHEAF_FUZZ_READER;
  const std::string bytes(data, size);
  if (kReader == "safetensors" || kReader == "npy") {
    try {
      const std::string path = FileOf(bytes);
      const sheaf::NamedTensors tensors = kReader == "npy"
                                              ? sheaf::NamedTensors{{"", sheaf::LoadNpy(path)}}
                                              : sheaf::LoadTensors(path).tensors;
      for (const auto& named : tensors) sheaf::Cast(named.second, sheaf::DataType::Float64);
    } catch (const sheaf::Error&) {
      return 0;
    }
    return 0;
  }
  try {
    if (kReader == "torch") {
      mil::ReadTorchFile(FileOf(size % 2 == 0 ? bytes : Archived(bytes)), {"features", "coords"});
    } else if (kReader == "json" || kReader == "links") {
      ReadTrees(bytes, kReader == "links");
    } else if (kReader == "splits") {
      mil::ReadOptions options = OptionsFor(size);
      options.splits = FileOf(bytes);
      mil::Cohort named;
      for (const char* name : {"a", "A.svs", "7", "07"}) named.bags.emplace_back().name = name;
      mil::Notices notes;
      mil::ReadSplits(options, named, notes);
    } else {
      ReadBags(FileOf(kReader == "arff" ? "@relation r\n" + bytes : bytes), OptionsFor(size));
    }
  } catch (const mil::InputError&) {
    return 0;
  }
  return 0;
}
