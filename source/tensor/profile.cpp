#include "sheaf/tensor/profile.h"

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/profiler.h"

namespace sheaf {
namespace detail {

class Profiler {
 public:
  using Clock = std::chrono::steady_clock;

  /// The work of one call, so far.
  struct Call {
    Clock::time_point start = Clock::now();
    int64_t allocated = 0, held = 0, peak = 0;
  };

  Profiler() : outer_(std::exchange(profiler, this)) {}
  ~Profiler() { profiler = outer_; }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  void Count(int64_t bytes) {
    if (outer_ != nullptr) outer_->Count(bytes);
    if (bytes > 0 && !scoped_ && !unnamed_) unnamed_.emplace();
    std::optional<Call>& call = scoped_ ? scoped_ : unnamed_;
    if (!call) return;
    call->allocated += std::max<int64_t>(bytes, 0);
    call->held = std::max<int64_t>(call->held + bytes, 0);
    call->peak = std::max(call->peak, call->held);
  }

  void Use(Device gpu) {
    if (outer_ != nullptr) outer_->Use(gpu);
    if (std::ranges::find(busy_, gpu) == busy_.end()) busy_.push_back(gpu);
  }

  void Name(std::string_view operation, bool is_view) {
    if (outer_ != nullptr) outer_->Name(operation, is_view);
    if (scoped_) return;
    const std::optional<Call> call = is_view ? std::nullopt : std::exchange(unnamed_, {});
    Add(RowOf(std::string(operation)), call.value_or(Call()), call ? Since(*call) : Duration());
  }

  void Begin(std::string_view operation, const char* suffix) {
    if (outer_ != nullptr) outer_->Begin(operation, suffix);
    if (depth_++ > 0) return;
    row_ = &RowOf(std::string(operation) + suffix);
    Wait();
    scoped_.emplace();
  }

  void End() noexcept {
    if (outer_ != nullptr) outer_->End();
    if (--depth_ > 0 || !scoped_) return;
    const Duration taken = Since(*scoped_);
    Add(*row_, *scoped_, taken);
    scoped_.reset();
    // The operation around this one is not charged for it.
    if (unnamed_) unnamed_->start += taken;
  }

  std::vector<ProfileRow> Rows() const {
    std::vector<ProfileRow> rows;
    for (const auto& entry : rows_) {
      if (entry.second.calls > 0) rows.push_back(entry.second);
    }
    std::ranges::sort(rows, std::greater(), &ProfileRow::seconds);
    return rows;
  }

  double elapsed() const { return Seconds(Clock::now() - start_); }

 private:
  using Duration = Clock::duration;

  static double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

  static void Add(ProfileRow& row, const Call& call, Duration taken) {
    ++row.calls;
    row.seconds += Seconds(taken);
    row.allocated += call.allocated;
    row.peak = std::max(row.peak, call.peak);
  }

  ProfileRow& RowOf(const std::string& name) {
    return rows_.try_emplace(name, ProfileRow{name}).first->second;
  }

  /// It leaves the errors of deferred checks for the program's own next wait.
  void Wait() noexcept {
    try {
      for (const Device gpu : busy_) BackendOf(gpu).Current()->Drain();
    } catch (const std::exception&) {
      return;  // The next call on that GPU reports it.
    }
    busy_.clear();
  }

  Duration Since(const Call& call) noexcept {
    Wait();
    return Clock::now() - call.start;
  }

  Profiler* outer_;
  Clock::time_point start_ = Clock::now();
  std::map<std::string, ProfileRow> rows_;
  std::vector<Device> busy_;
  std::optional<Call> unnamed_;  ///< Work for which Record has not been called yet.
  std::optional<Call> scoped_;   ///< That of the outermost Profiled,
  ProfileRow* row_ = nullptr;    ///< and its row.
  int depth_ = 0;
};

void ProfileMemory(int64_t bytes) { profiler->Count(bytes); }
void ProfileUse(Device gpu) { profiler->Use(gpu); }
void ProfileResult(std::string_view operation, bool is_view) { profiler->Name(operation, is_view); }

void Profiled::Begin(std::string_view operation, const char* suffix) const {
  profiler_->Begin(operation, suffix);
}
void Profiled::End() const noexcept { profiler_->End(); }

}  // namespace detail

namespace {

std::string TableOf(std::vector<ProfileRow> rows, double elapsed) {
  constexpr double kMebibyte = 1 << 20;
  ProfileRow total{"All operations"};
  size_t width = total.name.size();
  for (const ProfileRow& row : rows) {
    total.calls += row.calls;
    total.seconds += row.seconds;
    total.allocated += row.allocated;
    total.peak = std::max(total.peak, row.peak);
    width = std::max(width, row.name.size());
  }
  rows.push_back(total);
  std::ostringstream text;
  const auto line = [&](const std::string& name, const auto&... cells) {
    text << std::left << std::setw(static_cast<int>(width)) << name << std::right;
    ((text << std::setw(14) << cells), ...);
    text << '\n';
  };
  text << std::fixed << std::setprecision(3);
  line("Operation", "Calls", "ms", "ms per call", "MiB in all", "MiB at once");
  for (const ProfileRow& row : rows) {
    line(row.name, row.calls, 1e3 * row.seconds,
         1e3 * row.seconds / static_cast<double>(std::max<int64_t>(row.calls, 1)),
         static_cast<double>(row.allocated) / kMebibyte, static_cast<double>(row.peak) / kMebibyte);
  }
  line("Outside them", "", 1e3 * (elapsed - total.seconds));
  return text.str();
}

}  // namespace

Profile::Profile() : Profile(std::cout) {}
Profile::Profile(std::ostream& out) : out_(out), profiler_(std::make_unique<detail::Profiler>()) {}

Profile::~Profile() {
  try {
    out_ << TableOf(rows(), profiler_->elapsed()) << std::flush;
  } catch (const std::exception&) {
    return;  // A stream that throws has its failure in its state too.
  }
}

std::vector<ProfileRow> Profile::rows() const { return profiler_->Rows(); }

}  // namespace sheaf
