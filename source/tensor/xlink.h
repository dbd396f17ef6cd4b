#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

namespace detail {

struct LinkAccess;
struct Step;

/// Gives the gradient of the input `step.input`. It carries the operation's parameters.
using GradientRule = std::function<XTensor(const Step& step)>;

/// A tensor that a rule reads, and its storage's version when it was saved.
struct SavedTensor {
  static constexpr int kConstant = -1;
  static constexpr int kResult = -2;

  XTensor tensor;
  uint64_t version = 0;
  int source = kConstant;  ///< Or which of the link's inputs it is.
};

/// How a gradient is recorded, so that it has gradients of its own. record.h describes each.
enum class Form { Recorded, Adjoint, ComposedGradient, Decomposition };

}  // namespace detail

/// The record of one operation: its name, where its inputs came from and how to get their
/// gradients.
class XLink {
 public:
  /// Where an input's gradient goes: to an earlier operation, to a leaf or, with neither, nowhere.
  struct Input {
    std::shared_ptr<XLink> link;  ///< The operation that made the input.
    XTensor leaf;                 ///< The input itself, if it collects gradients.
  };

  /// Links are made by operations.
  explicit XLink(const detail::LinkAccess& /*key*/) {}
  ~XLink();
  XLink(const XLink&) = delete;
  XLink& operator=(const XLink&) = delete;

  /// The operation's name, such as `ReduceMax`.
  std::string_view name() const { return name_; }
  /// The shape of the operation's result.
  const Shape& shape() const { return shape_; }
  /// The operation's tensor inputs, in order; empty once Backward has freed the link.
  const std::vector<Input>& inputs() const { return inputs_; }

 private:
  friend struct detail::LinkAccess;

  const char* name_ = "";
  Shape shape_;
  DataType dtype_ = DataType::Float32;
  std::vector<Input> inputs_;
  std::vector<detail::SavedTensor> saved_;
  detail::GradientRule rule_;
  detail::Form form_ = detail::Form::Recorded;
  std::vector<detail::SavedTensor>
      arguments_;  ///< Of a decomposition, which alone needs them unchanged.
};

/// While one of these lives, operations on its thread record no links.
class [[nodiscard]] NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_recording_;
};

/// While one of these lives, operations on its thread record links again, even inside a NoGrad or
/// in the functions of a CustomOperation.
class [[nodiscard]] EnableGrad {
 public:
  EnableGrad();
  ~EnableGrad();
  EnableGrad(const EnableGrad&) = delete;
  EnableGrad& operator=(const EnableGrad&) = delete;

 private:
  bool was_recording_;
};

}  // namespace sheaf
