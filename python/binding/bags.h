// Bags, as Python objects and as the tables that PyTorch's operators pass on.
#pragma once

#include "library.h"

namespace sheaf::python {

/// The loan that the memory of PyTorch's tables holds, if any. They start at `tables[first]`.
std::shared_ptr<const operations::Loan> LoanOf(nb::handle tables, size_t first);

/// Has that memory hold `loan` for as long as it lives.
void Attach(std::shared_ptr<const operations::Loan> loan, nb::handle table);

/// The offsets or the keys, of the tables that start at `tables[first]`.
nb::object LeadingTable(nb::handle tables, size_t first);

/// Adds the classes of bags and of fingerprints, and a library's methods that make them.
/// The storage of a tensor of PyTorch's, which can have attributes for as long as its memory lives.
nb::object StorageOf(nb::handle tensor);

void BindBags(nb::module_& module, nb::class_<Library>& library);

}  // namespace sheaf::python
