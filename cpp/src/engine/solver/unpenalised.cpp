#include "engine/solver/unpenalised.hpp"

#include <cmath>

#include "engine/solver/separation.hpp"
#include "message.hpp"

namespace lambdapath::engine {
namespace {

constexpr double kNamedShare = 1e-4;  // Columns with less of the direction are not named.
constexpr int kStepsPastConvergence = 30;
constexpr double kUnderflow = 1e-250;  // Just above where `exponential` clips.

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

// The point where `direction` first meets a limit, if it does.
std::optional<Table<double>> first_limit(const Problem& problem, Table<double> from,
                                         const Table<double>& direction) {
  const double noise = kNamedShare * largest_in_lane_zero(direction, 0, length(direction));
  const auto limit_of = [&](Index v) {
    const Term& term = problem.terms()[v / problem.classes];
    return direction[v][0] > 0 ? term.upper : term.lower;
  };
  double reach = kInfinity;
  Index first_stopped = 0;
  for (Index v = 0; v < length(direction); ++v) {
    if (std::abs(direction[v][0]) <= noise) continue;
    const double room = (limit_of(v) - from[v][0]) / direction[v][0];
    if (room < reach) first_stopped = v;
    reach = std::min(reach, room);
  }
  if (reach == kInfinity) return std::nullopt;
  for (Index v = 0; v < length(direction); ++v) {
    const Term& term = problem.terms()[v / problem.classes];
    from[v][0] = v == first_stopped
                     ? limit_of(v)
                     : clip(from[v][0] + reach * direction[v][0], term.lower, term.upper);
  }
  return from;
}

// Where only a limit stops the loss from falling for ever, the solution lies on that limit, though
// the gradient vanishes long before.
void run_to_limits(Problem& problem, Newton& newton) {
  for (int idle = 0; idle < kStepsPastConvergence; idle += newton.converged() ? 1 : 0) {
    Table<double> trial = newton.propose();
    const Table<double> direction = difference(trial, newton.at().coefficients);
    const Movement movement = problem.data.movement(direction);
    if (movement.largest < kConclusiveMovement * newton.trusted()) return;
    auto stop = separates(movement) ? first_limit(problem, newton.at().coefficients, direction)
                                    : std::nullopt;
    stop ? newton.advance_towards(std::move(*stop)) : newton.advance(std::move(trial));
  }
}

}  // namespace

Iterate solve_unpenalised(Problem& problem, Table<double> start, double tol, const char* remedy) {
  Newton newton(problem, std::move(start), 0, tol);
  if (problem.family.is_quadratic() || length(problem.terms()) == 1) return newton.finish();
  if (const auto direction = separating_direction(problem, newton, tol))
    refuse(problem, *direction, remedy);
  if (!problem.has_limits()) return newton.finish();
  const auto refuse_underflow = [&](const Iterate& at) {
    if (at.curvature[0] > kUnderflow || at.residual[0] > kUnderflow) return;
    refuse(problem, at.coefficients,
           "short of the limits, and they lie so far out that every residual underflows: narrow "
           "lower_limits and upper_limits");
  };
  try {
    run_to_limits(problem, newton);
    Iterate solved = newton.finish();
    refuse_underflow(solved);
    return solved;
  } catch (const ConvergenceError&) {
    refuse_underflow(newton.at());
    throw;
  }
}

}  // namespace lambdapath::engine
