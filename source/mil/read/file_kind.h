// Says what a file is, and what to do with it, when it is not the text that was hoped for.
#pragma once

#include "sheaf/mil/base/error.h"

namespace sheaf::mil {

/// Refuses a file that starts as a well-known binary format does.
void RefuseKnownBinary(std::string_view start, const Place& place);

/// Refuses zero bytes, which UTF-8 text does not hold.
void RefuseZeros(std::string_view bytes, const Place& place);

/// Whether a file is named as JSON is, or its text starts so.
bool IsJson(std::string_view path, std::string_view text);

/// Refuses XML and HTML.
void RefuseMarkup(std::string_view text, const Place& place);

}  // namespace sheaf::mil
