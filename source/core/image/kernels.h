// Each kernel writes its result in stretches of a row: whole rows on the CPU, and single elements
// on a GPU. Gradients are gathered by the element that receives them, so their order is fixed.
#pragma once

#include <cmath>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

struct Interval {
  int64_t begin, end;
};

/// The windows along one side of an image.
struct Sliding {
  SHEAF_SHARED int64_t PlaceOf(int64_t window, int64_t tap) const {
    return window * stride.divisor() + tap - padding;
  }

  /// The windows in which one of the taps [first_tap, last_tap] falls on one of the `places`.
  SHEAF_SHARED Interval Meeting(Interval places, int64_t first_tap, int64_t last_tap) const {
    const auto first_from = [&](int64_t place) {
      return Least(count, (Greatest<int64_t>(place + padding, 0) + stride.divisor() - 1) / stride);
    };
    return {first_from(places.begin - last_tap), first_from(places.end - first_tap)};
  }

  int64_t length, taps, padding;
  Divider stride;
  int64_t count;
};

/// Cuts planes of `height` rows into stretches.
struct Stretches {
  struct One {
    int64_t plane, y;
    Interval x;
    int64_t row_start;
  };

  Stretches(int64_t rows, int64_t columns, bool whole)
      : height(rows), width(columns), per_row(whole ? 1 : columns), length(whole ? columns : 1) {}

  SHEAF_SHARED One operator[](int64_t i) const {
    const int64_t row = i / per_row;
    const int64_t x = i - row * per_row.divisor();
    const int64_t plane = row / height;
    return {plane, row - plane * height.divisor(), {x, x + length}, row * width};
  }

  Divider height;
  int64_t width;
  Divider per_row;
  int64_t length;
};

/// A copy of the windows is `[channels, taps down, taps across, batch, down, across]`.
struct WindowsKernel {
  enum class Task { Copy, CopyGradient, Max, MaxGradient };

  template <class T, Task kTask>
  struct Body;

  template <Task kTask, class Loop>
  void Run(const Loop& loop) const;

  void operator()(const auto& loop) const {
    if (task == Task::Copy) Run<Task::Copy>(loop);
    if (task == Task::CopyGradient) Run<Task::CopyGradient>(loop);
    if (task == Task::Max) Run<Task::Max>(loop);
    if (task == Task::MaxGradient) Run<Task::MaxGradient>(loop);
  }

  Divider batch, channels;
  Sliding down, across;
  Task task = Task::Copy;
  DataType dtype = DataType::Float32;
  bool whole_rows = false;
  int64_t size = 0;  ///< Of the result.
  const void* in = nullptr;
  void* out = nullptr;
  int32_t* maxima = nullptr;  ///< Each window's, as a position in its plane.
};

template <class T, WindowsKernel::Task kTask>
struct WindowsKernel::Body : WindowsKernel {
  SHEAF_SHARED void operator()(int64_t i) const {
    const Stretches::One at = stretches[i];
    const T* const from = static_cast<const T*>(in);
    T* const to = static_cast<T*>(out) + at.row_start;
    for (int64_t x = at.x.begin; kTask != Task::Max && x < at.x.end; ++x) to[x] = 0;
    if constexpr (kTask == Task::Max) {
      FindMaxima(at, from, to);
    } else if constexpr (kTask == Task::Copy) {
      CopyTap(at, from, to);
    } else {
      const Interval rows = down.Meeting({at.y, at.y + 1}, 0, down.taps - 1);
      for (int64_t row = rows.begin; row < rows.end; ++row)
        kTask == Task::CopyGradient ? AddTaps(at, row, from, to) : AddMaxima(at, row, from, to);
    }
  }

  SHEAF_SHARED void CopyTap(const Stretches::One& at, const T* __restrict from,
                            T* __restrict to) const {
    const int64_t tap = at.plane / batch;
    const int64_t line = tap / taps_across;
    const int64_t channel = line / taps_down;
    const int64_t y = down.PlaceOf(at.y, line - channel * down.taps);
    if (y < 0 || y >= down.length) return;
    const int64_t plane = (at.plane - tap * batch.divisor()) * channels.divisor() + channel;
    const int64_t column = tap - line * across.taps;
    const Interval inside = across.Meeting({0, across.length}, column, column);
    from += (plane * down.length + y) * across.length;
    for (int64_t x = Greatest(inside.begin, at.x.begin); x < Least(inside.end, at.x.end); ++x)
      to[x] = from[across.PlaceOf(x, column)];
  }

  SHEAF_SHARED void AddTaps(const Stretches::One& at, int64_t row, const T* __restrict from,
                            T* __restrict to) const {
    const int64_t image = at.plane / channels;
    const int64_t line =
        (at.plane - image * channels.divisor()) * down.taps + at.y - down.PlaceOf(row, 0);
    for (int64_t column = 0; column < across.taps; ++column) {
      const int64_t plane = (line * across.taps + column) * batch.divisor() + image;
      const T* const grad = from + (plane * down.count + row) * across.count;
      const Interval windows = across.Meeting(at.x, column, column);
      for (int64_t x = windows.begin; x < windows.end; ++x)
        to[across.PlaceOf(x, column)] += grad[x];
    }
  }

  SHEAF_SHARED void FindMaxima(const Stretches::One& at, const T* from, T* to) const {
    const int64_t top = Greatest<int64_t>(down.PlaceOf(at.y, 0), 0) * across.length;
    const int64_t bottom = Least(down.PlaceOf(at.y, down.taps), down.length) * across.length;
    from += at.plane * down.length * across.length;
    for (int64_t x = at.x.begin; x < at.x.end; ++x) {
      const int64_t left = Greatest<int64_t>(across.PlaceOf(x, 0), 0);
      const int64_t right = Least(across.PlaceOf(x, across.taps), across.length);
      int64_t best = top + left;
      T peak = from[best];
      for (int64_t line = top; line < bottom; line += across.length) {
        for (int64_t i = line + left; i < line + right; ++i) {
          // In arithmetic, as a branch could not be predicted.
          const int64_t wins = int{!(from[i] <= peak)} & int{!std::isnan(peak)};
          best += (i - best) & -wins;
          peak = from[best];
        }
      }
      to[x] = from[best];
      maxima[at.row_start + x] = static_cast<int32_t>(best);
    }
  }

  SHEAF_SHARED void AddMaxima(const Stretches::One& at, int64_t row, const T* from, T* to) const {
    const Interval windows = across.Meeting(at.x, 0, across.taps - 1);
    const int64_t first = (at.plane * down.count + row) * across.count;
    for (int64_t i = first + windows.begin; i < first + windows.end; ++i) {
      const int64_t x = maxima[i] - at.y * across.length;
      if (x >= at.x.begin && x < at.x.end) to[x] += from[i];
    }
  }

  Stretches stretches;
  Divider taps_down, taps_across;
};

template <WindowsKernel::Task kTask, class Loop>
void WindowsKernel::Run(const Loop& loop) const {
  const Stretches stretches = kTask == Task::Copy || kTask == Task::Max
                                  ? Stretches(down.count, across.count, whole_rows)
                                  : Stretches(down.length, across.length, whole_rows);
  const int64_t cost = stretches.length * (kTask == Task::Copy ? 1 : down.taps * across.taps);
  VisitFloat(dtype, [&]<class T>(T) {
    loop(size / stretches.length,
         Body<T, kTask>{*this, stretches, Divider(down.taps), Divider(across.taps)}, cost);
  });
}

}  // namespace sheaf::detail
