// Whether the columns separate the responses, so that the loss falls for ever along some direction.
#pragma once

#include <optional>

#include "engine/solver/newton.hpp"

namespace lambdapath::engine {

// If Newton's step moves no linear predictor by 1 or more, then the means it predicts lie strictly
// inside their range and have zero gradient, which by duality proves that a solution exists.
constexpr double kConclusiveMovement = 0.5;
constexpr double kHarmShare = 1e-9;  // A direction that does less harm separates.

inline bool separates(const Movement& movement) {
  return movement.largest > 0 && movement.harm <= kHarmShare * movement.largest;
}

// A direction that separates and meets no limit, if there is one. It may advance `newton`, whose
// lambda is 0.
std::optional<Table<double>> separating_direction(Problem& problem, Newton& newton, double tol);

}  // namespace lambdapath::engine
