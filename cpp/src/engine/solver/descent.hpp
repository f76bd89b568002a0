// Solves the model: sweeps of coordinate descent find the face, and when they slow down, conjugate
// gradients finish it.
#pragma once

#include <numeric>
#include <random>

#include "engine/solver/face.hpp"

namespace lambdapath::engine {

template <typename T>
class Descent {
 public:
  // Runs until the model's violation is within tolerance in every lane, or `budget` sweeps and
  // products are spent. Returns their number.
  Index solve(Model<T>& model, Hessian<T>& hessian, Index budget, Problem& problem) {
    Monitor& monitor = problem.team.monitor();
    const bool stored = hessian.matrix() != nullptr;
    const T good_rate = stored ? kGoodRateStored : kGoodRateFactored;
    Index spent = 0;
    while (spent < budget) {
      for (T before = kInfinity; spent < budget;) {
        const T found = sweep(model, hessian, !stored, monitor).maxCoeff();
        ++problem.work.sweeps;
        ++spent;
        if (!(found > 1 && found < good_rate * before)) break;
        before = found;
      }
      hessian.settle(model.product);
      const Lanes<T> left = violation(model);
      if (!(left > 1).any() && !std::is_same_v<T, double>) break;
      const Lanes<T> target = std::is_same_v<T, double> ? Lanes<T>(left.min(T{1}) * T(1e-3))
                                                        : Lanes<T>((left * kFaceShare).max(T{1}));
      const Index steps =
          face_.descend(model, hessian, target,
                        std::min(budget - spent, kFaceSteps + length(model.product) / 2), monitor);
      problem.work.cg_steps += steps;
      spent += steps;
      if (!(violation(model) > 1).any()) break;
    }
    return spent;
  }

 private:
  static constexpr T kGoodRateStored = 0.4;
  static constexpr T kGoodRateFactored = 0.8;
  static constexpr T kFaceShare = 0.05;
  static constexpr Index kFaceSteps = 20;

  // Returns the largest violation met on the way.
  LAMBDAPATH_FLATTEN Lanes<T> sweep(Model<T>& model, Hessian<T>& hessian, bool shuffled,
                                    Monitor& monitor) {
    const bool grouped = !model.group_l1.empty();
    order_.resize(grouped ? model.group_l1.size() : model.coordinates.size());
    std::iota(order_.begin(), order_.end(), 0);
    for (Index i = length(order_); shuffled && i > 1; --i)
      std::swap(order_[i - 1], order_[random_() % i]);
    products_.resize(model.classes);
    Lanes<T> worst = Lanes<T>::Zero();
    const auto move = [&](Index v, const Lanes<T>& step) {
      const Lanes<T> change = step - model.coordinates[v].step;
      if (!any_nonzero(change)) return;
      model.coordinates[v].step = step;
      hessian.move(v, change, model.product);
    };
    for (Index i = 0; i < length(order_); ++i) {
      if (i % 256 == 0) monitor.poll();
      if (grouped) {
        const Group<T> group = model.group(order_[i]);
        const Index first = order_[i] * group.count;
        for (Index k = 0; k < group.count; ++k)
          products_[k] = hessian.peek(first + k, model.product);
        worst = worst.max(group.violation(products_.data()));
        group.minimise(products_.data(), model.bounded);
        for (Index k = 0; k < group.count; ++k) move(first + k, products_[k]);
      } else {
        const Coordinate<T>& coordinate = model.coordinates[order_[i]];
        const Lanes<T> product = hessian.peek(order_[i], model.product);
        worst = worst.max(coordinate.violation(product));
        move(order_[i], coordinate.minimum(product));
      }
    }
    return worst;
  }

  LAMBDAPATH_FLATTEN static Lanes<T> violation(const Model<T>& model) {
    Lanes<T> worst = Lanes<T>::Zero();
    for (Index column = 0; column < length(model.group_l1); ++column) {
      worst = worst.max(model.group(column).violation(&model.product[column * model.classes]));
    }
    for (Index v = 0; model.group_l1.empty() && v < length(model.product); ++v) {
      worst = worst.max(model.coordinates[v].violation(model.product[v]));
    }
    return worst;
  }

  FaceSolver<T> face_;
  std::vector<Index> order_;
  std::minstd_rand random_;  // NOLINT(cert-msc51-cpp): the same fit must give the same bits.
  Table<T> products_;
};

}  // namespace lambdapath::engine
