// CUB's algorithms behind a C ABI, for the benchmark to run on its own stream and buffers.
//
// Every entry takes one `Call`. As in CUB, a call without scratch memory only reports how much it
// needs. Lengths are 32-bit, which selects CUB's fastest kernels.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>

#define HAS_TOP_K (CUB_VERSION >= 300200)
#if HAS_TOP_K
#include <cub/device/device_topk.cuh>
#endif

#include <cstdint>

namespace {

namespace cub = CUB_WRAPPED_NAMESPACE::cub;
using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

constexpr int MAX_OPERANDS = 4;

struct Operand {
  void* data;
  int len;
};

// The `Call` of `src/peer.rs`.
struct Call {
  void* scratch;
  std::size_t scratch_bytes;
  cudaStream_t stream;
  Operand inputs[MAX_OPERANDS];
  Operand outputs[MAX_OPERANDS];

  template <class T>
  const T* input(int index) const {
    return static_cast<const T*>(inputs[index].data);
  }
  template <class T>
  T* output(int index) const {
    return static_cast<T*>(outputs[index].data);
  }
  int len(int index = 0) const { return inputs[index].len; }
};

template <class Key>
cudaError_t sort_keys(Call& call) {
  return cub::DeviceRadixSort::SortKeys(call.scratch, call.scratch_bytes, call.input<Key>(0),
                                        call.output<Key>(0), call.len(), 0, 8 * sizeof(Key),
                                        call.stream);
}

template <class T>
cudaError_t sort_pairs(Call& call) {
  return cub::DeviceRadixSort::SortPairs(call.scratch, call.scratch_bytes, call.input<T>(0),
                                         call.output<T>(0), call.input<T>(1), call.output<T>(1),
                                         call.len(), 0, 8 * sizeof(T), call.stream);
}

template <class Key>
cudaError_t merge_sort(Call& call) {
  return cub::DeviceMergeSort::SortKeysCopy(call.scratch, call.scratch_bytes, call.input<Key>(0),
                                            call.output<Key>(0), call.len(), cuda::std::less<>{},
                                            call.stream);
}

template <class T>
cudaError_t segmented_sort(Call& call) {
  const int* offsets = call.input<int>(2);
  return cub::DeviceSegmentedSort::StableSortPairs(
      call.scratch, call.scratch_bytes, call.input<T>(0), call.output<T>(0), call.input<T>(1),
      call.output<T>(1), call.len(), call.len(2) - 1, offsets, offsets + 1, call.stream);
}

template <class T>
cudaError_t segmented_radix_sort(Call& call) {
  const int* offsets = call.input<int>(2);
  return cub::DeviceSegmentedRadixSort::SortPairs(
      call.scratch, call.scratch_bytes, call.input<T>(0), call.output<T>(0), call.input<T>(1),
      call.output<T>(1), call.len(), call.len(2) - 1, offsets, offsets + 1, 0, 8 * sizeof(T),
      call.stream);
}

template <class T>
cudaError_t sum(Call& call) {
  return cub::DeviceReduce::Sum(call.scratch, call.scratch_bytes, call.input<T>(0),
                                call.output<T>(0), call.len(), call.stream);
}

template <class T>
cudaError_t sum_segments(Call& call) {
  const int* offsets = call.input<int>(1);
  return cub::DeviceSegmentedReduce::Sum(call.scratch, call.scratch_bytes, call.input<T>(0),
                                         call.output<T>(0), call.len(1) - 1, offsets, offsets + 1,
                                         call.stream);
}

template <class T>
cudaError_t inclusive_sum(Call& call) {
  return cub::DeviceScan::InclusiveSum(call.scratch, call.scratch_bytes, call.input<T>(0),
                                       call.output<T>(0), call.len(), call.stream);
}

template <class T>
cudaError_t select_flagged(Call& call) {
  return cub::DeviceSelect::Flagged(call.scratch, call.scratch_bytes, call.input<T>(0),
                                    call.input<u8>(1), call.output<T>(0), call.output<u64>(1),
                                    call.len(), call.stream);
}

cudaError_t sum_by_key(Call& call) {
  return cub::DeviceReduce::ReduceByKey(call.scratch, call.scratch_bytes, call.input<u32>(0),
                                        call.output<u32>(0), call.input<float>(1),
                                        call.output<float>(1), call.output<u64>(2),
                                        cuda::std::plus<>{}, call.len(), call.stream);
}

template <class Key>
cudaError_t merge_keys(Call& call) {
  return cub::DeviceMerge::MergeKeys(call.scratch, call.scratch_bytes, call.input<Key>(0),
                                     call.len(0), call.input<Key>(1), call.len(1),
                                     call.output<Key>(0), cuda::std::less<>{}, call.stream);
}

cudaError_t histogram_of_bytes(Call& call) {
  return cub::DeviceHistogram::HistogramEven(call.scratch, call.scratch_bytes, call.input<u8>(0),
                                             call.output<u32>(0), 257, 0, 256, call.len(),
                                             call.stream);
}

#if HAS_TOP_K
template <class T>
cudaError_t top_pairs(Call& call) {
  namespace execution = cuda::execution;
  const auto any_order = execution::require(execution::determinism::not_guaranteed,
                                            execution::output_ordering::unsorted);
  const cuda::std::execution::env environment{cuda::stream_ref{call.stream}, any_order};
  return cub::DeviceTopK::MaxPairs(call.scratch, call.scratch_bytes, call.input<T>(0),
                                   call.output<T>(0), call.input<T>(1), call.output<T>(1),
                                   call.len(), call.outputs[0].len, environment);
}
#endif

}  // namespace

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT int peer_version() { return CUB_VERSION; }
EXPORT int peer_use_device(int ordinal) { return cudaSetDevice(ordinal); }
EXPORT const char* peer_describe(int status) { return cudaGetErrorString(cudaError_t(status)); }

#define ENTRY(name, function) \
  EXPORT int peer_##name(void* call) { return function(*static_cast<Call*>(call)); }

ENTRY(sort_keys_u32, sort_keys<u32>)
ENTRY(sort_keys_u64, sort_keys<u64>)
ENTRY(sort_keys_f32, sort_keys<float>)
ENTRY(sort_pairs_u32, sort_pairs<u32>)
ENTRY(sort_pairs_u64, sort_pairs<u64>)
ENTRY(merge_sort_u32, merge_sort<u32>)
ENTRY(segmented_sort_u32, segmented_sort<u32>)
ENTRY(segmented_radix_sort_u32, segmented_radix_sort<u32>)
ENTRY(sum_f32, sum<float>)
ENTRY(sum_segments_u32, sum_segments<u32>)
ENTRY(inclusive_sum_f32, inclusive_sum<float>)
ENTRY(select_flagged_u32, select_flagged<u32>)
ENTRY(histogram_u8, histogram_of_bytes)
ENTRY(sum_by_key_u32_f32, sum_by_key)
ENTRY(merge_keys_u32, merge_keys<u32>)
#if HAS_TOP_K
ENTRY(top_pairs_f32, top_pairs<float>)
#endif
