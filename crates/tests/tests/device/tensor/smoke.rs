//! A small run of every kernel, over full and partial tiles, for the GPU's sanitizers.

use super::reference::*;
use crate::support::*;

#[apply(every_device)]
fn conversions(device: Device) {
    let stream = device.stream().unwrap();
    let values = Values::random(DType::BF16, 290 * 32, 5);
    let dense = TensorDesc::row_major(DType::BF16, &[290, 32]).unwrap();
    for desc in [dense.permute(&[1, 0]).unwrap(), dense] {
        for &format in BlockFormat::ALL {
            check_quantize(&stream, &values, &desc, format, ScaleRule::Floor);
        }
        SMALL_FLOATS.into_iter().for_each(|small| check_pack(&stream, &values, &desc, small));
    }
}
