#include "engine/solver/line_search.hpp"

namespace lambdapath::engine {
namespace {

constexpr double kSufficientDecrease = 1e-4;  // Armijo's constant.
constexpr double kLeastShare = 0.1;
constexpr double kMostShare = 0.5;
constexpr double kLossResolution = 1e-11;  // Smaller relative changes of the loss may be rounding.

// Summed from differences, so that it stays precise for tiny steps.
Wide penalty_change(const Problem& problem, const Table<double>& from, const Table<double>& to) {
  Wide change = Wide::Zero();
  Index v = 0;
  for (const Term& term : problem.terms()) {
    Wide squares = Wide::Zero(), absolutes = Wide::Zero(), before = Wide::Zero(),
         after = Wide::Zero();
    for (Index k = 0; k < problem.classes; ++k, ++v) {
      squares += (to[v] - from[v]) * (to[v] + from[v]);
      absolutes += to[v].abs() - from[v].abs();
      before += from[v].square();
      after += to[v].square();
    }
    if (problem.grouped()) absolutes = squares / (before.sqrt() + after.sqrt()).max(1e-300);
    change += term.l1 * absolutes + term.l2 / 2 * squares;
  }
  return change;
}

}  // namespace

LAMBDAPATH_FLATTEN Wide step_share(const Problem& problem, const Iterate& base,
                                   const Certificate& at_base, const Iterate& trial,
                                   const Wide& lambda) {
  const Wide penalty = lambda * penalty_change(problem, base.coefficients, trial.coefficients);
  Wide first_order = penalty, at_end = penalty, distance = Wide::Zero();
  for (Index v = 0; v < problem.variables(); ++v) {
    const Wide step = trial.coefficients[v] - base.coefficients[v];
    first_order += base.gradient[v] * step;
    at_end += trial.gradient[v] * step;
    distance += step.abs();
  }
  Wide share;
  for (Index l = 0; l < kLanes; ++l) {
    // A change too small to show in the loss is taken from the slopes at both ends.
    const double resolution =
        kLossResolution * std::abs(base.loss[l]) +
        kEpsilon * (1e3 * base.residual[l] + 64 * base.curvature[l]) * at_base.size[l];
    const double measured = trial.loss[l] - base.loss[l] + penalty[l];
    const double change =
        std::abs(measured) < resolution ? (first_order[l] + at_end[l]) / 2 : measured;
    const double parabola = first_order[l] / (2 * (first_order[l] - change));
    const bool good = change <= kSufficientDecrease * std::min(first_order[l], 0.0) +
                                    at_base.noise[l] * distance[l];
    share[l] = good ? 1 : clip(parabola, kLeastShare, kMostShare);
  }
  return share;
}

LAMBDAPATH_FLATTEN Table<double> partial_step(const Table<double>& base, Table<double> trial,
                                              const Wide& share) {
  const Wide shortened = 1 - share;
  for (Index v = 0; v < length(base); ++v) {
    blend<double>(trial[v], shortened, base[v] + share * (trial[v] - base[v]));
  }
  return trial;
}

}  // namespace lambdapath::engine
