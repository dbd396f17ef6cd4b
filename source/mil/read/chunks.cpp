#include "sheaf/mil/read/chunks.h"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "sheaf/mil/base/error.h"

namespace sheaf::mil {
namespace {

/// Past this size, text may be only so many times as long as its gzip file. No real table is.
constexpr size_t kAlwaysUnpacked = 1 << 27;
constexpr size_t kMostUnpacking = 700;

class ChunkReader {
 public:
  explicit ChunkReader(const std::string& path)
      : place_{path},
        file_(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rb"),
              std::fclose) {
    if (!file_) place_.Refuse(std::strerror(errno));
  }

  /// The bytes that come next; none only at the end.
  std::string& Ahead() {
    if (const size_t left = ahead_.size(); left < kGzipMark.size()) {
      ahead_.resize(kChunk);
      ahead_.resize(left + std::fread(&ahead_[left], 1, kChunk - left, file_.get()));
      if (std::ferror(file_.get()) != 0) place_.Refuse(std::strerror(errno));
    }
    return ahead_;
  }

  bool IsAtGzip() { return Ahead().starts_with(kGzipMark); }

  /// Unpacks one of the members that a gzip file has end to end. gzread would do that too, but it
  /// cannot tell how much it has taken from a pipe.
  void UnpackMember(const std::function<void(std::string_view)>& take) {
    constexpr int kWithGzipHeader = 16;
    z_stream stream = {};
    if (inflateInit2(&stream, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
    const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
    for (int state = Z_OK; state == Z_OK;) {
      stream.next_in = reinterpret_cast<Bytef*>(Ahead().data());
      stream.avail_in = ahead_.size();
      stream.next_out = reinterpret_cast<Bytef*>(text_.data());
      stream.avail_out = kChunk;
      state = inflate(&stream, Z_NO_FLUSH);
      if (state != Z_OK && state != Z_STREAM_END)
        place_.Refuse("the gzip file is ", state == Z_BUF_ERROR ? "truncated" : "damaged");
      ahead_.erase(0, ahead_.size() - stream.avail_in);
      take({text_.data(), kChunk - stream.avail_out});
      const size_t unpacked = unpacked_ + stream.total_out;
      if (unpacked > kAlwaysUnpacked && unpacked / kMostUnpacking > packed_ + stream.total_in)
        place_.Refuse("it unpacks to over ", kMostUnpacking, " times its size; gunzip it first");
    }
    packed_ += stream.total_in;
    unpacked_ += stream.total_out;
  }

 private:
  static constexpr std::string_view kGzipMark = "\x1f\x8b";

  Place place_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  std::string ahead_, text_ = std::string(kChunk, '\0');
  size_t packed_ = 0, unpacked_ = 0;  ///< The sizes of the members so far.
};

}  // namespace

void ForEachChunk(const std::string& path, const std::function<void(std::string_view)>& take) {
  ChunkReader reader(path);
  if (reader.IsAtGzip()) {
    while (reader.IsAtGzip()) reader.UnpackMember(take);
  } else {
    for (; !reader.Ahead().empty(); reader.Ahead().clear()) take(reader.Ahead());
  }
}

}  // namespace sheaf::mil
