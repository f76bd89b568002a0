// Moves a window of up to kLanes lambdas down the path. All of them share each pass over X; when
// the first ones are certified they leave, and new ones start from those that stay.
#pragma once

#include <functional>

#include "engine/path/screen.hpp"

namespace lambdapath::engine {

// One lane of an iterate, certified on every column.
struct Solution {
  const Iterate& iterate;
  int lane;
  double lambda;
  double kkt;
};

// Solves the positive, descending `lambdas` from `start`, and hands each solution to `accept` until
// that returns false. Returns the last solution's coefficients, in every lane.
Table<double> solve_lambdas(Problem& problem, Screen& screen, Iterate start,
                            const std::vector<double>& lambdas,
                            const std::function<bool(const Solution&)>& accept);

}  // namespace lambdapath::engine
