// One variable of the model, under the lasso penalty and its limits.
#pragma once

#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {

// Stands for infinity, and can be squared.
template <typename T>
constexpr T kHuge = std::is_same_v<T, float> ? T(1e18) : T(1e150);

template <typename T>
struct Coordinate {
  Lanes<T> step;
  Lanes<T> above;  // The derivative at step 0 of the piece where b + step > 0,
  Lanes<T> below;  // and of the piece where it is < 0.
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

}  // namespace lambdapath::engine
