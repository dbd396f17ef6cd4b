#include "support/testing.h"

#include <hwy/highway.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

namespace sheaf {

namespace test {
namespace {

MATCHER_P2(HoldsWithin, values, tolerance, "holds " + testing::PrintToString(values)) {
  if (!arg.defined()) return false;
  const std::vector<double> found = ValuesOf(arg);
  const bool is_rounded = arg.dtype() == DataType::Float32;
  return std::equal(found.begin(), found.end(), values.begin(), values.end(),
                    [&](double a, double b) {
                      if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
                      return a == b || (is_rounded && a == static_cast<float>(b)) ||
                             std::abs(a - b) <= tolerance * std::abs(b);
                    });
}

}  // namespace

bool IsSet(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string(value) == "1";
}

void DeviceTest::Choose(bool cuda) {
  if (!cuda) return;
  if (CudaDeviceCount() == 0 && !IsSet("SHEAF_REQUIRE_CUDA")) GTEST_SKIP() << "there is no GPU";
  ASSERT_NO_THROW(device_ = Device::Cuda());
}

void DeviceTest::OnEachTarget(const std::function<void()>& body) const {
  if (device_.is_cuda()) return body();
  const auto choose = [](int64_t target) {
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
  };
  choose(0);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    choose(target);
    body();
  }
  choose(0);
}

std::vector<double> ValuesOf(const XTensor& x) {
  return Cast(To(Detach(x), Device::Cpu()), DataType::Float64).ToVector<double>();
}

testing::Matcher<const XTensor&> Holds(const std::vector<double>& values, double tolerance) {
  return HoldsWithin(values, tolerance);
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = testing::TempDir() + "sheaf-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("no folder could be made");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::Write(const std::string& name, const std::string& bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

std::string BytesIn(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string ErrorOf(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  ADD_FAILURE() << "no sheaf::Error was thrown";
  return "";
}

}  // namespace test
}  // namespace sheaf
