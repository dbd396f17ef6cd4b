#include "sheaf/mil/read/pickle.h"

namespace sheaf::mil {

Pickle::Pickle(std::string_view bytes, const Place& place) : place_(place), rest_(bytes) {
  // A step takes as little as a byte of the file, and many times that of memory.
  constexpr int kMostSteps = 1 << 22;
  for (int steps = 1; Step(); ++steps) {
    if (steps == kMostSteps)
      place_.Refuse("its pickle has over 2^22 parts; save tensors or NumPy arrays, and no lists");
  }
  root_ = Top();
}

void Pickle::Refuse() const {
  place_.Refuse("its pickle is damaged, or is not one that torch.save writes");
}

const Pickle::Value& Pickle::PartOf(const Value& value, size_t part) const {
  if (part >= value.parts.size()) Refuse();
  return values_[value.parts[part]];
}

const Pickle::Value& Pickle::PartOf(const Value& value, size_t part, Value::Kind kind) const {
  const Value& found = PartOf(value, part);
  if (found.kind != kind) Refuse();
  return found;
}

const Pickle::Value* Pickle::ArgumentsOf(const Value& value, std::string_view function) const {
  const bool is_it = value.kind == Value::Kind::Call && PartOf(value, 0).text == function;
  return is_it ? &PartOf(value, 1, Value::Kind::Tuple) : nullptr;
}

std::string_view Pickle::Take(uint64_t count) {
  if (count > rest_.size()) Refuse();
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t Pickle::TakeNumber(int bytes) {
  uint64_t number = 0;
  for (int i = 0; i < bytes; ++i)
    number |= uint64_t{static_cast<unsigned char>(Take(1)[0])} << 8 * i;
  return number;
}

std::string_view Pickle::TakeLine() {
  const std::string_view line = Take(rest_.find('\n'));
  Take(1);
  return line;
}

void Pickle::Push(Value value) {
  stack_.push_back(values_.size());
  values_.push_back(std::move(value));
}

std::vector<size_t> Pickle::Pop(size_t count) {
  if (count > stack_.size()) Refuse();
  std::vector<size_t> popped(stack_.end() - static_cast<int64_t>(count), stack_.end());
  stack_.resize(stack_.size() - count);
  return popped;
}

std::vector<size_t> Pickle::PopToMark() {
  if (marks_.empty()) Refuse();
  const size_t mark = marks_.back();
  marks_.pop_back();
  return Pop(stack_.size() - mark);
}

size_t Pickle::Top() const {
  if (stack_.empty()) Refuse();
  return stack_.back();
}

// The codes are those of Python's pickletools, for protocols 2 to 5.
bool Pickle::Step() {
  using enum Value::Kind;
  const auto remember = [&](uint64_t place) {
    if (place > memo_.size()) Refuse();
    if (place == memo_.size()) memo_.emplace_back();
    memo_[place] = Top();
  };
  const auto recall = [&](uint64_t place) {
    if (place >= memo_.size()) Refuse();
    stack_.push_back(memo_[place]);
  };
  const auto set_items = [&](const std::vector<size_t>& items) {
    Value& target = values_[Top()];
    if (target.kind != Dictionary) target = {Dictionary};
    target.parts.insert(target.parts.end(), items.begin(), items.end());
  };
  const auto whole = [&](uint64_t number) { Push({Integer, static_cast<int64_t>(number)}); };
  const auto other = [&](uint64_t skipped) {
    Take(skipped);
    Push({});
  };
  const auto set_state = [&](size_t state) {
    if (Value& target = values_[Top()]; target.kind == Call) target.parts.push_back(state);
  };
  // clang-format off
  switch (const uint64_t code = TakeNumber(1)) {
    case '.': return false;
    case 0x80: Take(1); break;  // The protocol.
    case 0x95: Take(8); break;  // A frame's length.
    case '(': marks_.push_back(stack_.size()); break;
    case 'q': remember(TakeNumber(1)); break;
    case 'r': remember(TakeNumber(4)); break;
    case 0x94: remember(memo_.size()); break;
    case 'h': recall(TakeNumber(1)); break;
    case 'j': recall(TakeNumber(4)); break;
    case 'K': whole(TakeNumber(1)); break;
    case 'M': whole(TakeNumber(2)); break;
    case 'J': whole(static_cast<int32_t>(TakeNumber(4))); break;
    case 0x88: case 0x89: whole(0x89 - code); break;
    case 0x8c: Push({String, 0, Take(TakeNumber(1))}); break;
    case 'X': Push({String, 0, Take(TakeNumber(4))}); break;
    case 0x8d: Push({String, 0, Take(TakeNumber(8))}); break;
    case 'C': Push({Bytes, 0, Take(TakeNumber(1))}); break;
    case 'B': Push({Bytes, 0, Take(TakeNumber(4))}); break;
    case 0x8e: case 0x96: Push({Bytes, 0, Take(TakeNumber(8))}); break;
    case 'c': TakeLine(); Push({Name, 0, TakeLine()}); break;
    case 0x93: Push({Name, 0, values_[Pop(2)[1]].text}); break;
    case ')': Push({Tuple}); break;
    case 0x85: case 0x86: case 0x87: Push({Tuple, 0, {}, Pop(code - 0x84)}); break;
    case 't': Push({Tuple, 0, {}, PopToMark()}); break;
    case '}': Push({Dictionary}); break;
    case 's': set_items(Pop(2)); break;
    case 'u': set_items(PopToMark()); break;
    case 'R': case 0x81: Push({Call, 0, {}, Pop(2)}); break;
    case 'Q': Push({Reference, 0, {}, Pop(1)}); break;
    case 'b': set_state(Pop(1)[0]); break;
    // Nothing is needed of lists, sets, None, floats and long integers.
    case 'a': Pop(1); break;
    case 'e': case 0x90: PopToMark(); break;
    case ']': case 0x8f: case 'N': other(0); break;
    case 'G': other(8); break;
    case 0x8a: other(TakeNumber(1)); break;
    default: Refuse();
  }
  // clang-format on
  return true;
}

}  // namespace sheaf::mil
