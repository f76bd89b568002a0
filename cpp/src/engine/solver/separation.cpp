#include "engine/solver/separation.hpp"

#include <cmath>
#include <utility>

#include "engine/solver/cone.hpp"
#include "engine/solver/costs.hpp"

namespace lambdapath::engine {
namespace {

constexpr double kFaintMovement = 1e-3;    // A step that moves no row further may be all rounding.
constexpr double kLeastCurvature = 1e-12;  // Of the mean: a few hundred times Model::kDamping.
constexpr double kLeastMovement = 1e-11;  // Of a direction's length. With less, its columns cancel.
// Columns that are dependent but for rounding give swamped steps too, which harm as many rows as
// they help. Only a lopsided step is worth a projection of more than this many cycles.
constexpr double kCheapProjection = 3e8;
constexpr double kLopsided = 0.5;

constexpr int kMostSearchSteps = 60;
constexpr Index kMostWallsEach = 100;  // For each variable.
constexpr int kStride = 6;             // Steps that are also tried together.
constexpr double kMostUnevenness = 8;  // See Extremes::unevenness.

[[noreturn]] void refuse_undecided() {
  throw ConvergenceError(
      "x is so near separation, with no penalty to hold it, that double precision cannot tell "
      "whether a solution exists");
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
  const bool cheap = Costs(problem).projection < kCheapProjection;
  Table<double> anchor = newton.at().coefficients;
  for (int step = 1; step <= kMostSearchSteps; ++step) {
    Table<double> trial = newton.propose();
    Table<double> direction = difference(trial, newton.at().coefficients);
    Movement movement = problem.data.movement(direction);
    if (movement.largest > kFaintMovement * newton.trusted() && swamped(newton, direction) &&
        (cheap || movement.harm < kLopsided * movement.largest))
      break;
    if (movement.largest < kConclusiveMovement * newton.trusted()) {
      if (!newton.converged()) newton.advance(std::move(trial));
      return {};
    }
    if (problem.has_limits()) {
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
    Movement movement = problem.data.movement(direction);
    if (!(movement.largest > kLeastMovement * projection.norm())) return std::nullopt;
    const auto wall = Eigen::VectorXd::Map(movement.wall.data(), size);
    if (movement.harm > 0 && cone.add(unit.cwiseProduct(wall))) continue;
    movement.harm += kEpsilon * projection.norm();  // What rounding may have hidden.
    return separates(movement) || cone.exceeds_rounding() ? std::optional(direction) : std::nullopt;
  }
  refuse_undecided();
}

}  // namespace

// Whether a solution exists depends on neither weights nor offsets, nor on where a finite limit
// lies. But they can leave a row too little curvature to show that it is separated.
std::optional<Table<double>> separating_direction(Problem& problem, Newton& newton, double tol) {
  const bool plain = !problem.has_limits() && problem.unevenness <= kMostUnevenness;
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

}  // namespace lambdapath::engine
