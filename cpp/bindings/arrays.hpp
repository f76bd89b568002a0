// NumPy arrays as the engine's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "api/matrix.hpp"

namespace lambdapath {

namespace py = pybind11;

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Floats = Array<double>;

struct PythonMatrix {
  PythonMatrix(const MatrixView& view, py::object owner) : owner(std::move(owner)), checked(view) {}

  const MatrixView& view() const { return checked.view(); }

  py::object owner;
  CheckedMatrix checked;
};

inline TableView table_of(const std::optional<Floats>& array) {
  if (!array) return {};
  if (array->ndim() < 1 || array->ndim() > 2)
    throw InputError("expected an array of one or two dimensions");
  return {array->data(), array->shape(0), array->ndim() == 2 ? array->shape(1) : 1};
}

template <typename T>
std::vector<T> vector_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <typename T>
Array<T> array_of(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

}  // namespace lambdapath
