#include "engine/solver/separation.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "engine/solver/cone.hpp"
#include "engine/solver/newton.hpp"
#include "message.hpp"

namespace lambdapath::engine {
namespace {

// If Newton's step moves no linear predictor by 1 or more, then the means it predicts lie strictly
// inside their range and have zero gradient, which by duality proves that a solution exists.
constexpr double kConclusiveMovement = 0.5;
constexpr double kFaintMovement = 1e-3;    // A step that moves no row further may be all rounding.
constexpr double kLeastCurvature = 1e-12;  // Of the mean: a few hundred times Model::kDamping.
constexpr double kLeastMovement = 1e-11;  // Of a direction's length. With less, its columns cancel.
constexpr int kMostSearchSteps = 60;
constexpr Index kMostWallsEach = 100;  // For each variable.
constexpr double kHarmShare = 1e-9;    // A direction that does less harm separates.
constexpr double kNamedShare = 1e-4;   // Columns with less of the direction are not named.
constexpr int kStride = 6;             // Steps that are also tried together.
constexpr int kStepsPastConvergence = 30;
constexpr double kMostUnevenness = 8;  // See Extremes::unevenness.

bool separates(const Movement& movement) {
  return movement.largest > 0 && movement.harm <= kHarmShare * movement.largest;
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

[[noreturn]] void refuse_undecided() {
  throw ConvergenceError(
      "x is so near separation, with no penalty to hold it, that double precision cannot tell "
      "whether a solution exists");
}

Table<double> difference(Table<double> to, const Table<double>& from) {
  for (Index v = 0; v < length(to); ++v) to[v] -= from[v];
  return to;
}

// The part of `direction` that never meets a limit. All classes of a column may first move
// together, which changes no probability.
Table<double> unlimited(const Problem& problem, Table<double> direction) {
  const Index classes = problem.classes;
  for (Index first = 0; classes > 1 && first < length(direction); first += classes) {
    const Term& term = problem.terms()[first / classes];
    Wide shift = direction[first];
    for (Index v = first; v < first + classes; ++v)
      shift =
          term.lower > -kInfinity ? Wide(shift.min(direction[v])) : Wide(shift.max(direction[v]));
    for (Index v = first; term.bounded() && v < first + classes; ++v) direction[v] -= shift;
  }
  for (Index v = 0; v < length(direction); ++v) {
    const Term& term = problem.terms()[v / problem.classes];
    if (term.lower > -kInfinity) direction[v] = direction[v].max(0.0);
    if (term.upper < kInfinity) direction[v] = direction[v].min(0.0);
  }
  return direction;
}

bool has_limits(const Problem& problem) {
  return std::any_of(problem.terms().begin() + 1, problem.terms().end(),
                     [](const Term& term) { return term.bounded(); });
}

struct Verdict {
  bool decided = true;
  std::optional<Table<double>> direction;  // That separates.
};

// Whether the step's curvature is too small for a Gram matrix to hold, so that it is not Newton's.
bool swamped(const Newton& newton, const Table<double>& step) {
  const Iterate& at = newton.at();
  return -dot(at.gradient, step)[0] * newton.trusted() <
         kLeastCurvature * at.curvature[0] * dot(step, step)[0];
}

// Takes Newton's steps until one proves that a solution exists, or separates.
Verdict search(Problem& problem, Newton& newton) {
  Table<double> anchor = newton.at().coefficients;
  for (int step = 1; step <= kMostSearchSteps; ++step) {
    Table<double> trial = newton.propose();
    Table<double> direction = difference(trial, newton.at().coefficients);
    Movement movement = problem.data.movement(direction);
    if (movement.largest > kFaintMovement * newton.trusted() && swamped(newton, direction)) break;
    if (movement.largest < kConclusiveMovement * newton.trusted()) {
      if (!newton.converged()) newton.advance(std::move(trial));
      return {};
    }
    if (has_limits(problem)) {
      direction = unlimited(problem, std::move(direction));
      movement = problem.data.movement(direction);
    }
    // One step may turn back rows that are already far out, where several together do not.
    if (step % kStride == 0 && !separates(movement)) {
      direction = unlimited(problem, difference(trial, std::exchange(anchor, trial)));
      movement = problem.data.movement(direction);
    }
    if (separates(movement)) return {true, direction};
    newton.advance_towards(std::move(trial));
  }
  return {false, std::nullopt};
}

// The loss falls along every direction that separates. So one exists exactly if the projection of
// the downhill direction on those that harm no row is not 0, and then that is one. It takes a pass
// for each row that it meets. The limits must be closed.
std::optional<Table<double>> project(Problem& problem) {
  const Index size = problem.variables();
  if (size > kMostGramVariables) refuse_undecided();
  Table<double> direction(size, Wide::Zero());
  const Iterate origin = problem.evaluate(direction, 1);
  Symmetric<double> gram;
  problem.data.gram(direction, 0, 1, gram);
  Eigen::VectorXd unit(size), downhill(size);
  for (Index v = 0; v < size; ++v) {
    unit[v] = gram(v, v) > 0 ? 1 / std::sqrt(gram(v, v)) : 0;
    downhill[v] = -origin.gradient[v][0] * unit[v];
  }
  ConeProjection cone(downhill);
  for (Index walls = 0; walls < kMostWallsEach * size; ++walls) {
    const Eigen::VectorXd projection = cone.projection();
    Index held = 0;
    double excess = 0;
    for (Index v = 0; v < size; ++v) {
      const Term& term = problem.terms()[v / problem.classes];
      const double allowed = clip(projection[v], term.lower, term.upper);
      direction[v][0] = allowed * unit[v];
      if (std::abs(projection[v] - allowed) <= excess) continue;
      excess = std::abs(projection[v] - allowed);
      held = v;
    }
    if (excess > 0 && cone.add(Eigen::VectorXd::Unit(size, held) * projection[held])) continue;
    const Movement movement = problem.data.movement(direction);
    if (!(movement.largest > kLeastMovement * projection.norm())) return std::nullopt;
    if (movement.harm == 0 ||
        !cone.add(unit.cwiseProduct(Eigen::VectorXd::Map(movement.wall.data(), size))))
      return separates(movement) || cone.exceeds_rounding() ? std::optional(direction)
                                                            : std::nullopt;
  }
  refuse_undecided();
}

// Whether a solution exists depends on neither weights nor offsets, nor on where a finite limit
// lies. But they can leave a row too little curvature to show that it is separated.
std::optional<Table<double>> separating_direction(Problem& problem, Newton& newton, double tol) {
  const bool plain = !has_limits(problem) && problem.unevenness <= kMostUnevenness;
  Verdict verdict = plain ? search(problem, newton) : Verdict{false, std::nullopt};
  if (verdict.decided) return verdict.direction;
  std::vector<Term> terms = problem.close_limits();
  problem.data.set_plain(true);
  if (!plain) {
    Newton from_zero(problem, Table<double>(problem.variables(), Wide::Zero()), 0, tol);
    verdict = search(problem, from_zero);
  }
  if (!verdict.decided) verdict.direction = project(problem);
  problem.data.set_plain(false);
  problem.restore(std::move(terms));
  return verdict.direction;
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
    if (separates(movement)) {
      trial = first_limit(problem, newton.at().coefficients, direction).value_or(trial);
    }
    newton.advance_towards(std::move(trial));
  }
}

}  // namespace

Iterate solve_unpenalised(Problem& problem, Table<double> start, double tol, const char* remedy) {
  Newton newton(problem, std::move(start), 0, tol);
  if (problem.family.is_quadratic() || length(problem.terms()) == 1) return newton.finish();
  if (const auto direction = separating_direction(problem, newton, tol))
    refuse(problem, *direction, remedy);
  if (has_limits(problem)) run_to_limits(problem, newton);
  return newton.finish();
}

}  // namespace lambdapath::engine
