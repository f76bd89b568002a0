// The penalised quadratic model of one outer step, in terms of the step itself:
//
//   minimise  gradient' step + step' H step / 2 + penalty(b + step).
//
// Each lane is scaled so that its largest violation and its mean curvature are 1, and the slope of
// the penalty is added to the gradient in double precision. So floats solve it at any tol.
#pragma once

#include <cmath>

#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {

template <typename T>
struct Coordinate {
  Lanes<T> step;
  Lanes<T> above;  // The derivative at step 0 of the piece where b + step > 0,
  Lanes<T> below;  // and of the piece where it is < 0. A group's norm is in neither.
  Lanes<T> kink;   // The step that makes b + step zero.
  Lanes<T> low;
  Lanes<T> high;
  Lanes<T> ridge;  // Curvature apart from H.
  Lanes<T> inverse_curvature;
  Lanes<T> inverse_tolerance;

  static constexpr T kTrifle = 0.25;  // Of the tolerance.

  // The functions below take `product` = (H step)[v].

  // The violation, as a multiple of the tolerance.
  EIGEN_ALWAYS_INLINE Lanes<T> violation(const Lanes<T>& product) const {
    Lanes<T> result;
    for_lanes([&](Index l) {
      const T at = step[l], bend = product[l] + ridge[l] * at;
      const T up = above[l] + bend, down = below[l] + bend;
      result[l] =
          inverse_tolerance[l] *
          descent_rate(at >= kink[l] ? up : down, at > kink[l] ? up : down, at<high[l], at> low[l]);
    });
    return result;
  }

  // The violation where the variable is held at zero or at a limit, and so is off the face.
  EIGEN_ALWAYS_INLINE Lanes<T> held_violation(const Lanes<T>& product) const {
    Lanes<T> result = violation(product);
    for_lanes([&](Index l) {
      const T at = step[l], found = result[l];
      result[l] =
          ((at == kink[l]) & (above[l] != below[l])) | (at == low[l]) | (at == high[l]) ? found : 0;
    });
    return result;
  }

  // The best step with all others fixed: soft thresholding, within the limits.
  EIGEN_ALWAYS_INLINE Lanes<T> minimum(const Lanes<T>& product) const {
    const Lanes<T> bend = product + ridge * step;
    Lanes<T> best = kink.min(step - (below + bend) * inverse_curvature)
                        .max(step - (above + bend) * inverse_curvature)
                        .max(low)
                        .min(high);
    // A column does not enter for a trifle, such as the rounding error of its duplicate.
    for_lanes([&](Index l) {
      const T pull = greater(-(above[l] + bend[l]), below[l] + bend[l]) * inverse_tolerance[l];
      const T at = step[l], moved = best[l];
      best[l] = (at == kink[l]) & (above[l] != below[l]) & (pull < kTrifle) ? at : moved;
    });
    return best;
  }
};

// The K coordinates of one column under the penalty l1 * |b + step|_2.
template <typename T>
struct Group {
  const Coordinate<T>* members;
  Index count;
  const Lanes<T>& l1;

  Lanes<T> norm() const {
    Lanes<T> sum = Lanes<T>::Zero();
    for (Index k = 0; k < count; ++k) sum += (members[k].step - members[k].kink).square();
    return sum.sqrt();
  }

  Lanes<T> violation(const Lanes<T>* products) const {
    const Lanes<T> size = norm(), inverse = (size > 0).select(size.inverse(), T{0});
    Lanes<T> sum = Lanes<T>::Zero();
    for (Index k = 0; k < count; ++k) {
      const Coordinate<T>& c = members[k];
      const Lanes<T> slope =
          c.above + products[k] + c.ridge * c.step + l1 * (inverse * (c.step - c.kink));
      for_lanes([&](Index l) {
        const T rate = descent_rate(slope[l], slope[l], c.step[l]<c.high[l], c.step[l]> c.low[l]);
        sum[l] += rate * rate;
      });
    }
    return (size > 0).select(sum.sqrt(), (sum.sqrt() - l1).max(T{0})) * members->inverse_tolerance;
  }

  // Replaces `products` by the steps that minimise a bound on the model: a gradient step to z, then
  // the point clip(t z) with t = |point| / (|point| + threshold). Only limits make that implicit.
  void minimise(Lanes<T>* products, bool bounded) const {
    const Lanes<T> threshold = l1 * members->inverse_curvature;
    Lanes<T> size = Lanes<T>::Zero();
    for (Index k = 0; k < count; ++k) {
      const Coordinate<T>& c = members[k];
      products[k] = c.step - (c.above + products[k] + c.ridge * c.step) * c.inverse_curvature;
      const Lanes<T> z = products[k] - c.kink;
      for_lanes([&](Index l) {
        const T free = descent_rate(-z[l], -z[l], c.kink[l]<c.high[l], c.kink[l]> c.low[l]);
        size[l] += free * free;
      });
    }
    size = (size.sqrt() - threshold).max(T{0});
    const auto shrunk = [&](Index k, const Lanes<T>& shrinkage) -> Lanes<T> {
      const Coordinate<T>& c = members[k];
      Lanes<T> step = c.kink;
      blend<T>(step, size, products[k] - shrinkage * (products[k] - c.kink));
      return step.max(c.low).min(c.high);
    };
    for (int round = 0; bounded && round < kLimitRounds; ++round) {
      Lanes<T> sum = Lanes<T>::Zero();
      for (Index k = 0; k < count; ++k) {
        sum += (shrunk(k, threshold / (size + threshold)) - members[k].kink).square();
      }
      size = sum.sqrt();
    }
    for (Index k = 0; k < count; ++k) products[k] = shrunk(k, threshold / (size + threshold));
  }

  static constexpr int kLimitRounds = 30;
};

template <typename T>
class Model {
 public:
  // Curvature added to H, relative to its diagonal: enough to outweigh its rounding errors.
  static constexpr double kDamping = 16 * std::numeric_limits<T>::epsilon();

  std::vector<Coordinate<T>> coordinates;
  Table<T> product;   // H step
  Table<T> group_l1;  // For each column; empty unless the penalty is on groups.
  Index classes = 1;
  bool bounded = false;

  Group<T> group(Index column) const {
    return {&coordinates[column * classes], classes, group_l1[column]};
  }

  // The unit of curvature, which H must have been divided by.
  static Wide curvature_unit(const Totals& at) { return at.curvature.max(1e-280); }

  // The model counts as solved where its kkt is below `target`. Lanes with a target of 0 stay put.
  LAMBDAPATH_FLATTEN void assign(const Problem& problem, const Iterate& at,
                                 const Certificate& certificate, const Wide& lambda,
                                 const Wide& target, const Table<T>& diagonal) {
    const Wide still = (target > 0).select(Wide::Zero(), 1.0), zero = Wide::Zero();
    const Wide unit = certificate.violation.max(certificate.noise).max(1e-280);
    const Wide per_slope = (target > 0).select(unit.inverse(), 0.0);
    const Wide per_curvature = curvature_unit(at).inverse();
    step_unit_ = unit * per_curvature;
    const Wide per_step = step_unit_.inverse();
    classes = problem.classes;
    coordinates.resize(problem.variables());
    set_zero(product, problem.variables());
    group_l1.clear();
    bounded = false;
    Index v = 0;
    for (const Term& term : problem.terms()) {
      const Wide l1 = lambda * term.l1, l2 = lambda * term.l2;
      const Wide own_l1 = problem.grouped() ? zero : l1;
      Wide inverse_tolerance = unit / (target * certificate.yardstick(term));
      blend(inverse_tolerance, still, zero);
      for (Index k = 0; k < classes; ++k, ++v) {
        const Wide& b = at.coefficients[v];
        const Wide smooth = at.gradient[v] + l2 * b;
        Wide low = (term.lower - b) * per_step, high = (term.upper - b) * per_step;
        blend(low, still, zero);
        blend(high, still, zero);
        Coordinate<T>& c = coordinates[v];
        c.step.setZero();
        c.above = narrow((smooth + own_l1) * per_slope);
        c.below = narrow((smooth - own_l1) * per_slope);
        c.kink = narrow(-b * per_step);
        c.low = narrow(low);
        c.high = narrow(high);
        c.ridge = narrow(l2 * per_curvature) + T(kDamping) * diagonal[v] + 1 / kHuge;
        c.inverse_curvature = (diagonal[v] + c.ridge).inverse();
        c.inverse_tolerance = narrow(inverse_tolerance);
      }
      if (problem.grouped()) add_group(narrow(l1 * per_slope), v - classes);
      bounded |= term.bounded() && term.column != kIntercept;
    }
  }

  // b + step, exactly 0 or on a limit where the step says so.
  LAMBDAPATH_FLATTEN Table<double> solution(const Problem& problem,
                                            const Table<double>& from) const {
    Table<double> to(from.size());
    Index v = 0;
    for (const Term& term : problem.terms()) {
      const double lower = term.lower, upper = term.upper;
      for (Index k = 0; k < classes; ++k, ++v) {
        const Coordinate<T>& c = coordinates[v];
        const Wide step = c.step.template cast<double>(), kink = c.kink.template cast<double>();
        const Wide low = c.low.template cast<double>(), high = c.high.template cast<double>();
        const Wide& start = from[v];
        Wide& end = to[v];
        for_lanes([&](Index l) {
          const double b = start[l], by = step[l];
          double moved = clip(b + by * step_unit_[l], lower, upper);
          moved = by == low[l] ? lower : moved;
          moved = by == high[l] ? upper : moved;
          moved = by == kink[l] ? 0 : moved;
          end[l] =
              std::abs(by) > 0 && std::abs(by) < kHuge && std::abs(moved) < kInfinity ? moved : b;
        });
      }
    }
    return to;
  }

  // Stands for infinity, and can be squared.
  static constexpr T kHuge = std::is_same_v<T, float> ? T(1e18) : T(1e150);

 private:
  static EIGEN_ALWAYS_INLINE Lanes<T> narrow(const Wide& values) {
    Lanes<T> result;
    for_lanes([&](Index l) { result[l] = static_cast<T>(clip<double>(values[l], -kHuge, kHuge)); });
    return result;
  }

  // A group's block of H is below twice its largest diagonal entry, and a gradient step descends if
  // its curvature is over half of that.
  void add_group(const Lanes<T>& l1, Index first) {
    group_l1.push_back(l1);
    Lanes<T> least = coordinates[first].inverse_curvature;
    for (Index k = 1; k < classes; ++k) least = least.min(coordinates[first + k].inverse_curvature);
    for (Index k = 0; k < classes; ++k) coordinates[first + k].inverse_curvature = least * T(0.8);
  }

  Wide step_unit_;
};

}  // namespace lambdapath::engine
