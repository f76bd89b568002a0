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
    const bool focused = hessian.focus(variables_);
    if (focused) product_on_entry_ = model.product;
    Lanes<T> last_energy = Lanes<T>::Ones();
    Survey found = move(Lanes<T>::Zero(), model);
    Index spent = 0;
    while (spent < budget && (found.violation > target).any()) {
      monitor.poll();
      const Line line = choose_direction(hessian, found, last_energy);
      const auto moving = found.violation > target / 8 && line.slope < 0 && line.curvature > 0;
      Lanes<T> reach = moving.select((-line.slope / line.curvature).min(kHuge<T>), T{0});
      spent += keep_on_face(hessian, line, reach) ? 2 : 1;
      hessian.finish_product(image_, model.product);
      found = move(reach, model);
    }
    for (const Side& side : sides_) {
      Lanes<T>& step = model.coordinates[side.variable].step;
      direction_[side.variable] = side.step - step;
      step = side.step;
    }
    hessian.end_focus();
    if (focused && spent > 0) {
      model.product.swap(product_on_entry_);
      hessian.add_product(direction_, model.product);
    }
    return spent;
  }

 private:
  // A variable that is free in some lane.
  struct Side {
    Lanes<T> step;
    Lanes<T> constant;  // The derivative is constant + ridge * step + H step.
    Lanes<T> ridge;
    Lanes<T> low, high;
    Lanes<T> weight;  // The diagonal preconditioner, or 0 where the variable is not free.
    Lanes<T> inverse_tolerance;
    Lanes<T> slope;
    Lanes<T> scaled;  // The preconditioned slope.
    Index variable;
  };

  struct Survey {
    Lanes<T> violation = Lanes<T>::Zero();
    Lanes<T> energy = Lanes<T>::Zero();   // slope . scaled
    Lanes<T> overlap = Lanes<T>::Zero();  // The same with the last step's `scaled`.
  };

  // The model along the direction.
  struct Line {
    Lanes<T> slope = Lanes<T>::Zero();
    Lanes<T> curvature = Lanes<T>::Zero();
  };

  void enter(const Model<T>& model) {
    for (Table<T>* table : {&direction_, &correction_, &clipped_})
      set_zero(*table, length(model.product));
    stale_factor_ = true;
    sides_.clear();
    variables_.clear();
    for (Index v = 0; v < length(model.product); ++v) {
      const Coordinate<T>& c = model.coordinates[v];
      Lanes<T> constant, lows, highs, weights;
      for_lanes([&](Index l) {
        const T at = c.step[l], kink = c.kink[l], above = c.above[l], below = c.below[l];
        const T floor = (above != below) & (at >= kink) ? kink : -kHuge<T>;
        const T ceiling = (above != below) & (at <= kink) ? kink : kHuge<T>;
        const T low = greater(floor, c.low[l]), high = lesser(ceiling, c.high[l]);
        const T weight = c.inverse_curvature[l];
        constant[l] = at > kink ? above : below;
        lows[l] = lesser(low, at);
        highs[l] = greater(high, at);
        weights[l] = (at > low) & (at < high) ? weight : 0;
      });
      if (!any_nonzero(weights)) continue;
      variables_.push_back(v);
      sides_.push_back({c.step, constant, c.ridge, lows, highs, weights, c.inverse_tolerance,
                        Lanes<T>::Zero(), Lanes<T>::Zero(), v});
    }
  }

  // Moves by `reach` along the direction, which model.product already allows for.
  Survey move(const Lanes<T>& reach, const Model<T>& model) {
    Survey found;
    for (Side& side : sides_) {
      side.step = (side.step + reach * direction_[side.variable]).max(side.low).min(side.high);
      Lanes<T> slope = Lanes<T>::Zero();
      blend<T>(slope, side.weight,
               side.constant + side.ridge * side.step + model.product[side.variable]);
      found.violation = found.violation.max(slope.abs() * side.inverse_tolerance);
      found.overlap += slope * side.scaled;
      side.slope = slope;
      side.scaled = slope * side.weight;
      found.energy += slope * side.scaled;
    }
    return found;
  }

  // By the rule of Polak and Ribiere, which restarts by itself when the face changes.
  Line choose_direction(Operator<T>& hessian, Survey& found, Lanes<T>& last_energy) {
    if constexpr (Model<T>::kExact) {
      if (hessian.matrix()) {
        if (stale_factor_) set_zero(direction_, length(direction_));
        found.energy[0] = precondition_exactly(*hessian.matrix());
      }
    }
    const Lanes<T> memory =
        (last_energy > 0 && found.energy > found.overlap)
            .select(((found.energy - found.overlap) / last_energy).min(T{100}), T{0});
    last_energy = found.energy;
    Line line;
    for (const Side& side : sides_) {
      Lanes<T> next = Lanes<T>::Zero();
      blend<T>(next, side.weight, memory * direction_[side.variable] - side.scaled);
      direction_[side.variable] = next;
      line.slope += side.slope * next;
      line.curvature += side.ridge * next.square();
    }
    set_zero(image_, hessian.image_size(length(direction_)));
    hessian.add_image(direction_, image_);
    line.curvature += hessian.curvature(direction_, image_);
    return line;
  }

  // Double precision is for hard problems, solved one at a time in lane 0. There a Cholesky factor
  // of the face makes each step Newton's. Returns slope . scaled.
  double precondition_exactly(const Symmetric<double>& matrix) {
    if (stale_factor_) {
      free_.clear();
      for (Side& side : sides_) {
        if (side.weight[0] != 0) free_.push_back(&side);
      }
      Matrix<double> face(length(free_), length(free_));
      for (Index b = 0; b < face.rows(); ++b) {
        for (Index a = b; a < face.rows(); ++a)
          face(a, b) = matrix(free_[b]->variable, free_[a]->variable);
        face(b, b) += free_[b]->ridge[0];
      }
      factor_damped(face);
      stale_factor_ = false;
    }
    Eigen::VectorXd slope(length(free_));
    for (Index a = 0; a < slope.size(); ++a) slope[a] = free_[a]->slope[0];
    const Eigen::VectorXd scaled = solve_factored(slope);
    for (Index a = 0; a < slope.size(); ++a) free_[a]->scaled[0] = scaled[a];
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

  // A lane that would leave the face within `reach` takes the better of stopping at the first edge
  // and clipping the whole step. Makes image_ that of the step, and returns whether any lane left.
  bool keep_on_face(Operator<T>& hessian, const Line& line, Lanes<T>& reach) {
    Lanes<T> edge = reach, change = Lanes<T>::Zero();
    leaving_.clear();
    for (Side& side : sides_) {
      const Lanes<T> whole = reach * direction_[side.variable], end = side.step + whole;
      const Lanes<T> correction = end.max(side.low).min(side.high) - end, step = whole + correction;
      correction_[side.variable] = correction;
      clipped_[side.variable] = step;
      change += step * (side.slope + side.ridge * step / 2);
      if (any_nonzero(correction)) leaving_.push_back(&side);
    }
    if (leaving_.empty()) {
      for (Lanes<T>& entry : image_) entry *= reach;
      return false;
    }

    clipped_image_.resize(image_.size());
    for (Index i = 0; i < length(image_); ++i) clipped_image_[i] = reach * image_[i];
    hessian.add_image(correction_, clipped_image_);
    change += hessian.curvature(clipped_, clipped_image_) / 2;
    for (const Side* side : leaving_) edge = edge.min(room(*side));
    const Lanes<T> clipping =
        (change < edge * (line.slope + edge * line.curvature / 2)).template cast<T>();
    blend<T>(reach, 1 - clipping, edge);
    for (Side* side : leaving_) stop_at_edge(*side, reach);
    for (Index i = 0; i < length(image_); ++i)
      blend<T>(image_[i] *= reach, clipping, clipped_image_[i]);
    stale_factor_ = true;
    return true;
  }

  // How far along the direction a variable meets the edge of the face.
  Lanes<T> room(const Side& side) const {
    Lanes<T> result;
    const Lanes<T>& direction = direction_[side.variable];
    for_lanes([&](Index l) {
      const T low = side.low[l], high = side.high[l];
      const T ratio = ((direction[l] > 0 ? high : low) - side.step[l]) / direction[l];
      result[l] = direction[l] != 0 ? ratio : kHuge<T>;
    });
    return result;
  }

  // In the lanes where a variable meets the edge within `reach`, puts it there for good.
  void stop_at_edge(Side& side, const Lanes<T>& reach) {
    const Lanes<T> limit = room(side);
    Lanes<T>& direction = direction_[side.variable];
    for_lanes([&](Index l) {
      const T low = side.low[l], high = side.high[l], along = direction[l];
      const T at = side.step[l], weight = side.weight[l];
      const bool stopped = (along != 0) & (limit[l] <= reach[l]);
      side.step[l] = stopped ? (along > 0 ? high : low) : at;
      side.weight[l] = stopped ? 0 : weight;
      direction[l] = stopped ? 0 : along;
    });
  }

  std::vector<Side> sides_;
  std::vector<Index> variables_;  // Of the sides.
  Table<T> product_on_entry_;
  Table<T> direction_;
  Table<T> correction_, clipped_;   // clipped = reach * direction + correction
  Table<T> image_, clipped_image_;  // Of the direction, and of the clipped step.
  std::vector<Side*> leaving_;

  bool stale_factor_ = true;
  std::vector<Side*> free_;
  Eigen::LLT<Matrix<double>> factor_;
};

}  // namespace lambdapath::engine
