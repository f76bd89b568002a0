#pragma once

#include "engine/data/data.hpp"
#include "engine/data/weights.hpp"

namespace lambdapath::engine {

// Rows in this process's address space, with `weights` in place of the dataset's. x is never
// copied. Throws InputError if no row has weight.
std::unique_ptr<Data> local_data(const Dataset& dataset, Weights weights, const Family& family,
                                 Team& team, Visits visits);

}  // namespace lambdapath::engine
