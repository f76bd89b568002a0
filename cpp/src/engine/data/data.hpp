// Everything that the solver asks of the training rows. Each answer is a sum over rows whose size
// does not depend on their number.
#pragma once

#include <memory>
#include <vector>

#include "engine/family/family.hpp"
#include "engine/matrix/design.hpp"

namespace lambdapath::engine {

struct Summary {
  Index rows = 0;
  bool sparse = false;
  double total_weight = 0;  // As given. Everything else uses weights that sum to 1.
  Moments columns;
  ResponseMeans response;
  // The log of the factor by which weights, offsets and counts may set rows' curvatures apart.
  double unevenness = 0;

  // What to subtract from a column: its mean, unless that would fill in a sparse one to no purpose.
  double centre(Index column) const {
    const double mean = columns[column].origin + columns[column].offset;
    return sparse && std::abs(mean) <= columns[column].sd ? 0 : mean;
  }
};

struct Evaluation : Totals {
  Table<double> gradient;  // Of the loss, for the variables of the selected columns.
};

// Gradients for the variables of all p columns, in units that the caller chose for each lane.
struct Scan {
  Table<float> gradient;
  Wide error = Wide::Zero();  // A bound on the rounding error of every entry.
};

// What a change of the coefficients does to the rows' linear predictors.
struct Movement {
  double largest = 0;
  double adverse = 0;  // See Family::adverse_part.
};

// The rows' curvature and coupling (see RowTerms) for every lane, with the selected columns.
template <typename T>
struct Factors {
  std::shared_ptr<const PackedColumns> columns;
  Index predictors = 1;
  Table<T> curvature;
  Table<T> coupling;
};

class Data {
 public:
  virtual ~Data() = default;

  // Throws InputError if x is not finite or no row has weight.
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

  // The Hessian of every lane, divided by `unit`, in factored form.
  virtual void factors(const Table<double>& coefficients, const Wide& unit,
                       Factors<float>& result) = 0;
  virtual void factors(const Table<double>& coefficients, const Wide& unit,
                       Factors<double>& result) = 0;

  // For the change in lane 0.
  virtual Movement movement(const Table<double>& change) = 0;

  virtual DesignSize size() const = 0;
};

}  // namespace lambdapath::engine
