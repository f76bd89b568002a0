#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {
namespace {

// With no penalty, be as strict as at the end of a default path.
constexpr double kUnpenalisedShare = 1e-4;

// Multiples of epsilon: for rounding in the residuals, and in the linear predictors behind them.
constexpr double kResidualRounding = 32;
constexpr double kPredictorRounding = 4;

// Beyond this, rounding blurs the linear predictors so much that `noise` would excuse anything.
constexpr double kLargestSize = 1e13;

// The violation of one column, whose classes begin at variable `first`.
EIGEN_ALWAYS_INLINE Wide column_violation(const Problem& problem, const Term& term, Index first,
                                          const Iterate& at, const Wide& lambda) {
  const Wide l1 = lambda * term.l1, l2 = lambda * term.l2;
  const double lower = term.lower, upper = term.upper;
  const Wide unit = at.residual.max(at.curvature).max(1e-280);  // Or the squares might underflow.
  Wide norm = Wide::Zero(), worst = Wide::Zero();
  if (problem.grouped()) {
    for (Index k = 0; k < problem.classes; ++k) norm += at.coefficients[first + k].square();
    norm = norm.sqrt();
  }
  for (Index k = 0; k < problem.classes; ++k) {
    const Wide& b = at.coefficients[first + k];
    const Wide smooth = at.gradient[first + k] - term.drift * at.gradient[k] + l2 * b;
    if (problem.grouped()) {
      const Wide slope = (smooth + l1 * (b / norm.max(1e-300))) / unit;
      for_lanes([&](Index l) {
        const double rate = descent_rate(slope[l], slope[l], b[l]<upper, b[l]> lower);
        worst[l] += rate * rate;
      });
    } else {
      for_lanes([&](Index l) {
        const double above = smooth[l] + l1[l], below = smooth[l] - l1[l];
        worst[l] =
            greater(worst[l], descent_rate(b[l] >= 0 ? above : below, b[l] > 0 ? above : below,
                                           b[l]<upper, b[l]> lower));
      });
    }
  }
  if (!problem.grouped()) return worst;
  worst = worst.sqrt() * unit;
  return (norm > 0).select(worst, (worst - l1).max(0.0));
}

}  // namespace

LAMBDAPATH_FLATTEN Certificate::Certificate(const Problem& problem, const Iterate& at,
                                            const Wide& lambda, double tol) {
  const std::vector<Term>& terms = problem.terms();
  Wide largest = Wide::Zero(), finite = at.loss * 0;
  size.setZero();
  for (Index j = 0, v = 0; j < length(terms); ++j) {
    for (Index k = 0; k < problem.classes; ++k, ++v) {
      largest = largest.max(at.coefficients[v].abs() * terms[j].to_standard);
      size += at.coefficients[v].abs();
      finite += at.gradient[v] * 0;
    }
  }
  if (!problem.family.is_quadratic()) {
    finite = (size < kLargestSize).select(finite, 1.0);
    size += 1 + std::abs(problem.shift[0]);
  }
  noise = kEpsilon * (kResidualRounding * at.residual + kPredictorRounding * at.curvature * size);
  const double alpha = problem.options.alpha;
  slope_ = lambda * (alpha + (1 - alpha) / problem.ridge_divisor * largest);
  at_zero_ = (lambda > 0).select(0.0, kUnpenalisedShare * at.residual);
  floor_ = (noise / tol).max(1e-300);
  unpenalised_ = at.residual;
  if (problem.least_yardstick < kInfinity) {
    unpenalised_ = unpenalised_.min(slope_ * problem.least_yardstick);
  } else {
    unpenalised_ *= kUnpenalisedShare;
  }

  column_violations.resize(terms.size());
  std::vector<std::pair<Wide, Wide>> worst(divide_up(length(terms), kTaskVariables));
  problem.team.run_ranges(length(terms), kTaskVariables, 100.0 * problem.variables(),
                          [&](Index first, Index last) LAMBDAPATH_FLATTEN {
                            Wide absolute = Wide::Zero(), relative = Wide::Zero();
                            for (Index j = first; j < last; ++j) {
                              const Wide& found = column_violations[j] = column_violation(
                                  problem, terms[j], j * problem.classes, at, lambda);
                              absolute = absolute.max(found);
                              relative = relative.max(found / yardstick(terms[j]));
                            }
                            worst[first / kTaskVariables] = {absolute, relative};
                          });
  kkt.setZero();
  violation.setZero();
  for (const auto& [absolute, relative] : worst) {
    violation = violation.max(absolute);
    kkt = kkt.max(relative);
  }
  kkt = (finite + noise * 0 == 0).select(kkt, kInfinity);  // max() would pass over a NaN.
}

}  // namespace lambdapath::engine
