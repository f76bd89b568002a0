// The second-order step under the group penalty. A norm is flat along its radius and bent across
// it. So a reflection that turns each group's radius into one of its axes leaves a quadratic with
// separate terms and bounds, which FaceSolver can take.
#pragma once

#include "engine/solver/face.hpp"

namespace lambdapath::engine {

template <typename T>
class GroupFaceSolver final : private Operator<T> {
 public:
  // As FaceSolver::descend.
  Index descend(Model<T>& model, Hessian<T>& hessian, const Lanes<T>& target, Index budget,
                Monitor& monitor) {
    hessian_ = &hessian;
    Index spent = 0;
    do {
      enter(model);
      const Index steps = face_.descend(turned_, *this, target, budget - spent, monitor);
      if (steps == 0) break;
      spent += steps + leave(model);
    } while (met_limit_ && spent < budget);
    return spent;
  }

 private:
  static constexpr int kTries = 4;
  static constexpr T kBacktrack = 0.25;

  Index size() const { return size_; }

  // Applies I - mirror mirror' to each group.
  LAMBDAPATH_FLATTEN void reflect(Table<T>& table) const {
    for (Index first = 0; first < size(); first += classes_) {
      Lanes<T> along = Lanes<T>::Zero();
      for (Index v = first; v < first + classes_; ++v) along += mirror_[v] * table[v];
      for (Index v = first; v < first + classes_; ++v) table[v] -= mirror_[v] * along;
    }
  }

  EIGEN_DONT_INLINE void add_product(const Table<T>& directions, Table<T>& product) override {
    move_ = directions;
    reflect(move_);
    set_zero(bend_, size());
    hessian_->add_product(move_, bend_);
    reflect(bend_);
    for (Index v = 0; v < size(); ++v) product[v] += bend_[v];
  }

  const Symmetric<T>* matrix() const override { return matrix_.size > 0 ? &matrix_ : nullptr; }

  LAMBDAPATH_FLATTEN void enter(const Model<T>& model) {
    classes_ = model.classes;
    const Index variables = size_ = length(model.product);
    turned_.coordinates.resize(variables);
    set_zero(turned_.product, variables);
    for (Table<T>* table : {&mirror_, &slope_, &radial_}) table->resize(variables);
    for (Index first = 0; first < variables; first += classes_) turn(model, first);
    move_ = slope_;
    reflect(move_);
    for (Index v = 0; v < variables; ++v) {
      turned_.coordinates[v].above = turned_.coordinates[v].below = move_[v];
    }
    matrix_ = {};
    if (Model<T>::kExact && hessian_->matrix()) turn_matrix(*hessian_->matrix());
  }

  // Members at a limit stay put. The largest of the others becomes the radial axis.
  void turn(const Model<T>& model, Index first) {
    const Group<T> group = model.group(first / classes_);
    const auto now = group.size();
    const Lanes<T> zero = Lanes<T>::Zero(), bend = group.bend(now);
    const Lanes<T> penalised = (group.penalty.l1 > 0).template cast<T>();
    Lanes<T> free = zero, held = zero, largest = zero, diagonal = zero;
    for (Index k = 0, v = first; k < classes_; ++k, ++v) {
      const Coordinate<T>& c = group.members[k];
      const Lanes<T> share = penalised * (c.step - c.kink) / now.norm.max(Group<T>::kTiny);
      mirror_[v] = (c.step > c.low && c.step < c.high).select(share, T{0});
      free += mirror_[v].square();
      held += (share - mirror_[v]).square();
      largest = largest.max(mirror_[v].abs());
      diagonal += hessian_->diagonal[v] / static_cast<T>(classes_);
      slope_[v] = group.slope(k, &model.product[first], now);
    }
    free = free.sqrt();
    const Lanes<T> scale = (free * (free + largest)).sqrt().max(Group<T>::kTiny).inverse();
    const Lanes<T> inward = (now.norm * free).min(kHuge<T>);
    for (Index k = 0, v = first; k < classes_; ++k, ++v) {
      const Coordinate<T>& c = group.members[k];
      Coordinate<T>& turned = turned_.coordinates[v];
      turned = c;
      turned.step = zero;
      for_lanes([&](Index l) {
        const T share = mirror_[v][l], at = c.step[l];
        const bool radial = (largest[l] > 0) & (std::abs(share) == largest[l]);
        const bool moves = (at > c.low[l]) & (at < c.high[l]) & (now.norm[l] > 0);
        const T low = radial & (share < 0) ? -inward[l] : -kHuge<T>;
        const T high = radial & (share > 0) ? inward[l] : kHuge<T>;
        turned.low[l] = penalised[l] == 0 ? c.low[l] - at : (moves ? low : 0);
        turned.high[l] = penalised[l] == 0 ? c.high[l] - at : (moves ? high : 0);
        turned.ridge[l] += radial ? bend[l] * held[l] : bend[l];
        mirror_[v][l] = (share + (radial ? std::copysign(free[l], share) : 0)) * scale[l];
        radial_[v][l] = radial & (held[l] == 0) ? 1 : 0;
        largest[l] = radial ? 0 : largest[l];
      });
      turned.inverse_curvature = hessian_->diagonal[v];
      blend(turned.inverse_curvature, penalised, diagonal);
      turned.inverse_curvature = (turned.inverse_curvature + turned.ridge).inverse();
    }
  }

  // For lane 0.
  void turn_matrix(const Symmetric<T>& matrix) {
    matrix_ = matrix;
    Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>> entries(matrix_.values.data(), size(), size(),
                                                           matrix_.stride);
    Eigen::Vector<T, Eigen::Dynamic> mirror(classes_);
    for (int side = 0; side < 2; ++side) {
      for (Index first = 0; first < size(); first += classes_) {
        for (Index k = 0; k < classes_; ++k) mirror[k] = mirror_[first + k][0];
        auto columns = entries.middleCols(first, classes_);
        columns -= columns.lazyProduct(mirror).eval().lazyProduct(mirror.transpose());
      }
      entries.transposeInPlace();
    }
  }

  // Takes as much of the turned model's step as lowers the true one. Returns the products spent.
  LAMBDAPATH_FLATTEN Index leave(Model<T>& model) {
    Table<T> step(size()), end(size());
    for (Index v = 0; v < size(); ++v) step[v] = turned_.coordinates[v].step;
    reflect(step);
    Lanes<T> share = Lanes<T>::Zero();
    for (const Lanes<T>& move : step) share = share.max(move.abs());
    share = (share > 0).template cast<T>();
    Index tries = 0;
    met_limit_ = false;
    for (; tries < kTries && any_nonzero(share); ++tries) {
      for (Index first = 0; first < size(); first += classes_) {
        const Lanes<T> emptied = tries == 0 ? reached_zero(first) : Lanes<T>::Zero();
        for (Index v = first; v < first + classes_; ++v) {
          const Coordinate<T>& c = model.coordinates[v];
          end[v] = (c.step + share * step[v]).max(c.low).min(c.high);
          blend(end[v], emptied, c.kink);
          move_[v] = end[v] - c.step;
        }
      }
      set_zero(bend_, size());
      hessian_->add_product(move_, bend_);
      const Lanes<T> taken = (share > 0 && change(model) < 0).template cast<T>();
      for (Index v = 0; v < size(); ++v) {
        blend(model.coordinates[v].step, taken, end[v]);
        blend<T>(model.product[v], taken, model.product[v] + bend_[v]);
      }
      share *= 1 - taken;
      const Lanes<T> room = model.bounded && tries == 0 ? room_for(model, step) : Lanes<T>::Ones();
      met_limit_ |= (share > room).any();
      share *= (room < 1).select(room, kBacktrack);
    }
    return tries;
  }

  // The share of `step` that just passes the first limit, which the turned model does not know of.
  static Lanes<T> room_for(const Model<T>& model, const Table<T>& step) {
    Lanes<T> room = Lanes<T>::Ones();
    for (Index v = 0; v < length(step); ++v) {
      const Coordinate<T>& c = model.coordinates[v];
      blend<T>(room, step[v], room.min(((step[v] > 0).select(c.high, c.low) - c.step) / step[v]));
    }
    return room * T(1.0001);
  }

  Lanes<T> reached_zero(Index first) const {
    Lanes<T> found = Lanes<T>::Zero();
    for (Index v = first; v < first + classes_; ++v) {
      const Coordinate<T>& c = turned_.coordinates[v];
      for_lanes([&](Index l) {
        const T radial = radial_[v][l];
        found[l] += (c.step[l] == c.low[l]) | (c.step[l] == c.high[l]) ? radial : 0;
      });
    }
    return found;
  }

  // Of the true model, by move_.
  Lanes<T> change(const Model<T>& model) const {
    Lanes<T> total = Lanes<T>::Zero();
    for (Index first = 0; first < size(); first += classes_) {
      const Group<T> group = model.group(first / classes_);
      const Lanes<T> norm = group.size().norm, inverse = norm.max(Group<T>::kTiny).inverse();
      const auto unit = [&](Index v) -> Lanes<T> {
        return (model.coordinates[v].step - model.coordinates[v].kink) * inverse;
      };
      Lanes<T> along = Lanes<T>::Zero(), across = Lanes<T>::Zero();
      for (Index v = first; v < first + classes_; ++v) {
        total += move_[v] * (slope_[v] + (model.coordinates[v].ridge * move_[v] + bend_[v]) / 2);
        along += move_[v] * unit(v);
      }
      for (Index v = first; v < first + classes_; ++v)
        across += (move_[v] - along * unit(v)).square();
      const Lanes<T> reach = norm + along, end = (reach.square() + across).sqrt();
      total += group.penalty.l1 * (reach > 0).select(across / (end + reach), end - reach);
    }
    return total;
  }

  Hessian<T>* hessian_ = nullptr;
  Index classes_ = 1;
  Index size_ = 0;
  bool met_limit_ = false;  // Whether the last step was cut short, and left a smaller face.
  FaceSolver<T> face_;
  Model<T> turned_;
  Symmetric<T> matrix_;
  Table<T> mirror_;
  Table<T> radial_;       // 1 for an axis at whose bound the whole group is 0.
  Table<T> slope_;        // Of the true model, on entry.
  Table<T> move_, bend_;  // bend = H move
};

}  // namespace lambdapath::engine
