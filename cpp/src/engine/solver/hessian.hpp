// The curvature of a quadratic model. It only steers: the exact gradient decides the answer.
#pragma once

#include "engine/simd/symmetric.hpp"

namespace lambdapath::engine {

// now += momentum * (now - before), and `before` becomes what `now` was.
template <typename T>
EIGEN_ALWAYS_INLINE void extrapolate(Lanes<T>& now, Lanes<T>& before, const Lanes<T>& momentum) {
  const Lanes<T> was = now;
  now += momentum * (was - before);
  before = was;
}

// With no momentum, `before` may have any size.
template <typename T>
LAMBDAPATH_FLATTEN void extrapolate(Table<T>& now, Table<T>& before, const Lanes<T>& momentum) {
  if (!any_nonzero(momentum)) {
    before = now;
    return;
  }
  const Lanes<T> by = momentum;
  for (Index v = 0; v < length(now); ++v) extrapolate(now[v], before[v], by);
}

template <typename T>
class Operator {
 public:
  virtual ~Operator() = default;

  // product += H directions
  virtual void add_product(const Table<T>& directions, Table<T>& product) = 0;

  // An image is linear in the directions, and gives their curvature. Where H is factored, it is
  // half of a product, so that steps can be tried and combined before the other half is paid for.
  virtual Index image_size(Index variables) const { return variables; }
  virtual void add_image(const Table<T>& directions, Table<T>& image) {
    add_product(directions, image);
  }
  virtual Lanes<T> curvature(const Table<T>& directions, const Table<T>& image) const {
    return dot(directions, image);
  }

  // product += H (the directions of the image). The image is used up.
  virtual void finish_product(Table<T>& image, Table<T>& product) {
    for (Index v = 0; v < length(product); ++v) product[v] += image[v];
  }

  // Returns true if, until `end_focus`, finish_product will serve these variables and no others.
  virtual bool focus(const std::vector<Index>& /*variables*/) { return false; }
  virtual void end_focus() {}

  // The matrix, if it is stored.
  virtual const Symmetric<T>* matrix() const { return nullptr; }
};

// Variables move one at a time, and `product` catches up with H * (the moves) when settled.
// add_product requires that no moves are unsettled.
template <typename T>
class Hessian : public Operator<T> {
 public:
  // What product[v] will be once it is settled.
  virtual Lanes<T> peek(Index v, const Table<T>& product) = 0;
  virtual void move(Index v, const Lanes<T>& change, Table<T>& product) = 0;
  virtual void settle(Table<T>& product) = 0;

  // Adds `momentum` times the moves since the last call, as if each variable had made its share.
  // The first call after `settle` must have no momentum.
  virtual void coast(const Lanes<T>& momentum, Table<T>& product) = 0;

  // How many numbers a move of variable v reads, where that differs between variables.
  virtual Index entries(Index /*v*/) const { return 1; }

  // A hint that variable v comes soon.
  virtual void expect(Index /*v*/) const {}

  // Whether moving every variable in turn costs several times as much as add_product.
  virtual bool sweeps_are_dear() const { return false; }

  Table<T> diagonal;
};

}  // namespace lambdapath::engine
