// The optimality (KKT) conditions on the working set, from exact gradients.
#pragma once

#include "engine/solver/problem.hpp"

namespace lambdapath::engine {

// How fast the objective falls as one variable moves in its better feasible direction, given the
// derivatives to its right and left.
template <typename T>
EIGEN_ALWAYS_INLINE T descent_rate(T right, T left, bool may_rise, bool may_fall) {
  return greater(greater(may_rise ? -right : T{0}, may_fall ? left : T{0}), T{0});
}

struct Certificate {
  Wide kkt;                         // The largest violation / yardstick.
  Wide violation;                   // The largest violation.
  Table<double> column_violations;  // For each term.
  Wide noise;                       // The rounding error of a gradient.
  Wide size;                        // Of the terms that make up a linear predictor.

  Certificate() = default;
  Certificate(const Problem& problem, const Iterate& at, const Wide& lambda, double tol);

  // What the violations of a column are measured against.
  Wide yardstick(const Term& term) const {
    const Wide own = term.penalised() ? Wide(slope_ * term.yardstick) : unpenalised_ * term.spread;
    return own.max(at_zero_ * term.spread).max(floor_);
  }

 private:
  Wide slope_;        // Of the penalty.
  Wide at_zero_;      // The yardstick at lambda 0, and 0 elsewhere.
  Wide floor_;        // So that tol never asks for less than the noise.
  Wide unpenalised_;  // The yardstick of the intercept and of columns with no penalty.
};

}  // namespace lambdapath::engine
