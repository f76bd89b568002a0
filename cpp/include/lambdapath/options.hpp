#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "lambdapath/errors.hpp"

namespace lambdapath {

enum class Family { gaussian, binomial, poisson, multinomial };

// The family of this name. Throws InputError if there is none.
Family family_named(std::string_view name);

// With w the weights scaled to sum to 1, and b_j = s_j beta_j, each point of a path minimises
//
//   sum_i w_i loss(y_i, offset_i + intercept + x_i . beta)
//     + lambda sum_j v_j [alpha |b_j| + (1 - alpha) b_j^2 / (2 c)]
//
// within the limits on beta. c is the standard deviation of y for gaussian, and otherwise 1.
struct Options {
  Family family = Family::gaussian;
  double alpha = 1.0;  // 1 is the lasso and 0 is ridge.

  // The lambdas to solve, in any order; they come back descending. If unset, a geometric grid runs
  // from the lambda where the first column enters, and ends early once the fit stops improving.
  std::optional<std::vector<double>> lambdas;
  Index n_lambda = 100;
  std::optional<double> lambda_min_ratio;  // Default: 0.01 if n < p, and otherwise 1e-4.
  std::optional<Index> max_df;             // The grid ends at the first point with more columns.

  bool standardize = true;  // Whether s_j is the standard deviation of column j, or 1.
  bool intercept = true;
  // v, rescaled to sum to p. 0 leaves a column unpenalised, and infinity excludes it.
  std::optional<std::vector<double>> penalty_factor;
  // One value, or one for each column.
  std::vector<double> lower_limits{-std::numeric_limits<double>::infinity()};
  std::vector<double> upper_limits{std::numeric_limits<double>::infinity()};
  std::vector<Index> exclude;

  bool grouped = false;  // Multinomial: penalise the norm of each column's K coefficients.
  bool relax = false;    // Also refit each point's columns with no penalty.

  // Where the search at lambda 0 begins: (1 + p) x K in row-major order, intercepts first.
  std::vector<double> warm_start;

  double tol = 1e-3;             // The bound on Path::kkt.
  std::optional<int> n_threads;  // Default: the CPUs allowed, capped by OMP_NUM_THREADS.

  // Called on the calling thread, about 20 times a second, with the points done and planned.
  // Returning false ends the call with Cancelled.
  std::function<bool(Index done, Index total)> progress;
};

}  // namespace lambdapath
