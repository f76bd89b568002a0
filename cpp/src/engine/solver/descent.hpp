// Solves the model: sweeps of coordinate descent find the face, and when they slow down, conjugate
// gradients finish it.
#pragma once

#include <numeric>
#include <random>

#include "engine/solver/group_face.hpp"

namespace lambdapath::engine {

template <typename T>
class Descent {  // NOLINT(bugprone-random-generator-seed): a fit must repeat bit for bit.
 public:
  // Runs until the model's violation is within tolerance in every lane, or `budget` sweeps and
  // products are spent. Returns their number.
  Index solve(Model<T>& model, Hessian<T>& hessian, Index budget, Problem& problem) {
    Monitor& monitor = problem.team.monitor();
    Index spent = 0;
    while (spent < budget) {
      const Index sweeps = find_face(model, hessian, budget - spent, monitor);
      problem.work.sweeps += sweeps;
      spent += std::max<Index>(sweeps, 1);
      const Lanes<T> left = violation(model);
      if (!(left > 1).any() && !std::is_same_v<T, double>) break;
      const Lanes<T> target = std::is_same_v<T, double> ? Lanes<T>(left.min(T{1}) * T(1e-3))
                                                        : Lanes<T>((left * kFaceShare).max(T{1}));
      // A face with more variables than rows sheds them one at a time, which a hard problem must
      // see through.
      const Index most = std::is_same_v<T, double>
                             ? budget - spent
                             : std::min(budget - spent, kFaceSteps + length(model.product) / 2);
      const Index steps = model.groups.empty()
                              ? face_.descend(model, hessian, target, most, monitor)
                              : group_face_.descend(model, hessian, target, most, monitor);
      problem.work.cg_steps += steps;
      spent += steps;
      if (!(violation(model) > 1).any()) break;
    }
    return spent;
  }

 private:
  // Sweeps go on while each lowers the violations by this factor. Tuned on `square` and `text`.
  static constexpr T kGoodRateStored = 0.4;
  static constexpr T kGoodRateFactored = 0.7;
  static constexpr T kFaceShare = 0.1;  // Of the violation, at which the face is looked at again.
  static constexpr T kSettled =
      0.3;  // Below this many tolerances, a variable sits out the sweeps that follow.
  static constexpr Index kFaceSteps = 20;
  static constexpr Index kAhead = 3;  // Variables by which prefetching leads a shuffled sweep.

  // Sweeps for as long as that is the quicker way down. Returns the number of sweeps.
  Index find_face(Model<T>& model, Hessian<T>& hessian, Index budget, Monitor& monitor) {
    const bool grouped = !model.groups.empty(), stored = hessian.matrix() != nullptr;
    const bool held_only = hessian.sweeps_are_dear() && !grouped;
    order_.clear();
    const Index runs = grouped || stored ? 1 : model.classes;
    for (Index k = 0; k < runs; ++k) {
      for (Index v = k; v < (grouped ? length(model.groups) : length(model.product)); v += runs) {
        if (!held_only || model.coordinates[v].held_violation(model.product[v]).maxCoeff() > 0.5)
          order_.push_back(v);
      }
    }
    if (order_.empty()) return 0;

    const T good_rate = held_only ? 0 : (stored ? kGoodRateStored : kGoodRateFactored);
    Index sweeps = 0;
    for (T before = kHuge<T>; sweeps < budget;) {
      if (!stored) shuffle(runs);
      const Progress found = sweep(model, hessian, monitor);
      ++sweeps;
      if (!(found.worst > 1 && found.total < good_rate * before)) break;
      before = found.total;
    }
    hessian.settle(model.product);
    return sweeps;
  }

  // Within each class, whose rows then stay in cache.
  void shuffle(Index classes) {
    for (auto first = order_.begin(), last = first; first != order_.end(); first = last) {
      last = std::partition_point(first, order_.end(),
                                  [&](Index v) { return v % classes == *first % classes; });
      for (Index i = last - first; i > 1; --i) std::swap(first[i - 1], first[random_() % i]);
    }
  }

  // Of the violations met during a sweep.
  struct Progress {
    T worst;
    T total;
  };

  LAMBDAPATH_FLATTEN Progress sweep(Model<T>& model, Hessian<T>& hessian, Monitor& monitor) {
    const bool grouped = !model.groups.empty(), shuffled = hessian.matrix() == nullptr;
    Lanes<T> total = Lanes<T>::Zero();
    products_.resize(model.classes);
    Lanes<T> worst = Lanes<T>::Zero();
    Index kept = 0;
    const auto note = [&](Index v, const Lanes<T>& violation) {
      if (violation.maxCoeff() > kSettled) order_[kept++] = v;
      worst = worst.max(violation);
      total += violation;
    };
    const auto move = [&](Index v, const Lanes<T>& step) {
      const Lanes<T> change = step - model.coordinates[v].step;
      if (!any_nonzero(change)) return;
      model.coordinates[v].step = step;
      hessian.move(v, change, model.product);
    };
    for (Index i = 0; i < length(order_); ++i) {
      if (i % 256 == 0) monitor.poll();
      const Index v = order_[i];
      if (grouped) {
        const Group<T> group = model.group(v);
        const Index first = v * group.count;
        for (Index k = 0; k < group.count; ++k)
          products_[k] = hessian.peek(first + k, model.product);
        note(v, group.violation(products_.data()));
        group.minimise(products_.data(), model.bounded);
        for (Index k = 0; k < group.count; ++k) move(first + k, products_[k]);
      } else {
        if (shuffled && i + kAhead < length(order_)) expect(model, hessian, order_[i + kAhead]);
        const Coordinate<T>& coordinate = model.coordinates[v];
        const Lanes<T> product = hessian.peek(v, model.product);
        note(v, coordinate.violation(product));
        move(v, coordinate.minimum(product));
      }
    }
    order_.resize(kept);
    return {worst.maxCoeff(), total.sum()};
  }

  static void expect(const Model<T>& model, const Hessian<T>& hessian, Index v) {
    const auto* bytes = reinterpret_cast<const char*>(&model.coordinates[v]);
    for (std::size_t at = 0; at < sizeof(Coordinate<T>); at += 64) prefetch(bytes + at);
    prefetch(&model.product[v]);
    hessian.expect(v);
  }

  LAMBDAPATH_FLATTEN static Lanes<T> violation(const Model<T>& model) {
    Lanes<T> worst = Lanes<T>::Zero();
    for (Index column = 0; column < length(model.groups); ++column) {
      worst = worst.max(model.group(column).violation(&model.product[column * model.classes]));
    }
    for (Index v = 0; model.groups.empty() && v < length(model.product); ++v) {
      worst = worst.max(model.coordinates[v].violation(model.product[v]));
    }
    return worst;
  }

  FaceSolver<T> face_;
  GroupFaceSolver<T> group_face_;
  std::vector<Index> order_;
  std::minstd_rand random_;
  Table<T> products_;
};

}  // namespace lambdapath::engine
