// Elastic-net paths for generalised linear models, on Eigen matrices.
#pragma once

#include <utility>
#include <vector>

#include "lambdapath/eigen.hpp"
#include "lambdapath/fit.hpp"

namespace lambdapath {

struct Path : PathData {
  // (1 + p) x K, intercepts first. See coefficients_at.
  Eigen::MatrixXd coef(double s, double gamma = 1) const {
    return RowMajorMatrix::Map(coefficients_at(*this, s, gamma).data(), 1 + n_columns,
                               n_predictors);
  }

  // n x K. A path that was fitted with an offset needs one here.
  template <typename X>
  Eigen::MatrixXd predict(const X& x, double s, Prediction type = Prediction::link,
                          const RowMajorMatrix& offset = {}, double gamma = 1) const {
    const std::vector<double> values = with_view(x, [&](const MatrixView& view) {
      return predictions_at(*this, view, s, type, view_of(offset), gamma);
    });
    return RowMajorMatrix::Map(values.data(), x.rows(), n_predictors);
  }
};

struct FoldPaths {
  Path all_rows;
  std::vector<Path> folds;  // At the lambdas of all_rows.
};

// Fits all rows and every fold in one call. x is any dense or sparse Eigen matrix; y, weights and
// offset are as in Dataset.
template <typename X>
FoldPaths fit_folds(const X& x, const RowMajorMatrix& y, const Folds& left_out,
                    const Options& options = {}, const RowMajorMatrix& weights = {},
                    const RowMajorMatrix& offset = {}) {
  std::vector<PathData> paths = with_view(x, [&](const MatrixView& view) {
    return fit({view, view_of(y), view_of(weights), view_of(offset)}, options, left_out);
  });
  FoldPaths result{{std::move(paths.front())}, {}};
  for (std::size_t f = 1; f < paths.size(); ++f) result.folds.push_back({std::move(paths[f])});
  return result;
}

template <typename X>
Path fit_path(const X& x, const RowMajorMatrix& y, const Options& options = {},
              const RowMajorMatrix& weights = {}, const RowMajorMatrix& offset = {}) {
  return fit_folds(x, y, {}, options, weights, offset).all_rows;
}

}  // namespace lambdapath
