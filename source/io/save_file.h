// Any file, written as safely as Sheaf writes its own.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>

namespace sheaf {

/// Replaces the file at `path`, in one step, with what `write` puts into the stream. Until then the
/// old file is whole, whatever is thrown and however the program ends. The file keeps its mode, and
/// a link still leads to it. A pipe or a device, such as /dev/stdout, is simply written to.
void SaveFile(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

/// The absolute path that SaveFile would replace: where the links from `path` end, even if nothing
/// is there yet. It is empty for what is simply written to, and after an `error`.
std::filesystem::path SaveTarget(const std::filesystem::path& path, std::error_code& error);

}  // namespace sheaf
