#include "sheaf/mil/trees/dates.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace sheaf::mil {
namespace {

/// Takes the parts of a date from the front of a text. After a failure it takes nothing more.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  bool is_done() const { return is_sound_ && rest_.empty(); }
  size_t digits() const { return std::min(rest_.find_first_not_of("0123456789"), rest_.size()); }

  /// The next character if it is one of these, and otherwise 0.
  char Take(std::string_view among) {
    if (!is_sound_ || rest_.empty() || among.find(rest_[0]) == std::string_view::npos) return 0;
    const char taken = rest_[0];
    rest_.remove_prefix(1);
    return taken;
  }

  char Require(std::string_view among) {
    const char taken = Take(among);
    is_sound_ = taken != 0;
    return taken;
  }

  int Number(size_t fewest, size_t most, int largest = 9999) {
    const size_t count = std::min(digits(), most);
    int number = 0;
    for (const char digit : rest_.substr(0, count)) number = 10 * number + (digit - '0');
    rest_.remove_prefix(count);
    is_sound_ = is_sound_ && count >= fewest && number <= largest;
    return number;
  }

  /// Of `h:mm`, `h:mm:ss` or `h:mm:ss.fff`.
  double Seconds(int most_hours) {
    double seconds = 3600 * Number(1, 4, most_hours);
    Require(":");
    seconds += 60 * Number(2, 2, 59);
    if (Take(":") == 0) return seconds;
    seconds += Number(2, 2, 60);
    if (Take(".,") == 0) return seconds;
    for (double unit = 0.1; !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; unit /= 10) {
      seconds += unit * (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return seconds;
  }

  /// Of a time of day in UTC, with `PM`, `Z`, `UTC` or `+01:00` after it.
  double SecondsInZone() {
    constexpr double kHalfDay = 12 * 3600;
    double seconds = Seconds(24);
    Take(" ");
    if (const char half = Take("AaPp")) {
      Require("Mm");
      return std::fmod(seconds, kHalfDay) + (half == 'P' || half == 'p' ? kHalfDay : 0);
    }
    if (rest_ == "Z" || rest_ == "UTC") rest_ = {};
    if (const char sign = Take("+-")) {
      int minutes = 60 * Number(2, 2, 23);
      if (Take(":") != 0 || !rest_.empty()) minutes += Number(2, 2, 59);
      seconds -= (sign == '+' ? 60 : -60) * minutes;
    }
    return seconds;
  }

 private:
  std::string_view rest_;
  bool is_sound_ = true;
};

std::optional<double> DaysOf(int year, unsigned month, unsigned day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

}  // namespace

std::optional<double> ParseDate(std::string_view text, bool day_comes_first) {
  constexpr size_t kShortest = 8, kLongest = 48;
  if (text.size() < kShortest || text.size() > kLongest) return std::nullopt;
  DateScanner scanner(text);
  const bool starts_with_year = scanner.digits() == 4;
  const int first = starts_with_year ? scanner.Number(4, 4) : scanner.Number(1, 2);
  const char mark = scanner.Require("-/.");
  const int second = scanner.Number(1, 2);
  scanner.Require({&mark, 1});
  const int third = starts_with_year ? scanner.Number(1, 2) : scanner.Number(4, 4);
  const double seconds = scanner.Take("T ") != 0 ? scanner.SecondsInZone() : 0;
  if (!scanner.is_done()) return std::nullopt;
  const std::optional<double> days = starts_with_year ? DaysOf(first, second, third)
                                     : day_comes_first || mark == '.'
                                         ? DaysOf(third, second, first)
                                         : DaysOf(third, first, second);
  return days ? std::optional(*days + seconds / 86400) : std::nullopt;
}

std::optional<double> DateOfDigits(double number) {
  if (!(number >= 1800'00'00 && number < 2300'00'00) || number != std::floor(number))
    return std::nullopt;
  const auto digits = static_cast<int>(number);
  return DaysOf(digits / 10000, digits / 100 % 100, digits % 100);
}

std::optional<double> ParseHours(std::string_view text) {
  DateScanner scanner(text);
  const double seconds = scanner.Seconds(9999);
  return scanner.is_done() ? std::optional(seconds / 3600) : std::nullopt;
}

}  // namespace sheaf::mil
