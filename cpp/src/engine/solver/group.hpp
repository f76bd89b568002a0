// The K variables of one column under the penalty l1 |b + step|, with the Euclidean norm.
//
// At a tight tol, b and l1 are vast beside the step and the violations. So the penalty's slope at
// step 0, l1 * heading, is already in Coordinate::above, and each formula is one of differences.
#pragma once

#include "engine/solver/coordinate.hpp"

namespace lambdapath::engine {

template <typename T>
struct GroupPenalty {
  Lanes<T> l1;
  Lanes<T> radius;  // |b|
};

template <typename T>
struct Group {
  const Coordinate<T>* members;
  const Lanes<T>* heading;  // b / |b|, or if b is 0, the direction in which the column would enter.
  Index count;
  const GroupPenalty<T>& penalty;

  static constexpr T kTiny = 1 / kHuge<T>;

  // The norm of radius * heading + move(k), and by how much that exceeds radius.
  struct Size {
    Lanes<T> norm, growth;
  };

  template <typename Move>
  Size size_after(const Lanes<T>& radius, const Move& move) const {
    Lanes<T> squares = Lanes<T>::Zero(), gain = Lanes<T>::Zero();
    for (Index k = 0; k < count; ++k) {
      const Lanes<T> by = move(k), from = radius * heading[k];
      squares += (from + by).square();
      gain += by * (2 * from + by);
    }
    const Lanes<T> norm = squares.sqrt();
    return {norm, gain / (norm + radius).max(kTiny)};
  }

  Size size() const {
    Size found = size_after(penalty.radius, [&](Index k) { return members[k].step; });
    Lanes<T> squares = Lanes<T>::Zero();  // Again, so that it is exactly 0 at the kink.
    for (Index k = 0; k < count; ++k) squares += (members[k].step - members[k].kink).square();
    found.norm = squares.sqrt();
    return found;
  }

  // The derivative of the model, less the change in that of the norm.
  Lanes<T> smooth_slope(Index k, const Lanes<T>* products) const {
    return members[k].above + products[k] + members[k].ridge * members[k].step;
  }

  // The derivative of the model where the norm is not 0.
  Lanes<T> slope(Index k, const Lanes<T>* products, const Size& now) const {
    return smooth_slope(k, products) + (members[k].step - heading[k] * now.growth) * bend(now);
  }

  // The curvature of the penalty across its radius.
  Lanes<T> bend(const Size& now) const { return (penalty.l1 / now.norm.max(kTiny)).min(kHuge<T>); }

  Lanes<T> violation(const Lanes<T>* products) const {
    const Size now = size();
    Lanes<T> squares = Lanes<T>::Zero();
    for (Index k = 0; k < count; ++k) {
      const Coordinate<T>& c = members[k];
      const Lanes<T> found = slope(k, products, now);
      for_lanes([&](Index l) {
        const T rate =
            descent_rate(found[l], found[l], c.high[l] > c.step[l], c.step[l] > c.low[l]);
        squares[l] += rate * rate;
      });
    }
    Lanes<T> result = size_after(penalty.l1, [&](Index k) {
                        return feasible(k, penalty.l1, -smooth_slope(k, products));
                      }).growth.max(T{0});
    blend<T>(result, now.norm, squares.sqrt());
    return result * members->inverse_tolerance;
  }

  // Replaces `products` by the steps that minimise a bound on the model: a gradient step, shrunk
  // towards zero. The shrinkage depends on the final norm, which only limits make implicit.
  void minimise(Lanes<T>* products, bool bounded) const {
    const Lanes<T> threshold = penalty.l1 * members->inverse_curvature;
    const Lanes<T> radius = penalty.radius, far = radius + threshold;
    for (Index k = 0; k < count; ++k) {
      products[k] = feasible(
          k, far, members[k].step - smooth_slope(k, products) * members->inverse_curvature);
    }
    Lanes<T> growth = size_after(far, [&](Index k) { return products[k]; }).growth.max(-radius);

    const auto step = [&](Index k) -> Lanes<T> {
      const Lanes<T> norm = radius + growth, shrinkage = threshold / (norm + threshold).max(kTiny);
      Lanes<T> result = members[k].kink;
      blend<T>(result, norm, products[k] - shrinkage * (products[k] - heading[k] * growth));
      return result.max(members[k].low).min(members[k].high);
    };
    // Newton's method, or bisection where that leaves the bracket.
    Lanes<T> low = -radius, high = growth;
    for (int round = 0; bounded && round < kLimitRounds; ++round) {
      const Lanes<T> reached = size_after(radius, step).growth, excess = reached - growth;
      const Lanes<T> inverse = (far + growth).max(kTiny).inverse();
      Lanes<T> free = Lanes<T>::Zero(), moved = Lanes<T>::Zero();
      for (Index k = 0; k < count; ++k) {
        const Lanes<T> at = step(k), share = (far * heading[k] + products[k]) * inverse;
        free += (at > members[k].low && at < members[k].high).select(share.square(), T{0});
        moved += at.abs();
      }
      const Lanes<T> rate = (1 - threshold * inverse * free).max(kTiny);
      const Lanes<T> rounding = 8 * std::numeric_limits<T>::epsilon() * moved;
      const Lanes<bool> open = excess.abs() > rounding && high - low > rounding;
      if (!open.any()) break;
      low = (excess > 0).select(reached, low);
      high = (excess < 0).select(reached, high);
      const Lanes<T> next = growth + excess / rate;
      growth = open.select((next > low && next <= high).select(next, (low + high) / 2), growth);
    }
    for (Index k = 0; k < count; ++k) products[k] = step(k);
  }

 private:
  static constexpr int kLimitRounds = 40;

  // `move`, unless radius * heading + move has a sign that a limit of 0 forbids: then what makes it
  // 0.
  Lanes<T> feasible(Index k, const Lanes<T>& radius, Lanes<T> move) const {
    const Coordinate<T>& c = members[k];
    for_lanes([&](Index l) {
      const T by = move[l], from = radius[l] * heading[k][l];
      move[l] = (from + by > 0 ? c.high[l] : c.low[l]) == c.kink[l] ? -from : by;
    });
    return move;
  }
};

}  // namespace lambdapath::engine
