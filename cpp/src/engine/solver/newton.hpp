// Newton's method in double precision, for one lambda on the working set. It works in lane 0, and
// throws ConvergenceError if it cannot reach tol.
#pragma once

#include "engine/solver/stepper.hpp"

namespace lambdapath::engine {

class Newton {
 public:
  Newton(Problem& problem, Table<double> start, double lambda, double tol);

  bool converged() const { return certificate_.kkt[0] <= tol_; }
  const Iterate& at() const { return at_; }

  Table<double> propose() { return propose(curvature_); }

  // The share of Newton's step that the last proposal took.
  double trusted() const { return trusted_; }

  // Moves as far towards `coefficients` as lowers the objective.
  void advance_towards(Table<double> coefficients);

  // As advance_towards, for the last proposal, which it may replace with a safer one.
  void advance(Table<double> proposal);

  // Returns the solution, in every lane.
  Iterate finish();

  // Returns the best point of a few steps, whether or not it meets tol.
  Iterate polish();

 private:
  Table<double> propose(Curvature curvature);
  Iterate stretched(Iterate trial);
  void move_to(Iterate point);
  [[noreturn]] void give_up() const;

  Problem& problem_;
  Wide lambda_;
  double tol_;
  std::unique_ptr<ExactStepper> stepper_;
  Iterate at_;
  Certificate certificate_;
  Curvature curvature_ = Curvature::fresh;  // For the next step.
  double trusted_ = 1;
  int steps_ = 0;
};

inline Iterate solve_exactly(Problem& problem, Table<double> start, double lambda, double tol) {
  return Newton(problem, std::move(start), lambda, tol).finish();
}

}  // namespace lambdapath::engine
