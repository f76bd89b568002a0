// Newton's method with a line search, in double precision, for one lambda on the working set. It
// takes the problems that are too ill-conditioned for floats, and those with no penalty.
#pragma once

#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {

// Starts from lane 0 of `start`, and returns a solution with kkt <= tol in every lane. Requires
// that there is one. Throws ConvergenceError if it cannot be reached.
Iterate solve_exactly(Problem& problem, Table<double> start, double lambda, double tol);

// The same at lambda 0, where it also proves that the solution is finite. If it is not, throws
// SeparationError, with a message that ends in `remedy`.
Iterate solve_unpenalised(Problem& problem, Table<double> start, double tol, const char* remedy);

}  // namespace lambdapath::engine
