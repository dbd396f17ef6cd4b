// Dates and times of day in text.
#pragma once

#include <optional>
#include <string_view>

namespace sheaf::mil {

/// Days since 1970 of a date such as `2024-03-31`, `31.03.2024`, `31 Mar 2024` or `3/31/2024`,
/// which a time of day and a zone may follow. Only for the last form does it matter whether the
/// `day_comes_first`.
std::optional<double> ParseDate(std::string_view text, bool day_comes_first);

/// The same of a number such as 20240331.
std::optional<double> DateOfDigits(double number);

/// The hours of `7:05` or `47:05:30.5`.
std::optional<double> ParseHours(std::string_view text);

}  // namespace sheaf::mil
