#include "engine/solver/newton.hpp"

#include "engine/solver/line_search.hpp"
#include "message.hpp"

namespace lambdapath::engine {

constexpr int kMostSteps = 1000;  // Where the loss is exponential, a step gains only 1 in eta.
constexpr int kMostPolishingSteps = 8;
constexpr int kMostBacktracks = 40;
constexpr double kLeastTrusted = 0.1;
constexpr double kSettledRate = 0.01;  // After a step this good, the curvature has hardly changed.

Newton::Newton(Problem& problem, Table<double> start, double lambda, double tol)
    : problem_(problem),
      lambda_(Wide::Constant(lambda)),
      tol_(tol),
      stepper_(exact_stepper(problem)) {
  // Lane 1 tries 0. A start that is much worse may lie so far out that each step gains little.
  for (Wide& b : start) b[1] = 0;
  Iterate first = problem.evaluate(std::move(start), 2);
  if (2 * first.loss[1] < first.loss[0]) first.copy_lanes(LaneCopies::all_from(1));
  move_to(std::move(first));
}

Table<double> Newton::propose(Curvature curvature) {
  if (++steps_ > kMostSteps) give_up();
  Proposal proposal = stepper_->propose(at_, certificate_, lambda_, curvature);
  trusted_ = proposal.trusted[0];
  return std::move(proposal.coefficients);
}

void Newton::advance_towards(Table<double> coefficients) {
  for (int attempt = 0; attempt < kMostBacktracks; ++attempt) {
    Iterate trial = problem_.evaluate(std::move(coefficients), 1);
    const Wide share = step_share(problem_, at_, certificate_, trial, lambda_);
    if (share[0] == 1) {
      move_to(length(problem_.terms()) == 1 ? stretched(std::move(trial)) : std::move(trial));
      return;
    }
    coefficients = partial_step(at_.coefficients, trial.coefficients, share);
  }
  give_up();
}

// A step that the trust radius has cut short is nearly all in one flat direction, and would leave
// the others where they are. Levenberg's damping holds back the flat ones alone.
void Newton::advance(Table<double> proposal) {
  if (trusted() < kLeastTrusted) proposal = propose(Curvature::damped);
  const double before = certificate_.kkt[0];
  advance_towards(std::move(proposal));
  curvature_ = certificate_.kkt[0] < kSettledRate * before ? Curvature::kept : Curvature::fresh;
}

Iterate Newton::finish() {
  while (!converged()) advance(propose());
  return std::move(at_);
}

Iterate Newton::polish() {
  Iterate best = at_;
  try {
    for (double least = certificate_.kkt[0]; !converged() && steps_ < kMostPolishingSteps;) {
      advance(propose());
      if (certificate_.kkt[0] < least) best = at_;
      least = std::min(least, certificate_.kkt[0]);
    }
  } catch (const ConvergenceError&) {  // NOLINT(bugprone-empty-catch): `best` stands.
  }
  return best;
}

// Far out on an exponential, Newton's step is 1 however distant the answer. So a step of the
// intercepts alone is doubled for as long as the loss still falls at its end.
Iterate Newton::stretched(Iterate trial) {
  const auto slope_at = [&](const Iterate& end) {
    return (dot(end.gradient, end.coefficients) - dot(end.gradient, at_.coefficients))[0];
  };
  for (int round = 0; round < kMostBacktracks && trial.loss[0] < at_.loss[0] * (1 - 1e-9);
       ++round) {
    Iterate further =
        problem_.evaluate(partial_step(at_.coefficients, trial.coefficients, Wide::Constant(2)), 1);
    if (!(slope_at(further) < 0)) break;
    trial = std::move(further);
  }
  return trial;
}

void Newton::move_to(Iterate point) {
  at_ = std::move(point);
  at_.copy_lanes(LaneCopies::all_from(0));
  certificate_ = Certificate(problem_, at_, lambda_, tol_);
}

void Newton::give_up() const {
  throw ConvergenceError(message("the solution at lambda = ", lambda_[0],
                                 " could not be certified to tol = ", tol_,
                                 ": its KKT residual stays at ", certificate_.kkt[0]));
}

}  // namespace lambdapath::engine
