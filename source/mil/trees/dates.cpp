#include "sheaf/mil/trees/dates.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cmath>

#include "sheaf/mil/base/text.h"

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

  /// The number of a month that is named in English, in full or by three letters; or 0.
  int TakeMonth() {
    constexpr std::array<std::string_view, 12> kMonths = {
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    const auto letters =
        std::ranges::find_if(rest_, [](unsigned char c) { return std::isalpha(c) == 0; });
    if (letters == rest_.begin()) return 0;
    const std::string word = Lower({rest_.begin(), letters});
    for (size_t month = 0; month < kMonths.size(); ++month) {
      if (word != kMonths[month] && word != kMonths[month].substr(0, 3)) continue;
      rest_.remove_prefix(word.size());
      return static_cast<int>(month) + 1;
    }
    return 0;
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

std::optional<double> TakeDay(DateScanner& scanner, bool day_comes_first) {
  if (const int month = scanner.TakeMonth()) {
    scanner.Require(" ");
    const int day = scanner.Number(1, 2);
    scanner.Take(",");
    scanner.Require(" ");
    return DaysOf(scanner.Number(4, 4), month, day);
  }
  const bool starts_with_year = scanner.digits() == 4;
  const int first = starts_with_year ? scanner.Number(4, 4) : scanner.Number(1, 2);
  const char mark = scanner.Take("-/. ");
  if (const int month = scanner.TakeMonth()) {
    scanner.Take({&mark, 1});
    return DaysOf(scanner.Number(4, 4), month, first);
  }
  if (mark == 0 || mark == ' ') return std::nullopt;
  const int second = scanner.Number(1, 2);
  scanner.Require({&mark, 1});
  if (starts_with_year) return DaysOf(first, second, scanner.Number(1, 2));
  const int year = scanner.Number(4, 4);
  return day_comes_first || mark == '.' ? DaysOf(year, second, first) : DaysOf(year, first, second);
}

}  // namespace

std::optional<double> ParseDate(std::string_view text, bool day_comes_first) {
  constexpr size_t kShortest = 8, kLongest = 48;
  if (text.size() < kShortest || text.size() > kLongest) return std::nullopt;
  DateScanner scanner(text);
  const std::optional<double> days = TakeDay(scanner, day_comes_first);
  const double seconds = scanner.Take("T ") != 0 ? scanner.SecondsInZone() : 0;
  return days && scanner.is_done() ? std::optional(*days + seconds / 86400) : std::nullopt;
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
