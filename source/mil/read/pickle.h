// A Python pickle as plain data. Nothing in it is run: a call is kept as a name and its arguments.
#pragma once

#include <string_view>
#include <vector>

#include "sheaf/mil/base/error.h"

namespace sheaf::mil {

class Pickle {
 public:
  struct Value {
    enum class Kind { Other, Integer, String, Bytes, Name, Tuple, Dictionary, Call, Reference };

    Kind kind = Kind::Other;
    int64_t integer = 0;         ///< A Boolean is one too.
    std::string_view text = {};  ///< For a Name, without its module.
    /// The numbers of other values: a tuple's items, a dictionary's keys and values in turn, a
    /// call's function, its tuple of arguments and any state that its result is then given, or what
    /// a reference names. A dictionary that is made by a call counts as a Dictionary.
    std::vector<size_t> parts = {};
  };

  /// `bytes` must outlive this.
  Pickle(std::string_view bytes, const Place& place);

  const Value& root() const { return values_[root_]; }
  const std::vector<Value>& values() const { return values_; }

  /// Refuses a value that has no such part.
  const Value& PartOf(const Value& value, size_t part) const;
  const Value& PartOf(const Value& value, size_t part, Value::Kind kind) const;

  /// The arguments of a call of `function`, or null if the value is something else.
  const Value* ArgumentsOf(const Value& value, std::string_view function) const;

 private:
  bool Step();
  [[noreturn]] void Refuse() const;
  std::string_view Take(uint64_t count);
  uint64_t TakeNumber(int bytes);
  std::string_view TakeLine();
  void Push(Value value);
  std::vector<size_t> Pop(size_t count);
  std::vector<size_t> PopToMark();
  size_t Top() const;

  Place place_;
  std::string_view rest_;
  std::vector<Value> values_;
  std::vector<size_t> stack_, marks_, memo_;
  size_t root_ = 0;
};

}  // namespace sheaf::mil
