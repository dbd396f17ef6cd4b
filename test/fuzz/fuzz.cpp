// libFuzzer's entry for the reader that SHEAF_FUZZ_READER names: safetensors, npy, arff or table.
// A reader may accept or refuse its input; anything else is a fault.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "mil/cli/inspect.h"
#include "mil/cli/warnings.h"
#include "mil/data/read.h"
#include "mil/data/split.h"

namespace {

/// The path of a file in memory that holds `bytes`.
std::string FileOf(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

void ReadBags(const std::string& path, const mil::ReadOptions& options) {
  std::ostringstream notes;
  mil::Dataset data = mil::ReadDataset(path, options, notes);
  mil::DescribeLayout(data).dump();
  data.DropEmptyBags();
  mil::HasSplit(data);
  data.CanonicalOrder();
  mil::Warnings(mil::Problem(data, mil::ChooseTask(data, {}, notes)));
}

/// The input's length chooses the flags, so that seeds can be ordinary files.
mil::ReadOptions OptionsFor(size_t size) {
  mil::ReadOptions options;
  if (size % 5 == 1) options.columns = {"1", "2", "", "3"};
  if (size % 7 == 1) options.decimal = size % 2 == 0 ? ',' : '.';
  if (size % 11 == 1) options.header = size % 2 == 0;
  if (size % 13 == 1) options.ignored = {"3"};
  if (size % 17 == 1) options.expected = {2, {"x", "y"}, {}};
  if (size % 19 == 1) options.encoding = size % 2 == 0 ? "utf-16" : "windows-1252";
  if (size % 23 == 1) options.features = {"4"};
  if (size % 29 == 1) options.columns[mil::kFold] = "4";
  options.needs_labels = size % 34 != 1;
  return options;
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
    ReadBags(FileOf(kReader == "arff" ? "@relation r\n" + bytes : bytes), OptionsFor(size));
  } catch (const mil::InputError&) {
    return 0;
  }
  return 0;
}
