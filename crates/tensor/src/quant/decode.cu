// Unpacks or dequantizes: from codes with any strides, and their scales, to dense values.
#include "tensor/quant/walk.cuh"

namespace ww {

// Writes outweigh reads, so a lane's group is what one wide store holds.
template <class T, class Element, class Scale, u32 LEN, u32 ROWS>
struct Decode {
  using Tiles = Tiling<LEN, ROWS>;
  using Params = Operands<T, const u8, const f32>;
  struct Shared {};

  static constexpr u32 BITS = Element::BITS;
  static constexpr u32 GROUP_BYTES = LEN * BITS / 8;
  static_assert(GROUP_BYTES <= sizeof(u64));
  // A group's codes are loaded in the widest pieces that their place allows.
  using Piece = Choose<GROUP_BYTES % 8 == 0, u64,
                       Choose<GROUP_BYTES % 4 == 0, u32, Choose<GROUP_BYTES % 2 == 0, u16, u8>>>;

  struct Loaded {
    u64 codes;
    u32 scale_byte;
  };

  static WW_DEVICE void run(const Params& params, Shared&) {
    const Walk& walk = params.walk;
    const f32 global = IS_SAME<Scale, NvScale> ? params.global_scale[0] : 1;
    const bool can_load = is_vector_aligned<sizeof(Piece)>(params.codes.data);
    const bool can_store = is_vector_aligned<LEN>(params.values.data);

    const auto whole = [&](u64 first) {
      Loaded groups[ROWS];
      WW_UNROLL
      for (u32 row = 0; row < ROWS; ++row) groups[row] = load(params, walk.offset + first, row);
      WW_UNROLL
      for (u32 row = 0; row < ROWS; ++row) {
        store(&params.values[first + row * Tiles::ROW_LEN], groups[row], global);
      }
    };
    const auto general = [&](u64 first) {
      walk.for_each_run<LEN>(first, [&](u32 from, u32 to, u64 index, u64 stride) {
        if (can_load && can_store && to - from == LEN && stride == 1 && index % LEN == 0) {
          store(&params.values[first], load(params, index, 0), global);
          return;
        }
        WW_NO_UNROLL
        for (u32 i = from; i < to; ++i, index += stride) {
          params.values[first + i] = narrow<T>(decode_one(params, index, global));
        }
      });
    };
    const bool is_simple = walk.is_dense() && walk.offset % LEN == 0 && can_load && can_store;
    Tiles::for_each(walk.len, is_simple, whole, general);
  }

  // The scale byte of the element that lies `row` rows after `index`.
  static WW_DEVICE u32 load_scale(const Params& params, u64 index, u32 row) {
    if constexpr (IS_SAME<Scale, Unscaled>) {
      return 0;
    } else {
      return params.scales[index / Scale::BLOCK_LEN + row * (Tiles::ROW_LEN / Scale::BLOCK_LEN)];
    }
  }

  static WW_DEVICE f32 decode(u32 code, u32 scale_byte, f32 global) {
    if constexpr (IS_SAME<Scale, Unscaled>) {
      return Element::decode(code);
    } else {
      return Scale(scale_byte, global).grow(Element::decode(code));
    }
  }

  static WW_DEVICE f32 decode_one(const Params& params, u64 index, f32 global) {
    const u64 byte = index * BITS / 8;
    const u32 shift = index * BITS % 8;
    u32 bits = params.codes[byte];
    if (shift + BITS > 8) bits |= u32(params.codes[byte + 1]) << 8;
    return decode(bits >> shift, load_scale(params, index, 0), global);
  }

  // The group that lies `row` rows after the one with the element `index`.
  static WW_DEVICE Loaded load(const Params& params, u64 index, u32 row) {
    const u8* bytes = &params.codes[index / LEN * GROUP_BYTES + row * WAVE_SIZE * GROUP_BYTES];
    u64 codes = 0;
    WW_UNROLL
    for (u32 at = 0; at < GROUP_BYTES; at += sizeof(Piece)) {
      codes |= u64(*reinterpret_cast<const Piece*>(bytes + at)) << 8 * at;
    }
    return {codes, load_scale(params, index, row)};
  }

  static WW_DEVICE void store(T* target, const Loaded& group, f32 global) {
    const auto value = [&](u32 i) {
      return decode(u32(group.codes >> i * BITS), group.scale_byte, global);
    };
    constexpr u32 WORDS = LEN * sizeof(T) / sizeof(u32);
    Vector<u32, WORDS> words;
    WW_UNROLL
    for (u32 word = 0; word < WORDS; ++word) {
      if constexpr (IS_HALF<T>) {
        words[word] = narrow_pair<T>(value(2 * word), value(2 * word + 1));
      } else {
        words[word] = bit_cast<u32>(value(word));
      }
    }
    store_vector(reinterpret_cast<u32*>(target), words);
  }
};

}  // namespace ww
