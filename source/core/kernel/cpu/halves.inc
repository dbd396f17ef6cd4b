// Lets a Pack of floats load and store 16-bit floats, with the values that half.h gives. This is
// included inside the namespace of each target, before any use.

using HalfBits = hn::Rebind<uint16_t, Pack<float>::Tag>;

template <>
template <>
SHEAF_LANES Pack<float> Pack<float>::Load(const BFloat16* from, int64_t count) {
  const auto bits = LoadSome(HalfBits(), &from->bits, count);
  return hn::BitCast(Tag(), hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<Tag>(), bits)));
}

template <>
template <>
SHEAF_LANES void Pack<float>::Store(BFloat16* to, int64_t count) const {
  const hn::RebindToUnsigned<Tag> words;
  const auto bits = hn::BitCast(words, Select(IsNumber(*this), *this, NAN).raw);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const auto rounded = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, hn::Set(words, 0x7fff))));
  StoreSome(HalfBits(), hn::DemoteTo(HalfBits(), hn::BitCast(hn::RebindToSigned<Tag>(), rounded)),
            &to->bits, count);
}

// Without an instruction for them, Highway's conversions lose NaN and the infinities.
template <>
template <>
SHEAF_LANES Pack<float> Pack<float>::Load(const Float16* from, [[maybe_unused]] int64_t count) {
#if HWY_TARGET == HWY_SCALAR
  return *from;
#else
  const auto bits = LoadSome(HalfBits(), &from->bits, count);
  return hn::PromoteTo(Tag(), hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), bits));
#endif
}

template <>
template <>
SHEAF_LANES void Pack<float>::Store(Float16* to, [[maybe_unused]] int64_t count) const {
#if HWY_TARGET == HWY_SCALAR
  *to = Float16(hn::GetLane(raw));
#else
  const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag>(), raw);
  StoreSome(HalfBits(), hn::BitCast(HalfBits(), halves), &to->bits, count);
#endif
}
