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
    const Index k = v % classes_;
    Lanes<T> sum = product[v];
    z().for_entries(v / classes_, [&](Index i, T z) {
      sum += z * (pull_[i * classes_ + k] - factors.coupling[i * classes_ + k] * shared_[i]);
    });
    return sum;
  }

  LAMBDAPATH_FLATTEN void move(Index v, const Lanes<T>& change, Table<T>& /*product*/) override {
    const Index classes = classes_, j = classes == 1 ? v : v / classes, k = v - j * classes;
    const Lanes<T> by = change;
    Lanes<T>*pull = &pull_[k], *shared = shared_.data();
    const Lanes<T>* curvature = &factors.curvature[k];
    z().for_entries(j, [&](Index i, T z) { pull[i * classes] += z * by * curvature[i * classes]; });
    if (classes == 1) return;
    const Lanes<T>* coupling = &factors.coupling[k];
    z().for_entries(j, [&](Index i, T z) { shared[i] += z * by * coupling[i * classes]; });
  }

  void settle(Table<T>& product) override {
    for (Index v = 0; v < length(factors.coupling); ++v) {
      pull_[v] -= factors.coupling[v] * shared_[v / classes_];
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

  // The image is Z directions.
  Index image_size(Index /*variables*/) const override { return length(pull_); }

  void add_image(const Table<T>& directions, Table<T>& image) override {
    if (z().dense()) {
      add_dense_image(directions, image);
    } else {
      add_sparse_image(directions, image);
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
    focus_.empty() ? add_transposed<false>(image, product) : add_focused(image, product);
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
    const Index classes = classes_;
    Lanes<T> second = sum, third = sum, fourth = sum;  // Taking turns hides the latency.
    z().for_runs(j, [&](const auto& row, const float* z, Index count) {
      Index e = 0;
      for (; e + 4 <= count; e += 4) {
        sum += summand(row(e) * classes, z[e]);
        second += summand(row(e + 1) * classes, z[e + 1]);
        third += summand(row(e + 2) * classes, z[e + 2]);
        fourth += summand(row(e + 3) * classes, z[e + 3]);
      }
      for (; e < count; ++e) sum += summand(row(e) * classes, z[e]);
    });
    return (sum + second) + (third + fourth);
  }

  // Calls visit(v, (W image)[v]).
  template <typename Visit>
  EIGEN_ALWAYS_INLINE void for_weighted(const Table<T>& image, const Visit& visit) const {
    const Lanes<T>*u = image.data(), *curvature = factors.curvature.data(),
          *coupling = factors.coupling.data();
    const Index size = length(image), classes = classes_;
    for (Index v = 0; classes == 1 && v < size; ++v) visit(v, curvature[v] * u[v]);
    for (Index first = 0; classes > 1 && first < size; first += classes) {
      Lanes<T> shared = Lanes<T>::Zero();
      for (Index v = first; v < first + classes; ++v) shared += coupling[v] * u[v];
      for (Index v = first; v < first + classes; ++v)
        visit(v, curvature[v] * u[v] - coupling[v] * shared);
    }
  }

  LAMBDAPATH_FLATTEN void add_sparse_image(const Table<T>& directions, Table<T>& image) const {
    with_stride(classes_, [&](auto classes) {
      for (Index v = 0; v < length(directions); ++v) {
        const Lanes<T> by = directions[v];
        Lanes<T>* out = &image[v % classes];
        if (any_nonzero(by))
          z().for_entries(v / classes, [&](Index i, T z) { out[i * classes] += z * by; });
      }
    });
  }

  void add_dense_image(const Table<T>& directions, Table<T>& image) {
    for (Index k = 0; k < classes_; ++k) {
      offsets_.clear();
      moves_.clear();
      for (Index j = 0; j < z().count; ++j) {
        if (!any_nonzero(directions[j * classes_ + k])) continue;
        offsets_.push_back(z().tile_offset(0, j));
        moves_.push_back(directions[j * classes_ + k]);
      }
      const Index count = length(moves_);
      team_.run(
          blocks(), static_cast<double>(z().height * count), [&](Index block, int /*worker*/) {
            const float* tile = &z().values[z().tile_offset(block, 0)];
            for (Index u = 0; u < count; u += kBlockRows / 2) {
              const Index next = offsets_[std::min(u + kBlockRows / 2, count - 1)];
              const Index span = offsets_[std::min(u + kBlockRows, count) - 1] - next;
              Prefetcher ahead(tile + next, span <= kSquareSize, span * Index{sizeof(float)}, 0,
                               96);
              multiply_add(Left{tile, Fixed<1>{}, &std::as_const(offsets_)[u]}, rows_in(block),
                           std::min(kBlockRows / 2, count - u), kLanes,
                           Rows<const T>{moves_[u].data(), kLanes},
                           Rows{image[block * kBlockRows * classes_ + k].data(), classes_ * kLanes},
                           ahead);
            }
          });
    }
  }

  // out += Z' rows, or the same with the squares of the entries of Z.
  template <bool Squared>
  void add_transposed(const Table<T>& rows, Table<T>& out) {
    team_.run(divide_up(z().count, kTaskColumns), cycles(),
              [&](Index task, int /*worker*/) LAMBDAPATH_FLATTEN {
                const Index first = task * kTaskColumns,
                            count = std::min(kTaskColumns, z().count - first);
                if (z().dense()) return add_dense_transposed<Squared>(first, count, rows, out);
                for (Index j = first; j < first + count; ++j) {
                  for (Index k = 0; k < classes_; ++k)
                    out[j * classes_ + k] += column_product<Squared>(j, &rows[k]);
                }
              });
  }

  template <bool Squared>
  void add_dense_transposed(Index first, Index count, const Table<T>& rows, Table<T>& out) const {
    const Index width = classes_ * kLanes;
    Buffer<float> squares(Squared ? count * kBlockRows : 0);
    for (Index block = 0; block < blocks(); ++block) {
      const Index next = block + 1 < blocks() ? z().tile_offset(block + 1, first)
                                              : z().tile_offset(0, (first + count) % z().count);
      const Index span = std::min(kTaskColumns * kBlockRows, length(z().values) - next);
      Prefetcher ahead(&z().values[next], 1, span * Index{sizeof(float)} - 64, 0, 64);
      const float* tile = &z().values[z().tile_offset(block, first)];
      vector_loop(length(squares), [&](Index e) { squares[e] = tile[e] * tile[e]; });
      multiply_add(Left{Squared ? squares.data() : tile, Fixed<kBlockRows>{}, Fixed<1>{}}, count,
                   rows_in(block), width,
                   Rows<const T>{rows[block * kBlockRows * classes_].data(), width},
                   Rows{out[first * classes_].data(), width}, ahead);
    }
  }

  // As add_transposed, for the variables in focus.
  void add_focused(const Table<T>& rows, Table<T>& out) {
    const Index tasks = divide_up(z().count, kTaskColumns);
    team_.run(classes_ * tasks, cycles() / 2, [&](Index task, int /*worker*/) LAMBDAPATH_FLATTEN {
      const Index k = task / tasks, first = task % tasks * kTaskColumns;
      const Index count = std::min(kTaskColumns, length(focus_[k]) - first);
      if (count <= 0) return;
      const Index* columns = &focus_[k][first];
      if (!z().dense()) {
        for (Index u = 0; u < count; ++u)
          out[columns[u] * classes_ + k] += column_product<false>(columns[u], &rows[k]);
        return;
      }
      Table<T> sums(count, Lanes<T>::Zero());
      for (Index block = 0; block < blocks(); ++block) {
        multiply_add(
            Left{&z().values[z().tile_offset(block, 0)],
                 [columns](Index u) { return columns[u] * kBlockRows; }, Fixed<1>{}},
            count, rows_in(block), kLanes,
            Rows<const T>{rows[block * kBlockRows * classes_ + k].data(), classes_ * kLanes},
            Rows{sums[0].data(), kLanes});
      }
      for (Index u = 0; u < count; ++u) out[columns[u] * classes_ + k] += sums[u];
    });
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
