#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace sheaf::operations {

/// A count that is known, or that is a compiler's symbol. It cannot be compared, so a shape that is
/// worked out from such counts holds for all their values.
class Length {
 public:
  /// Division rounds down.
  enum class Arithmetic { Add, Multiply, Divide };

  /// A binding derives from this to do its compiler's arithmetic.
  class Symbol {
   public:
    virtual ~Symbol() = default;
    /// This is the symbol of `a` or of `b`.
    virtual Length Apply(Arithmetic arithmetic, const Length& a, const Length& b) const = 0;
  };

  Length(int64_t value = 0) : value_(value) {}
  explicit Length(std::shared_ptr<const Symbol> symbol) : symbol_(std::move(symbol)) {}

  /// Null if the count is known.
  const Symbol* symbol() const { return symbol_.get(); }
  /// The count, if it is known.
  int64_t value() const { return value_; }

  friend Length operator+(const Length& a, const Length& b) { return Of(Arithmetic::Add, a, b); }
  friend Length operator*(const Length& a, const Length& b) {
    return Of(Arithmetic::Multiply, a, b);
  }
  friend Length operator/(const Length& a, const Length& b) { return Of(Arithmetic::Divide, a, b); }

 private:
  static Length Of(Arithmetic arithmetic, const Length& a, const Length& b);

  int64_t value_ = 0;
  std::shared_ptr<const Symbol> symbol_;
};

}  // namespace sheaf::operations
