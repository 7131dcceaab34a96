// Slices of u32, i32, u64 or i64, whose type is an argument and so costs no instantiation.
#pragma once

namespace ww {

// A negative index comes out greater than any length.
WW_DEVICE u64 widen_index(u32 word, bool is_signed) {
  return is_signed ? u64(i64(i32(word))) : word;
}

// `indices` counts items of `bytes`.
WW_DEVICE u64 read_index(const Span<const u8>& indices, u64 at, u32 bytes, bool is_signed) {
  expect(at < indices.capacity, "an index is read from beyond its slice");
  if (bytes == sizeof(u64)) return reinterpret_cast<const u64*>(indices.data)[at];
  return widen_index(reinterpret_cast<const u32*>(indices.data)[at], is_signed);
}

// A Rust `IndexSlice`.
struct IndexSlice {
  Span<const u8> indices;
  u32 bytes;
  u32 is_signed;

  WW_DEVICE u64 size() const { return indices.size(); }
  WW_DEVICE u64 operator[](u64 at) const { return read_index(indices, at, bytes, is_signed); }
};

// A Rust `IndexSliceMut`.
struct IndexSliceMut {
  Span<u8> indices;
  u32 bytes;

  WW_DEVICE void set(u64 at, u64 index) const {
    expect(at < indices.capacity, "an index is written beyond its slice");
    if (bytes == sizeof(u64)) {
      reinterpret_cast<u64*>(indices.data)[at] = index;
    } else {
      reinterpret_cast<u32*>(indices.data)[at] = u32(index);
    }
  }
};

}  // namespace ww
