#include "engine/path/path.hpp"

#include <cmath>

#include "engine/path/record.hpp"
#include "engine/path/relax.hpp"
#include "engine/solver/newton.hpp"
#include "engine/solver/unpenalised.hpp"

namespace lambdapath::engine {
namespace {

// glmnet's conventions.
constexpr double kLeastAlphaForGrid = 1e-3;
constexpr double kLeastRatio = 1e-6;
constexpr double kSaturated = 0.999;
constexpr Index kLeastPoints = 5;

constexpr double kStartTolerance = 1e-9;

std::vector<double> grid(const Problem& problem, double entry_lambda) {
  const Options& options = problem.options;
  const double ratio = std::max(
      kLeastRatio, options.lambda_min_ratio.value_or(problem.rows < problem.columns ? 1e-2 : 1e-4));
  // If no column ever enters, any lambdas will do.
  const double first =
      (entry_lambda > 0 ? entry_lambda : 1) / std::max(options.alpha, kLeastAlphaForGrid);
  if (!(first < 1e300 && first * ratio > 1e-300)) {
    throw InputError("the lambda grid leaves the range of doubles: rescale x or penalty_factor");
  }
  std::vector<double> lambdas{first};
  for (Index k = 1; k < options.n_lambda; ++k) {
    lambdas.push_back(first * std::pow(ratio, static_cast<double>(k) /
                                                  static_cast<double>(options.n_lambda - 1)));
  }
  return lambdas;
}

class PathBuilder {
 public:
  explicit PathBuilder(Problem& problem) : problem_(problem), options_(problem.options) {
    path_.family = options_.family;
    path_.n_columns = problem.columns;
    path_.n_predictors = problem.classes;
    const auto has_zero = [](const std::vector<double>& limits) {
      return std::find(limits.begin(), limits.end(), 0.0) != limits.end();
    };
    stops_on_gain_ = !has_zero(options_.lower_limits) && !has_zero(options_.upper_limits);
  }

  PathData build() && {
    Iterate start = null_model();
    std::vector<double> lambdas = options_.lambdas.value_or(std::vector<double>{});
    std::sort(lambdas.begin(), lambdas.end(), std::greater<>());
    const Index zeros = std::count(lambdas.begin(), lambdas.end(), 0.0);
    lambdas.resize(lambdas.size() - zeros);

    if (!options_.lambdas || !lambdas.empty()) {
      add_unpenalised_columns(start);
      Screen screen(problem_, start);
      if (!options_.lambdas) lambdas = grid(problem_, screen.entry_lambda());
      start.coefficients =
          solve_lambdas(problem_, screen, start, lambdas,
                        [&](const Solution& solution) { return append(solution); });
    }
    if (zeros > 0) append_unpenalised(std::move(start.coefficients), zeros);
    if (options_.relax) relax(problem_, null_loss_, path_);
    path_.work = problem_.work;
    return std::move(path_);
  }

 private:
  Iterate null_model() {
    problem_.select({}, {});
    Iterate null = polished(
        solve_exactly(problem_, Table<double>(problem_.classes, Wide::Zero()), 0, options_.tol));
    null_loss_ = null.loss[0];
    problem_.ridge_divisor = problem_.family.ridge_divisor(null_loss_, problem_.shift[0]);
    path_.null_deviance = 2 * null_loss_ * problem_.total_weight;
    return null;
  }

  void add_unpenalised_columns(Iterate& start) {
    std::vector<Index> columns = problem_.usable_columns();
    const auto penalised = [&](Index column) { return problem_.factor(column) > 0; };
    columns.erase(std::remove_if(columns.begin(), columns.end(), penalised), columns.end());
    if (columns.empty()) return;
    problem_.select(std::move(columns), {&start.coefficients});
    start = polished(solve_unpenalised(
        problem_, std::move(start.coefficients), options_.tol,
        "while penalty_factor is 0 there: give a positive penalty_factor, or limits"));
  }

  // The grid hangs on the start model's gradients, so it is solved past tol where that can be done.
  Iterate polished(Iterate solved) {
    if (Certificate(problem_, solved, Wide::Zero(), kStartTolerance).kkt[0] <= kStartTolerance)
      return solved;
    return Newton(problem_, std::move(solved.coefficients), 0, kStartTolerance).polish();
  }

  void append_unpenalised(Table<double> start, Index times) {
    problem_.select(problem_.usable_columns(), {&start});
    if (!options_.warm_start.empty()) start = warm_start(problem_);
    const Iterate solved = solve_unpenalised(problem_, std::move(start), options_.tol,
                                             "at lambda 0: give only positive lambdas, or limits");
    const double kkt = Certificate(problem_, solved, Wide::Zero(), options_.tol).kkt[0];
    for (Index i = 0; i < times; ++i) append({solved, 0, 0, kkt});
  }

  // Returns whether the path goes on.
  bool append(const Solution& solution) {
    path_.df.push_back(static_cast<std::int32_t>(record(problem_, solution, null_loss_, path_)));
    path_.lambdas.push_back(solution.lambda);
    problem_.team.monitor().advance();
    const bool moved = std::any_of(
        path_.rows.end() - (path_.starts.back() - path_.starts.end()[-1 - problem_.classes]),
        path_.rows.end(), [&](Index column) { return problem_.factor(column) > 0; });
    if (length(path_.lambdas) == 1) path_.null_above = !moved;
    if (!options_.lambdas && length(path_.lambdas) >= kLeastPoints)
      path_.stop_reason = reason_to_stop(moved);
    return path_.stop_reason == StopReason::completed;
  }

  StopReason reason_to_stop(bool moved) const {
    if (path_.dev_ratio.back() > kSaturated) return StopReason::saturated;
    if (options_.max_df && path_.df.back() > *options_.max_df) return StopReason::max_df;
    if (moved && stops_on_gain_ && problem_.family.gain_has_ended(path_.dev_ratio))
      return StopReason::no_gain;
    return StopReason::completed;
  }

  Problem& problem_;
  const Options& options_;
  PathData path_;
  double null_loss_ = 0;
  bool stops_on_gain_;
};

}  // namespace

PathData fit_path(Data& data, const Options& options, Team& team) {
  Problem problem(data, options, team);
  return PathBuilder(problem).build();
}

}  // namespace lambdapath::engine
