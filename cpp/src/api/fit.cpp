#include "lambdapath/fit.hpp"

#include "api/checks.hpp"
#include "api/matrix.hpp"
#include "engine/engine.hpp"
#include "message.hpp"

namespace lambdapath {
namespace {

PathData fit_fold(const Dataset& data, const Options& options, const Folds& left_out, Index fold,
                  Team& team) {
  const auto in_fold = [&](const std::exception& error) {
    return message("in the training rows of fold ", fold, ", ", error.what());
  };
  try {
    return best_engine().fit(data, options, left_out[fold], team);
  } catch (const SeparationError& error) {
    throw SeparationError(in_fold(error), error.columns);
  } catch (const InputError& error) {
    throw InputError(in_fold(error), error.columns);
  } catch (const ConvergenceError& error) {
    throw ConvergenceError(in_fold(error));
  }
}

}  // namespace

std::vector<PathData> fit(const Dataset& data, const Options& options, const Folds& left_out) {
  CheckedMatrix x(data.x);
  x.compress_if_mostly_zero();
  const Dataset checked{x.view(), data.y, data.weights, data.offset};
  check_dataset(checked, options.family);
  check_options(options, data.x.columns, data.y.columns);
  for (const std::vector<Index>& rows : left_out) {
    check_indices("a fold", rows.data(), static_cast<Index>(rows.size()), data.x.rows);
  }

  const auto folds = static_cast<Index>(left_out.size());
  Monitor monitor(options.progress);
  monitor.plan((1 + folds) *
               (options.lambdas ? static_cast<Index>(options.lambdas->size()) : options.n_lambda));
  Team team(thread_count(options.n_threads), monitor);
  std::vector<PathData> paths(1 + folds);
  paths[0] = best_engine().fit(checked, options, {}, team);
  monitor.plan((1 + folds) * static_cast<Index>(paths[0].lambdas.size()));

  // Whole folds share out best. Any left over have all the threads in turn.
  Options fold_options = options;
  fold_options.lambdas = paths[0].lambdas;
  const Index shared = folds <= team.size() ? folds : folds - folds % team.size();
  team.run(shared, 1e9, [&](Index fold, int /*worker*/) {
    Team own(static_cast<int>(std::max<Index>(1, team.size() / shared)), monitor);
    paths[1 + fold] = fit_fold(checked, fold_options, left_out, fold, own);
  });
  for (Index fold = shared; fold < folds; ++fold) {
    paths[1 + fold] = fit_fold(checked, fold_options, left_out, fold, team);
  }
  monitor.report();
  return paths;
}

}  // namespace lambdapath
