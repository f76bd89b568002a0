// Between the solver's variables and coefficients on the scale of x.
#pragma once

#include "engine/path/window.hpp"

namespace lambdapath::engine {

// Appends a model to `models`, and returns its number of columns.
Index record(const Problem& problem, const Solution& solution, double null_loss,
             Coefficients& models);

// Appends a copy of model `point` of `source`, which may be `models` itself.
void repeat(const Coefficients& source, Index point, Index classes, Coefficients& models);

// The columns of model `point`, by rising index.
std::vector<Index> columns_of(const Coefficients& models, Index point, Index classes);

// Options::warm_start on the working set, within the limits, in every lane.
Table<double> warm_start(const Problem& problem);

}  // namespace lambdapath::engine
