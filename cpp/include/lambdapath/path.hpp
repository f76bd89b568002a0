// The result of a fit.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lambdapath/options.hpp"
#include "lambdapath/views.hpp"

namespace lambdapath {

// L models with K linear predictors each, on the scale of x. Predictor k of model l is column
// l * K + k of the compressed matrix (starts, rows, values), which has one row per column of x.
struct Coefficients {
  std::vector<double> intercepts;  // L * K
  std::vector<std::int32_t> starts{0};
  std::vector<std::int32_t> rows;
  std::vector<double> values;
  std::vector<double> dev_ratio;  // L: the share of the null deviance that is explained.
  std::vector<double> kkt;        // L: the largest relative violation of optimality; at most tol.
};

enum class StopReason {
  completed,  // Every lambda was solved.
  saturated,  // More than 99.9% of the deviance is explained.
  no_gain,    // The deviance stopped improving.
  max_df,     // The last point has more than max_df columns.
};

// What a fit cost, in counts that do not depend on the machine's load.
struct Work {
  Index passes = 0;    // Exact gradients on the working set, for up to 16 lambdas at once.
  Index scans = 0;     // Checks of all columns.
  Index grams = 0;     // Gram matrices built.
  Index sweeps = 0;    // Sweeps of coordinate descent.
  Index cg_steps = 0;  // Conjugate-gradient steps.
  Index rescues = 0;   // Points handed to the double-precision Newton solver.
};

// A path as the compiled library returns it. Path adds the methods that speak Eigen.
struct PathData : Coefficients {
  Family family = Family::gaussian;
  Index n_columns = 0;     // p
  Index n_predictors = 1;  // K
  std::vector<double> lambdas;
  std::vector<std::int32_t> df;  // The number of columns in each model.
  double null_deviance = 0;
  StopReason stop_reason = StopReason::completed;
  bool null_above = false;  // Whether point 0 is also the solution at every larger lambda.
  bool has_offset = false;

  // With Options::relax. Where has_refit is false no finite refit exists, and `relaxed` repeats
  // the penalised point.
  std::optional<Coefficients> relaxed;
  std::vector<bool> has_refit;

  Work work;
};

enum class Prediction { link, response };

// The (1 + p) x K row-major coefficients at lambda = s, intercepts first, linear in s between path
// points: gamma * penalised + (1 - gamma) * refit. Throws InputError if s is off the path.
std::vector<double> coefficients_at(const PathData& path, double s, double gamma = 1);

// The n x K row-major predictions of those coefficients.
std::vector<double> predictions_at(const PathData& path, const MatrixView& x, double s,
                                   Prediction type, const TableView& offset, double gamma = 1);

}  // namespace lambdapath
