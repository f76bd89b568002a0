// Chooses the working set, and checks the KKT conditions of the columns outside it.
#pragma once

#include "engine/solver/problem.hpp"

namespace lambdapath::engine {

struct Appetite;

class Screen {
 public:
  // `start` is the solution on the unpenalised columns, in every lane. It moves to a working set
  // that holds the strongest penalised column, with exact gradients.
  Screen(Problem& problem, Iterate& start);

  // The lambda at which the first penalised column enters the lasso, limits aside.
  double entry_lambda() const { return entry_lambda_; }

  // Whether the working set holds every usable column, so that there is nothing to scan.
  bool complete() const { return length(problem_.terms()) == usable_ + 1; }

  void scan(const Iterate& at, const Wide& lambda);

  // Reads the last scan again, for other lambdas.
  void aim(const Wide& lambda);

  // From the last scan: 1 for the lanes where no column outside the working set may enter.
  Wide clean_lanes(const Wide& lambda) const;

  // Adds the columns that the last scan shows may enter, and those that are likely to. A lane's
  // `lookahead` is the factor by which lambda is about to fall past it (0 to ignore the lane), and
  // the violators of the `urgent` lanes go first. If anything is added, idle columns may leave,
  // `at` and `trial` are rearranged, and true is returned. The new gradients are not exact.
  bool revise(const Wide& lambda, const Wide& lookahead, const Wide& urgent, bool may_drop,
              Iterate& at, Table<double>& trial);

 private:
  // An upper bound on the gradient that pulls a column away from 0, in the scan's units. The
  // gradient for class k is gradient_of(k), or else the scan's.
  template <typename GradientOf>
  Wide pull(Index column, bool within_limits, const GradientOf& gradient_of) const;
  Wide pull(Index column, bool within_limits) const;

  template <typename Visit>
  void for_outsiders(const Visit& visit) const;

  // Lists the outsiders whose pull, times `weights`, may reach their l1 in some lane.
  void find_contenders(const Wide& weights);

  void scan_gradients(const Iterate& at);
  Appetite appetite() const;

  std::vector<Index> strongest_outsiders() const;
  std::vector<Index> working_columns() const;
  void fill_gradients(const std::vector<Index>& positions, Iterate& at) const;

  Problem& problem_;
  Index usable_;
  double entry_lambda_ = 0;
  Scan scan_;
  std::vector<float> l1_;  // For each column.
  std::vector<Index> contenders_;
  Wide unit_;
  Table<double> intercept_gradient_;  // In the scan's units.
};

}  // namespace lambdapath::engine
