// The outer step: from exact gradients, through a quadratic model, to trial coefficients.
#pragma once

#include <memory>

#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {

class Stepper {
 public:
  virtual ~Stepper() = default;

  // Proposes coefficients for the lanes where `moving` is not 0. `typical` is the lane whose
  // curvature suits the others best.
  virtual Table<double> propose(const Iterate& at, const Certificate& certificate,
                                const Wide& lambda, const Wide& moving, int typical) = 0;

  // Call when the working set has changed.
  virtual void reset() = 0;

  // Learns the curvature between two evaluations.
  virtual void observe(const Iterate& /*from*/, const Iterate& /*to*/) {}

  // Learns by what factor the last step lowered the violations.
  virtual void observe_progress(double /*rate*/) {}

  virtual void clone_lane(const Wide& /*chosen*/, int /*source*/) {}

  double cycles = 0;            // Spent by the last proposal, by the cost model.
  Wide trusted = Wide::Ones();  // The share of the model's step that it took.
};

// In single precision, with a stale Gram matrix where that pays: for many lanes at once.
std::unique_ptr<Stepper> quick_stepper(Problem& problem);

// Newton's step in double precision, for lane 0.
std::unique_ptr<Stepper> exact_stepper(Problem& problem);

}  // namespace lambdapath::engine
