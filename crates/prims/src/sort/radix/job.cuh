// The parameters of the radix sort's kernels, and the places between which its items move.
#pragma once
#include "prims/block/rank.cuh"
#include "prims/order.cuh"

namespace ww {

// Passes go back and forth between Home and Away. The last step writes the Result, which is Home,
// but without keys that nobody wants, and with indices at their full width.
enum class Place : u32 { Input, Home, Away, Result };

// A Rust `Track`: the memory of the keys or of the values.
template <class T, class Input = T>
struct Track {
  Span<const Input> input;  // Absent if the values are the keys' indices.
  Span<T> home;             // Absent if it lies in the wide indices, or is not needed.
  Span<T> away;
};

// A Rust `Transport`: how the keys travel between the passes.
enum class Transport {
  Plain,
  // An argsort has none at Home, and finds them in the input by their indices.
  LookedUp,
  // An argsort makes one 64-bit key of a 32-bit key's ordinal and, below that, its index.
  Packed,
};

// A part of the items. Only the one of all items can be at the Input.
struct Extent {
  u64 first;
  u64 len;
};

// Where a step takes its items from, or puts them.
template <class Key, class Value>
struct Columns {
  Key* keys;                    // Null if they are dropped, or looked up.
  Value* values;                // Null where they are yet to be made from the keys' indices.
  u64* wide_indices = nullptr;  // If not null, it takes the values.
  // Of each key: only its index, where packed keys end as the indices.
  Key kept_bits = Key(~u64(0));

  WW_DEVICE void put_key(u64 index, Key key) const {
    if (IS_SAME<Value, Nothing> || keys != nullptr) in_global(keys)[index] = key & kept_bits;
  }

  WW_DEVICE void put_value(u64 index, Value value) const {
    if constexpr (IS_SAME<Value, u32>) {
      if (wide_indices != nullptr) {
        in_global(wide_indices)[index] = value;
        return;
      }
    }
    in_global(values)[index] = value;
  }
};

// A sort need not be STABLE if items that tie have the same bits.
template <class InputOrder, class ValueType, bool MUST_BE_STABLE,
          Transport TRANSPORT = Transport::Plain>
struct SortJob {
  static constexpr bool LOOKS_UP_KEYS = TRANSPORT == Transport::LookedUp;
  static constexpr bool PACKS = TRANSPORT == Transport::Packed;
  static constexpr u32 INDEX_BITS = PACKS ? 32 : 0;  // The low bits of a key hold its index.
  using Less = Choose<PACKS, KeyOrder<u64, false>, InputOrder>;
  using InputKey = typename InputOrder::Key;
  using Key = typename Less::Key;
  using Value = ValueType;
  static constexpr bool HAS_VALUES = !IS_SAME<Value, Nothing>;
  static constexpr bool HAS_FLOAT_KEYS = IS_SAME<Less, KeyOrder<Key, true>>;
  static constexpr bool STABLE = MUST_BE_STABLE;

  // Takes one digit from keys. Flipping after the shift saves work on wide keys. With a mask of
  // zero, a pass only copies.
  struct Digit {
    Key infinity;
    u32 shift;
    u32 flip;
    u32 mask;

    WW_DEVICE u32 operator()(Key key) const {
      return (u32(Less(0, infinity).ordinal(key) >> shift) ^ flip) & mask;
    }
  };

  Track<Key, InputKey> keys;
  Track<Value> values;
  Span<u64> wide_indices;  // If present, the result of indices that travel as `u32`.
  u64 first_index;         // Of the input, if indices are made.
  u32 drops_keys;
  // These four are for the input's keys.
  u64 flip;
  u64 infinity;
  u64 sorted_bits;  // Of their ordinals.
  u32 lowest_bit;
  u32 digits;
  u32 bucket_room;    // The largest bucket to plan for; 0 if there is no finish.
  u32 stretch_len;    // About how many items a block of the finish takes.
  Span<u64> counts;   // DIGITS zeroed words for each digit.
  Span<u64> control;  // A zeroed `Control`.
  Span<u64> states;   // DIGITS zeroed words for each tile.
  Span<u64> bounds;   // Where each stretch begins.

  WW_DEVICE u64 len() const { return keys.input.size(); }
  WW_DEVICE Extent all() const { return {0, len()}; }
  WW_DEVICE bool is_in_place() const {
    return static_cast<const void*>(keys.input.data) == keys.home.data;
  }

  WW_DEVICE InputOrder input_order() const { return {flip, infinity}; }
  WW_DEVICE Less order() const { return {PACKS ? 0 : flip, infinity}; }

  // What travels for the key at `index` of the input.
  WW_DEVICE Key from_input(InputKey key, u64 index) const {
    if constexpr (PACKS) {
      const u32 bits = input_order().ordinal(key) & u32(sorted_bits);
      return u64(bits) << INDEX_BITS | u32(first_index + index);
    } else {
      return key;
    }
  }

  WW_DEVICE Key last_key() const { return order().last(); }
  WW_DEVICE Key ordinal(Key key) const { return order().ordinal(key); }
  WW_DEVICE Key bits_of(Key key) const {
    return STABLE ? ordinal(key) & Key(sorted_bits << INDEX_BITS) : ordinal(key);
  }

  WW_DEVICE u32 shift_of(u32 digit) const { return INDEX_BITS + lowest_bit + digit * DIGIT_BITS; }
  WW_DEVICE u32 digit_at(u32 bit) const { return (bit - shift_of(0)) / DIGIT_BITS; }

  WW_DEVICE Digit digit(u32 index) const {
    const u32 shift = shift_of(index);
    const u32 mask = u32(sorted_bits >> (shift - INDEX_BITS)) % DIGITS;
    return {Key(infinity), shift, PACKS ? 0 : u32(flip >> shift), mask};
  }

  WW_DEVICE bool has_keys_at(Place place) const { return !LOOKS_UP_KEYS || place != Place::Home; }

  // The items of `extent`, from its first on.
  WW_DEVICE Columns<const Key, const Value> source(Place place, Extent extent) const {
    if constexpr (PACKS) {
      expect(place != Place::Input, "the input's keys are not packed");
    } else {
      if (place == Place::Input) return {keys.input.data, values.input.data};
    }
    const Columns<Key, Value> stored = destination(place, extent);
    return {stored.keys, stored.values};
  }

  WW_DEVICE Columns<Key, Value> destination(Place place, Extent extent) const {
    const auto from_first = [&](auto span) {
      return span.is_present() ? span.data + extent.first : nullptr;
    };
    if (place == Place::Away) return {keys.away.data + extent.first, from_first(values.away)};
    Columns<Key, Value> home{from_first(keys.home), from_first(values.home)};
    if constexpr (PACKS) {
      if (place == Place::Result && drops_keys) home.kept_bits = ~0u;
    } else if (place == Place::Result) {
      return {drops_keys ? nullptr : home.keys, home.values, from_first(wide_indices)};
    }
    if constexpr (IS_SAME<Value, u32>) {
      // Until the last step, the extent's wide indices are spare memory.
      u64* spare = from_first(wide_indices);
      if (!values.home.is_present()) {
        home.values = reinterpret_cast<u32*>(spare);
      } else if (!keys.home.is_present()) {
        home.keys = reinterpret_cast<Key*>(spare);
      }
    }
    return home;
  }
};

}  // namespace ww
