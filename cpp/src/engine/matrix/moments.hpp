// Weighted means and standard deviations that hold at any location and scale.
#pragma once

#include <vector>

#include "lambdapath/views.hpp"
#include "threads/team.hpp"

namespace lambdapath::engine {

// The mean is origin + offset, kept in two parts because their sum may round by more than a
// negligible share of sd. sd is exactly 0 if the column is constant on the rows of positive weight.
struct ColumnMoments {
  double origin = 0;
  double offset = 0;
  double sd = 0;
  double present = 1;  // The share of the weight on its stored entries, where that is under half.
};

using Moments = std::vector<ColumnMoments>;

// `weights` sum to 1. Both throw InputError if x is not finite, or spreads beyond 1e+-305.
Moments dense_moments(const MatrixView& x, const double* weights, Team& team);
Moments sparse_moments(const MatrixView& x, const double* weights, Team& team);

// The moments of two sets of rows together, where the second has `share` of the weight.
ColumnMoments pooled(const ColumnMoments& first, const ColumnMoments& second, double share,
                     Index column);

// Throws InputError, naming `name`, at the first NaN or infinity.
void require_finite(const MatrixView& x, const char* name);

}  // namespace lambdapath::engine
