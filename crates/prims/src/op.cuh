// The operators of reduce and scan.
#pragma once

namespace ww {

// Integers are summed as unsigned, so that they wrap.
struct Sum {
  template <class T>
  WW_DEVICE T operator()(T left, T right) const {
    return T(left + right);
  }
};

struct Product {
  template <class T>
  WW_DEVICE T operator()(T left, T right) const {
    // Narrow integers would be multiplied as `int`, which must not overflow.
    using Factor = Choose<(sizeof(T) < 4), u32, T>;
    return T(Factor(left) * Factor(right));
  }
};

struct BitAnd {
  template <class T>
  WW_DEVICE T operator()(T left, T right) const {
    return T(left & right);
  }
};

struct BitOr {
  template <class T>
  WW_DEVICE T operator()(T left, T right) const {
    return T(left | right);
  }
};

struct BitXor {
  template <class T>
  WW_DEVICE T operator()(T left, T right) const {
    return T(left ^ right);
  }
};

// A bitwise operator on bytes that are zero or not. It gives 0 or 1.
template <class Bitwise>
struct Logical {
  WW_DEVICE u8 operator()(u8 left, u8 right) const { return Bitwise{}(left != 0, right != 0); }

  template <class T>
  static WW_DEVICE bool beats(T candidate, T holder) {
    return Logical{}(u8(holder), u8(candidate)) != (holder != 0);
  }
};

// A NaN beats every number, and of two equals the left one stays.
template <bool WANTS_LARGER>
struct Extreme {
  template <class T>
  static WW_DEVICE bool beats(T candidate, T holder) {
    const bool holds = WANTS_LARGER ? holder >= candidate : holder <= candidate;
    return !holds && !is_nan(holder);
  }

  template <class T>
  WW_DEVICE T operator()(T left, T right) const {
    return beats(right, left) ? right : left;
  }
};

using Min = Extreme<false>;
using Max = Extreme<true>;

}  // namespace ww
