// Every range is tested in the form that NaN fails.
#include "api/checks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/engine.hpp"
#include "message.hpp"

namespace lambdapath {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Index kMostLambdas = 100'000;
constexpr int kMostThreads = 1024;
constexpr Index kMostClasses = 1000;
constexpr double kLeastTol = 1e-12;
constexpr double kMostRidgeCoefficients = std::numeric_limits<std::int32_t>::max();

template <typename Value>
void require(bool holds, const char* name, const std::string& rule, const Value& value) {
  if (!holds) throw InputError(message(name, " must be ", rule, ", but is ", value));
}

template <typename Holds>
void require_each(const char* name, const char* rule, const double* values, Index count,
                  const Holds& holds, Index per_row = 1) {
  const double* bad = std::find_if_not(values, values + count, holds);
  if (bad == values + count) return;
  throw InputError(message(name, " must be ", rule, ", but ", name, "[", (bad - values) / per_row,
                           "] is ", std::isnan(*bad) ? "NaN" : message(*bad)));
}

template <typename Holds>
void require_each(const char* name, const char* rule, const std::vector<double>& values,
                  const Holds& holds) {
  require_each(name, rule, values.data(), static_cast<Index>(values.size()), holds);
}

void require_per_column(const char* name, const std::vector<double>& values, Index columns) {
  if (static_cast<Index>(values.size()) == columns) return;
  throw InputError(
      message(name, " has ", values.size(), " values, but x has ", columns, " columns"));
}

void check_lambdas(const Options& options, Index columns, Index predictors) {
  const Index count =
      options.lambdas ? static_cast<Index>(options.lambdas->size()) : options.n_lambda;
  if (options.n_lambda < 1 || options.n_lambda > kMostLambdas) {
    require(false, "n_lambda", message("between 1 and ", kMostLambdas), options.n_lambda);
  }
  if (options.lambdas) {
    if (count < 1 || count > kMostLambdas) {
      throw InputError(
          message("lambdas must have between 1 and ", kMostLambdas, " values, but has ", count));
    }
    require_each("lambdas", "finite and non-negative", *options.lambdas,
                 [](double lambda) { return lambda >= 0 && lambda < kInfinity; });
  }
  if (const auto ratio = options.lambda_min_ratio) {
    require(*ratio > 0 && *ratio < 1, "lambda_min_ratio", "strictly between 0 and 1", *ratio);
  }
  if (options.alpha == 0 && static_cast<double>(count * predictors) * static_cast<double>(columns) >
                                kMostRidgeCoefficients) {
    throw InputError(message(
        "a ridge path of ", count, " lambdas on ", columns,
        " columns would have over 2147483647 coefficients: lower n_lambda, or give fewer lambdas"));
  }
}

void check_penalty(const Options& options, Index columns) {
  require(options.alpha >= 0 && options.alpha <= 1, "alpha", "between 0 and 1", options.alpha);
  check_indices("exclude", options.exclude.data(), static_cast<Index>(options.exclude.size()),
                columns);
  if (const auto& factors = options.penalty_factor) {
    require_per_column("penalty_factor", *factors, columns);
    require_each("penalty_factor", "non-negative", *factors, [](double v) { return v >= 0; });
    if (options.exclude.empty() && *std::max_element(factors->begin(), factors->end()) == 0) {
      throw InputError("penalty_factor is 0 for every column; for no penalty, give lambdas = [0]");
    }
  }
  if (options.lower_limits.size() != 1)
    require_per_column("lower_limits", options.lower_limits, columns);
  if (options.upper_limits.size() != 1)
    require_per_column("upper_limits", options.upper_limits, columns);
  require_each("lower_limits", "0 or below", options.lower_limits, [](double v) { return v <= 0; });
  require_each("upper_limits", "0 or above", options.upper_limits, [](double v) { return v >= 0; });
}

}  // namespace

Family family_named(std::string_view name) {
  if (name == "gaussian") return Family::gaussian;
  if (name == "binomial") return Family::binomial;
  if (name == "poisson") return Family::poisson;
  if (name == "multinomial") return Family::multinomial;
  throw InputError(
      message("family must be gaussian, binomial, poisson or multinomial, but is ", name));
}

void check_table(const char* name, const TableView& table, Index rows, Index columns) {
  if (table.rows != rows)
    throw InputError(message(name, " has ", table.rows, " rows, but x has ", rows));
  if (table.columns < 1 || (columns > 0 && table.columns != columns)) {
    throw InputError(
        message(name, " has ", table.columns, " columns, but needs ", std::max<Index>(columns, 1)));
  }
  if (table.values == nullptr && rows > 0) throw InputError(message(name, " has null values"));
  require_each(
      name, "finite", table.values, rows * table.columns,
      [](double value) { return std::isfinite(value); }, table.columns);
}

void check_weights(const TableView& weights, Index rows) {
  check_table("weights", weights, rows, 1);
  require_each("weights", "non-negative", weights.values, rows, [](double w) { return w >= 0; });
}

void check_indices(const char* name, const Index* indices, Index count, Index size) {
  const Index* bad =
      std::find_if(indices, indices + count, [&](Index i) { return i < 0 || i >= size; });
  if (bad == indices + count) return;
  throw InputError(message(name, " must hold indices from 0 to ", size - 1, ", but has ", *bad));
}

void check_threads(std::optional<int> n_threads) {
  if (n_threads && (*n_threads < 1 || *n_threads > kMostThreads)) {
    require(false, "n_threads", message("between 1 and ", kMostThreads), *n_threads);
  }
}

void check_dataset(const Dataset& data, Family family) {
  if (data.x.columns == 0) throw InputError("x has no columns");
  if (data.x.rows == 0) throw InputError("x has no rows");
  check_table("y", data.y, data.x.rows, 0);
  if (data.y.columns > kMostClasses) {
    throw InputError(
        message("y has ", data.y.columns, " classes, but the limit is ", kMostClasses));
  }
  best_engine().check_response(family, data.y);
  if (!data.weights.absent()) check_weights(data.weights, data.x.rows);
  if (!data.offset.absent()) check_table("offset", data.offset, data.x.rows, data.y.columns);
}

void check_options(const Options& options, Index columns, Index predictors) {
  check_penalty(options, columns);
  check_lambdas(options, columns, predictors);
  if (options.max_df) require(*options.max_df >= 0, "max_df", "non-negative", *options.max_df);
  require(options.tol >= kLeastTol && options.tol < 1, "tol", "at least 1e-12 and below 1",
          options.tol);
  check_threads(options.n_threads);
  if (!options.warm_start.empty()) {
    const auto size = static_cast<Index>(options.warm_start.size());
    require(size == (1 + columns) * predictors, "the size of warm_start", "(1 + p) * K", size);
    require_each("warm_start", "finite", options.warm_start,
                 [](double v) { return std::isfinite(v); });
  }
}

}  // namespace lambdapath
