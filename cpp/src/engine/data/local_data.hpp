#pragma once

#include "engine/data/data.hpp"

namespace lambdapath::engine {

// Rows in this process's address space, less those `left_out`. x is never copied.
std::unique_ptr<Data> local_data(const Dataset& dataset, const std::vector<Index>& left_out,
                                 const Family& family, Team& team);

}  // namespace lambdapath::engine
