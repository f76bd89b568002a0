// Everything that the solver asks of the training rows. Each answer is a sum over rows whose size
// does not depend on their number.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "engine/family/family.hpp"
#include "engine/matrix/design.hpp"

namespace lambdapath::engine {

// The largest values among the rows of positive weight.
struct Extremes {
  double weight = 0, inverse_weight = 0, y = 1, offset = -kInfinity, minus_offset = -kInfinity;

  // The log of the factor by which they may set the rows' curvatures apart.
  double unevenness() const {
    return std::log(weight * inverse_weight * y) + std::max(offset + minus_offset, 0.0);
  }
};

struct Summary {
  Index rows = 0;
  bool sparse = false;
  double total_weight = 0;  // As given. Everything else uses weights that sum to 1.
  Moments columns;
  ResponseMeans response;
  Extremes extremes;

  // What to subtract from a column: its mean, unless that would fill in a sparse one to no purpose.
  double centre(Index column) const {
    const double mean = columns[column].origin + columns[column].offset;
    return sparse && std::abs(mean) <= columns[column].sd ? 0 : mean;
  }
};

struct Evaluation : Totals {
  Table<double> gradient;  // Of the loss, for the variables of the selected columns.
};

// Gradients for the variables of all p columns, in units that the caller chose for each lane. Those
// of the selected columns may be missing.
struct Scan {
  Table<float> gradient;
  Wide error = Wide::Zero();  // A bound on the rounding error of every entry.
};

// What a change of the coefficients does to the rows' linear predictors.
struct Movement {
  double largest = 0;
  double harm = 0;           // The largest: see Harm.
  std::vector<double> wall;  // For the row that is harmed most, harm = wall . change.
};

// The rows' curvature and coupling (see RowTerms) for every lane, one class after another.
template <typename T>
struct Factors {
  Table<T> curvature;
  Table<T> coupling;
};

// The Hessian of every lane, divided by `unit`, in factored form.
class Factoring {
 public:
  // As Data::evaluate on all lanes, keeping the rows' factors.
  virtual Evaluation evaluate(const Table<double>& coefficients, const Wide& unit,
                              Factors<float>& factors) = 0;
  virtual Evaluation evaluate(const Table<double>& coefficients, const Wide& unit,
                              Factors<double>& factors) = 0;

  // Valid until the next Data::select.
  virtual const PackedColumns& packed_columns() = 0;

 protected:
  ~Factoring() = default;
};

// The Cholesky factor of a Gram matrix of this size takes under a second.
constexpr Index kMostGramVariables = 4000;

class Data {
 public:
  virtual ~Data() = default;

  // Throws InputError if x is not finite.
  virtual Summary summarise() = 0;

  // Sets all p columns' centres and scales, and ResponseRows::shift.
  virtual void standardise(std::shared_ptr<const std::vector<Column>> columns,
                           std::vector<double> shift) = 0;

  // While set, rows of positive weight weigh the same, have no offset, and y is at most 1.
  virtual void set_plain(bool plain) = 0;

  // Chooses the columns that coefficients refer to: kIntercept, then rising indices.
  virtual void select(const std::vector<Index>& columns) = 0;

  // Only the first `lanes` lanes of the result mean anything.
  virtual Evaluation evaluate(const Table<double>& coefficients, int lanes) = 0;

  virtual void scan(const Table<double>& coefficients, const Wide& unit, Scan& result) = 0;

  // The Hessian of the loss at one lane's coefficients, divided by `unit`.
  virtual void gram(const Table<double>& coefficients, int lane, double unit,
                    Symmetric<float>& result) = 0;
  virtual void gram(const Table<double>& coefficients, int lane, double unit,
                    Symmetric<double>& result) = 0;

  // Null unless the rows are at hand.
  virtual Factoring* factoring() { return nullptr; }

  // For the change in lane 0.
  virtual Movement movement(const Table<double>& change) = 0;

  virtual DesignSize size() const = 0;
};

}  // namespace lambdapath::engine
