// Z' W Z applied through Z, with each lane's exact curvature W: for working sets whose Gram matrix
// would cost more than it saves.
#pragma once

#include <utility>

#include "engine/data/data.hpp"
#include "engine/matrix/square.hpp"
#include "engine/solver/hessian.hpp"

namespace lambdapath::engine {

// With several classes a row's W is diag(curvature + coupling^2) - coupling coupling'.
template <typename T>
class FactoredHessian final : public Hessian<T> {
 public:
  explicit FactoredHessian(Team& team) : team_(team) {}

  Factors<T> factors;

  // Call once after filling `factors`, which are then multiplied by `scale`.
  LAMBDAPATH_FLATTEN void prepare(const PackedColumns& columns, const Lanes<T>& scale) {
    columns_ = &columns;
    classes_ = length(factors.curvature) / z().height;
    for (Lanes<T>& curvature : factors.curvature) curvature *= scale;
    set_zero(this->diagonal, z().count * classes_);
    add_transposed<true>(factors.curvature, this->diagonal);
    const Lanes<T> root = scale.sqrt();
    for (Index v = 0; v < length(factors.coupling); ++v) {
      factors.curvature[v] += (factors.coupling[v] *= root).square();
    }
    set_zero(pull_, z().height * classes_);
    set_zero(shared_, classes_ > 1 ? z().height : 0);
  }

  void expect(Index v) const override {
    if (z().dense()) return;
    const Index first = z().starts[v / classes_];
    prefetch(z().rows.data() + first);
    prefetch(z().values.data() + first);
  }

  LAMBDAPATH_FLATTEN Lanes<T> peek(Index v, const Table<T>& product) override {
    if (classes_ == 1) return product[v] + column_product<false>(v, pull_.data());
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

  LAMBDAPATH_FLATTEN void settle(Table<T>& product) override {
    for (Index first = 0; first < length(factors.coupling); first += z().height) {
      for (Index i = 0; i < z().height; ++i)
        pull_[first + i] -= factors.coupling[first + i] * shared_[i];
    }
    add_transposed<false>(pull_, product);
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
    for (Index k = 0; k < classes_; ++k) {
      Lanes<T>* part = &image[k * z().height];
      z().dense() ? add_dense_image(directions, k, part) : add_sparse_image(directions, k, part);
    }
  }

  LAMBDAPATH_FLATTEN Lanes<T> curvature(const Table<T>& /*directions*/,
                                        const Table<T>& image) const override {
    Lanes<T> sum = Lanes<T>::Zero();
    for_weighted(image, [&](Index v, const Lanes<T>& weighted) { sum += image[v] * weighted; });
    return sum;
  }

  LAMBDAPATH_FLATTEN void finish_product(Table<T>& image, Table<T>& product) override {
    for_weighted(image, [&](Index v, const Lanes<T>& weighted) { image[v] = weighted; });
    add_transposed<false>(image, product);
  }

  bool focus(const std::vector<Index>& variables) override {
    if (length(variables) > kMostFocus * length(this->diagonal)) return false;
    focus_.resize(classes_);
    for (const Index v : variables) focus_[v % classes_].push_back(v / classes_);
    return true;
  }

  void end_focus() override { focus_.clear(); }

  bool sweeps_are_dear() const override { return z().dense(); }

 private:
  static constexpr Index kTaskColumns = 128;
  static constexpr double kMostFocus = 0.7;  // Of the variables. A focus costs one more product.

  const PackedColumns& z() const { return *columns_; }
  Index blocks() const { return divide_up(z().height, kBlockRows); }
  Index rows_in(Index block) const { return std::min(kBlockRows, z().height - block * kBlockRows); }
  double cycles() const { return (z().dense() ? 1.0 : 4.0) * length(z().values) * classes_; }

  template <bool Squared>
  EIGEN_ALWAYS_INLINE Lanes<T> column_product(Index j, const Lanes<T>* rows) const {
    const auto summand = [rows](Index at, T z) { return (Squared ? z * z : z) * rows[at]; };
    Lanes<T> sum = Lanes<T>::Zero();
    Lanes<T> second = sum, third = sum, fourth = sum;  // Taking turns hides the latency.
    z().for_runs(j, [&](const auto& row, const float* z, Index count) {
      Index e = 0;
      for (; e + 4 <= count; e += 4) {
        sum += summand(row(e), z[e]);
        second += summand(row(e + 1), z[e + 1]);
        third += summand(row(e + 2), z[e + 2]);
        fourth += summand(row(e + 3), z[e + 3]);
      }
      for (; e < count; ++e) sum += summand(row(e), z[e]);
    });
    return (sum + second) + (third + fourth);
  }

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

  LAMBDAPATH_FLATTEN void add_sparse_image(const Table<T>& directions, Index k,
                                           Lanes<T>* image) const {
    for (Index j = 0; j < z().count; ++j) {
      const Lanes<T> by = directions[j * classes_ + k];
      if (any_nonzero(by)) z().for_entries(j, [&](Index i, T z) { image[i] += z * by; });
    }
  }

  void add_dense_image(const Table<T>& directions, Index k, Lanes<T>* image) {
    offsets_.clear();
    moves_.clear();
    for (Index j = 0; j < z().count; ++j) {
      if (!any_nonzero(directions[j * classes_ + k])) continue;
      offsets_.push_back(z().tile_offset(0, j));
      moves_.push_back(directions[j * classes_ + k]);
    }
    const Index count = length(moves_);
    team_.run(blocks(), static_cast<double>(z().height * count), [&](Index block, int /*worker*/) {
      const float* tile = &z().values[z().tile_offset(block, 0)];
      for (Index u = 0; u < count; u += kBlockRows / 2) {
        const Index next = offsets_[std::min(u + kBlockRows / 2, count - 1)];
        const Index span = offsets_[std::min(u + kBlockRows, count) - 1] - next;
        Prefetcher ahead(tile + next, span <= kSquareSize, span * Index{sizeof(float)}, 0, 96);
        multiply_add(Left{tile, Fixed<1>{}, &std::as_const(offsets_)[u]}, rows_in(block),
                     std::min(kBlockRows / 2, count - u), kLanes,
                     Rows<const T>{moves_[u].data(), kLanes},
                     Rows{image[block * kBlockRows].data(), kLanes}, ahead);
      }
    });
  }

  // out += Z' rows, or the same with the squares of the entries of Z, for the variables in focus.
  template <bool Squared>
  void add_transposed(const Table<T>& rows, Table<T>& out) {
    const Index tasks = divide_up(z().count, kTaskColumns);
    team_.run(classes_ * tasks, cycles(), [&](Index task, int /*worker*/) LAMBDAPATH_FLATTEN {
      const Index k = task / tasks, first = task % tasks * kTaskColumns;
      const Index count =
          std::min(kTaskColumns, (focus_.empty() ? z().count : length(focus_[k])) - first);
      if (count <= 0) return;
      const auto column = [chosen = focus_.empty() ? nullptr : &focus_[k][first], first](Index u) {
        return chosen ? chosen[u] : first + u;
      };
      const Lanes<T>* in = &rows[k * z().height];
      Lanes<T> sums[kTaskColumns];
      for (Index u = 0; u < count; ++u)
        sums[u] = z().dense() ? Lanes<T>::Zero() : column_product<Squared>(column(u), in);
      if (z().dense()) {
        focus_.empty() ? add_run<Squared>(first, count, in, sums)
                       : add_chosen(&focus_[k][first], count, in, sums);
      }
      for (Index u = 0; u < count; ++u) out[column(u) * classes_ + k] += sums[u];
    });
  }

  // For `count` dense columns from `first`.
  template <bool Squared>
  void add_run(Index first, Index count, const Lanes<T>* rows, Lanes<T>* sums) const {
    Buffer<float> squares(Squared ? count * kBlockRows : 0);
    for (Index block = 0; block < blocks(); ++block) {
      const Index next = block + 1 < blocks() ? z().tile_offset(block + 1, first)
                                              : z().tile_offset(0, (first + count) % z().count);
      const Index span = std::min(kTaskColumns * kBlockRows, length(z().values) - next);
      Prefetcher ahead(&z().values[next], 1, span * Index{sizeof(float)} - 64, 0, 64);
      const float* tile = &z().values[z().tile_offset(block, first)];
      vector_loop(length(squares), [&](Index e) { squares[e] = tile[e] * tile[e]; });
      multiply_add(Left{Squared ? squares.data() : tile, Fixed<kBlockRows>{}, Fixed<1>{}}, count,
                   rows_in(block), kLanes, Rows{rows[block * kBlockRows].data(), kLanes},
                   Rows{sums->data(), kLanes}, ahead);
    }
  }

  void add_chosen(const Index* columns, Index count, const Lanes<T>* rows, Lanes<T>* sums) const {
    const auto offset = [columns](Index u) { return columns[u] * kBlockRows; };
    for (Index block = 0; block < blocks(); ++block) {
      multiply_add(Left{&z().values[z().tile_offset(block, 0)], offset, Fixed<1>{}}, count,
                   rows_in(block), kLanes, Rows{rows[block * kBlockRows].data(), kLanes},
                   Rows{sums->data(), kLanes});
    }
  }

  const PackedColumns* columns_ = nullptr;
  Team& team_;
  Index classes_ = 1;
  std::vector<std::vector<Index>> focus_;  // The columns of each class.
  std::vector<Index> offsets_;
  Table<T> moves_;
  Table<T> pull_;    // diag(W) Z (unsettled moves)
  Table<T> shared_;  // coupling' Z (unsettled moves)
};

}  // namespace lambdapath::engine
