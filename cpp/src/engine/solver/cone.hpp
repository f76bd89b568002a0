// The projection of a vector on the cone of directions d with wall . d <= 0 for every wall, where
// the walls are met one at a time (Lawson and Hanson, Solving Least Squares Problems, chapter 23).
// It keeps a QR factorisation of the walls that it rests on, so it loses half as many digits as a
// Gram matrix would.
#pragma once

#include <Eigen/Core>

#include "engine/simd/lanes.hpp"

namespace lambdapath::engine {

class ConeProjection {
 public:
  explicit ConeProjection(const Eigen::VectorXd& vector);

  // For the walls added so far.
  Eigen::VectorXd projection() const;

  // Whether the projection is longer than its rounding errors could make it.
  bool exceeds_rounding() const;

  // Returns false if the projection crosses the wall only by rounding, and so cannot be improved.
  bool add(const Eigen::VectorXd& wall);

 private:
  void settle();
  void remove(Index position);
  void zero_below(Index row, Index column);

  // The walls in use are q_ r_, and the projection is the vector less walls * multipliers_.
  Matrix<double> q_, r_;
  Eigen::VectorXd turned_;  // q_' vector
  Eigen::VectorXd multipliers_;
  Index count_ = 0;
};

}  // namespace lambdapath::engine
