// The penalised quadratic model of one outer step, in terms of the step itself:
//
//   minimise  gradient' step + step' H step / 2 + penalty(b + step).
//
// Each lane is scaled so that its largest violation and its mean curvature are 1, and the slope of
// the penalty is added to the gradient in double precision. So floats solve it at any tol.
#pragma once

#include <cmath>

#include "engine/solver/group.hpp"

namespace lambdapath::engine {

template <typename T>
class Model {
 public:
  // Double precision is for exact steps, which serve the hardest problems.
  static constexpr bool kExact = std::is_same_v<T, double>;

  // Curvature added to H, relative to its diagonal: enough to outweigh its rounding errors.
  static constexpr double kDamping = 16 * std::numeric_limits<T>::epsilon();

  // The rows of a rare column may all lie far out on an exponential, where Newton's step
  // overshoots. So a quick step adds curvature to any variable that would, alone, move its rows
  // further.
  static constexpr double kTrustedMove = 1.5;

  std::vector<Coordinate<T>> coordinates;
  Table<T> product;                     // H step
  std::vector<GroupPenalty<T>> groups;  // For each column; empty unless the penalty is on groups.
  Index classes = 1;
  bool bounded = false;

  Group<T> group(Index column) const {
    return {&coordinates[column * classes], &headings_[column * classes], classes, groups[column]};
  }

  // A block is a variable, or under the group penalty, the variables of a column.
  Index blocks() const { return groups.empty() ? length(coordinates) : length(groups); }

  // As a multiple of the tolerance.
  EIGEN_ALWAYS_INLINE Lanes<T> violation(Index block) const {
    return groups.empty() ? coordinates[block].violation(product[block])
                          : group(block).violation(&product[block * classes]);
  }

  // The unit of curvature, which H must have been divided by.
  static Wide curvature_unit(const Totals& at) { return at.curvature.max(1e-280); }

  // The model counts as solved where its kkt is below `target`. Lanes with a target of 0 stay put.
  void assign(const Problem& problem, const Iterate& at, const Certificate& certificate,
              const Wide& lambda, const Wide& target, const Table<T>& diagonal) {
    const Wide still = (target > 0).select(Wide::Zero(), 1.0), zero = Wide::Zero();
    const Wide unit = certificate.violation.max(certificate.noise).max(1e-280);
    const Wide per_slope = (target > 0).select(unit.inverse(), 0.0);
    const Wide per_curvature = curvature_unit(at).inverse();
    step_unit_ = unit * per_curvature;
    const Wide per_step = step_unit_.inverse();
    const double per_move = !kExact && !problem.family.is_quadratic() ? 1 / kTrustedMove : 0;
    classes = problem.classes;
    coordinates.resize(problem.variables());
    product.resize(problem.variables());
    groups.resize(problem.grouped() ? problem.terms().size() : 0);
    headings_.resize(groups.size() * classes);
    bounded = problem.has_limits();
    problem.for_terms(200, [&](Index j, const Term& term) {
      const Wide l1 = lambda * term.l1, l2 = lambda * term.l2;
      const Lanes<T> least_curvature =
          narrow(certificate.column_violations[j] * per_curvature * (term.magnitude * per_move));

      Wide inverse_tolerance = unit / (target * certificate.yardstick(term));
      blend(inverse_tolerance, still, zero);
      for (Index v = j * classes; v < (j + 1) * classes; ++v) {
        const Wide& b = at.coefficients[v];
        const Wide smooth = at.gradient[v] + l2 * b;
        Wide low = (term.lower - b) * per_step, high = (term.upper - b) * per_step;
        blend(low, still, zero);
        blend(high, still, zero);
        Coordinate<T>& c = coordinates[v];
        c.step.setZero();
        product[v].setZero();
        c.above = narrow((smooth + l1) * per_slope);
        c.below = narrow((smooth - l1) * per_slope);
        c.kink = narrow(-b * per_step);
        c.low = narrow(low);
        c.high = narrow(high);
        c.ridge = narrow(l2 * per_curvature) + T(kDamping) * diagonal[v] + 1 / kHuge<T>;
        c.ridge += (least_curvature - diagonal[v]).max(T{0});
        c.inverse_curvature = (diagonal[v] + c.ridge).inverse();
        c.inverse_tolerance = narrow(inverse_tolerance);
      }
      if (problem.grouped()) add_group(term, at, lambda, per_slope, j);
    });
  }

  // Adds curvature to every variable, in the unit of H.
  void damp(const Wide& curvature) {
    const Lanes<T> added = narrow(curvature);
    for (Coordinate<T>& c : coordinates) {
      c.ridge += added;
      c.inverse_curvature = (c.inverse_curvature.inverse() + added).inverse();
    }
  }

  // b + step, exactly 0 or on a limit where the step says so.
  Table<double> solution(const Problem& problem, const Table<double>& from) const {
    Table<double> to(from.size());
    problem.for_terms(60, [&](Index j, const Term& term) {
      const double lower = term.lower, upper = term.upper;
      for (Index v = j * classes; v < (j + 1) * classes; ++v) {
        const Coordinate<T>& c = coordinates[v];
        const Wide step = converted<double>(c.step), kink = converted<double>(c.kink);
        const Wide low = converted<double>(c.low), high = converted<double>(c.high);
        const Wide& start = from[v];
        Wide& end = to[v];
        for_lanes([&](Index l) {
          const double b = start[l], by = step[l];
          double moved = clip(b + by * step_unit_[l], lower, upper);
          moved = by == low[l] ? lower : moved;
          moved = by == high[l] ? upper : moved;
          moved = by == kink[l] ? 0 : moved;
          end[l] = std::abs(by) > 0 && std::abs(by) < kHuge<T> && std::abs(moved) < kInfinity
                       ? moved
                       : b;
        });
      }
    });
    return to;
  }

 private:
  static EIGEN_ALWAYS_INLINE Lanes<T> narrow(const Wide& values) {
    Lanes<T> result;
    for_lanes(
        [&](Index l) { result[l] = static_cast<T>(clip<double>(values[l], -kHuge<T>, kHuge<T>)); });
    return result;
  }

  void add_group(const Term& term, const Iterate& at, const Wide& lambda, const Wide& per_slope,
                 Index column) {
    const Index first = column * classes;
    const auto entering = [&](Index v) -> Wide {
      return (-at.gradient[v] * per_slope)
          .max(term.lower < 0 ? -kInfinity : 0)
          .min(term.upper > 0 ? kInfinity : 0);
    };
    const auto scaled = [&](Index v) -> Wide { return at.coefficients[v] / step_unit_; };
    Wide radius = Wide::Zero(), pull = Wide::Zero();
    for (Index v = first; v < first + classes; ++v) {
      radius += scaled(v).square();
      pull += entering(v).square();
    }
    radius = radius.sqrt();
    pull = pull.sqrt();
    for (Index v = first; v < first + classes; ++v) {
      Wide heading = Wide::Constant(v == first ? 1 : 0);
      blend<double>(heading, pull, entering(v) / pull);
      blend<double>(heading, radius, scaled(v) / radius);
      headings_[v] = narrow(heading);
      coordinates[v].above =
          narrow((at.gradient[v] + lambda * (term.l2 * at.coefficients[v] + term.l1 * heading)) *
                 per_slope);
    }
    groups[column] = {narrow(lambda * term.l1 * per_slope), narrow(radius)};

    // A group's block of H is below twice its largest diagonal entry, and a gradient step descends
    // if its curvature is over half of that.
    Lanes<T> least = coordinates[first].inverse_curvature;
    for (Index k = 1; k < classes; ++k) least = least.min(coordinates[first + k].inverse_curvature);
    for (Index k = 0; k < classes; ++k) coordinates[first + k].inverse_curvature = least * T(0.8);
  }

  Wide step_unit_;
  Table<T> headings_;
};

}  // namespace lambdapath::engine
