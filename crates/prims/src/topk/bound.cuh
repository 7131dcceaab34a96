// The comparison of a tile of keys with a bound.
#pragma once
#include "prims/order.cuh"

namespace ww::topk {

// A bit for each of a thread's keys: whether its ordinal is at most `worst`. Every key passes
// through here, so floats are compared as floats where they can be, in a quarter of the
// instructions.
template <class KeyBits, bool FLOAT_KEYS, class Keys, class Key>
WW_DEVICE u64 mask_up_to(KeyOrder<KeyBits, FLOAT_KEYS> order, const Keys& keys, Key worst) {
  if constexpr (FLOAT_KEYS && sizeof(Key) >= sizeof(f32)) {
    using Float = Choose<sizeof(Key) == sizeof(f32), f32, f64>;
    const Key from_lowest = worst ^ order.flip;
    if (from_lowest <= 2 * order.infinity) {
      const Float limit = bit_cast<Float>(from_lowest >= order.infinity
                                              ? from_lowest - order.infinity
                                              : order.SIGN | (order.infinity - from_lowest));
      if (order.flip == 0) {
        return keys.mask_where([&](Key key) { return bit_cast<Float>(key) <= limit; });
      }
      return keys.mask_where([&](Key key) { return !(bit_cast<Float>(key) < limit); });
    }
  }
  return keys.mask_where([&](Key key) { return order.ordinal(key) <= worst; });
}

}  // namespace ww::topk
