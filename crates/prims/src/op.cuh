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
