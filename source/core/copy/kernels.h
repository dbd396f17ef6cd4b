// Kernels that fill, convert and move elements. Those that fill and convert are written once for
// both devices. A GPU copies with a thread for each word, and a CPU with cpu/rows.cpp.
#pragma once

#include <cstdint>
#include <type_traits>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/tensor/shape.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

struct FillKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const { out[i] = value; }
    T* out;
    T value;
  };

  void operator()(const auto& loop) const {
    VisitType(dtype, [&]<class T>(T) {
      loop(count, Body<T>{static_cast<T*>(out), value.As<T>()});
    });
  }

  void* out;
  DataType dtype;
  int64_t count;
  Number value;
};

struct RangeKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const { out[i] = static_cast<T>(i); }
    T* out;
  };

  void operator()(const auto& loop) const {
    VisitType(dtype, [&]<class T>(T) { loop(count, Body<T>{static_cast<T*>(out)}); });
  }

  void* out;
  DataType dtype;
  int64_t count;
};

/// C++ leaves a conversion out of range undefined, and the devices do differ.
template <class To, class From>
SHEAF_SHARED To Convert(From x) {
  if constexpr (std::is_signed_v<To> && std::is_integral_v<To> &&
                (std::is_floating_point_v<From> || sizeof(From) > sizeof(To))) {
    constexpr auto kMost = static_cast<To>(~std::make_unsigned_t<To>{0} >> 1);
    constexpr auto kLeast = static_cast<From>(-kMost - 1);
    if (x >= -kLeast) return kMost;
    if (x > kLeast) return static_cast<To>(x);
    return x <= kLeast ? -kMost - 1 : 0;
  } else {
    return static_cast<To>(x);
  }
}

struct CastKernel {
  template <class To, class From>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const { out[i] = Convert<To>(Widened<From>(in[i])); }
    To* out;
    const From* in;
  };

  void operator()(const auto& loop) const {
    VisitType(out_type, [&]<class To>(To) {
      VisitType(in_type, [&]<class From>(From) {
        loop(count, Body<To, From>{static_cast<To*>(out), static_cast<const From*>(in)});
      });
    });
  }

  void* out;
  DataType out_type;
  const void* in;
  DataType in_type;
  int64_t count;
};

/// Where the elements of a dense result lie in its source; innermost dimension first.
struct Strides {
  /// `i` counts along the dimensions from `first` on.
  SHEAF_SHARED int64_t Offset(int64_t i, int first = 0) const {
    int64_t offset = 0;
    for (int dim = first; dim < order; ++dim) {
      const int64_t rest = i / lengths[dim];
      offset += (i - rest * lengths[dim].divisor()) * steps[dim];
      i = rest;
    }
    return offset;
  }

  void Append(int64_t length, int64_t step) {
    lengths[order] = Divider(length);
    steps[order++] = step;
  }

  int order = 0;
  Divider lengths[Shape::kMaxOrder];
  int64_t steps[Shape::kMaxOrder] = {};
};

struct StridedKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const { out[i] = in[strides.Offset(i)]; }
    T* out;
    const T* in;
    Strides strides;
  };

  void operator()(const auto& loop) const {
    VisitWidth(element_bytes, [&]<class T>(T) {
      loop(count, Body<T>{static_cast<T*>(out), static_cast<const T*>(in), strides});
    });
  }

  void* out;
  const void* in;
  int64_t element_bytes;
  int64_t count;
  Strides strides = {};
};

/// Copies a rectangle of bytes between two buffers whose rows are of different lengths.
struct RectangleKernel {
  template <class Word>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t row = i / words;
      out[i + row * out_gap] = in[i + row * in_gap];
    }
    Word* out;
    const Word* in;
    Divider words;  ///< In a row.
    int64_t out_gap, in_gap;
  };

  void operator()(const auto& loop) const {
    int64_t width = 16;
    while ((row_bytes | out_pitch | in_pitch) % width != 0 || !IsAligned(in, width) ||
           !IsAligned(out, width))
      width /= 2;
    VisitWidth(width, [&]<class Word>(Word) {
      loop(rows * (row_bytes / width),
           Body<Word>{static_cast<Word*>(out), static_cast<const Word*>(in),
                      Divider(row_bytes / width), (out_pitch - row_bytes) / width,
                      (in_pitch - row_bytes) / width});
    });
  }

  void* out;
  const void* in;
  int64_t rows, row_bytes, out_pitch, in_pitch;
};

/// Turns matrices of `[rows, inner]` into `[inner, rows]`. Pitches and strides are in elements.
struct TransposeKernel {
  int64_t rows, inner;
  int64_t in_pitch, out_pitch;
  int64_t element_bytes;
  const void* in;
  void* out;
  int64_t matrices = 1;
  Strides in_starts = {}, out_starts = {};
};

void RunOnCpu(const TransposeKernel& kernel);
void RunOnCuda(Device device, const TransposeKernel& kernel);

struct TakeRowsKernel {
  template <class Word>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t at = i / words;
      const int64_t row = rows[at];
      out[i] = row < 0 ? static_cast<Word>(-1) : in[i + (row - at) * words.divisor()];
    }
    Word* out;
    const Word* in;
    const int64_t* rows;
    Divider words;  ///< In a row.
  };

  /// Rows move in the widest words that their length and their alignment allow.
  void operator()(const auto& loop) const {
    int64_t width = 16;
    while (row_bytes % width != 0 || !IsAligned(in, width)) width /= 2;
    VisitWidth(width, [&]<class Word>(Word) {
      loop(count * (row_bytes / width),
           Body<Word>{static_cast<Word*>(out), static_cast<const Word*>(in), rows,
                      Divider(row_bytes / width)});
    });
  }

  void* out;
  const void* in;
  const int64_t* rows;
  int64_t count;
  int64_t row_bytes;
};

void RunOnCpu(const StridedKernel& kernel);
void RunOnCpu(const RectangleKernel& kernel);
void RunOnCpu(const TakeRowsKernel& kernel);
void RunOnCuda(Device device, const StridedKernel& kernel);
void RunOnCuda(Device device, const RectangleKernel& kernel);
void RunOnCuda(Device device, const TakeRowsKernel& kernel);

}  // namespace sheaf::detail
