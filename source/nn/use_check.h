#pragma once

#include "sheaf/nn/module.h"
#include "sheaf/tensor/record.h"

namespace sheaf::nn {

/// While it lives, this thread may use only layers that are in one network with `holder`. A module
/// cannot see into a function that it holds, so a layer that only the function knows would not be
/// trained, saved, moved or put in evaluation mode.
class UseCheck {
 public:
  /// The function's `input` can be anyone's parameter.
  UseCheck(const char* name, const Module& holder, const XTensor& input);
  ~UseCheck();
  UseCheck(const UseCheck&) = delete;
  UseCheck& operator=(const UseCheck&) = delete;

  /// Checks a module whose mode is asked for, such as dropout, which has no parameters to show.
  static void OfMode(const Module& module);

 private:
  static void OfInputs(std::string_view operation, const XTensor& result,
                       detail::TensorList inputs);
  static bool IsNear(const Module::Node& node, const auto& has_it);
  void Require(const auto& has_it) const;

  const char* name_;
  const Module& holder_;
  const XTensor& input_;
  const UseCheck* outer_;
  detail::Watching watching_;
  detail::Watcher next_;  ///< Such as a NanCheck's, which must go on seeing results.
};

}  // namespace sheaf::nn
