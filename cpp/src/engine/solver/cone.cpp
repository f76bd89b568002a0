#include "engine/solver/cone.hpp"

#include <Eigen/Jacobi>

namespace lambdapath::engine {

constexpr double kRounding = 16 * kEpsilon;

ConeProjection::ConeProjection(const Eigen::VectorXd& vector)
    : q_(Matrix<double>::Identity(vector.size(), vector.size())),
      r_(Matrix<double>::Zero(vector.size(), vector.size())),
      turned_(vector),
      multipliers_(vector.size()) {}

Eigen::VectorXd ConeProjection::projection() const {
  const Index free = q_.cols() - count_;
  return q_.rightCols(free).lazyProduct(turned_.tail(free));
}

bool ConeProjection::exceeds_rounding() const {
  return projection().norm() > kRounding * (turned_.norm() + multipliers_.head(count_).sum());
}

bool ConeProjection::add(const Eigen::VectorXd& wall) {
  const Eigen::VectorXd now = projection(), normal = wall.normalized();
  if (!(normal.dot(now) > kRounding * now.norm())) return false;
  r_.col(count_) = q_.transpose().lazyProduct(normal);
  multipliers_[count_++] = 0;
  for (Index row = r_.rows() - 2; row >= count_ - 1; --row) zero_below(row, count_ - 1);
  settle();
  return true;
}

// Moves to the least-squares multipliers, and lets go of each wall whose multiplier reaches 0.
void ConeProjection::settle() {
  while (count_ > 0) {
    const Eigen::VectorXd best =
        r_.topLeftCorner(count_, count_).triangularView<Eigen::Upper>().solve(turned_.head(count_));
    double share = 1;
    Index leaving = -1;
    for (Index i = 0; i < count_; ++i) {
      const double room = multipliers_[i] / (multipliers_[i] - best[i]);
      if (best[i] < 0 && room <= share) {
        share = room;
        leaving = i;
      }
    }
    auto multipliers = multipliers_.head(count_);
    multipliers = (multipliers + share * (best - multipliers)).cwiseMax(0);
    if (leaving < 0) return;
    remove(leaving);
  }
}

void ConeProjection::remove(Index position) {
  --count_;
  for (Index i = position; i < count_; ++i) {
    r_.col(i) = r_.col(i + 1);
    multipliers_[i] = multipliers_[i + 1];
  }
  for (Index i = position; i < count_; ++i) zero_below(i, i);
}

// Turns two axes so that r_(row + 1, column) is 0.
void ConeProjection::zero_below(Index row, Index column) {
  Eigen::JacobiRotation<double> turn;
  turn.makeGivens(r_(row, column), r_(row + 1, column));
  r_.middleCols(column, count_ - column).applyOnTheLeft(row, row + 1, turn.adjoint());
  turned_.applyOnTheLeft(row, row + 1, turn.adjoint());
  q_.applyOnTheRight(row, row + 1, turn);
}

}  // namespace lambdapath::engine
