// Products of PackedColumns, Z, with tables. A table of variables has its classes side by side, and
// a table of rows has one class after another.
#pragma once

#include <utility>

#include "engine/matrix/square.hpp"

namespace lambdapath::engine {

template <typename T>
class ColumnProducts {
 public:
  explicit ColumnProducts(Team& team) : team_(team) {}

  void assign(const PackedColumns& columns, Index classes) {
    columns_ = &columns;
    classes_ = classes;
  }

  const PackedColumns& z() const { return *columns_; }

  // Until end_focus, add_transposed serves only these variables.
  void focus(const std::vector<Index>& variables) {
    focus_.resize(classes_);
    for (const Index v : variables) focus_[v % classes_].push_back(v / classes_);
  }
  void end_focus() { focus_.clear(); }

  // image += Z directions
  void add_image(const Table<T>& directions, Table<T>& image) {
    for (Index k = 0; k < classes_; ++k) {
      Lanes<T>* part = &image[k * z().height];
      z().dense() ? add_dense_image(directions, k, part) : add_sparse_image(directions, k, part);
    }
  }

  // out += Z' rows, or the same with the squares of the entries of Z.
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

  template <bool Squared>
  EIGEN_ALWAYS_INLINE Lanes<T> column_product(Index j, const Lanes<T>* rows) const {
    Lanes<T> sum = Lanes<T>::Zero();
    z().for_runs(j, [&](const auto& row, const float* z, Index count) {
      sum += sum_of<T>(
          count, [&](Index e) { return (Squared ? T{z[e]} * z[e] : T{z[e]}) * rows[row(e)]; });
    });
    return sum;
  }

 private:
  static constexpr Index kTaskColumns = 128;

  Index blocks() const { return divide_up(z().height, kBlockRows); }
  Index rows_in(Index block) const { return std::min(kBlockRows, z().height - block * kBlockRows); }
  double cycles() const { return (z().dense() ? 1.0 : 4.0) * length(z().values) * classes_; }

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
};

}  // namespace lambdapath::engine
