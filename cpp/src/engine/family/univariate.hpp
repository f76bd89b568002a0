// The row loop of every family that has one linear predictor.
#pragma once

#include <cmath>

#include "engine/family/family.hpp"
#include "message.hpp"

namespace lambdapath::engine {

struct UnitTerms {
  double loss;
  double slope;
  double curvature;
};

// Row::of(y, fixed) does the work that all lanes share, and row.at(eta) gives the UnitTerms.
template <typename Row>
class Univariate : public Family {
 public:
  void evaluate(const ResponseRows& rows, const RowTerms& terms, Totals& totals) const override {
    if (terms.width == kLanes) {
      evaluate_lanes<kLanes>(rows, terms, totals);
    } else {
      evaluate_lanes<kHalfLanes>(rows, terms, totals);
    }
  }

 protected:
  ~Univariate() = default;

  static Harm harm_of(double change, bool fall_harms, bool rise_harms) {
    if (change > 0 && rise_harms) return {change, 0, Harm::kNeither};
    if (change < 0 && fall_harms) return {-change, Harm::kNeither, 0};
    return {};
  }

  static void check_range(const TableView& y, double low, double high, const char* rule) {
    if (y.columns != 1) throw InputError(message("y must have one column, but has ", y.columns));
    for (Index i = 0; i < y.rows; ++i) {
      if (y.values[i] < low || y.values[i] > high) {
        throw InputError(message("y must be ", rule, ", but row ", i, " is ", y.values[i]));
      }
    }
  }

 private:
  // The work that lanes share is done for all rows first, so that it too is a vector loop.
  static void prepare(const ResponseRows& rows, Row* prepared) {
    double fixed[kBlockRows];
    for (Index i = 0; i < rows.count; ++i) fixed[i] = rows.fixed(i, 0);
    vector_loop(rows.count, [&](Index i) { prepared[i] = Row::of(rows.y[i], fixed[i]); });
  }

  template <int Width>
  LAMBDAPATH_FLATTEN static void evaluate_lanes(const ResponseRows& rows, const RowTerms& terms,
                                                Totals& totals) {
    Totals sums;
    Row prepared[kBlockRows];
    prepare(rows, prepared);
    for (Index i = 0; i < rows.count; ++i) {
      double* eta = terms.eta + i * Width;
      double* curvature = terms.curvature + i * Width;
      const double weight = rows.weights[i];
      if (weight == 0) {
        vector_loop(Width, [&](Index l) { eta[l] = curvature[l] = 0; });
        continue;
      }
      const Row row = prepared[i];
      vector_loop(Width, [&](Index l) {
        const UnitTerms unit = row.at(eta[l]);
        const double slope = weight * unit.slope, bend = weight * unit.curvature;
        eta[l] = slope;
        curvature[l] = bend;
        sums.loss[l] += weight * unit.loss;
        sums.curvature[l] += bend;
        sums.residual[l] += std::abs(slope);
      });
    }
    totals += sums;
  }
};

}  // namespace lambdapath::engine
