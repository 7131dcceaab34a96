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

struct Uniform {
  static WW_DEVICE u64 draw(Random& random, u32 bits) { return random.next() >> (64 - bits); }
};

// Kinderman and Monahan's ratio of uniforms.
struct Normal {
  static WW_DEVICE f32 draw(Random& random, u32) {
    constexpr f64 WIDTH = 1.7156;  // 2 sqrt(2 / e), rounded up.
    while (true) {
      const f64 height = random.fraction();
      const f64 x = WIDTH * (random.fraction() - 0.5) / height;
      if (x * x < 100 && height <= exp(-x * x / 4)) return f32(x);
    }
  }

  // (1 + x / n)^n for n = 2^24, as the vocabulary has no transcendental functions.
  static WW_DEVICE f64 exp(f64 x) {
    f64 power = 1 + x * 0x1p-24;
    WW_UNROLL
    for (u32 squaring = 0; squaring < 24; ++squaring) power *= power;
    return power;
  }
};

struct Summands {
  static WW_DEVICE f32 draw(Random& random, u32) {
    return f32(i32(u32(random.next()) % 129) - 64) / 64;
  }
};

template <class T, class Distribution>
struct Generate {
  struct Params {
    Span<T> items;
    u64 seed;
    u32 bits;
  };
  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    for_each_index(params.items.size(), [&](u64 index) {
      Random random(params.seed, index);
      params.items[index] = T(Distribution::draw(random, params.bits));
    });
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
