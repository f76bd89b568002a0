#pragma once

#include "engine/solver/problem.hpp"

namespace lambdapath::engine {

// Sets path.relaxed and path.has_refit: the unpenalised fit on each point's columns.
void relax(Problem& problem, double null_loss, PathData& path);

}  // namespace lambdapath::engine
