// The C++ interface, on shapes that reach every strategy, so that the sanitizers see them all.
#include <cmath>
#include <iostream>
#include <lambdapath/lambdapath.hpp>
#include <map>
#include <random>
#include <string>

namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using namespace lambdapath;

int failures = 0;

void expect(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "FAILED: " << what << '\n';
  ++failures;
}

template <typename Error, typename Call>
void expect_error(const std::string& words, const Call& call) {
  try {
    call();
    expect(false, "no error about " + words);
  } catch (const Error& error) {
    expect(std::string(error.what()).find(words) != std::string::npos,
           words + " is not in: " + error.what());
  }
}

struct Sample {
  MatrixXd x;  // Small integers, which every element type can hold.
  MatrixXd y;
  Options options;
};

Sample sample(Family family, int n, int p, double density = 1) {
  std::mt19937 random(n + p);
  std::uniform_real_distribution<double> uniform;
  Sample s{MatrixXd::NullaryExpr(
               n, p,
               [&] { return uniform(random) < density ? std::floor(9 * uniform(random)) - 4 : 0; }),
           MatrixXd::Zero(n, family == Family::multinomial ? 3 : 1),
           {}};
  for (int i = 0; i < n; ++i) {
    const double level = s.x.row(i).head(4).sum() / 4 + 4 * uniform(random) - 2;
    if (family == Family::gaussian) s.y(i) = level;
    if (family == Family::binomial) s.y(i) = level > 0;
    if (family == Family::poisson) s.y(i) = std::floor(std::exp(level / 2));
    if (family == Family::multinomial) s.y(i, (level > -0.7) + (level > 0.7)) = 1;
  }
  s.options.family = family;
  s.options.n_lambda = 20;
  s.options.lambda_min_ratio = 0.05;
  s.options.n_threads = 2;
  return s;
}

// The lasso's worst KKT violation along the path, over lambda, from the coefficients alone.
double recomputed_kkt(const Sample& s, const Path& path) {
  const MatrixXd centred = s.x.rowwise() - s.x.colwise().mean();
  const VectorXd sd = centred.colwise().norm() / std::sqrt(s.x.rows());
  double worst = 0;
  for (const double lambda : path.lambdas) {
    const MatrixXd coef = path.coef(lambda), beta = coef.bottomRows(s.x.cols());
    Eigen::ArrayXXd mean = (s.x * beta).rowwise() + coef.row(0);
    if (path.family != Family::gaussian) mean = mean.exp();
    if (path.family == Family::binomial) mean /= 1 + mean;
    if (path.family == Family::multinomial) mean.colwise() /= mean.rowwise().sum().eval();
    const MatrixXd residual = (s.y - mean.matrix()) / s.x.rows(),
                   pulls = centred.transpose() * residual;
    worst = std::max(worst, residual.colwise().sum().cwiseAbs().maxCoeff() / lambda);
    const Index size = s.options.grouped ? beta.cols() : 1;
    for (Index j = 0; j < beta.rows(); ++j) {
      for (Index k = 0; sd[j] > 0 && k < beta.cols(); k += size) {
        const VectorXd pull = pulls.row(j).segment(k, size) / (sd[j] * lambda),
                       b = beta.row(j).segment(k, size);
        worst = std::max(worst, b.norm() > 0 ? (pull - b.normalized()).norm() : pull.norm() - 1);
      }
    }
  }
  return worst;
}

void test_optimality() {
  for (const Family family :
       {Family::gaussian, Family::binomial, Family::poisson, Family::multinomial}) {
    for (Sample s :
         {sample(family, 2500, 30), sample(family, 60, 900), sample(family, 300, 500, 0.05)}) {
      s.options.grouped = family == Family::multinomial && s.x.rows() == 60;
      const auto check = [&](const auto& x, const std::string& storage) {
        const Path path = fit_path(x, s.y, s.options);
        expect(path.df.back() > 0 && recomputed_kkt(s, path) <= 1.001e-3,
               "KKT on " + storage + ", n = " + std::to_string(s.x.rows()));
      };
      check(s.x, "doubles");
      check(Eigen::Matrix<float, -1, -1, Eigen::RowMajor>(s.x.cast<float>()), "row-major floats");
      check(Eigen::SparseMatrix<double, Eigen::RowMajor>(s.x.sparseView()), "compressed rows");
    }
  }
  Sample s = sample(Family::binomial, 400, 12);
  s.options.tol = 1e-9;
  s.options.relax = true;
  const Path path =
      fit_path(Eigen::Matrix<std::int8_t, -1, -1>(s.x.cast<std::int8_t>()), s.y, s.options);
  expect(recomputed_kkt(s, path) <= 1.001e-9, "KKT at a tight tol");
  const double last = path.lambdas.back();
  const VectorXd refit = path.predict(s.x, last, Prediction::response, {}, 0);
  expect(std::abs(s.x.col(0).dot((s.y - refit).col(0))) < 1e-8, "a refit has no gradient");
  const VectorXd link = (s.x * path.coef(last).bottomRows(12)).array() + path.coef(last)(0);
  expect(path.predict(Eigen::SparseMatrix<double>(s.x.sparseView()), last).isApprox(link), "links");
}

void test_folds() {
  Sample s = sample(Family::binomial, 3000, 60);
  s.options.tol = 1e-9;
  Folds left_out(3);
  for (Index i = 0; i < 3000; ++i) left_out[i / 1000].push_back(i);
  const FoldPaths shared = fit_folds(s.x, s.y, left_out, s.options);
  s.options.n_threads = 1;
  const FoldPaths alone = fit_folds(s.x, s.y, left_out, s.options);
  expect(shared.all_rows.values == alone.all_rows.values &&
             shared.folds[2].values == alone.folds[2].values,
         "the same bits on any number of threads");
  s.options.lambdas = shared.all_rows.lambdas;
  const Path plain = fit_path(s.x.bottomRows(2000), s.y.bottomRows(2000), s.options);
  expect(plain.coef(plain.lambdas[15]).isApprox(shared.folds[0].coef(plain.lambdas[15]), 1e-7),
         "a fold is a fit on its training rows");
}

void test_refusals() {
  const Sample s = sample(Family::binomial, 50, 4);
  const auto refuses = [&](const std::string& words, const auto& spoil) {
    Sample bad = s;
    spoil(bad);
    expect_error<InputError>(words, [&] { fit_path(bad.x, bad.y, bad.options); });
  };
  refuses("column 2 is NaN", [](Sample& bad) { bad.x(7, 2) = NAN; });
  refuses("y must be between", [](Sample& bad) { bad.y(0) = 2; });
  refuses("one class", [](Sample& bad) { bad.y.setOnes(); });
  refuses("y has 49 rows", [](Sample& bad) { bad.y.conservativeResize(49, 1); });
  refuses("no columns", [](Sample& bad) { bad.x.resize(50, 0); });
  refuses("alpha", [](Sample& bad) { bad.options.alpha = NAN; });
  refuses("n_lambda", [](Sample& bad) { bad.options.n_lambda = 2'000'000'000; });
  refuses("exclude", [](Sample& bad) { bad.options.exclude = {4}; });
  refuses("separation", [](Sample& bad) {
    bad.x.col(1) = bad.y;
    bad.options.lambdas = {{0.0}};
  });
  expect_error<InputError>("weights", [&] { fit_path(s.x, s.y, s.options, -VectorXd::Ones(50)); });
  expect_error<InputError>("fold", [&] { fit_folds(s.x, s.y, {{50}}, s.options); });
  expect_error<InputError>("off the path", [&] { fit_path(s.x, s.y, s.options).coef(0); });

  const auto fit_arrays = [&](std::vector<int> starts, std::vector<int> rows) {
    const std::vector<double> values{1, 2, 3};
    return fit_path(Eigen::Map<const Eigen::SparseMatrix<double>>(50, 2, 3, starts.data(),
                                                                  rows.data(), values.data()),
                    s.y, s.options);
  };
  expect_error<InputError>("malformed", [&] { fit_arrays({0, 2, 3}, {0, 50, 1}); });
  expect_error<InputError>("malformed", [&] { fit_arrays({0, 2, 3}, {0, -1, 1}); });
  expect_error<InputError>("malformed", [&] { fit_arrays({0, 9, 3}, {0, 1, 2}); });
  MatrixXd added = MatrixXd::Zero(50, 2);
  added(5, 0) = added(1, 1) = 3;
  expect(std::abs(fit_arrays({0, 2, 3}, {5, 5, 1}).lambdas[0] -
                  fit_path(added, s.y, s.options).lambdas[0]) < 1e-12,
         "repeated entries add up");
}

void test_cancellation() {
  Sample s = sample(Family::binomial, 2000, 200);
  Index seen = 0, planned = 0;
  s.options.progress = [&](Index done, Index total) {
    seen = done;
    planned = total;
    return false;
  };
  expect_error<Cancelled>("cancelled", [&] { fit_folds(s.x, s.y, Folds(5000, {0}), s.options); });
  expect(seen < planned, "the fit stops before its end");
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> groups{{"optimality", test_optimality},
                                                 {"folds", test_folds},
                                                 {"refusals", test_refusals},
                                                 {"cancellation", test_cancellation}};
  groups.at(argc > 1 ? argv[1] : "optimality")();
  return failures > 0;
}
