// The inner loops of packed.cpp. This is included inside the namespace of each of its targets.

using Policy = PackedPolicy;

inline constexpr int64_t kRows = Policy::kRows;
/// Across a panel. AVX-512 has twice the registers.
inline constexpr int kVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;

template <class T>
inline constexpr int64_t kWidth = kVectors* Pack<T>::kLanes;

template <class T>
int64_t Padded(int64_t width) {
  return CeilDiv(width, Pack<T>::kLanes) * Pack<T>::kLanes;
}

/// Copies `depth` rows of `width` elements, and pads them with zeros.
template <class T>
void CopyPanel(const T* from, int64_t pitch, int64_t depth, int64_t width, T* to) {
  using V = Pack<T>;
  for (int64_t k = 0; k < depth; ++k, from += pitch) {
    for (int64_t c = 0; c < width; c += V::kLanes, to += V::kLanes)
      V::Load(from + c, width - c).Store(to);
  }
}

/// The transpose of a square of `rows` rows of `count` elements, padded with zeros. It is turned by
/// parting its even and odd elements, once for each bit of a lane's number.
template <class T>
HWY_INLINE auto TurnedSquare(const T* from, int64_t pitch, int64_t rows, int64_t count) {
  using V = Pack<T>;
  constexpr int kLanes = V::kLanes;
  std::array<V, kLanes> square;
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) square[i] = i < rows ? V::Load(from + i * pitch, count) : V(0);
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int bit = 1; bit < kLanes; bit *= 2) {
    const std::array<V, kLanes> before = square;
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      square[i] = hn::ConcatEven(typename V::Tag(), before[2 * i + 1].raw, before[2 * i].raw);
      square[i + kLanes / 2] =
          hn::ConcatOdd(typename V::Tag(), before[2 * i + 1].raw, before[2 * i].raw);
    }
  }
#endif
  return square;
}

/// CopyPanel from the transpose.
template <class T>
void TurnPanel(const T* from, int64_t pitch, int64_t depth, int64_t width, T* to) {
  constexpr int kLanes = Pack<T>::kLanes;
  const int64_t padded = Padded<T>(width);
  for (int64_t c = 0; c < width; c += kLanes) {
    for (int64_t k = 0; k < depth; k += kLanes) {
      const auto square = TurnedSquare(from + c * pitch + k, pitch, width - c, depth - k);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        if (k + i < depth) square[i].Store(to + (k + i) * padded + c);
      }
    }
  }
}

/// Copies up to kRows adjacent elements from each of `depth` rows.
template <class T>
void CopyStrip(const T* from, int64_t pitch, int64_t depth, int64_t count, T* to) {
  if (count >= kRows) {
    for (int64_t k = 0; k < depth; ++k)
      std::memcpy(to + k * kRows, from + k * pitch, kRows * sizeof(T));
    return;
  }
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t i = 0; i < kRows; ++i)
      to[k * kRows + i] = from[k * pitch + std::min(i, count - 1)];
  }
}

/// A product whose results fit in the registers.
template <class T>
struct Block {
  const T* a;
  int64_t a_down, a_along;
  const T* b;  ///< Whole vectors can be read.
  int64_t b_pitch;
  int64_t depth, width;
  T scale;
  const T* addend;  ///< Or null.
  int64_t addend_pitch;
  T* out;
  int64_t pitch;
};

template <class T, int kDown, int kAcross>
HWY_NOINLINE void MultiplyInRegisters(const Block<T>& block) {
  using V = Pack<T>;
  V sums[kDown][kAcross];
#pragma GCC unroll 24
  for (int i = 0; i < kDown * kAcross; ++i) {
    sums[i / kAcross][i % kAcross] = 0;
    __builtin_prefetch(block.out + i / kAcross * block.pitch + i % kAcross * V::kLanes, 1);
  }
  const T* a = block.a;
  const T* b = block.b;
#pragma GCC unroll 4
  for (int64_t k = block.depth; k > 0; --k, a += block.a_along, b += block.b_pitch) {
    V across[kAcross];
#pragma GCC unroll 4
    for (int j = 0; j < kAcross; ++j) across[j] = V::Load(b + j * V::kLanes);
#pragma GCC unroll 6
    for (int i = 0; i < kDown; ++i) {
      const V factor = a[i * block.a_down];
#pragma GCC unroll 4
      for (int j = 0; j < kAcross; ++j)
        sums[i][j] = hn::MulAdd(factor.raw, across[j].raw, sums[i][j].raw);
    }
  }
  const Block<T> own = block;
#pragma GCC unroll 24
  for (int n = 0; n < kDown * kAcross; ++n) {
    const int64_t row = n / kAcross;
    const int64_t column = n % kAcross * V::kLanes;
    const int64_t count = n % kAcross == kAcross - 1 ? own.width - column : V::kLanes;
    const V addend =
        own.addend ? V::Load(own.addend + row * own.addend_pitch + column, count) : V(0);
    (sums[row][n % kAcross] * own.scale + addend).Store(own.out + row * own.pitch + column, count);
  }
}

template <class T, int... kIndex>
constexpr auto KernelsFor(std::integer_sequence<int, kIndex...> /*all*/) {
  return std::array{MultiplyInRegisters<T, kIndex / kVectors + 1, kIndex % kVectors + 1>...};
}

template <class T>
HWY_INLINE void MultiplyBlock(const Block<T>& block, int64_t rows) {
  static constexpr auto kKernels =
      KernelsFor<T>(std::make_integer_sequence<int, kRows * kVectors>());
  kKernels[(rows - 1) * kVectors + (block.width - 1) / Pack<T>::kLanes](block);
}

template <class T>
void Activate(Formula epilogue, T* row, int64_t width) {
  using V = Pack<T>;
  for (int64_t c = 0; c < width; c += V::kLanes)
    Epilogue(epilogue, V::Load(row + c, width - c), V(0)).Store(row + c, width - c);
}

/// One vector of the product of a single row with a transposed `b`, which is not worth packing. It
/// adds up in the same order as a product of many rows.
template <class T>
void MultiplyOneRow(const Gemm<T> gemm, int64_t column) {
  using V = Pack<T>;
  constexpr int kLanes = V::kLanes;
  const int64_t width = std::min<int64_t>(kLanes, gemm.sizes.columns - column);
  const int64_t a_step = gemm.a.is_transposed ? gemm.a.pitch : 1;
  const T* const addend = gemm.adds ? gemm.out : gemm.bias;
  V total = addend ? V::Load(addend + column, width) : V(0);
  for (int64_t first = 0; first < gemm.sizes.depth; first += Policy::kDepth) {
    const int64_t end = std::min(first + Policy::kDepth, gemm.sizes.depth);
    V sum = 0;
    const auto add = [&](int64_t k, int64_t rows, int64_t count) SHEAF_IN_LANES {
      const auto square = TurnedSquare(gemm.b.At(k, column), gemm.b.pitch, rows, count);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        if (i < count)
          sum = hn::MulAdd(V(gemm.a.data[(k + i) * a_step]).raw, square[i].raw, sum.raw);
      }
    };
    int64_t k = first;
    for (; width == kLanes && k + kLanes <= end; k += kLanes) add(k, kLanes, kLanes);
    for (; k < end; k += kLanes) add(k, width, end - k);
    total = sum * gemm.scale + total;
  }
  total.Store(gemm.out + column, width);
  if (gemm.epilogue != Formula::Add) Activate(gemm.epilogue, gemm.out + column, width);
}
