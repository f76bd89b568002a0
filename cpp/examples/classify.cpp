// Fits a lasso path to simulated labels, and chooses lambda by five-fold cross-validation.
#include <cmath>
#include <iostream>
#include <lambdapath/lambdapath.hpp>
#include <random>

int main() {
  const int n = 1000, p = 40, n_folds = 5;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const Eigen::MatrixXd x = Eigen::MatrixXd::NullaryExpr(n, p, [&] { return normal(random); });
  Eigen::VectorXd y(n);
  lambdapath::Folds left_out(n_folds);
  for (int i = 0; i < n; ++i) {
    const double link = 2 * x(i, 0) - 2 * x(i, 1) + x(i, 2);
    y[i] = std::bernoulli_distribution(1 / (1 + std::exp(-link)))(random);
    left_out[i % n_folds].push_back(i);
  }

  lambdapath::Options options;
  options.family = lambdapath::Family::binomial;
  const auto [path, folds] = lambdapath::fit_folds(x, y, left_out, options);

  double best_lambda = 0;
  int fewest_errors = n + 1;
  for (const double lambda : path.lambdas) {
    int errors = 0;
    for (int f = 0; f < n_folds; ++f) {
      const Eigen::MatrixXd link = folds[f].predict(x, lambda);
      for (const auto i : left_out[f]) errors += (link(i) >= 0) != (y[i] == 1);
    }
    if (errors < fewest_errors) {
      fewest_errors = errors;
      best_lambda = lambda;
    }
  }
  std::cout << "Engine: " << lambdapath::instruction_set() << "\nHeld-out error "
            << 1.0 * fewest_errors / n << " at lambda " << best_lambda
            << "\nIntercept and first coefficients: "
            << path.coef(best_lambda).topRows(5).transpose() << '\n';
}
