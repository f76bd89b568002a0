// Z' W Z applied through Z, with each lane's exact curvature W: for working sets whose Gram matrix
// would cost more than it saves.
#pragma once

#include "engine/data/data.hpp"
#include "engine/solver/hessian.hpp"

namespace lambdapath::engine {

// With several classes a row's W is diag(curvature + coupling^2) - coupling coupling'.
template <typename T>
class FactoredHessian final : public Hessian<T> {
 public:
  explicit FactoredHessian(Team& team) : team_(team) {}

  Factors<T> factors;

  // Call after changing `factors`.
  void prepare() {
    classes_ = factors.predictors;
    this->diagonal.resize(z().count * classes_);
    for_variables([&](Index j, Index k) {
      const Lanes<T>* curvature = &factors.curvature[k];
      this->diagonal[j * classes_ + k] =
          sum_over(j, [&](Index at, T z) { return z * z * curvature[at]; });
    });
    for (Index v = 0; v < length(factors.coupling); ++v) {
      factors.curvature[v] += factors.coupling[v].square();
    }
    set_zero(pull_, z().height * classes_);
    set_zero(shared_, classes_ > 1 ? z().height : 0);
  }

  LAMBDAPATH_FLATTEN Lanes<T> peek(Index v, const Table<T>& product) override {
    if (classes_ == 1) return product[v] + pull_on(v, 0);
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
    if (z().dense()) {
      add_dense_pull(product);
    } else {
      for_variables([&](Index j, Index k) { product[j * classes_ + k] += pull_on(j, k); });
    }
    set_zero(pull_, length(pull_));
    set_zero(shared_, length(shared_));
  }

  LAMBDAPATH_FLATTEN void add_product(const Table<T>& directions, Table<T>& product) override {
    if (z().dense()) {
      move_dense(directions);
    } else {
      move_sparse(directions);
    }
    for (Index v = 0; v < length(pull_); ++v) {
      if (classes_ > 1) shared_[v / classes_] += factors.coupling[v] * pull_[v];
      pull_[v] *= factors.curvature[v];
    }
    settle(product);
  }

  bool sweeps_are_dear() const override { return z().dense(); }

 private:
  static constexpr Index kTaskColumns = 128;

  const PackedColumns& z() const { return *factors.columns; }
  Index blocks() const { return divide_up(z().height, kBlockRows); }
  double cycles() const { return static_cast<double>(length(z().values) * classes_); }

  template <typename Summand>
  EIGEN_ALWAYS_INLINE Lanes<T> sum_over(Index j, const Summand& summand) const {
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

  EIGEN_ALWAYS_INLINE Lanes<T> pull_on(Index j, Index k) const {
    const Lanes<T>* pull = &pull_[k];
    return sum_over(j, [&](Index at, T z) { return z * pull[at]; });
  }

  template <typename Visit>
  void for_variables(const Visit& visit) {
    team_.run(divide_up(z().count, kTaskColumns), 4 * cycles(),
              [&](Index task, int /*worker*/) LAMBDAPATH_FLATTEN {
                for (Index j = task * kTaskColumns;
                     j < std::min(z().count, (task + 1) * kTaskColumns); ++j) {
                  for (Index k = 0; k < classes_; ++k) visit(j, k);
                }
              });
  }

  // These two leave Z directions in pull_.
  LAMBDAPATH_FLATTEN void move_sparse(const Table<T>& directions) {
    const Index classes = classes_;
    for (Index v = 0; v < length(directions); ++v) {
      const Lanes<T> by = directions[v];
      Lanes<T>* pull = &pull_[v % classes];
      if (any_nonzero(by))
        z().for_entries(v / classes, [&](Index i, T z) { pull[i * classes] += z * by; });
    }
  }

  void move_dense(const Table<T>& directions) {
    std::vector<Index> offsets;
    Table<T> moves;
    for (auto first = directions.begin(); first != directions.end(); first += classes_) {
      if (std::none_of(first, first + classes_, any_nonzero<T>)) continue;
      offsets.push_back(z().tile_offset(0, (first - directions.begin()) / classes_));
      moves.insert(moves.end(), first, first + classes_);
    }
    const Index width = classes_ * kLanes;
    team_.run(blocks(), cycles(), [&](Index block, int /*worker*/) {
      const Index first = block * kBlockRows, rows = std::min(kBlockRows, z().height - first);
      for (Index u = 0; u < length(offsets); u += kBlockRows / 2) {
        const Index* offset = &offsets[u];
        multiply_add(Left{&z().values[z().tile_offset(block, 0)], Fixed<1>{},
                          [offset](Index k) { return offset[k]; }},
                     rows, std::min(kBlockRows / 2, length(offsets) - u), width,
                     Rows<const T>{moves[u * classes_].data(), width},
                     Rows{pull_[first * classes_].data(), width});
      }
    });
  }

  void add_dense_pull(Table<T>& product) {
    const Index width = classes_ * kLanes;
    team_.run(divide_up(z().count, kTaskColumns), cycles(), [&](Index task, int /*worker*/) {
      const Index first = task * kTaskColumns;
      const Index count = std::min(kTaskColumns, z().count - first);
      for (Index block = 0; block < blocks(); ++block) {
        const Index next = block + 1 < blocks() ? z().tile_offset(block + 1, first)
                                                : z().tile_offset(0, (first + count) % z().count);
        const Index span = std::min(kTaskColumns * kBlockRows, length(z().values) - next);
        Prefetcher ahead(&z().values[next], 1, span * Index{sizeof(float)} - 64, 0, 64);
        multiply_add(
            strided(&z().values[z().tile_offset(block, first)], Fixed<kBlockRows>{}, Fixed<1>{}),
            count, std::min(kBlockRows, z().height - block * kBlockRows), width,
            Rows<const T>{pull_[block * kBlockRows * classes_].data(), width},
            Rows{product[first * classes_].data(), width}, ahead);
      }
    });
  }

  Team& team_;
  Index classes_ = 1;
  Table<T> pull_;    // diag(W) Z (unsettled moves)
  Table<T> shared_;  // coupling' Z (unsettled moves)
};

}  // namespace lambdapath::engine
