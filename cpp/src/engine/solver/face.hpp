// The second-order step: conjugate gradients on a face of the model, where no coefficient changes
// sign or leaves a limit and the model is a plain quadratic.
#pragma once

#include <Eigen/Cholesky>

#include "engine/solver/hessian.hpp"
#include "engine/solver/model.hpp"
#include "threads/monitor.hpp"

namespace lambdapath::engine {

template <typename T>
class FaceSolver {
 public:
  // Lowers the model until the face's violation is below `target` tolerances in every lane, or
  // `budget` products are spent. Returns their number.
  LAMBDAPATH_FLATTEN Index descend(Model<T>& model, Operator<T>& hessian, const Lanes<T>& target,
                                   Index budget, Monitor& monitor) {
    enter(model);
    Lanes<T> last_energy = Lanes<T>::Ones();
    Index spent = 0;
    while (spent < budget) {
      monitor.poll();
      const Lanes<T> violation = update_slopes(model);
      if (!(violation > target).any()) break;
      const Lanes<T> slope = choose_direction(hessian, last_energy);
      set_zero(image_, hessian.image_size(size()));
      hessian.add_image(direction_, image_);
      Lanes<T> curvature = hessian.curvature(direction_, image_);
      for (Index v = 0; v < size(); ++v) curvature += sides_[v].ridge * direction_[v].square();
      const auto moving = violation > target / 8 && slope < 0 && curvature > 0;
      const Lanes<T> reach = moving.select((-slope / curvature).min(kHuge<T>), T{0});
      spent += advance(model, hessian, reach, slope, curvature);
    }
    return spent;
  }

 private:
  struct Side {
    Lanes<T> constant;  // The derivative is constant + ridge * step + H step.
    Lanes<T> ridge;
    Lanes<T> low, high;
    Lanes<T> weight;  // The diagonal preconditioner, or 0 for a variable that is not free.
    Lanes<T> slope;
    Lanes<T> scaled;  // The preconditioned slope.
  };

  Index size() const { return length(sides_); }

  void enter(const Model<T>& model) {
    sides_.resize(model.coordinates.size());
    set_zero(direction_, size());
    correction_.resize(size());
    stale_factor_ = true;
    for (Index v = 0; v < size(); ++v) {
      const Coordinate<T>& c = model.coordinates[v];
      Side& side = sides_[v];
      side.ridge = c.ridge;
      side.scaled.setZero();
      for_lanes([&](Index l) {
        const T at = c.step[l], kink = c.kink[l], above = c.above[l], below = c.below[l];
        const T floor = (above != below) & (at >= kink) ? kink : -kHuge<T>;
        const T ceiling = (above != below) & (at <= kink) ? kink : kHuge<T>;
        const T low = greater(floor, c.low[l]), high = lesser(ceiling, c.high[l]);
        const T weight = c.inverse_curvature[l];
        side.constant[l] = at > kink ? above : below;
        side.low[l] = lesser(low, at);
        side.high[l] = greater(high, at);
        side.weight[l] = (at > low) & (at < high) ? weight : 0;
      });
    }
  }

  // Returns the largest violation on the face.
  Lanes<T> update_slopes(const Model<T>& model) {
    Lanes<T> worst = Lanes<T>::Zero();
    for (Index v = 0; v < size(); ++v) {
      const Coordinate<T>& c = model.coordinates[v];
      Side& side = sides_[v];
      const Lanes<T> slope = side.constant + side.ridge * c.step + model.product[v];
      side.slope.setZero();
      blend(side.slope, side.weight, slope);
      worst = worst.max(side.slope.abs() * c.inverse_tolerance);
    }
    return worst;
  }

  // By the rule of Polak and Ribiere, which restarts by itself when the face changes. Returns the
  // model's slope along the direction.
  Lanes<T> choose_direction(const Operator<T>& hessian, Lanes<T>& last_energy) {
    Lanes<T> overlap = Lanes<T>::Zero(), energy = Lanes<T>::Zero(), slope = Lanes<T>::Zero();
    for (Side& side : sides_) {
      overlap += side.slope * side.scaled;
      side.scaled = side.slope * side.weight;
      energy += side.slope * side.scaled;
    }
    if constexpr (std::is_same_v<T, double>) {
      if (hessian.matrix()) {
        if (stale_factor_) set_zero(direction_, size());
        energy[0] = precondition_exactly(*hessian.matrix());
      }
    }
    const Lanes<T> memory = (last_energy > 0 && energy > overlap)
                                .select(((energy - overlap) / last_energy).min(T{100}), T{0});
    last_energy = energy;
    for (Index v = 0; v < size(); ++v) {
      const Lanes<T> next = memory * direction_[v] - sides_[v].scaled;
      direction_[v].setZero();
      blend(direction_[v], sides_[v].weight, next);
      slope += sides_[v].slope * direction_[v];
    }
    return slope;
  }

  // Double precision is for hard problems, solved one at a time in lane 0. There a Cholesky factor
  // of the face makes each step Newton's. Returns slope . scaled.
  double precondition_exactly(const Symmetric<double>& matrix) {
    if (stale_factor_) {
      free_.clear();
      for (Index v = 0; v < size(); ++v) {
        if (sides_[v].weight[0] != 0) free_.push_back(v);
      }
      Matrix<double> face(length(free_), length(free_));
      for (Index b = 0; b < face.rows(); ++b) {
        for (Index a = b; a < face.rows(); ++a) face(a, b) = matrix(free_[b], free_[a]);
        face(b, b) += sides_[free_[b]].ridge[0];
      }
      factor_damped(face);
      stale_factor_ = false;
    }
    Eigen::VectorXd slope(length(free_));
    for (Index a = 0; a < slope.size(); ++a) slope[a] = sides_[free_[a]].slope[0];
    const Eigen::VectorXd scaled = solve_factored(slope);
    for (Index a = 0; a < slope.size(); ++a) sides_[free_[a]].scaled[0] = scaled[a];
    return slope.dot(scaled);
  }

  EIGEN_DONT_INLINE void factor_damped(Matrix<double>& face) {
    double damping = 1e-14;
    while (factor_.compute(face).info() != Eigen::Success && damping < 1e3) {
      face.diagonal() *= 1 + damping;
      damping *= 30;
    }
  }
  EIGEN_DONT_INLINE Eigen::VectorXd solve_factored(const Eigen::VectorXd& slope) const {
    return factor_.solve(slope);
  }

  // How far along the direction variable v meets the edge of the face.
  Lanes<T> room(const Model<T>& model, Index v) const {
    Lanes<T> result;
    const Side& side = sides_[v];
    const Lanes<T>&direction = direction_[v], &step = model.coordinates[v].step;
    for_lanes([&](Index l) {
      const T low = side.low[l], high = side.high[l];
      const T ratio = ((direction[l] > 0 ? high : low) - step[l]) / direction[l];
      result[l] = direction[l] != 0 ? ratio : kHuge<T>;
    });
    return result;
  }

  // Moves by `reach` along the direction. A lane that would leave the face takes the better of
  // stopping at the first edge and clipping the whole step. Returns the products spent.
  Index advance(Model<T>& model, Operator<T>& hessian, Lanes<T> reach, const Lanes<T>& slope,
                const Lanes<T>& curvature) {
    Lanes<T> clipped = Lanes<T>::Zero();
    for (Index v = 0; v < size(); ++v) {
      const Lanes<T> end = model.coordinates[v].step + reach * direction_[v];
      correction_[v] = end.max(sides_[v].low).min(sides_[v].high) - end;
      clipped = clipped.max(correction_[v].abs());
    }
    if (!any_nonzero(clipped)) {
      for (Index v = 0; v < size(); ++v) model.coordinates[v].step += reach * direction_[v];
      for (Lanes<T>& entry : image_) entry *= reach;
      hessian.finish_product(image_, model.product);
      return 1;
    }

    clipped_image_.resize(image_.size());
    for (Index i = 0; i < length(image_); ++i) clipped_image_[i] = reach * image_[i];
    hessian.add_image(correction_, clipped_image_);
    Lanes<T> edge = reach, change = Lanes<T>::Zero();
    leaving_.clear();
    for (Index v = 0; v < size(); ++v) {
      if (any_nonzero(correction_[v])) {
        edge = edge.min(room(model, v));
        leaving_.push_back(v);
      }
      const Lanes<T> move = correction_[v] += reach * direction_[v];
      change += move * (sides_[v].slope + sides_[v].ridge * move / 2);
    }
    change += hessian.curvature(correction_, clipped_image_) / 2;
    const Lanes<T> clipping = (change < edge * (slope + edge * curvature / 2)).template cast<T>();
    blend<T>(reach, 1 - clipping, edge);
    for (const Index v : leaving_) stop_at_edge(model, v, reach);
    for (Index v = 0; v < size(); ++v) {
      Lanes<T>& step = model.coordinates[v].step;
      step = (step + reach * direction_[v]).max(sides_[v].low).min(sides_[v].high);
    }
    for (Index i = 0; i < length(image_); ++i)
      blend<T>(image_[i] *= reach, clipping, clipped_image_[i]);
    hessian.finish_product(image_, model.product);
    stale_factor_ = true;
    return 2;
  }

  // In the lanes where variable v meets the edge within `reach`, puts it there for good.
  void stop_at_edge(Model<T>& model, Index v, const Lanes<T>& reach) {
    const Lanes<T> limit = room(model, v);
    Side& side = sides_[v];
    Lanes<T>&step = model.coordinates[v].step, &direction = direction_[v];
    for_lanes([&](Index l) {
      const T low = side.low[l], high = side.high[l], along = direction[l];
      const T at = step[l], weight = side.weight[l];
      const bool stopped = (along != 0) & (limit[l] <= reach[l]);
      step[l] = stopped ? (along > 0 ? high : low) : at;
      side.weight[l] = stopped ? 0 : weight;
      direction[l] = stopped ? 0 : along;
    });
  }

  std::vector<Side> sides_;
  Table<T> direction_, correction_;
  Table<T> image_, clipped_image_;  // Of the direction, and of the clipped step.
  std::vector<Index> leaving_;

  bool stale_factor_ = true;
  std::vector<Index> free_;
  Eigen::LLT<Matrix<double>> factor_;
};

}  // namespace lambdapath::engine
