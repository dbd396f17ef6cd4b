#pragma once

#include <nanobind/nanobind.h>

#include "sheaf/tensor/fail.h"

namespace sheaf::python {

/// Has Sheaf's errors raised as Python's own.
inline void TranslateErrors() {
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const detail::OutOfRange& error) {
      PyErr_SetString(PyExc_IndexError, error.what());
    } catch (const detail::OutOfMemory& error) {
      PyErr_SetString(PyExc_MemoryError, error.what());
    } catch (const Error& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }
  });
}

}  // namespace sheaf::python
