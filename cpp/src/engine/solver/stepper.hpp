// The outer step: from exact gradients, through a quadratic model, to trial coefficients.
#pragma once

#include <memory>

#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {

// In single precision, for many lanes at once. It carries curvature from one step to the next.
class QuickStepper {
 public:
  virtual ~QuickStepper() = default;

  // Proposes coefficients that should lower each lane's `kkt` by a good factor. Lanes where it is 0
  // stay put. `typical` is the lane whose curvature suits the others best.
  virtual Table<double> propose(const Iterate& at, const Certificate& certificate,
                                const Wide& lambda, const Wide& kkt, int typical) = 0;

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

  virtual void copy_lanes(const LaneCopies& copies) = 0;

  double cycles = 0;  // Spent by the last proposal, by the cost model.
};

enum class Curvature {
  fresh,
  kept,    // That of the last step, if it was stored.
  damped,  // The same, with enough added to keep the step near the trust radius.
};

struct Proposal {
  Table<double> coefficients;
  Wide trusted;  // The share of the model's step that the trust radius allowed.
};

// Newton's step in double precision, for lane 0.
class ExactStepper {
 public:
  virtual ~ExactStepper() = default;

  virtual Proposal propose(const Iterate& at, const Certificate& certificate, const Wide& lambda,
                           Curvature curvature) = 0;
};

std::unique_ptr<QuickStepper> quick_stepper(Problem& problem);
std::unique_ptr<ExactStepper> exact_stepper(Problem& problem);

}  // namespace lambdapath::engine
