// What every function that saves a file promises.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/testing.h"

namespace sheaf::test {
namespace {

namespace fs = std::filesystem;

/// Runs `body` in a child process. Gives the signal that ended it, or else 0 if it returned true.
int EndOf(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) std::_Exit(body() ? 0 : 1);
  int status = 0;
  if (waitpid(child, &status, 0) != child) return -1;
  return WIFSIGNALED(status) ? WTERMSIG(status) : -WEXITSTATUS(status);
}

class Writer : public testing::TestWithParam<std::string> {
 protected:
  /// Saves a file of somewhat over `bytes`.
  static void SaveTo(const std::string& path, int64_t bytes = 8) {
    if (GetParam() == "SaveNpy") return SaveNpy(path, zeros.at(bytes));
    if (GetParam() == "SaveTensors") return SaveTensors(path, {{"x", zeros.at(bytes)}});
    SaveFile(path, [&](std::ostream& out) { out << std::string(bytes, 'x') << '\n'; });
  }

  void SetUp() override {
    for (const int64_t bytes : {int64_t{8}, kLarge}) zeros[bytes] = Zeros({bytes / 4});
    SaveTo(folder / "plain");
    saved = BytesIn(folder / "plain");
    fs::remove(folder / "plain");
  }

  void TearDown() override { zeros.clear(); }

  int64_t CountFiles() const { return std::distance(fs::directory_iterator(folder / ""), {}); }

  static constexpr int64_t kLarge = 1 << 18;
  static inline std::map<int64_t, XTensor> zeros;
  TemporaryFolder folder;
  std::string saved;
};

INSTANTIATE_TEST_SUITE_P(, Writer, testing::Values("SaveFile", "SaveNpy", "SaveTensors"),
                         [](const auto& which) { return which.param; });

TEST_P(Writer, KeepsModesAndLinks) {
  for (const auto mode : {fs::perms{0600}, fs::perms{0666}}) {
    fs::permissions(folder.Write("a", "old"), mode);
    SaveTo(folder / "a");
    EXPECT_EQ(fs::status(folder / "a").permissions(), mode);
  }
  for (const std::string name : {"a", "absent"}) {
    fs::create_symlink(name, folder / ("to_" + name));
    SaveTo(folder / ("to_" + name));
    EXPECT_TRUE(fs::is_symlink(folder / ("to_" + name)));
    EXPECT_EQ(BytesIn(folder / name), saved);
  }
  EXPECT_EQ(CountFiles(), 4);
}

TEST_P(Writer, NamesTheFileAndTheCause) {
  EXPECT_REFUSED(SaveTo(folder / "absent/a"), GetParam() + ": " + folder / "absent/a: No such");
  EXPECT_REFUSED(SaveTo(folder / ""), "not a regular file");
  EXPECT_REFUSED(SaveTo("/dev/full"), "/dev/full: No space left");
}

TEST_P(Writer, LeavesOnlyTheOldFileIfItFailsOrIsStopped) {
  const std::string path = folder.Write("a", "old");
  // A write past this limit fails as on a full disk, or calls the handler halfway through.
  const auto save_with_little_room = [&](void (*on_signal)(int)) {
    return EndOf([&] {
      const rlimit little{4096, 4096};
      setrlimit(RLIMIT_FSIZE, &little);
      std::signal(SIGINT, SIG_DFL);
      std::signal(SIGXFSZ, on_signal);
      return ErrorOf([&] { SaveTo(path, kLarge); }).ends_with("/a: File too large");
    });
  };
  EXPECT_EQ(save_with_little_room(SIG_IGN), 0);
  EXPECT_EQ(CountFiles(), 1);
  EXPECT_EQ(save_with_little_room([](int) { std::raise(SIGINT); }), SIGINT);
  EXPECT_EQ(save_with_little_room([](int) { std::raise(SIGKILL); }), SIGKILL);
  EXPECT_EQ(BytesIn(path), "old");
  const int nameless = open((folder / "").c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (nameless < 0) GTEST_SKIP() << "this file system has no O_TMPFILE, so a kill leaves a file";
  close(nameless);
  EXPECT_EQ(CountFiles(), 1);
}

TEST_P(Writer, WritesIntoAPipe) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const int reader = open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  SaveTo(folder / "pipe");
  std::string bytes(saved.size(), '\0');
  EXPECT_EQ(read(reader, bytes.data(), bytes.size()), std::ssize(saved));
  EXPECT_EQ(bytes, saved);
  close(reader);
}

TEST_P(Writer, TakesItsTurnOnRedirectedOutput) {
  const std::string path = folder.Write("out", "");
  // Like /dev/stdout, but a fault cannot replace the machine's own link.
  fs::create_symlink("/proc/self/fd/1", folder / "stdout");
  const auto print = [&] {
    dup2(open(path.c_str(), O_WRONLY), STDOUT_FILENO);
    const bool began = write(STDOUT_FILENO, "<", 1) == 1;
    SaveTo(folder / "stdout");
    return began && write(STDOUT_FILENO, ">", 1) == 1;
  };
  EXPECT_EQ(EndOf(print), 0);
  EXPECT_EQ(BytesIn(path), '<' + saved + '>');
}

TEST(SaveFile, SavesAllOrNothing) {
  const TemporaryFolder folder;
  std::string lines;
  for (int i = 0; i < 50000; ++i) lines += std::to_string(i) + '\n';
  SaveFile(folder / "a", [](std::ostream& out) {
    for (int i = 0; i < 50000; ++i) out << i << '\n';
  });
  EXPECT_EQ(ErrorOf([&] { SaveFile(folder / "a", [](std::ostream&) { throw Error("mine"); }); }),
            "mine");
  EXPECT_REFUSED(SaveFile(folder / "a", [](std::ostream& out) { out.seekp(0); }), "failed");
  EXPECT_TRUE(BytesIn(folder / "a") == lines);
}

}  // namespace
}  // namespace sheaf::test
