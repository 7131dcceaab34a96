// Values and functors, as kernels are given them. See `function.rs`.
#pragma once

namespace ww {

// The bytes of one value of any type, or the members of a functor.
struct Packed {
  u64 words[8];

  template <class T>
  WW_DEVICE T as() const {
    static_assert(sizeof(T) <= sizeof(words));
    if constexpr (__is_empty(T)) {
      return T{};
    } else {
      using Word = typename AlignedWords<sizeof(T)>::Word;
      constexpr u32 PER_WORD = sizeof(u64) / sizeof(Word);
      AlignedWords<sizeof(T)> bytes;
      WW_UNROLL
      for (u32 i = 0; i < sizeof(T) / sizeof(Word); ++i) {
        bytes.words[i] = Word(words[i / PER_WORD] >> i % PER_WORD * 8 * sizeof(Word));
      }
      return bit_cast<T>(bytes);
    }
  }
};

// The map that changes nothing.
struct Unchanged {
  template <class T>
  WW_DEVICE T operator()(T item) const {
    return item;
  }
};

// Becomes a number of any type as Rust's `as` would make it.
template <class From>
struct Converted {
  From value;

  template <class To>
  WW_DEVICE operator To() const {
    if constexpr (IS_FLOAT<From> && !IS_FLOAT<To> && !IS_SAME<To, bool>) {
      constexpr bool IS_SIGNED = To(-1) < To(1);
      constexpr To GREATEST = To(~u64(0) >> (64 - 8 * sizeof(To) + IS_SIGNED));
      constexpr To LEAST = To(~GREATEST);
      if (is_nan(value)) return 0;
      if (value <= From(LEAST)) return LEAST;
      if (value >= From(GREATEST)) return GREATEST;
    }
    return To(value);
  }
};

// The standard equality of numbers.
struct Equal {
  template <class T>
  WW_DEVICE bool operator()(T left, T right) const {
    return widen(left) == widen(right);
  }
};

// The standard equality of users' types.
struct SameBytes {
  template <class T>
  WW_DEVICE bool operator()(T left, T right) const {
    using Words = AlignedWords<sizeof(T)>;
    const Words a = bit_cast<Words>(left);
    const Words b = bit_cast<Words>(right);
    bool same = true;
    WW_UNROLL
    for (u32 i = 0; i < sizeof(T) / sizeof(typename Words::Word); ++i) {
      same &= a.words[i] == b.words[i];
    }
    return same;
  }
};

}  // namespace ww
