#include "sheaf/mil/read/json.h"

#include <simdjson.h>

#include "sheaf/mil/trees/writer.h"

namespace sheaf::mil {
namespace {

constexpr std::string_view kJsonBlanks = " \t\r\n";

/// Finds where each object starts and ends, so that each has its line, and so that simdjson never
/// holds more than one. It leaves all that is within an object for simdjson to judge.
class ObjectFinder {
 public:
  ObjectFinder(std::string_view path, std::string& text) : place_{path, 1}, text_(text) {}

  void ForEach(const std::function<void(std::string_view, const Place&)>& visit) {
    const auto take_object = [&] {
      if (Peek() != '{') RefuseNext("an object, which is one sample,");
      const Place start = place_;
      visit(TakeObject(), start);
    };
    while (Peek() != 0) {
      if (!Take('[')) {
        take_object();
      } else if (!Take(']')) {
        for (take_object(); Take(',');) take_object();
        if (!Take(']')) RefuseNext("a comma or the array's end");
      }
    }
  }

 private:
  /// The next character that is not blank, or 0 at the end.
  char Peek() {
    for (; at_ < text_.size() && kJsonBlanks.find(text_[at_]) != std::string_view::npos; ++at_)
      place_.line += text_[at_] == '\n' ? 1 : 0;
    return text_[at_];
  }

  bool Take(char wanted) {
    const bool is_next = Peek() == wanted;
    at_ += is_next ? 1 : 0;
    return is_next;
  }

  [[noreturn]] void RefuseNext(const char* wanted) const {
    if (at_ == text_.size()) place_.Refuse("the JSON ends early; the file may be cut short");
    const std::string_view rest = std::string_view(text_).substr(at_);
    place_.Refuse("the JSON has ", Quoted(rest.substr(0, rest.find_first_of("\r\n"))), " where ",
                  wanted, " should be");
  }

  void SkipString() {
    for (++at_; at_ < text_.size() && text_[at_] != '\n'; ++at_) {
      if (text_[at_] == '"') return;
      if (text_[at_] == '\\') ++at_;
    }
    place_.Refuse("a string of the JSON is never closed");
  }

  /// Python writes words that JSON lacks. A string of the same length takes the place of each.
  void Respell() {
    for (const auto& [word, string] :
         {std::pair<std::string_view, std::string_view>("NaN", R"("" )"),
          {"Infinity", R"("inf"   )"},
          {"-Infinity", R"("-inf"   )"}}) {
      if (text_.compare(at_, word.size(), word) != 0) continue;
      text_.replace(at_, word.size(), string);
      at_ += word.size() - 1;
      return;
    }
  }

  std::string_view TakeObject() {
    constexpr size_t kLongestObject = 1 << 28;
    const Place start = place_;
    const size_t first = at_, end = std::min(text_.size(), first + kLongestObject);
    for (int64_t depth = 0; at_ < end; ++at_) {
      switch (text_[at_]) {
        case '"':
          SkipString();
          break;
        case '\n':
          ++place_.line;
          break;
        case '{':
          ++depth;
          break;
        case '}':
          if (--depth == 0) return std::string_view(text_).substr(first, ++at_ - first);
          break;
        case '-':
        case 'I':
        case 'N':
          Respell();
          break;
        default:
          break;
      }
    }
    start.Refuse(end == text_.size() ? "the object that starts here is never closed"
                                     : "an object can have at most 256 MiB");
  }

  Place place_;
  std::string& text_;
  size_t at_ = 0;
};

template <class Integer>
void WriteInteger(Integer value, Slot& slot) {
  const auto number = static_cast<double>(value);
  if (std::abs(number) < kLargestExactKey) {
    slot = number;
  } else {
    slot = std::to_string(value);
  }
}

void WriteValue(simdjson::dom::element value, Slot slot) {
  using Type = simdjson::dom::element_type;
  switch (value.type()) {
    case Type::OBJECT:
      for (const auto [name, field] : simdjson::dom::object(value)) WriteValue(field, slot[name]);
      break;
    case Type::ARRAY:
      for (const simdjson::dom::element item : simdjson::dom::array(value))
        WriteValue(item, slot.Add());
      break;
    case Type::STRING:
      slot = value.get_string().value_unsafe();
      break;
    case Type::INT64:
      WriteInteger(value.get_int64().value_unsafe(), slot);
      break;
    case Type::UINT64:
      WriteInteger(value.get_uint64().value_unsafe(), slot);
      break;
    case Type::DOUBLE:
      slot = value.get_double().value_unsafe();
      break;
    case Type::BOOL:
      slot = value.get_bool().value_unsafe() ? "true" : "false";
      break;
    default:
      slot = NAN;
  }
}

}  // namespace

Branch ReadJson(const std::string& path, std::string& text,
                const std::vector<std::string>& skipped) {
  DocumentWriter writer(path, skipped);
  simdjson::dom::parser parser;
  ObjectFinder(path, text).ForEach([&](std::string_view object, const Place& place) {
    // It reads a little beyond the end, so the last objects are copied.
    const size_t beyond = text.data() + text.size() - (object.data() + object.size());
    simdjson::dom::element value;
    const simdjson::error_code error =
        parser.parse(object.data(), object.size(), beyond < simdjson::SIMDJSON_PADDING).get(value);
    if (error == simdjson::DEPTH_ERROR)
      place.Refuse("records and lists lie more than ", kMostDepth, " deep");
    if (error != simdjson::SUCCESS)
      place.Refuse("the object that starts here is not valid JSON: ",
                   simdjson::error_message(error));
    WriteValue(value, writer.Add(place.line));
  });
  return std::move(writer).Finish();
}

}  // namespace sheaf::mil
