// The optimisation problem in the solver's variables, b_j = scale_j * beta_j, where scale_j is the
// weighted root mean square of the centred column. They are free of the units of x.
#pragma once

#include <memory>
#include <vector>

#include "engine/data/data.hpp"
#include "engine/simd/lane_sources.hpp"
#include "lambdapath/path.hpp"

namespace lambdapath::engine {

// One column's part of the objective: lambda * (l1 |b| + l2 b^2 / 2), for b in [lower, upper].
struct Term {
  Index column = kIntercept;
  double l1 = 0;
  double l2 = 0;
  double lower = -kInfinity;
  double upper = kInfinity;
  double to_standard = 0;  // s_j / scale_j: turns b into the coefficient that is penalised.
  double yardstick = 0;    // The share of the penalty's slope that violations are measured against.
  double drift = 0;        // The column's mean, which is not 0 where centring would fill it in.
  double spread = 1;       // Its root mean square about that mean.

  double magnitude = 1;  // Of its typical non-zero entry.

  bool penalised() const { return yardstick > 0; }
  bool bounded() const { return lower > -kInfinity || upper < kInfinity; }
};

// Coefficients for the selected columns, with the exact loss and gradient there.
struct Iterate : Evaluation {
  Table<double> coefficients;

  // Overwrites the chosen lanes with those of `other`.
  void take(const Wide& chosen, const Iterate& other);
  void copy_lanes(const LaneCopies& copies);
};

class Problem {
 public:
  // Throws InputError if the data leave nothing to fit.
  Problem(Data& data, const Options& options, Team& team);

  Data& data;
  const Options& options;
  const Family& family;
  Team& team;
  Index rows = 0;
  Index columns = 0;
  Index classes = 1;
  double total_weight = 0;
  double unevenness = 0;  // See Extremes.
  double ridge_divisor = 1;
  double least_yardstick = kInfinity;  // Over the penalised columns.
  std::vector<double> shift;           // See ResponseRows.
  Work work;

  // False for a column that is excluded or constant, whose coefficient is 0.
  bool usable(Index column) const { return (*columns_)[column].inverse_scale != 0; }
  const Column& scaling(Index column) const { return (*columns_)[column]; }
  double drift(Index column) const { return drift_[column]; }
  double l1(Index column) const { return options.alpha * factor(column); }
  double factor(Index column) const { return factors_[column] * to_standard(column); }
  double lower_limit(Index column) const { return limit_of(options.lower_limits, column); }
  double upper_limit(Index column) const { return limit_of(options.upper_limits, column); }
  Term term(Index column) const;
  std::vector<Index> usable_columns() const;

  // The working set: the intercept, then columns by rising index.
  const std::vector<Term>& terms() const { return terms_; }
  Index variables() const { return length(terms_) * classes; }
  bool has_limits() const {
    return std::any_of(terms_.begin() + 1, terms_.end(),
                       [](const Term& term) { return term.bounded(); });
  }
  // Calls visit(position, term) for each term, on any thread. `cycles` are those of one variable.
  template <typename Visit>
  void for_terms(double cycles, const Visit& visit) const {
    team.run_ranges(length(terms_), kTaskVariables, cycles * variables(),
                    [&](Index first, Index last) LAMBDAPATH_FLATTEN {
                      for (Index j = first; j < last; ++j) visit(j, terms_[j]);
                    });
  }

  bool grouped() const { return options.grouped && classes > 1; }

  // Changes the working set to the intercept and `chosen`, and rearranges `tables` to match, with
  // zeros for the new columns. Returns their positions.
  std::vector<Index> select(std::vector<Index> chosen, const std::vector<Table<double>*>& tables);

  // Moves the working set's finite limits to 0, which leaves the directions that never meet one.
  // Returns the terms as they were, for restore().
  std::vector<Term> close_limits();
  void restore(std::vector<Term> terms) { terms_ = std::move(terms); }

  Iterate evaluate(Table<double> coefficients, int lanes);

  // beta for the solver's variable b, exactly on a limit if b is.
  double unscaled(const Term& term, double b) const;

 private:
  static double limit_of(const std::vector<double>& limits, Index column) {
    return limits[limits.size() == 1 ? 0 : column];
  }

  void scale_columns(const Summary& summary);
  void scale_factors(std::vector<Column>& columns);
  double to_standard(Index column) const;

  std::shared_ptr<const std::vector<Column>> columns_;
  std::vector<double> drift_;
  std::vector<double> magnitude_;
  std::vector<double> factors_;      // v
  std::vector<double> sd_to_scale_;  // Empty if the columns are not standardised.
  std::vector<Term> terms_;
};

}  // namespace lambdapath::engine
