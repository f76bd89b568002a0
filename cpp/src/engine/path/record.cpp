#include "engine/path/record.hpp"

#include <cmath>
#include <numeric>

#include "message.hpp"

namespace lambdapath::engine {
namespace {

constexpr double kMostRounding =
    0.05;  // In a prediction, from one column's cancelling the intercept.

[[noreturn]] void refuse_location(Index column) {
  throw InputError(
      message("x varies so little beside its mean in column ", column,
              " that rounding would ruin the predictions: centre that column, or exclude it"),
      {column});
}

void close_column(Coefficients& models) {
  if (models.values.size() > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(
        "the path has over 2147483647 non-zero coefficients: lower n_lambda, or give fewer "
        "lambdas");
  }
  models.starts.push_back(static_cast<std::int32_t>(models.values.size()));
}

}  // namespace

Index record(const Problem& problem, const Solution& solution, double null_loss,
             Coefficients& models) {
  const Index classes = problem.classes;
  const Table<double>& b = solution.iterate.coefficients;
  const double link_unit = problem.family.is_quadratic() ? std::sqrt(2 * null_loss) : 1;
  for (Index k = 0; k < classes; ++k) {
    long double intercept = b[k][solution.lane];  // Large centres cancel.
    for (Index j = 1; j < length(problem.terms()); ++j) {
      const double value = b[j * classes + k][solution.lane];
      if (value == 0) continue;
      const Term& term = problem.terms()[j];
      const double beta = problem.unscaled(term, value);
      models.rows.push_back(static_cast<std::int32_t>(term.column));
      models.values.push_back(beta);
      const double centre = problem.scaling(term.column).centre;
      if (kEpsilon * std::abs(centre * beta) > kMostRounding * link_unit)
        refuse_location(term.column);
      intercept -= static_cast<long double>(centre) * beta;
    }
    models.intercepts.push_back(static_cast<double>(intercept + problem.shift[k]));
    close_column(models);
  }
  if (classes > 1) {
    const auto first = models.intercepts.end() - classes;
    const double mean = std::accumulate(first, models.intercepts.end(), 0.0) / classes;
    std::for_each(first, models.intercepts.end(), [&](double& intercept) { intercept -= mean; });
  }
  const double loss =
      std::max(solution.iterate.loss[solution.lane], 0.0);  // Whatever the rounding.
  models.dev_ratio.push_back(null_loss > 0 ? 1 - loss / null_loss : 0);
  models.kkt.push_back(solution.kkt);
  if (classes == 1) return models.starts.end()[-1] - models.starts.end()[-2];
  return length(columns_of(models, length(models.kkt) - 1, classes));
}

void repeat(const Coefficients& source, Index point, Index classes, Coefficients& models) {
  for (Index column = point * classes; column < (point + 1) * classes; ++column) {
    for (Index e = source.starts[column]; e < source.starts[column + 1]; ++e) {
      models.rows.push_back(source.rows[e]);
      models.values.push_back(source.values[e]);
    }
    models.intercepts.push_back(source.intercepts[column]);
    close_column(models);
  }
  models.dev_ratio.push_back(source.dev_ratio[point]);
  models.kkt.push_back(source.kkt[point]);
}

std::vector<Index> columns_of(const Coefficients& models, Index point, Index classes) {
  std::vector<Index> columns(models.rows.begin() + models.starts[point * classes],
                             models.rows.begin() + models.starts[(point + 1) * classes]);
  std::sort(columns.begin(), columns.end());
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  return columns;
}

Table<double> warm_start(const Problem& problem) {
  const Index classes = problem.classes;
  const std::vector<double>& given = problem.options.warm_start;
  Table<double> b(problem.variables());
  for (Index k = 0; k < classes; ++k) {
    double intercept = given[k] - problem.shift[k];
    for (Index j = 1; j < length(problem.terms()); ++j) {
      const Term& term = problem.terms()[j];
      const Column& scaling = problem.scaling(term.column);
      const double beta = given[(1 + term.column) * classes + k];
      b[j * classes + k].setConstant(clip(beta / scaling.inverse_scale, term.lower, term.upper));
      intercept += scaling.centre * beta;
    }
    b[k].setConstant(problem.options.intercept ? intercept : 0);
  }
  return b;
}

}  // namespace lambdapath::engine
