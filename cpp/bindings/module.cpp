// Converts, releases the GIL, calls and wraps. python/lambdapath/_engine.pyi documents each name.
#include <memory>

#include "api/checks.hpp"
#include "arrays.hpp"
#include "chunks.hpp"
#include "engine/engine.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace lambdapath {
namespace {

Element element_of(const py::array& x) {
  if (py::isinstance<py::array_t<double>>(x)) return Element::float64;
  if (py::isinstance<py::array_t<float>>(x)) return Element::float32;
  if (py::isinstance<py::array_t<std::int8_t>>(x)) return Element::int8;
  if (py::isinstance<py::array_t<std::uint8_t>>(x)) return Element::uint8;
  throw py::type_error("x must hold native float64, float32, int8 or uint8");
}

std::unique_ptr<PythonMatrix> dense_matrix(const py::array& x) {
  const Element element = element_of(x);
  if (x.ndim() != 2 || (x.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) == 0) {
    throw InputError("x must be an aligned array of two dimensions");
  }
  return std::make_unique<PythonMatrix>(
      MatrixView{x.shape(0), x.shape(1), Storage::dense, element, x.data(),
                 x.strides(0) / x.itemsize(), x.strides(1) / x.itemsize()},
      x);
}

std::unique_ptr<PythonMatrix> sparse_matrix(const Floats& values, const Array<std::int32_t>& rows,
                                            const Array<std::int32_t>& starts, Index n_rows) {
  return std::make_unique<PythonMatrix>(
      MatrixView{n_rows, starts.size() - 1, Storage::compressed_columns, Element::float64,
                 values.data(), 0, 0, starts.data(), rows.data(),
                 std::min(values.size(), rows.size())},
      py::make_tuple(values, rows, starts));
}

// Lets Ctrl-C through.
bool check_signals(Index /*done*/, Index /*total*/) {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  return true;
}

std::vector<std::vector<PathData>> fit_all(const PythonMatrix& x, const Floats& y,
                                           const std::optional<Floats>& weights,
                                           const std::optional<Floats>& offset,
                                           std::vector<Options> settings,
                                           const std::vector<Array<Index>>& left_out,
                                           const py::object& progress) {
  const Dataset data{x.view(), table_of(y), table_of(weights), table_of(offset)};
  Folds folds;
  for (const Array<Index>& rows : left_out) folds.push_back(vector_of(rows));
  const py::gil_scoped_release released;
  for (const Options& options : settings)
    check_options(options, std::max<Index>(1, data.x.columns), data.y.columns);
  std::vector<std::vector<PathData>> paths;
  Index earlier = 0, latest = 0;
  for (Options& options : settings) {
    options.progress = [&](Index done, Index total) {
      const py::gil_scoped_acquire gil;
      latest = done;
      const auto remaining = static_cast<Index>(settings.size() - paths.size());
      if (!progress.is_none()) progress(earlier + done, earlier + total * remaining);
      return check_signals(done, total);
    };
    paths.push_back(fit(data, options, folds));
    earlier += latest;
  }
  return paths;
}

Floats product(const PythonMatrix& x, const Array<Index>& columns, const Floats& coefficients,
               const std::optional<Array<Index>>& rows, std::optional<int> n_threads) {
  const ProductRequest request{x.view(), vector_of(columns), table_of(coefficients),
                               rows ? rows->data() : nullptr, rows ? rows->size() : x.view().rows};
  if (request.coefficients.rows != columns.size())
    throw InputError("coefficients must have a row for each of columns");
  check_indices("columns", columns.data(), columns.size(), x.view().columns);
  if (rows) check_indices("rows", rows->data(), rows->size(), x.view().rows);
  check_threads(n_threads);
  Floats result({request.row_count, request.coefficients.columns});
  double* out = result.mutable_data();
  {
    const py::gil_scoped_release released;
    Monitor monitor(check_signals);
    Team team(thread_count(n_threads), monitor);
    best_engine().product(request, out, team);
  }
  return result;
}

py::tuple weighted_gram(const PythonMatrix& x, const Floats& weights,
                        std::optional<int> n_threads) {
  const TableView table = table_of(weights);
  check_weights(table, x.view().rows);
  check_threads(n_threads);
  WeightedGram gram;
  {
    const py::gil_scoped_release released;
    Monitor monitor(check_signals);
    Team team(thread_count(n_threads), monitor);
    gram = best_engine().weighted_gram(x.view(), table, team);
  }
  const Index size = 1 + x.view().columns;
  return py::make_tuple(array_of(gram.centre), array_of(gram.scale),
                        Floats({size, size}, gram.matrix.data()));
}

void bind_errors(py::module_& module) {
  // The module keeps these types alive.
  static py::handle input = py::exception<InputError>(module, "InputError", PyExc_ValueError);
  static py::handle separation = py::exception<SeparationError>(module, "SeparationError", input);
  input.attr("columns") = py::list();
  py::register_local_exception<ConvergenceError>(module, "ConvergenceError", PyExc_RuntimeError);
  py::register_local_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
        try {
          if (thrown) std::rethrow_exception(thrown);
        } catch (const InputError& error) {
          const py::handle type = dynamic_cast<const SeparationError*>(&error) ? separation : input;
          const py::object instance = type(error.what());
          instance.attr("columns") = error.columns;
          py::set_error(type, instance);
        }
      });
}

void bind_options(py::module_& module) {
  py::class_<Options> options(module, "Options");
  const auto setter = [&](const char* name, auto set) { options.def_property(name, nullptr, set); };
  const auto optional_floats = [&](const char* name, auto member) {
    setter(name, [member](Options& self, const std::optional<Floats>& values) {
      self.*member = {};
      if (values) self.*member = vector_of(*values);
    });
  };
  setter("family", [](Options& self, std::string_view name) { self.family = family_named(name); });
  setter("type_multinomial", [](Options& self, const std::string& name) {
    if (name != "grouped" && name != "ungrouped") {
      throw InputError("type_multinomial must be ungrouped or grouped, but is " + name);
    }
    self.grouped = name == "grouped";
  });
  optional_floats("lambdas", &Options::lambdas);
  optional_floats("penalty_factor", &Options::penalty_factor);
  optional_floats("lower_limits", &Options::lower_limits);
  optional_floats("upper_limits", &Options::upper_limits);
  optional_floats("warm_start", &Options::warm_start);
  options.def(py::init<>())
      .def_readwrite("alpha", &Options::alpha)
      .def_readwrite("n_lambda", &Options::n_lambda)
      .def_readwrite("lambda_min_ratio", &Options::lambda_min_ratio)
      .def_readwrite("standardize", &Options::standardize)
      .def_readwrite("intercept", &Options::intercept)
      .def_readwrite("exclude", &Options::exclude)
      .def_readwrite("max_df", &Options::max_df)
      .def_readwrite("relax", &Options::relax)
      .def_readwrite("tol", &Options::tol)
      .def_readwrite("n_threads", &Options::n_threads);
}

void bind_path(py::module_& module) {
  const auto copied = [](auto member) {
    return [member](const Coefficients& self) { return array_of(self.*member); };
  };
  py::class_<Coefficients>(module, "Coefficients")
      .def_property_readonly("intercepts", copied(&Coefficients::intercepts))
      .def_property_readonly("values", copied(&Coefficients::values))
      .def_property_readonly("rows", copied(&Coefficients::rows))
      .def_property_readonly("starts", copied(&Coefficients::starts))
      .def_property_readonly("dev_ratio", copied(&Coefficients::dev_ratio))
      .def_property_readonly("kkt", copied(&Coefficients::kkt));
  py::class_<PathData, Coefficients>(module, "Path")
      .def_property_readonly("lambdas", [](const PathData& self) { return array_of(self.lambdas); })
      .def_property_readonly("df", [](const PathData& self) { return array_of(self.df); })
      .def_readonly("null_deviance", &PathData::null_deviance)
      .def_readonly("null_above", &PathData::null_above)
      .def_readonly("relaxed", &PathData::relaxed)
      .def_property_readonly("has_refit",
                             [](const PathData& self) {
                               Array<bool> flags(static_cast<py::ssize_t>(self.has_refit.size()));
                               std::copy(self.has_refit.begin(), self.has_refit.end(),
                                         flags.mutable_data());
                               return flags;
                             })
      .def_property_readonly("stop_reason",
                             [](const PathData& self) {
                               constexpr std::array names{"completed", "saturated", "no_gain",
                                                          "max_df"};
                               return names.at(static_cast<std::size_t>(self.stop_reason));
                             })
      .def_property_readonly("work", [](const PathData& self) {
        const Work& work = self.work;
        return py::dict("passes"_a = work.passes, "scans"_a = work.scans, "grams"_a = work.grams,
                        "sweeps"_a = work.sweeps, "cg_steps"_a = work.cg_steps,
                        "rescues"_a = work.rescues);
      });
}

}  // namespace
}  // namespace lambdapath

PYBIND11_MODULE(_engine, module) {
  using namespace lambdapath;
  bind_errors(module);
  bind_options(module);
  bind_path(module);
  bind_chunks(module);
  py::class_<PythonMatrix>(module, "Matrix")
      .def_static("dense", dense_matrix, "x"_a)
      .def_static("sparse", sparse_matrix, "values"_a, "rows"_a, "starts"_a, "n_rows"_a)
      .def_property_readonly(
          "shape", [](const PythonMatrix& x) { return std::pair(x.view().rows, x.view().columns); })
      .def(
          "require_finite",
          [](const PythonMatrix& x, const std::string& name) {
            best_engine().require_finite(x.view(), name.c_str());
          },
          "name"_a, py::call_guard<py::gil_scoped_release>());
  module.def("fit", fit_all, "x"_a, "y"_a, "weights"_a, "offset"_a, "options"_a,
             "left_out"_a = py::tuple(), "progress"_a = py::none());
  module.def("product", product, "x"_a, "columns"_a, "coefficients"_a, "rows"_a = py::none(),
             "n_threads"_a = py::none());
  module.def("weighted_gram", weighted_gram, "x"_a, "weights"_a, "n_threads"_a = py::none());
  module.def("instruction_set", instruction_set);
}
