// The compiled entry point, on plain views. lambdapath.hpp wraps it for Eigen.
#pragma once

#include <vector>

#include "lambdapath/options.hpp"
#include "lambdapath/path.hpp"
#include "lambdapath/views.hpp"

namespace lambdapath {

// For each fold, the rows that it leaves out of training.
using Folds = std::vector<std::vector<Index>>;

// Fits all rows, then each fold at the same lambdas, without copying x. Returns 1 + folds.size()
// paths. Throws the errors of errors.hpp, or std::bad_alloc.
std::vector<PathData> fit(const Dataset& data, const Options& options, const Folds& left_out = {});

// The engine in use: "baseline", "avx2" or "avx512". The environment variable LAMBDAPATH_ISA, read
// at first use, caps it.
const char* instruction_set();

}  // namespace lambdapath
