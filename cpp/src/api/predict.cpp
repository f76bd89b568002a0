#include <algorithm>
#include <cmath>
#include <functional>

#include "api/checks.hpp"
#include "api/matrix.hpp"
#include "engine/engine.hpp"
#include "message.hpp"

namespace lambdapath {
namespace {

void add_model(const Coefficients& models, Index point, Index predictors, double share,
               std::vector<double>& sum) {
  for (Index k = 0; k < predictors; ++k) {
    const Index column = point * predictors + k;
    sum[k] += share * models.intercepts[column];
    for (Index e = models.starts[column]; e < models.starts[column + 1]; ++e) {
      sum[(1 + models.rows[e]) * predictors + k] += share * models.values[e];
    }
  }
}

}  // namespace

std::vector<double> coefficients_at(const PathData& path, double s, double gamma) {
  const std::vector<double>& lambdas = path.lambdas;
  if (lambdas.empty()) throw InputError("the path is empty");
  if (!(s >= lambdas.back() && (s <= lambdas.front() || path.null_above))) {
    throw InputError(message("s = ", s, " is off the path, which runs from ", lambdas.front(),
                             " to ", lambdas.back(), ": fit with Options::lambdas to reach it"));
  }
  if (!(gamma == 1 || (path.relaxed && gamma >= 0 && gamma < 1))) {
    throw InputError(
        message("gamma must be between 0 and 1, and 1 without Options::relax, but is ", gamma));
  }
  std::vector<double> sum((1 + path.n_columns) * path.n_predictors);
  const auto add_point = [&](Index point, double share) {
    add_model(path, point, path.n_predictors, share * gamma, sum);
    if (gamma == 1 || share == 0) return;
    if (!path.has_refit[point]) {
      throw InputError(
          message("gamma must be 1 at s = ", s, ", where the refit has no finite solution"));
    }
    add_model(*path.relaxed, point, path.n_predictors, share * (1 - gamma), sum);
  };
  const Index below =
      std::lower_bound(lambdas.begin(), lambdas.end(), s, std::greater<>()) - lambdas.begin();
  const double share_above =
      below == 0 ? 0 : (s - lambdas[below]) / (lambdas[below - 1] - lambdas[below]);
  add_point(below, 1 - share_above);
  if (below > 0) add_point(below - 1, share_above);
  return sum;
}

std::vector<double> predictions_at(const PathData& path, const MatrixView& x, double s,
                                   Prediction type, const TableView& offset, double gamma) {
  const Index predictors = path.n_predictors;
  const CheckedMatrix checked(x);
  if (x.columns != path.n_columns) {
    throw InputError(
        message("x has ", x.columns, " columns, but the path was fitted on ", path.n_columns));
  }
  if (path.has_offset && offset.absent())
    throw InputError("offset is needed, as the path was fitted with one");
  if (!offset.absent()) check_table("offset", offset, x.rows, predictors);
  best_engine().require_finite(checked.view(), "x");

  const std::vector<double> all = coefficients_at(path, s, gamma);
  ProductRequest request{checked.view(), {}, {}, nullptr, x.rows};
  std::vector<double> used;
  for (Index j = 0; j < x.columns; ++j) {
    const auto first = all.begin() + (1 + j) * predictors;
    if (std::all_of(first, first + predictors, [](double value) { return value == 0; })) continue;
    request.columns.push_back(j);
    used.insert(used.end(), first, first + predictors);
  }
  request.coefficients = {used.data(), static_cast<Index>(request.columns.size()), predictors};
  std::vector<double> links(x.rows * predictors);
  Monitor monitor;
  Team team(thread_count({}), monitor);
  best_engine().product(request, links.data(), team);
  for (Index v = 0; v < x.rows * predictors; ++v) {
    links[v] += all[v % predictors] + (offset.absent() ? 0 : offset.values[v]);
  }
  if (type == Prediction::response) best_engine().to_means(path.family, predictors, links);
  return links;
}

}  // namespace lambdapath
