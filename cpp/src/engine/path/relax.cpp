#include "engine/path/relax.hpp"

#include <map>

#include "engine/path/record.hpp"
#include "engine/solver/certificate.hpp"
#include "engine/solver/unpenalised.hpp"

namespace lambdapath::engine {

constexpr Index kSpareRows = 3;  // As in glmnet, a refit needs this many more rows than columns.

void relax(Problem& problem, double null_loss, PathData& path) {
  Coefficients& refits = path.relaxed.emplace();
  std::map<std::vector<Index>, Index> first_point;
  std::vector<std::vector<Index>> separating;
  Table<double> start(problem.variables(), Wide::Zero());

  const auto refit = [&](const std::vector<Index>& columns) {
    const auto included = [&](const std::vector<Index>& set) {
      return std::includes(columns.begin(), columns.end(), set.begin(), set.end());
    };
    if (length(columns) > problem.rows - kSpareRows ||
        std::any_of(separating.begin(), separating.end(), included)) {
      return false;
    }
    problem.select(columns, {&start});
    try {
      const Iterate solved = solve_unpenalised(problem, start, problem.options.tol, "");
      const double kkt = Certificate(problem, solved, Wide::Zero(), problem.options.tol).kkt[0];
      record(problem, {solved, 0, 0, kkt}, null_loss, refits);
      start = solved.coefficients;
      return true;
    } catch (const SeparationError&) {
      separating.push_back(columns);
      return false;
    }
  };

  for (Index point = 0; point < length(path.lambdas); ++point) {
    const std::vector<Index> columns = columns_of(path, point, problem.classes);
    const auto [seen, is_new] = first_point.emplace(columns, point);
    const bool found = columns.empty() || (is_new ? refit(columns) : path.has_refit[seen->second]);
    if (!found || columns.empty()) {
      repeat(path, point, problem.classes, refits);
    } else if (!is_new) {
      repeat(refits, seen->second, problem.classes, refits);
    }
    path.has_refit.push_back(found);
  }
}

}  // namespace lambdapath::engine
