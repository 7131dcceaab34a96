//! The automatic traits of public types. Losing one would break users, and no signature shows it.

use warpwave::prims::{self, func, op, pred};
use warpwave::*;

const fn is_shareable<T: Send + Sync + Unpin + std::fmt::Debug>() {}

macro_rules! assert_shareable {
    ($($Type:ty),* $(,)?) => {
        const _: () = { $(is_shareable::<$Type>();)* };
    };
}

assert_shareable! {
    Device, DeviceConfig, Stream, Event, Graph, CachingAllocator, Survey, Error, Dyn,
    Buffer, Scalar, Slice<'_>, SliceMut<'_>, kernel::Kernel<()>, kernel::KernelSpec,
    prims::Sort<'_>, prims::Merge, prims::TopK<'_>, prims::Search, prims::Histogram<'_>,
    prims::Reduce<u8>, prims::Scan<u8>, prims::Runs<u8>, prims::ScanByKey<u8, u8>,
    prims::SegmentedReduce<'_, u8>, prims::SegmentedScan<'_, u8>, prims::AdjacentDifference<u8>,
    op::Operator<u8>, pred::Predicate<'_, u8>, func::Map<u8, u8>, func::Comparator<u8>,
    tensor::Tensor, tensor::TensorView<'_>, tensor::QuantizedTensor, tensor::PreparedWeight,
    tensor::Gemm<'_>, tensor::GemmDesc, tensor::io::Reader, tensor::io::Writer, tensor::io::Error,
}
