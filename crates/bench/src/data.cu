// Makes and compares the benchmark's data where it is used, which is far quicker than the host.
using namespace ww;

template <class Visit>
WW_DEVICE void for_each_index(u64 len, Visit visit) {
  const u64 stride = u64(block_count()) * BLOCK_THREADS;
  for (u64 index = u64(block_index()) * BLOCK_THREADS + thread_index(); index < len;
       index += stride) {
    visit(index);
  }
}

// SplitMix64, with a sequence of its own for each item.
struct Random {
  u64 state;

  WW_DEVICE Random(u64 seed, u64 index) : state(mix(mix(seed) + index)) {}

  WW_DEVICE u64 next() { return mix(state += 0x9E3779B97F4A7C15); }

  // Above 0 and below 1, and never one half.
  WW_DEVICE f64 fraction() { return (f64(u32(next())) + 0.5) * 0x1p-32; }

  static WW_DEVICE u64 mix(u64 bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
};

// (1 + x / n)^n for n = 2^24, as the vocabulary has no transcendental functions.
WW_DEVICE f64 exponential(f64 x) {
  f64 power = 1 + x * 0x1p-24;
  WW_UNROLL
  for (u32 squaring = 0; squaring < 24; ++squaring) power *= power;
  return power;
}

// Kinderman and Monahan's ratio of uniforms.
WW_DEVICE f64 draw_normal(Random& random) {
  constexpr f64 WIDTH = 1.7156;  // 2 sqrt(2 / e), rounded up.
  while (true) {
    const f64 height = random.fraction();
    const f64 x = WIDTH * (random.fraction() - 0.5) / height;
    if (x * x < 100 && height <= exponential(-x * x / 4)) return x;
  }
}

// A rank below 2^bits, whose chance falls as its inverse.
WW_DEVICE u64 draw_zipf(Random& random, u32 bits) {
  constexpr f64 LN_2 = 0.6931471805599453;
  return u64(exponential(random.fraction() * f64(bits) * LN_2)) - 1;
}

// As in `data.rs`.
enum class Pattern : u32 {
  Uniform,
  Normal,
  Zipf,
  HashedZipf,
  FewValued,
  AllEqual,
  Sorted,
  Reversed,
  Clustered,
  HiddenBucket,
  Runs,
  Flags,
  TwinBytes,
  Summands = 255,
};

template <class T>
struct Generate {
  struct Params {
    Span<T> items;
    u64 seed;
    Pattern pattern;
    u32 bits;
    u32 period;
  };
  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    const u64 len = params.items.size();
    for_each_index(len, [&](u64 index) {
      Random random(params.seed, index);
      if constexpr (IS_FLOAT<T>) {
        params.items[index] = draw_float(params, random);
      } else {
        params.items[index] = T(draw_integer(params, random, index, len));
      }
    });
  }

  static WW_DEVICE T draw_float(const Params& params, Random& random) {
    if (params.pattern == Pattern::Summands) {
      return narrow<T>(Wide<T>(i32(u32(random.next()) % 129) - 64) / 64);
    }
    while (true) {
      const T item = narrow<T>(Wide<T>(draw_normal(random)));
      if (widen(item) != 0) return item;
    }
  }

  static WW_DEVICE u64 draw_integer(const Params& params, Random& random, u64 index, u64 len) {
    constexpr u32 MOST_RANK_BITS = 24, FEW = 16, CLUSTERS = 64;
    const u32 bits = params.bits, unused_bits = 64 - bits;
    const auto hashed = [&](u64 number) { return Random(0, number).next() >> unused_bits; };
    // The bits of `upper`, but for a random lower half.
    const auto near = [&](u64 upper) {
      return upper ^ (random.next() & ((u64(1) << bits / 2) - 1));
    };
    const auto rising = [&](u64 position) {
      const u64 step = ~u64(0) / len;
      return (position * step + random.next() % step) >> unused_bits;
    };
    switch (params.pattern) {
      case Pattern::Normal:
        return u64(f64(u64(1) << (bits - 1)) * (1 + draw_normal(random) / 10));
      case Pattern::Zipf:
        return draw_zipf(random, min(bits, MOST_RANK_BITS));
      case Pattern::HashedZipf:
        return hashed(draw_zipf(random, MOST_RANK_BITS));
      case Pattern::FewValued:
        return hashed(random.next() % FEW);
      case Pattern::AllEqual:
        return hashed(0);
      case Pattern::Sorted:
        return rising(index);
      case Pattern::Reversed:
        return rising(len - 1 - index);
      case Pattern::Clustered:
        return near(hashed(random.next() % CLUSTERS));
      case Pattern::HiddenBucket: {
        // The bytes that make the sort's buckets have the mark all together, or not at all.
        constexpr u64 MARK = 0x55;
        u64 key = random.next();
        for (u32 shift = 48; shift >= (bits == 64 ? 40 : 48); shift -= 8) {
          const u64 other = (MARK + 1 + random.next() % 255) % 256;
          key = (key & ~(u64(0xFF) << shift)) | (key >> 56 == MARK ? MARK : other) << shift;
        }
        return key >> unused_bits;
      }
      case Pattern::TwinBytes: {
        constexpr u64 SECOND_BYTE = u64(0xFF) << 48;
        const u64 key = random.next();
        return ((key & ~SECOND_BYTE) | (key >> 8 & SECOND_BYTE)) >> unused_bits;
      }
      case Pattern::Runs:
        return index / params.period;
      case Pattern::Flags:
        return random.next() % params.period == 0;
      default:
        return random.next() >> unused_bits;
    }
  }
};

// Lowers `first` to the first index at which the bits of two items differ.
template <class Word>
struct FirstDifference {
  struct Params {
    Span<const Word> left;
    Span<const Word> right;
    Span<u64> first;
  };
  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    constexpr u64 NONE = ~u64(0);
    u64 first = NONE;
    for_each_index(params.left.size(), [&](u64 index) {
      if (params.left[index] != params.right[index]) first = min(first, index);
    });
    if (first != NONE) atomic_min(&params.first[0], first);
  }
};
