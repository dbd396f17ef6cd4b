#include "sheaf/mil/data/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "sheaf/mil/base/encodings.h"

namespace sheaf::mil {
namespace {

constexpr std::string_view kMinus = "\u2212";

/// Whether `whole` is digits in groups of three, such as -12,345,678.
bool IsGrouped(std::string_view whole, char mark) {
  if (whole.starts_with(kMinus)) whole.remove_prefix(kMinus.size());
  if (whole.starts_with('-') || whole.starts_with('+')) whole.remove_prefix(1);
  if (whole.size() < 5 || whole.size() % 4 == 0 || whole[0] == '0') return false;
  for (size_t i = 0; i < whole.size(); ++i) {
    if ((whole.size() - i) % 4 == 0 ? whole[i] != mark : whole[i] < '0' || whole[i] > '9')
      return false;
  }
  return true;
}

/// A number whose decimal mark is known, so that the other mark can only group its digits.
std::optional<double> ParseWith(std::string_view field, char decimal) {
  const char grouping = decimal == '.' ? ',' : '.';
  std::string plain(field);
  const size_t end = std::min(field.find(decimal), field.size());
  if (IsGrouped(field.substr(0, end), grouping)) {
    const auto whole_end = plain.begin() + static_cast<ptrdiff_t>(end);
    plain.erase(std::remove(plain.begin(), whole_end, grouping), whole_end);
  }
  if (plain.find(grouping) != std::string::npos) return std::nullopt;
  std::replace(plain.begin(), plain.end(), decimal, '.');
  return ParseNumber(plain);
}

/// A number with a true minus sign, or with no-break spaces between its thousands, as spreadsheets
/// write it in Swedish or French. Plain spaces could also separate two numbers.
std::optional<double> ParseTypeset(std::string_view field) {
  std::string plain(field);
  if (plain.starts_with(kMinus)) plain.replace(0, kMinus.size(), "-");
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    for (size_t at = plain.find(space); at != std::string::npos; at = plain.find(space, at))
      plain.replace(at, space.size(), " ");
  }
  if (plain == field) return std::nullopt;
  const std::string whole = plain.substr(0, plain.find('.'));
  if (IsGrouped(whole, ' ') && plain.rfind(' ') < whole.size()) std::erase(plain, ' ');
  return ParseNumber(plain);
}

template <class T>
std::string Shortest(T value) {
  std::array<char, 32> text = {};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace

bool IsMissing(std::string_view field) {
  constexpr std::array<std::string_view, 10> kMarks = {"",     "?",   "na",  "n/a",  "#n/a",
                                                       "<na>", "\\n", "nan", "-nan", "null"};
  return field.size() <= 4 && std::ranges::count(kMarks, Lower(field)) != 0;
}

bool IsMissingLabel(std::string_view field) {
  constexpr std::array<std::string_view, 6> kErrors = {"#DIV/0!", "#NAME?", "#NULL!",
                                                       "#NUM!",   "#REF!",  "#VALUE!"};
  return IsMissing(field) || field.find_first_not_of(" \t") == std::string_view::npos ||
         std::ranges::count(kErrors, field) != 0;
}

bool IsMissingName(std::string_view field) {
  return IsMissingLabel(field) || field == "None" || field == "-" || field == ".";
}

bool IsMissingMark(std::string_view field) {
  constexpr std::array<std::string_view, 10> kMarks = {
      "'--",           "missing",      "not applicable", "not assessed",  "not available",
      "not evaluated", "not reported", "unknown",        "[discrepancy]", "[pending]"};
  const std::string lower = Lower(field);
  const bool is_bracketed = lower.starts_with('[') && lower.ends_with(']');
  return std::ranges::count(kMarks, lower) != 0 ||
         (is_bracketed && std::ranges::count(kMarks, lower.substr(1, lower.size() - 2)) != 0);
}

bool IsCode(std::string_view field) {
  return field.size() > 1 && field.find_first_not_of("0123456789") == std::string_view::npos &&
         (field[0] == '0' || field.size() > std::numeric_limits<double>::digits10);
}

std::optional<bool> ParseBoolean(std::string_view field) {
  if (field.size() == 4 && Lower(field) == "true") return true;
  if (field.size() == 5 && Lower(field) == "false") return false;
  return std::nullopt;
}

std::optional<bool> ParseYesOrNo(std::string_view field) {
  const double number = ParseNumber(field).value_or(NAN);
  if (number == 1 || Lower(field) == "yes") return true;
  if (number == 0 || Lower(field) == "no") return false;
  return ParseBoolean(field);
}

std::optional<double> ParseNumber(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (end != field.data() + field.size())
    return static_cast<unsigned char>(*end) < 0x80 ? std::nullopt : ParseTypeset(field);
  if (error == std::errc::invalid_argument || std::isnan(value)) return std::nullopt;
  return error == std::errc() ? value : std::strtod(std::string(field).c_str(), nullptr);
}

bool LooksNumeric(std::string_view field) {
  return ParseNumber(field) || ParseWith(field, ',') || ParseWith(field, '.');
}

bool LooksLikeValue(std::string_view field) { return LooksNumeric(field) || ParseBoolean(field); }

bool IsFraction(std::string_view field) {
  std::optional<double> value = ParseNumber(field);
  if (!value) value = ParseWith(field, ',');
  return value && *value != std::floor(*value);
}

std::string LooseKey(std::string_view spelling) {
  const std::string plain = AsciiSpelling(std::string(spelling));
  std::string_view name = plain;
  while (name.starts_with(' ')) name.remove_prefix(1);
  while (name.ends_with(' ') || name.ends_with('.')) name.remove_suffix(1);
  // Longer numbers can differ in digits that a double does not hold.
  constexpr size_t kLongest = 15;
  const std::optional<double> number = name.size() <= kLongest ? ParseNumber(name) : std::nullopt;
  return number && std::isfinite(*number) ? Spell(*number) : Lower(name);
}

std::string Accents::Settle(std::string_view name) {
  std::string spelling(name);
  if (std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; })) return spelling;
  // In UTF-8 the combining accents, U+0300 to U+033F, start with this byte.
  const auto is_apart = [](std::string_view text) { return text.find('\xcc') != text.npos; };
  const std::string& first = first_.emplace(AsciiSpelling(spelling), spelling).first->second;
  return is_apart(first) != is_apart(name) ? first : spelling;
}

std::string Spell(double value) {
  constexpr double kExact = 1e15;
  return value == std::floor(value) && std::abs(value) < kExact
             ? std::to_string(std::llround(value))
             : Shortest(value);
}

std::string Spell(float value) { return Shortest(value); }

void NumberReader::MarkSighting::Add(std::string_view field, size_t mark, int64_t at) {
  is_decimal = is_decimal || !IsGrouped(field, field[mark]);
  if (line != 0) return;
  example = field;
  line = at;
}

void NumberReader::MarkSighting::Merge(const MarkSighting& other) {
  const bool either = is_decimal || other.is_decimal;
  if (other.line != 0 && (line == 0 || other.line < line)) *this = other;
  is_decimal = either;
}

void NumberReader::Merge(const NumberReader& other) {
  point_.Merge(other.point_);
  comma_.Merge(other.comma_);
}

std::optional<double> NumberReader::Read(std::string_view field, int64_t line) {
  if (decimal_) return ParseWith(field, *decimal_);
  if (const std::optional<double> value = ParseNumber(field)) {
    if (!point_.is_decimal) {
      const size_t mark = std::ranges::find(field, '.') - field.begin();
      if (mark != field.size()) point_.Add(field, mark, line);
    }
    return value;
  }
  const size_t mark = field.find(',');
  if (mark == std::string_view::npos || field.find('.') != std::string_view::npos)
    return std::nullopt;
  const std::optional<double> value = ParseWith(field, ',');
  if (value) comma_.Add(field, mark, line);
  return value;
}

void NumberReader::Finish(std::string_view path) const {
  const std::string remedy = Text("; name the decimal mark with ", Setting{"decimal", "point"},
                                  " or ", Setting{"decimal", "comma"});
  if (point_.line != 0 && comma_.line != 0) {
    Place{path, comma_.line}.Refuse(Quoted(comma_.example), " has a comma, but ",
                                    Quoted(point_.example), " on line ", point_.line,
                                    " has a point", remedy);
  }
  const MarkSighting& used = comma_.line != 0 || separator_ != ';' ? comma_ : point_;
  if (used.line != 0 && !used.is_decimal)
    Place{path, used.line}.Refuse(Quoted(used.example), " could be a fraction or thousands",
                                  remedy);
}

}  // namespace sheaf::mil
