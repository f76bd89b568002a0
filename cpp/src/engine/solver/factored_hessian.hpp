// Z' W Z applied through Z, with each lane's exact curvature W: for working sets whose Gram matrix
// would cost more than it saves.
#pragma once

#include "engine/data/data.hpp"
#include "engine/matrix/column_products.hpp"
#include "engine/solver/hessian.hpp"

namespace lambdapath::engine {

// With several classes a row's W is diag(curvature + coupling^2) - coupling coupling'.
template <typename T>
class FactoredHessian final : public Hessian<T> {
 public:
  explicit FactoredHessian(Team& team) : products_(team) {}

  Factors<T> factors;

  // Call once after filling `factors`, which are then multiplied by `scale`.
  LAMBDAPATH_FLATTEN void prepare(const PackedColumns& columns, const Lanes<T>& scale) {
    classes_ = length(factors.curvature) / columns.height;
    products_.assign(columns, classes_);
    for (Lanes<T>& curvature : factors.curvature) curvature *= scale;
    set_zero(this->diagonal, z().count * classes_);
    products_.template add_transposed<true>(factors.curvature, this->diagonal);
    const Lanes<T> root = scale.sqrt();
    for (Index v = 0; v < length(factors.coupling); ++v) {
      factors.curvature[v] += (factors.coupling[v] *= root).square();
    }
    set_zero(pull_, z().height * classes_);
    set_zero(shared_, classes_ > 1 ? z().height : 0);
  }

  Index entries(Index v) const override {
    return z().dense() ? z().height : z().starts[v / classes_ + 1] - z().starts[v / classes_];
  }

  void expect(Index v) const override {
    if (z().dense()) return;
    const Index first = z().starts[classes_ == 1 ? v : v / classes_];
    prefetch(z().rows.data() + first);
    prefetch(z().values.data() + first);
  }

  LAMBDAPATH_FLATTEN Lanes<T> peek(Index v, const Table<T>& product) override {
    if (classes_ == 1)
      return product[v] + products_.template column_product<false>(v, pull_.data());
    const Index first = v % classes_ * z().height;
    const Lanes<T>*pull = &pull_[first], *coupling = &factors.coupling[first],
          *shared = shared_.data();
    Lanes<T> sum = product[v], coupled = Lanes<T>::Zero();
    z().for_entries(v / classes_, [&](Index i, T z) {
      sum += z * pull[i];
      coupled += z * coupling[i] * shared[i];
    });
    return sum - coupled;
  }

  LAMBDAPATH_FLATTEN void move(Index v, const Lanes<T>& change, Table<T>& /*product*/) override {
    const Index j = classes_ == 1 ? v : v / classes_, first = (v - j * classes_) * z().height;
    const Lanes<T> by = change;
    const auto add = [&](const Lanes<T>* factor, Lanes<T>* out) {
      z().for_entries(j, [&](Index i, T z) { out[i] += z * by * factor[i]; });
    };
    add(&factors.curvature[first], &pull_[first]);
    if (classes_ > 1) add(&factors.coupling[first], shared_.data());
  }

  void coast(const Lanes<T>& momentum, Table<T>& /*product*/) override {
    extrapolate(pull_, last_pull_, momentum);
    extrapolate(shared_, last_shared_, momentum);
  }

  LAMBDAPATH_FLATTEN void settle(Table<T>& product) override {
    for (Index first = 0; first < length(factors.coupling); first += z().height) {
      for (Index i = 0; i < z().height; ++i)
        pull_[first + i] -= factors.coupling[first + i] * shared_[i];
    }
    products_.template add_transposed<false>(pull_, product);
    set_zero(pull_, length(pull_));
    set_zero(shared_, length(shared_));
  }

  void add_product(const Table<T>& directions, Table<T>& product) override {
    add_image(directions, pull_);
    finish_product(pull_, product);
    set_zero(pull_, length(pull_));
  }

  // The image is Z directions, one class after another.
  Index image_size(Index /*variables*/) const override { return length(pull_); }

  void add_image(const Table<T>& directions, Table<T>& image) override {
    products_.add_image(directions, image);
  }

  LAMBDAPATH_FLATTEN Lanes<T> curvature(const Table<T>& /*directions*/,
                                        const Table<T>& image) const override {
    Lanes<T> sum = Lanes<T>::Zero();
    for_weighted(image, [&](Index v, const Lanes<T>& weighted) { sum += image[v] * weighted; });
    return sum;
  }

  LAMBDAPATH_FLATTEN void finish_product(Table<T>& image, Table<T>& product) override {
    for_weighted(image, [&](Index v, const Lanes<T>& weighted) { image[v] = weighted; });
    products_.template add_transposed<false>(image, product);
  }

  bool focus(const std::vector<Index>& variables) override {
    if (length(variables) > kMostFocus * length(this->diagonal)) return false;
    products_.focus(variables);
    return true;
  }

  void end_focus() override { products_.end_focus(); }

  bool sweeps_are_dear() const override { return z().dense(); }

 private:
  static constexpr double kMostFocus = 0.7;  // Of the variables. A focus costs one more product.

  const PackedColumns& z() const { return products_.z(); }
  // Calls visit(v, (W image)[v]).
  template <typename Visit>
  EIGEN_ALWAYS_INLINE void for_weighted(const Table<T>& image, const Visit& visit) const {
    const Lanes<T>*u = image.data(), *curvature = factors.curvature.data(),
          *coupling = factors.coupling.data();
    const Index size = length(image), height = z().height;
    for (Index v = 0; size == height && v < size; ++v) visit(v, curvature[v] * u[v]);
    for (Index i = 0; size > height && i < height; ++i) {
      Lanes<T> shared = Lanes<T>::Zero();
      for (Index v = i; v < size; v += height) shared += coupling[v] * u[v];
      for (Index v = i; v < size; v += height) visit(v, curvature[v] * u[v] - coupling[v] * shared);
    }
  }

  ColumnProducts<T> products_;
  Index classes_ = 1;

  Table<T> pull_;                     // diag(W) Z (unsettled moves)
  Table<T> shared_;                   // coupling' Z (unsettled moves)
  Table<T> last_pull_, last_shared_;  // As `coast` last found them.
};

}  // namespace lambdapath::engine
