//! Tensor maps, through which Hopper's copy engine reads an array.

use std::mem;

use cudarc::driver::sys::{
    CUtensorMap, CUtensorMapDataType as DataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion, CUtensorMapSwizzle,
};
use gpu_core::{BoxShape, DevicePtr, EncodedBoxes, Error, Result};

use crate::status::call;

/// It needs a current context.
pub(crate) fn encode(first: DevicePtr, shape: &BoxShape) -> Result<EncodedBoxes> {
    let data_type = match shape.item_bytes {
        1 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        8 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        other => {
            return Err(Error::Invalid(format!(
                "a box cannot have items of {other} bytes; use 1, 2, 4 or 8"
            )));
        }
    };
    let swizzle = if shape.is_swizzled {
        CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B
    } else {
        CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE
    };
    // The driver wants this alignment, which not every version of the bindings declares.
    #[repr(C, align(128))]
    struct Aligned(EncodedBoxes);
    const _: () = assert!(mem::size_of::<CUtensorMap>() == mem::size_of::<Aligned>());
    let mut map = Aligned(EncodedBoxes::default());
    // SAFETY: It reads three items of each array, or two of the strides, and writes one map.
    unsafe {
        call!(cuTensorMapEncodeTiled(
            (&raw mut map).cast(),
            data_type,
            3,
            first.0 as *mut _,
            shape.sizes.as_ptr(),
            shape.strides.as_ptr(),
            shape.box_sizes.as_ptr(),
            [1; 3].as_ptr(),
            CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
        ))?;
    }
    Ok(map.0)
}
