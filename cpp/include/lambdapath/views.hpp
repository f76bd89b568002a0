// Non-owning views of the caller's data. Only these plain types enter the compiled library, so it
// works whatever instruction set and Eigen version the application is built with.
#pragma once

#include <cstdint>

#include "lambdapath/errors.hpp"

namespace lambdapath {

enum class Element { float64, float32, int8, uint8 };
enum class Storage { dense, compressed_columns, compressed_rows };

struct MatrixView {
  Index rows = 0;
  Index columns = 0;
  Storage storage = Storage::dense;
  Element element = Element::float64;  // Compressed storage is always float64.
  const void* values = nullptr;

  // Dense: entry (i, j) is values[i * row_stride + j * column_stride].
  Index row_stride = 0;
  Index column_stride = 0;

  // Compressed: column (or row) j holds entries starts[j] to starts[j + 1] - 1 of `values` and
  // `indices`, which both have `entries` elements. Repeated indices add up.
  const std::int32_t* starts = nullptr;
  const std::int32_t* indices = nullptr;
  Index entries = 0;
};

// A contiguous row-major table of doubles. It is absent if it has no columns.
struct TableView {
  const double* values = nullptr;
  Index rows = 0;
  Index columns = 0;

  bool absent() const { return columns == 0; }
};

// y and offset have K columns: 1, or the number of classes for multinomial. Binomial y is the share
// of events, from 0 to 1. The rows of multinomial y are shares that sum to 1.
struct Dataset {
  MatrixView x;
  TableView y;
  TableView weights;  // Default: 1.
  TableView offset;   // Default: 0.
};

}  // namespace lambdapath
