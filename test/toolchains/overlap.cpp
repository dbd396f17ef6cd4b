// Why no kernel lets a store run into the next row. This program is well defined and must print
// nine ones. At -O3, GCC 12 and 13 print seven zeros and two ones: unroll-and-jam interleaves two
// rows, since it takes vectors at different addresses not to overlap.
#include <cstdint>
#include <cstdio>

using Vector [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = float;

[[gnu::noinline]] void FillRows(float* out, const int64_t* values, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const Vector value = Vector{} + static_cast<float>(values[row]);
    for (int64_t c = 0; c < columns; c += 8)
      *reinterpret_cast<Vector*>(out + row * columns + c) = value;
  }
}

int main() {
  float out[40];
  const int64_t values[] = {0, 1, 0};
  const volatile int64_t rows = 3;
  const volatile int64_t columns = 9;
  FillRows(out, values, rows, columns);
  for (int c = 9; c < 18; ++c) std::printf("%g%c", out[c], c < 17 ? ' ' : '\n');
}
