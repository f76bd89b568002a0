// Moves of one variable at a time, with the intercept following at its own minimum. That centres
// each column under the rows' curvature, and yet a sparse column stays sparse: with h = H e_0, a
// move of variable v by d moves the intercept by -d h[v] / h[0].
#pragma once

#include "engine/solver/hessian.hpp"
#include "engine/solver/model.hpp"

namespace lambdapath::engine {

// H is the Hessian's own type, so that its moves are inlined.
template <typename T, typename H>
class Moves {
 public:
  Moves(Model<T>& model, H& hessian) : model_(model), hessian_(hessian) {}

  // Call once for each model. To `follow`, the intercept must be free, and the only one.
  LAMBDAPATH_FLATTEN void prepare(bool follow) {
    follows_ = follow;
    if (!follow) return;
    const Index size = length(model_.product);
    Table<T> unit(size, Lanes<T>::Zero());
    unit[0].setOnes();
    set_zero(coupling_, size);
    hessian_.add_product(unit, coupling_);
    compliance_ = model_.coordinates[0].inverse_curvature;
    for (Index v = 1; v < size; ++v) {
      Lanes<T>& inverse = model_.coordinates[v].inverse_curvature;
      inverse /= (1 - coupling_[v].square() * compliance_ * inverse).max(kLeastCurvatureLeft);
    }
  }

  bool intercept_follows() const { return follows_; }

  // Call before the first move, and `settle` after the last.
  void begin() {
    const Coordinate<T>& intercept = model_.coordinates[0];
    if (follows_) lead_[0] = intercept.minimum(model_.product[0]) - intercept.step;
  }

  // These are as in Hessian.

  Lanes<T> peek(Index v) {
    Lanes<T> product = hessian_.peek(v, model_.product);
    if (follows_) product += coupling_[v] * lead_[0];
    return product;
  }

  void move(Index v, const Lanes<T>& change) {
    hessian_.move(v, change, model_.product);
    if (follows_) lead_[0] -= coupling_[v] * compliance_ * change;
  }

  void coast(const Lanes<T>& momentum) {
    hessian_.coast(momentum, model_.product);
    extrapolate(lead_, last_lead_, momentum);
  }

  void settle() {
    if (follows_) {
      hessian_.move(0, lead_[0], model_.product);
      model_.coordinates[0].step += lead_[0];
    }
    hessian_.settle(model_.product);
  }

  void expect(Index v) const {
    if (follows_) prefetch(&coupling_[v]);
    hessian_.expect(v);
  }

 private:
  // After centring, as a share of what it was. Much less would be lost in rounding.
  static constexpr T kLeastCurvatureLeft = 0.05;

  Model<T>& model_;
  H& hessian_;

  bool follows_ = false;
  Table<T> coupling_;                              // h
  Lanes<T> compliance_;                            // 1 / h[0]
  Table<T> lead_ = Table<T>(1, Lanes<T>::Zero());  // The intercept's unsettled move,
  Table<T> last_lead_;                             // and the same as `coast` last found it.
};

}  // namespace lambdapath::engine
