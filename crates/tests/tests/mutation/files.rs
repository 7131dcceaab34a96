//! A file with a damaged header is refused, or all of it can be read, written and read again.

use std::fs;
use std::path::Path;

use warpwave::tensor::BlockFormat::{self, Mxfp4, Mxfp6E2m3, Mxfp8E4m3, Nvfp4};
use warpwave::tensor::io::{Error, GlobalScale, HostTensor, Layout, Reader, Writer};
use warpwave::tensor::{DType, QuantizedDesc, TensorDesc};

use crate::{accepted_share, assert_mixed};

const LENGTH_BYTES: usize = size_of::<u64>();

const SCHEMES: [(Layout, BlockFormat); 7] = [
    (Layout::Native, Mxfp6E2m3),
    (Layout::Native, Nvfp4),
    (Layout::GptOss, Mxfp4),
    (Layout::GptOssOriginal, Mxfp4),
    (Layout::ModelOpt, Mxfp8E4m3),
    (Layout::ModelOpt, Nvfp4),
    (Layout::CompressedTensors, Nvfp4),
];

/// No four of them are a NaN, which would not equal itself.
fn bytes_for(desc: &TensorDesc) -> Vec<u8> {
    (1..100).cycle().take(desc.allocated_bytes()).collect()
}

/// The header and the data of a file. Without rows, its other sizes can be anything.
fn sample(
    path: &Path,
    scheme: (Layout, BlockFormat),
    rows: usize,
) -> Result<(Vec<u8>, Vec<u8>), Error> {
    let (layout, format) = scheme;
    let mut writer = Writer::create(path)?;
    writer.add_metadata([("format", "pt")])?;
    let desc = QuantizedDesc::new(format, &[7, rows, 96])?;
    let (data, scales) = (bytes_for(desc.data()), bytes_for(desc.scales()));
    // Its reciprocal is not exact, so the metadata has both forms.
    let global = format.has_global_scale().then(|| GlobalScale::from_reciprocal(7.0));
    writer.write_as("w", &HostTensor::quantized(desc, data, scales, global), layout)?;
    for (name, dtype) in [("bias", DType::F32), ("odd", DType::Float6)] {
        let desc = TensorDesc::row_major(dtype, &[rows, 5])?;
        writer.write(name, &HostTensor::plain(desc.clone(), bytes_for(&desc)))?;
    }
    writer.finish()?;

    let file = fs::read(path).unwrap();
    let (len, rest) = file.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(usize::from_le_bytes(*len));
    Ok((header.to_vec(), data.to_vec()))
}

/// Each tensor, without the bits that only fill up its last byte.
fn read_all(reader: &Reader) -> Vec<(&str, Layout, HostTensor)> {
    let read = |(name, _)| {
        let mut tensor = reader.read(name).unwrap();
        if let HostTensor::Plain { desc, data, .. } = &mut tensor {
            let spare_bits = 8 * data.len() - desc.elements() * desc.dtype().bits() as usize;
            if let Some(last) = data.last_mut() {
                *last &= u8::MAX >> spare_bits;
            }
        }
        (name, reader.layout(name).unwrap(), tensor)
    };
    reader.tensors().map(read).collect()
}

fn check_round_trip(reader: &Reader, copy: &Path) -> Result<(), Error> {
    let (tensors, mut writer) = (read_all(reader), Writer::create(copy)?);
    writer.add_metadata(reader.metadata())?;
    tensors.iter().try_for_each(|(name, layout, tensor)| writer.write_as(name, tensor, *layout))?;
    writer.finish()?;
    let again = Reader::open(copy)?;
    assert_eq!((read_all(&again), again.metadata()), (tensors, reader.metadata()));
    Ok(())
}

#[test]
fn of_headers() {
    let folder = tempfile::tempdir().unwrap();
    let [path, copy] = ["mutant", "copy"].map(|name| folder.path().join(name));
    let samples = SCHEMES.into_iter().flat_map(|scheme| [(scheme, 0), (scheme, 3)]);
    let (headers, data): (Vec<_>, Vec<_>) =
        samples.map(|(scheme, rows)| sample(&path, scheme, rows).unwrap()).unzip();

    assert_mixed(accepted_share(3000, headers, move |sample, header, random| {
        let mut file = [&header.len().to_le_bytes(), header, &data[sample]].concat();
        match random.u8(..16) {
            0 => file[random.usize(..LENGTH_BYTES)] ^= 1 << random.u8(..8),
            1 => file.resize(random.usize(..file.len() + 100), 1),
            _ => {}
        }
        fs::write(&path, &file).unwrap();
        match Reader::open(&path) {
            Ok(reader) => {
                let bytes = reader.tensors().map(|(_, desc)| desc.allocated_bytes());
                assert_eq!(LENGTH_BYTES + header.len() + bytes.sum::<usize>(), file.len());
                check_round_trip(&reader, &copy).unwrap();
                true
            }
            Err(Error::NotSafetensors { .. } | Error::Header { .. } | Error::Tensor { .. }) => {
                false
            }
            Err(other) => panic!("the error does not blame the file: {other:?}"),
        }
    }));
}
