// Fits with no penalty, which have no finite solution if the columns separate the responses.
#pragma once

#include "engine/solver/problem.hpp"

namespace lambdapath::engine {

// As solve_exactly at lambda 0, or throws SeparationError, whose message ends with `remedy`.
Iterate solve_unpenalised(Problem& problem, Table<double> start, double tol, const char* remedy);

}  // namespace lambdapath::engine
