// A fixture for tests that give sheaf-mil a file.
#pragma once

#include "mil/terminal.h"
#include "sheaf/mil/read/read.h"
#include "support/testing.h"

namespace sheaf::mil::test {

using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the InputError that `body` throws.
inline std::string RefusalOf(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return MessageOf(error);
  }
  return "accepted";
}

class Reading : public testing::Test {
 protected:
  Cohort Read(const std::string& text) {
    return ReadCohort(folder.Write("bags.txt", text), options, notices);
  }

  std::string Refusal(const std::string& text) {
    return RefusalOf([&] { Read(text); });
  }

  /// The notices so far, a line each.
  std::string Said() const {
    std::string lines;
    for (const Notice& notice : notices.all())
      lines += Text(notice.kind, ": ", notice.message, '\n');
    return lines;
  }

  sheaf::test::TemporaryFolder folder;
  ReadOptions options;
  Notices notices{{.spell = WithFlags}};
};

/// A file of the public MIL sets, or nothing if they are absent.
inline std::string PublicData(const std::string& name) {
  const char* folder = std::getenv("SHEAF_MIL_DATA");
  const auto path =
      std::filesystem::path(folder ? folder : SHEAF_SOURCE_DIR "/../shared/data/mil") / name;
  return std::filesystem::exists(path) ? path.string() : "";
}

}  // namespace sheaf::mil::test
