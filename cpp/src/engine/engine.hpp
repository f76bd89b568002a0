// The boundary of the engine, which is compiled once for each instruction set. Only standard types
// cross it, and everything that enters has been validated, except the values of x.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lambdapath/fit.hpp"
#include "threads/team.hpp"

namespace lambdapath {

struct WeightedGram {
  std::vector<double> centre;  // p
  std::vector<double> scale;   // p
  std::vector<double>
      matrix;  // (1 + p) x (1 + p): Z' diag(weights) Z, Z = [1, (x - centre) / scale]
};

// x[rows][:, columns] times `coefficients`, which has one row for each of `columns`.
struct ProductRequest {
  MatrixView x;
  std::vector<Index> columns;
  TableView coefficients;
  const Index* rows = nullptr;  // All rows if null.
  Index row_count = 0;
};

// Rows that lie elsewhere, in chunks.
struct RemoteRows {
  Index rows = 0;
  Index columns = 0;
  Index predictors = 1;
  bool sparse = false;
  // Has every chunk answer a request, and returns their replies combined.
  std::function<std::string(const std::string&)> exchange;
};

// A sparse x is in compressed columns, with rising rows.
class Engine {
 public:
  virtual void check_response(Family family, const TableView& y) const = 0;
  virtual PathData fit(const Dataset& data, const Options& options,
                       const std::vector<Index>& left_out, Team& team) const = 0;
  virtual PathData fit(const RemoteRows& rows, const Options& options, Team& team) const = 0;
  virtual std::string answer(std::string_view request, const Dataset& chunk,
                             const std::vector<Index>& left_out, Team& team) const = 0;
  virtual std::string combine(std::string_view first, std::string_view second) const = 0;
  virtual void product(const ProductRequest& request, double* out, Team& team) const = 0;
  virtual WeightedGram weighted_gram(const MatrixView& x, const TableView& weights,
                                     Team& team) const = 0;
  virtual void require_finite(const MatrixView& x, const char* name) const = 0;
  // Turns each row of `predictors` links into the mean of y.
  virtual void to_means(Family family, Index predictors, std::vector<double>& links) const = 0;

 protected:
  ~Engine() = default;
};

// The best engine that this CPU can run.
const Engine& best_engine();

}  // namespace lambdapath
