// What the tests that extract.awk makes from the manual run in.
#pragma once

#include <sheaf/mil_read.h>

#include <iostream>
#include <sstream>

#include "support/testing.h"

using namespace sheaf;

/// Runs in an empty folder, since pages save files.
class Page : public testing::Test {
 protected:
  Page() { std::filesystem::current_path(folder_ / "."); }
  ~Page() override {
    std::error_code ignored;
    std::filesystem::current_path(before_, ignored);
  }

  /// What `<<` writes, on one line.
  template <class T>
  static std::string Printed(const T& value) {
    std::ostringstream text;
    text << value;
    std::istringstream words(text.str());
    std::string line;
    for (std::string word; words >> word;) line += word + ' ';
    return line;
  }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
  test::TemporaryFolder folder_;
};
