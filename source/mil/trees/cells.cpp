#include "sheaf/mil/trees/cells.h"

#include <algorithm>
#include <unordered_set>

#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/trees/dates.h"

namespace sheaf::mil {
namespace {

template <class T>
void Put(std::vector<T>& values, int64_t row, T value, T missing) {
  if (row < std::ssize(values)) {
    values[row] = value;
    return;
  }
  if (row > std::ssize(values)) values.resize(row, missing);
  values.push_back(value);
}

template <class T>
void Keep(std::vector<T>& values, const Indices& rows, T missing) {
  if (values.empty()) return;
  std::vector<T> kept(rows.size());
  std::ranges::transform(rows, kept.begin(), [&](int64_t row) {
    return row >= 0 && row < std::ssize(values) ? values[row] : missing;
  });
  values = std::move(kept);
}

bool FitsFloat(double number) { return std::isfinite(static_cast<float>(number)); }

}  // namespace

int32_t Cells::CodeOf(std::string_view text) {
  if (const auto known = code_of_.find(text); known != code_of_.end()) return known->second;
  return code_of_[texts_.emplace_back(text)] = static_cast<int32_t>(code_of_.size());
}

void Cells::SetNumber(int64_t row, double number) {
  if (std::abs(number) > 0 && !FitsFloat(number))
    return SetText(row, Spell(number), std::nullopt, false);
  // Adding 0 turns -0 into 0.
  Put<double>(numbers_, row, number + 0.0, NAN);
  if (row < std::ssize(codes_)) codes_[row] = -1;
}

void Cells::SetText(int64_t row, std::string_view text, std::optional<double> number,
                    bool keeps_spelling) {
  if (!number) {
    if (const std::optional<bool> flag = ParseBoolean(text)) number = *flag;
    keeps_spelling = true;
  } else if (IsCode(text)) {
    if (text[0] == '0') number.reset();
    keeps_spelling = true;
  } else if (FitsFloat(*number)) {
    keeps_spelling = keeps_spelling && text != Spell(*number) && ParseNumber(text) == number;
  } else {
    number.reset();
    keeps_spelling = true;
  }
  if (number || Has(row)) SetNumber(row, number.value_or(NAN));
  // Na is sodium.
  if (keeps_spelling && (!IsMissingLabel(text) || text == "Na")) Put(codes_, row, CodeOf(text), -1);
}

std::string Cells::TextAt(int64_t row) const {
  return CodeAt(row) >= 0 ? texts_[CodeAt(row)] : Has(row) ? Spell(NumberAt(row)) : "";
}

bool Cells::AreSame(int64_t a, int64_t b) const {
  const double first = NumberAt(a), second = NumberAt(b);
  if (std::isnan(first) && std::isnan(second)) return CodeAt(a) == CodeAt(b);
  return first == second && (std::abs(first) < kLargestExactKey || CodeAt(a) == CodeAt(b));
}

void Cells::Select(const Indices& rows) {
  Keep<double>(numbers_, rows, NAN);
  Keep(codes_, rows, -1);
}

void Cells::Append(int64_t rows, const Cells& other) {
  if (!other.numbers_.empty()) {
    numbers_.resize(rows, NAN);
    numbers_.insert(numbers_.end(), other.numbers_.begin(), other.numbers_.end());
  }
  if (other.codes_.empty()) return;
  std::vector<int32_t> codes(other.texts_.size());
  std::ranges::transform(other.texts_, codes.begin(),
                         [&](const std::string& text) { return CodeOf(text); });
  codes_.resize(rows, -1);
  for (const int32_t code : other.codes_) codes_.push_back(code < 0 ? -1 : codes[code]);
}

ParsedCells::ParsedCells(const Cells& cells, int64_t rows, std::string_view name)
    : uses(cells.texts().size()), cells_(&cells), has_digit_dates_(Name(name).IsDate()) {
  const std::vector<std::string>& texts = cells.texts();
  for (int64_t row = 0; row < rows; ++row) {
    if (const double number = cells.NumberAt(row); !std::isnan(number)) {
      ++numbers;
      has_digit_dates_ = has_digit_dates_ && DateOfDigits(number);
    } else if (const int32_t code = cells.CodeAt(row); code >= 0) {
      ++uses[code];
    }
  }
  if (has_digit_dates_) dates = std::exchange(numbers, 0);
  ReadDates();
  hours_.assign(texts.size(), NAN);
  bool are_hours = true;
  for (size_t code = 0; code < texts.size() && are_hours; ++code) {
    hours_[code] = ParseHours(texts[code]).value_or(NAN);
    are_hours = uses[code] == 0 || !std::isnan(hours_[code]);
  }
  if (!are_hours) hours_.assign(texts.size(), NAN);
  for (size_t code = 0; code < texts.size(); ++code) {
    const bool is_date = !std::isnan(dates_[code]);
    (is_date ? dates : are_hours ? numbers : words) += uses[code];
    if (is_date || are_hours) uses[code] = 0;
    has_codes = has_codes || (uses[code] != 0 && IsCode(texts[code]));
  }
}

/// Of `3/4/2024`, the reading holds that suits more of the texts.
void ParsedCells::ReadDates() {
  const std::vector<std::string>& texts = cells_->texts();
  dates_.assign(texts.size(), NAN);
  std::vector<double> day_first = dates_;
  int64_t lead = 0;
  for (size_t code = 0; code < texts.size(); ++code) {
    if (uses[code] == 0) continue;
    const std::optional<double> one = ParseDate(texts[code], false),
                                other = ParseDate(texts[code], true);
    dates_[code] = one.value_or(NAN);
    day_first[code] = other.value_or(NAN);
    lead += (one ? 1 : 0) - (other ? 1 : 0);
    if (one != other && doubtful_date.empty()) doubtful_date = texts[code];
  }
  if (lead < 0) dates_ = std::move(day_first);
  if (lead != 0) doubtful_date.clear();
}

bool ParsedCells::AreSerial() const {
  constexpr size_t kShortestHash = 8, kNamesForEachForm = 5;
  std::unordered_set<std::string> forms;
  size_t names = 0;
  for (size_t code = 0; code < uses.size(); ++code) {
    if (uses[code] == 0) continue;
    std::string form = cells_->texts()[code];
    if (form.find(' ') != std::string::npos) return false;
    if (form.size() >= kShortestHash &&
        form.find_first_not_of("0123456789abcdefABCDEF-") == std::string::npos)
      form.clear();
    std::erase_if(form, [](char c) { return c >= '0' && c <= '9'; });
    forms.insert(std::move(form));
    ++names;
  }
  return names != 0 && kNamesForEachForm * forms.size() <= names;
}

double ParsedCells::NumberAt(int64_t row) const {
  const double number = cells_->NumberAt(row);
  if (!std::isnan(number)) return has_digit_dates_ ? NAN : number;
  return cells_->CodeAt(row) < 0 ? NAN : hours_[cells_->CodeAt(row)];
}

double ParsedCells::DateAt(int64_t row) const {
  const double number = cells_->NumberAt(row);
  if (!std::isnan(number)) return has_digit_dates_ ? DateOfDigits(number).value_or(NAN) : NAN;
  return cells_->CodeAt(row) < 0 ? NAN : dates_[cells_->CodeAt(row)];
}

bool ParsedCells::IsWord(int64_t row) const {
  const int32_t code = cells_->CodeAt(row);
  return code >= 0 && uses[code] != 0 && std::isnan(cells_->NumberAt(row));
}

}  // namespace sheaf::mil
