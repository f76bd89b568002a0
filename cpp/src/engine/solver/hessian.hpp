// The curvature of a quadratic model. It only steers: the exact gradient decides the answer.
#pragma once

#include "engine/simd/symmetric.hpp"

namespace lambdapath::engine {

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

  // A hint that variable v comes soon.
  virtual void expect(Index /*v*/) const {}

  // Whether moving every variable in turn costs several times as much as add_product.
  virtual bool sweeps_are_dear() const { return false; }

  Table<T> diagonal;
};

}  // namespace lambdapath::engine
