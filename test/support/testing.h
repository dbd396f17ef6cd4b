// What all the tests share: devices, literal tensors and matchers.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sheaf/sheaf.h>

#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace sheaf::test {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// Whether an environment variable is 1.
bool IsSet(const char* variable);

/// Runs on the CPU and on the GPU. Without a GPU the second run is skipped, or with
/// SHEAF_REQUIRE_CUDA=1 fails.
class DeviceTest : public testing::Test {
 protected:
  void Choose(bool cuda);

  Device device() const { return device_; }
  void set_device(Device device) { device_ = device; }

  /// A vector on the device.
  template <Element T = float>
  XTensor Vector(const std::vector<T>& values) const {
    return FromVector(values, {std::ssize(values)}, device_);
  }

  /// A vector on the device that collects gradients.
  XTensor Leaf(const std::vector<float>& values) const {
    return Vector(values).set_requires_grad(true);
  }

  /// Calls `body` once for each set of vector instructions that this machine has, or once on a GPU.
  void OnEachTarget(const std::function<void()>& body) const;

 private:
  Device device_ = Device::Cpu();
};

class OnBothDevices : public DeviceTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override { Choose(GetParam()); }
};

// NOLINTBEGIN(bugprone-macro-parentheses): Suite is a name.
/// Runs the TEST_P of a fixture that derives from OnBothDevices as `.../Cpu` and `.../Cuda`.
#define SHEAF_INSTANTIATE(Suite)                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(), \
                           [](const auto& which) { return which.param ? "Cuda" : "Cpu"; })

/// The same for a suite without a fixture of its own.
#define SHEAF_ON_BOTH_DEVICES(Suite)          \
  using Suite = ::sheaf::test::OnBothDevices; \
  SHEAF_INSTANTIATE(Suite)

// NOLINTEND(bugprone-macro-parentheses)

/// For what only a GPU has. Such tests' names end in Cuda, as do those of the other suites.
class OnGpu : public DeviceTest {
 protected:
  void SetUp() override { Choose(true); }
};

/// The elements of a tensor of any type.
std::vector<double> ValuesOf(const XTensor& x);

/// Matches a tensor with these elements, to within `tolerance` of each one's size. NaN matches NaN.
testing::Matcher<const XTensor&> Holds(const std::vector<double>& values, double tolerance = 0);

/// A new folder, removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ / name; }

  /// Makes a file, and returns its path.
  std::string Write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path path_;
};

std::string BytesIn(const std::string& path);

/// The message of the sheaf::Error that `body` throws.
std::string ErrorOf(const std::function<void()>& body);

/// Expects `statement` to throw a sheaf::Error whose message has `text` in it.
#define EXPECT_REFUSED(statement, text) \
  EXPECT_THAT(::sheaf::test::ErrorOf([&] { statement; }), testing::HasSubstr(text))

}  // namespace sheaf::test
