// Stored rows as floats, in a Highway target's namespace.

/// The row in floats, for which 16-bit ones are written to `room`.
template <class T>
HWY_NOINLINE const float* InFloats(const T* row, int64_t width, float* room) {
  if constexpr (kIsHalf<T>) {
    int64_t f = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    // Where Highway has no instruction for this, it loses infinities and NaN.
    if constexpr (std::is_same_v<T, Float16>) {
      const hwy::HWY_NAMESPACE::ScalableTag<float> floats;
      const hwy::HWY_NAMESPACE::Rebind<hwy::float16_t, decltype(floats)> halves;
      for (const auto lanes = static_cast<int64_t>(Lanes(floats)); f + lanes <= width; f += lanes)
        StoreU(PromoteTo(floats, LoadU(halves, reinterpret_cast<const hwy::float16_t*>(row + f))),
               floats, room + f);
    }
#endif
    for (; f < width; ++f) room[f] = static_cast<float>(row[f]);
    return room;
  } else {
    return row;
  }
}
