#pragma once

#include "engine/data/data.hpp"
#include "lambdapath/path.hpp"

namespace lambdapath::engine {

// The whole path: the null model, the lambda grid, each point in turn, and the early stop.
PathData fit_path(Data& data, const Options& options, Team& team);

}  // namespace lambdapath::engine
