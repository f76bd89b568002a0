// A caller of the C++ interface, loaded by the benchmark so that one clock times every solver.

#include <Eigen/Core>
#include <cstdint>
#include <lambdapath/lambdapath.hpp>

// Fits the default binomial path to column-major x on one thread, and returns its length.
extern "C" int fit_binomial(const double* x, const double* y, std::int64_t n, std::int64_t p) {
  lambdapath::Options options;
  options.family = lambdapath::Family::binomial;
  options.n_threads = 1;
  const Eigen::Map<const Eigen::MatrixXd> matrix(x, n, p);
  const Eigen::Map<const Eigen::VectorXd> response(y, n);
  return static_cast<int>(lambdapath::fit_path(matrix, response, options).lambdas.size());
}
