#include <cstdlib>
#include <memory>
#include <set>
#include <string>

#include "support/testing.h"

namespace {

/// GoogleTest's brief printer, but each reason for a skip is given once.
class SkipOncePrinter : public testing::EmptyTestEventListener {
 public:
  explicit SkipOncePrinter(testing::TestEventListener* brief) : brief_(brief) {}

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.skipped() || reasons_.insert(result.message()).second) {
      brief_->OnTestPartResult(result);
    }
  }
  void OnTestEnd(const testing::TestInfo& test) override { brief_->OnTestEnd(test); }
  void OnTestIterationEnd(const testing::UnitTest& tests, int iteration) override {
    brief_->OnTestIterationEnd(tests, iteration);
  }

 private:
  std::unique_ptr<testing::TestEventListener> brief_;
  std::set<std::string> reasons_;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (GTEST_FLAG_GET(brief)) {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    listeners.Append(new SkipOncePrinter(listeners.Release(listeners.default_result_printer())));
  }
  // Sanitizers see an overrun only if each tensor is an allocation of its own.
  if (sheaf::test::IsSet("SHEAF_TEST_UNCACHED")) {
    sheaf::SetCacheLimit(sheaf::Device::Cpu(), 0);
    if (sheaf::CudaDeviceCount() > 0) sheaf::SetCacheLimit(sheaf::Device::Cuda(), 0);
  }
  return RUN_ALL_TESTS();
}
