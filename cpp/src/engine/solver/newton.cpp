#include "engine/solver/newton.hpp"

#include <cmath>

#include "engine/solver/line_search.hpp"
#include "engine/solver/stepper.hpp"
#include "message.hpp"

namespace lambdapath::engine {
namespace {

constexpr int kMostSteps = 1000;  // Where the loss is exponential, a step gains only 1 in eta.
constexpr int kMostBacktracks = 40;

// If Newton's step moves no linear predictor by 1 or more, then the means it predicts lie strictly
// inside their range and have zero gradient, which by duality proves that a solution exists.
constexpr double kConclusiveMovement = 0.5;
constexpr double kAdverseShare = 1e-9;  // A direction with less adverse movement separates.
constexpr double kNamedShare = 1e-4;    // Columns with less of the direction are not named.

class Newton {
 public:
  Newton(Problem& problem, Table<double> start, double lambda, double tol)
      : problem_(problem),
        lambda_(Wide::Constant(lambda)),
        tol_(tol),
        stepper_(exact_stepper(problem)) {
    move_to(problem.evaluate(std::move(start), 1));
  }

  bool converged() const { return certificate_.kkt[0] <= tol_; }
  Iterate& at() { return at_; }

  Table<double> propose() {
    if (++steps_ > kMostSteps) give_up();
    Wide lane_zero = Wide::Zero();
    lane_zero[0] = 1;
    return stepper_->propose(at_, certificate_, lambda_, lane_zero, 0);
  }

  void advance_towards(Table<double> coefficients) {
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

  Iterate finish() {
    while (!converged()) advance_towards(propose());
    return std::move(at_);
  }

 private:
  // Far out on an exponential, Newton's step is 1 however distant the answer. So a step of the
  // intercepts alone is doubled for as long as the loss still falls at its end.
  Iterate stretched(Iterate trial) {
    const auto slope_at = [&](const Iterate& end) {
      return (dot(end.gradient, end.coefficients) - dot(end.gradient, at_.coefficients))[0];
    };
    for (int round = 0; round < kMostBacktracks && trial.loss[0] < at_.loss[0] * (1 - 1e-9);
         ++round) {
      Iterate further = problem_.evaluate(
          partial_step(at_.coefficients, trial.coefficients, Wide::Constant(2)), 1);
      if (!(slope_at(further) < 0)) break;
      trial = std::move(further);
    }
    return trial;
  }

  void move_to(Iterate point) {
    at_ = std::move(point);
    at_.clone_lane(Wide::Ones(), 0);
    certificate_ = Certificate(problem_, at_, lambda_, tol_);
  }

  [[noreturn]] void give_up() const {
    throw ConvergenceError(message("the solution at lambda = ", lambda_[0],
                                   " could not be certified to tol = ", tol_,
                                   ": its KKT residual stays at ", certificate_.kkt[0]));
  }

  Problem& problem_;
  Wide lambda_;
  double tol_;
  std::unique_ptr<Stepper> stepper_;
  Iterate at_;
  Certificate certificate_;
  int steps_ = 0;
};

bool separates(const Movement& movement) {
  return movement.largest > 0 && movement.adverse <= kAdverseShare * movement.largest;
}

double largest_in_lane_zero(const Table<double>& table, Index first, Index last) {
  double largest = 0;
  for (Index v = first; v < last; ++v) largest = std::max(largest, std::abs(table[v][0]));
  return largest;
}

[[noreturn]] void refuse(const Problem& problem, const Table<double>& direction,
                         const char* remedy) {
  const Index classes = problem.classes;
  const double largest = largest_in_lane_zero(direction, classes, length(direction));
  std::vector<Index> columns;
  std::string names;
  for (Index j = 1; j < length(problem.terms()); ++j) {
    if (largest_in_lane_zero(direction, j * classes, (j + 1) * classes) <= kNamedShare * largest)
      continue;
    columns.push_back(problem.terms()[j].column);
    if (columns.size() <= 5) names += message(columns.size() > 1 ? ", " : "", columns.back());
  }
  if (columns.size() > 5) names += message(" and ", columns.size() - 5, " more");
  throw SeparationError(
      message("separation: ", columns.size() > 1 ? "columns " : "column ", names,
              " of x can fit some or all rows of y perfectly, so there is no finite solution ",
              remedy),
      columns);
}

// Along `direction` the loss falls for ever. Throws if it still does with the variables that would
// meet a limit held still. Otherwise returns the point where the first limit is met.
Table<double> follow_to_limit(Problem& problem, Table<double> from, const Table<double>& direction,
                              const char* remedy) {
  const double noise = kAdverseShare * largest_in_lane_zero(direction, 0, length(direction));
  const auto limit_of = [&](Index v) {
    const Term& term = problem.terms()[v / problem.classes];
    return direction[v][0] > 0 ? term.upper : term.lower;
  };
  Table<double> unlimited = direction;
  double reach = kInfinity;
  Index first_stopped = 0;
  for (Index v = 0; v < length(direction); ++v) {
    if (std::isinf(limit_of(v)) || std::abs(direction[v][0]) <= noise) continue;
    unlimited[v].setZero();
    const double room = (limit_of(v) - from[v][0]) / direction[v][0];
    if (room < reach) first_stopped = v;
    reach = std::min(reach, room);
  }
  if (reach == kInfinity || separates(problem.data.movement(unlimited)))
    refuse(problem, unlimited, remedy);
  for (Index v = 0; v < length(direction); ++v) {
    const Term& term = problem.terms()[v / problem.classes];
    from[v][0] = v == first_stopped
                     ? limit_of(v)
                     : clip(from[v][0] + reach * direction[v][0], term.lower, term.upper);
  }
  return from;
}

}  // namespace

Iterate solve_exactly(Problem& problem, Table<double> start, double lambda, double tol) {
  return Newton(problem, std::move(start), lambda, tol).finish();
}

Iterate solve_unpenalised(Problem& problem, Table<double> start, double tol, const char* remedy) {
  Newton newton(problem, std::move(start), 0, tol);
  bool exists = problem.family.is_quadratic() || length(problem.terms()) == 1;
  while (!exists) {
    Table<double> trial = newton.propose(), direction = trial;
    for (Index v = 0; v < length(trial); ++v) direction[v] -= newton.at().coefficients[v];
    const Movement movement = problem.data.movement(direction);
    exists = movement.largest < kConclusiveMovement;
    if (exists && newton.converged()) break;
    if (!exists && separates(movement)) {
      trial = follow_to_limit(problem, newton.at().coefficients, direction, remedy);
    }
    newton.advance_towards(std::move(trial));
  }
  return newton.finish();
}

}  // namespace lambdapath::engine
