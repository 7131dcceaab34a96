//! A small run of every kernel, over full and partial tiles, for the GPU's sanitizers.

use super::reference::*;
use crate::support::*;

#[apply(every_device)]
fn conversions(device: Device) {
    let stream = device.stream().unwrap();
    let values = Values::random(DType::BF16, 290 * 32, 5);
    let dense = TensorDesc::row_major(DType::BF16, &[290, 32]).unwrap();
    for desc in [dense.permute(&[1, 0]).unwrap(), dense] {
        for format in formats_for(&device, DType::BF16) {
            check_quantize(&stream, &values, &desc, format, ScaleRule::Floor);
        }
        for small in small_floats_for(&device, DType::BF16) {
            check_pack(&stream, &values, &desc, small);
        }
    }
}
