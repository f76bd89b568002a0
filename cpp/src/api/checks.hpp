// Checks of the caller's input. Each throws InputError, naming the argument, the rule and the
// value.
#pragma once

#include "lambdapath/fit.hpp"

namespace lambdapath {

// Finite values, in `rows` rows and, unless `columns` is 0, that many columns.
void check_table(const char* name, const TableView& table, Index rows, Index columns);
void check_weights(const TableView& weights, Index rows);
void check_indices(const char* name, const Index* indices, Index count, Index size);
void check_threads(std::optional<int> n_threads);

// Everything but x, whose values are checked as the engine first reads them.
void check_dataset(const Dataset& data, Family family);
void check_options(const Options& options, Index columns, Index predictors);

}  // namespace lambdapath
