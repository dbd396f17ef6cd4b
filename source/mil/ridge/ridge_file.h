// How a model's file keeps the coding of a tree, and the ridge model. Those that take from a file
// throw if it is damaged.
#pragma once

#include "sheaf/mil/ridge/ridge.h"

namespace sheaf::mil {

void AddCoding(const Coding& coding, TensorFile& file);
Coding TakeCoding(TensorFile& file, const Schema& schema);

void AddRidge(const Ridge& ridge, TensorFile& file);
/// Nothing if the file has none.
std::optional<Ridge> TakeRidge(TensorFile& file, const Schema& schema, const Coding& coding,
                               int64_t outputs);

}  // namespace sheaf::mil
