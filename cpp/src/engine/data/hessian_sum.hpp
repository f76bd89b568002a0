// The Hessian of the loss, summed over blocks of rows. With several classes it is a sum of Gram
// matrices, one for each pair (k, l), along e_k - e_l. So rounding leaves it positive, and flat
// where all classes move together.
#pragma once

#include "engine/family/family.hpp"
#include "engine/matrix/design.hpp"

namespace lambdapath::engine {

template <typename T>
class HessianSum {
 public:
  HessianSum(Index columns, Index classes) : columns_(columns), classes_(classes) {}

  double bytes() const {
    return static_cast<double>(pairs()) * columns_ * padded(columns_) * sizeof(T);
  }

  // Adds lane 0 of `terms`, divided by `unit`. It overwrites terms.eta.
  void add(Tile& tile, Index rows, const RowTerms& terms, double unit, Monitor& monitor) {
    while (length(grams_) < pairs()) grams_.emplace_back(columns_);
    auto roots = Eigen::ArrayXXd::Map(terms.eta, rows, classes_ + 1);
    const double* source = classes_ == 1 ? terms.curvature : terms.coupling;
    for (Index i = 0; i < rows; ++i) {
      for (Index k = 0; k < classes_; ++k) roots(i, k) = source[(i * classes_ + k) * terms.width];
    }
    roots.leftCols(classes_) =
        (roots.leftCols(classes_) / (classes_ == 1 ? unit : std::sqrt(unit))).sqrt();
    const auto add_gram = [&](double* factors, Symmetric<T>& gram) {
      if (std::is_same_v<T, float>)
        vector_loop(rows, [&](Index i) {
          factors[i] = factors[i] * factors[i] < kNegligible ? 0 : factors[i];
        });
      tile.add_gram(factors, gram);
    };
    if (classes_ == 1) add_gram(roots.data(), grams_[0]);
    for_pairs([&](Index k, Index l, Symmetric<T>& gram) {
      if (l == 0) monitor.poll();
      roots.col(classes_) = roots.col(k) * roots.col(l);
      add_gram(&roots(0, classes_), gram);
    });
  }

  static Symmetric<T> total(std::vector<HessianSum> parts, Team& team) {
    const Index size = parts[0].columns_;
    team.run_ranges(size, kLanes, parts[0].bytes(), [&](Index first, Index last) {
      for (Index pair = 0; pair < parts[0].pairs(); ++pair) {
        Symmetric<T>& sum = parts[0].grams_[pair];
        for (Index part = 1; part < length(parts); ++part)
          sum.add_rows(parts[part].grams_[pair], first, last);
        sum.mirror(first, last);
      }
    });
    return std::move(parts[0]).matrix();
  }

 private:
  Symmetric<T> matrix() && {
    if (classes_ == 1) return std::move(grams_[0]);
    Symmetric<T> result(columns_ * classes_);
    for_pairs([&](Index k, Index l, const Symmetric<T>& gram) {
      for (Index a = 0; a < columns_; ++a) {
        T *row_k = &result(a * classes_ + k, 0), *row_l = &result(a * classes_ + l, 0);
        for (Index b = 0; b < columns_; ++b) {
          row_k[b * classes_ + k] += gram(a, b);
          row_l[b * classes_ + l] += gram(a, b);
          row_k[b * classes_ + l] = row_l[b * classes_ + k] = -gram(a, b);
        }
      }
    });
    return result;
  }

  Index pairs() const { return std::max<Index>(1, classes_ * (classes_ - 1) / 2); }

  template <typename Visit>
  void for_pairs(const Visit& visit) {
    for (Index k = 1, pair = 0; k < classes_; ++k) {
      for (Index l = 0; l < k; ++l) visit(k, l, grams_[pair++]);
    }
  }

  Index columns_;
  Index classes_;
  std::vector<Symmetric<T>> grams_;  // Made by the thread that fills them.
};

}  // namespace lambdapath::engine
