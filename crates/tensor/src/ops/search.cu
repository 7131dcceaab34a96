// Where one value, which the host knows, belongs in a sorted vector.
#include "tensor/ops/elements.cuh"

namespace ww {

// One thread bisects. Elements are compared as T, with NaNs last.
template <class Element, class T, class Index>
struct SearchValue {
  struct Params {
    Span<const Element> storage;
    u64 offset;
    u64 stride;
    u64 len;
    u64 value;
    u32 right;
    Span<Index> place;
  };

  struct Shared {};

  static WW_DEVICE void run(const Params& params, Shared&) {
    if (thread_index() != 0) return;
    const Wide<T> value = widen(from_bits<T>(params.value));
    u64 low = 0, high = params.len;
    while (low < high) {
      const u64 middle = low + (high - low) / 2;
      const Element element = params.storage[params.offset + middle * params.stride];
      const Wide<T> rival = widen(cast_element<T>(element));
      if (params.right ? !is_less(value, rival) : is_less(rival, value)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    params.place[0] = Index(low);
  }

  static WW_DEVICE bool is_less(Wide<T> a, Wide<T> b) { return is_nan(b) ? !is_nan(a) : a < b; }
};

}  // namespace ww
