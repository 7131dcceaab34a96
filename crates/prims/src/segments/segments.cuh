// `Segments` as kernels see them. `len` is always the `size()` of the items that they cut up.
#pragma once
#include "prims/index.cuh"

namespace ww {

// The items `begin..end`.
struct Range {
  u64 begin;
  u64 end;

  WW_DEVICE u64 size() const { return end - begin; }
};

// A Rust `SegmentsParam`.
//
// Every range that it gives lies within `len`. Ranges may still overlap, even those of offsets (as
// in 0, 9, 0, 9), so their sizes can add up to more than `len`.
struct Segments {
  // Both count items of `index_bytes`. Rows have neither, and offsets have no ends.
  Span<const u8> begins;
  Span<const u8> ends;
  u64 row_len;  // 0 unless the segments are rows.
  u32 index_bytes;
  u32 is_signed;
  FaultFlag fault;

  WW_DEVICE bool are_rows() const { return row_len != 0; }

  WW_DEVICE u64 count(u64 len) const { return are_rows() ? div_ceil(len, row_len) : given_count(); }

  // The items of a segment below `count(len)`. A bad one raises the fault, and gives 0..0.
  WW_DEVICE Range range(u64 segment, u64 len) const {
    if (are_rows()) return {segment * row_len, min((segment + 1) * row_len, len)};
    return given_range(segment, len);
  }

  // The same two, for a kernel that never gets rows.
  WW_DEVICE u64 given_count() const {
    const u64 size = begins.size();
    return ends.is_present() ? size : max(size, 1) - 1;
  }

  WW_DEVICE Range given_range(u64 segment, u64 len) const {
    expect(segment + !ends.is_present() < begins.capacity, "a segment is beyond its offsets");
    // One branch for both bounds lets their loads overlap.
    const u8* first_end = ends.is_present() ? ends.data : begins.data + index_bytes;
    Range range;
    if (index_bytes == sizeof(u64)) {
      range = {reinterpret_cast<const u64*>(begins.data)[segment],
               reinterpret_cast<const u64*>(first_end)[segment]};
    } else {
      range = {widen_index(reinterpret_cast<const u32*>(begins.data)[segment], is_signed),
               widen_index(reinterpret_cast<const u32*>(first_end)[segment], is_signed)};
    }
    if (range.begin <= range.end && range.end <= len) return range;
    fault.raise(Fault::IndexOutOfRange);
    return {0, 0};
  }

  // Not for rows.
  WW_DEVICE u64 unchecked_end(u64 segment) const {
    return ends.is_present() ? read(ends, segment) : read(begins, segment + 1);
  }

  // The item from which the indices of a segment's results count.
  WW_DEVICE u64 index_origin(Range range) const { return are_rows() ? range.begin : 0; }

 private:
  WW_DEVICE u64 read(const Span<const u8>& offsets, u64 at) const {
    return read_index(offsets, at, index_bytes, is_signed);
  }
};

}  // namespace ww
