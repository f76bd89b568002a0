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

  // Whether the last Gram matrix is good enough for the next step.
  bool may_keep_curvature = false;
  bool damped = false;  // Whether curvature is added to keep the step near the trust radius.
  Wide trusted = Wide::Ones();  // The share of the model's step that the last proposal took.
};

// In single precision, for many lanes at once. It carries curvature from one step to the next.
class QuickStepper : public Stepper {
 public:
  // As Problem::evaluate, for a step that starts at `from`.
  virtual Iterate evaluate(Table<double> proposal, int lanes, const Iterate& from) = 0;

  // Call when lanes have moved by other means.
  virtual void forget_evaluation() = 0;

  // Call when the working set has changed.
  virtual void reset() = 0;

  // Learns the curvature between two evaluations.
  virtual void observe(const Iterate& from, const Iterate& to) = 0;

  // Learns by what factor the last step lowered the violations.
  virtual void observe_progress(double rate) = 0;

  virtual void clone_lane(const Wide& chosen, int source) = 0;

  double cycles = 0;  // Spent by the last proposal, by the cost model.
};

std::unique_ptr<QuickStepper> quick_stepper(Problem& problem);

// Newton's step in double precision, for lane 0.
std::unique_ptr<Stepper> exact_stepper(Problem& problem);

}  // namespace lambdapath::engine
