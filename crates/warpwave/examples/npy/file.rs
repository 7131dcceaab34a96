//! NumPy's `.npy` files, as untyped little-endian bytes.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, NpyHeader};
use warpwave::DType;

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy itself refuses a longer header.
const MAX_HEADER_BYTES: u64 = 10_000;

/// NumPy's names, without the byte order.
const TYPES: [(&str, DType); 12] = [
    ("b1", DType::Bool),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Array {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<u64>,
    /// The items in the file's order, which a sort does not care about.
    pub(crate) bytes: Vec<u8>,
}

impl Array {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::from_reader(fs::File::open(path)?)
    }

    fn from_reader(mut reader: impl Read) -> Result<Self> {
        let mut start = Vec::new();
        reader.by_ref().take(12).read_to_end(&mut start)?;
        check_start(&start)?;
        let mut reader = start.chain(reader);
        let header = NpyHeader::from_reader(&mut reader).context("its header is damaged")?;

        let unsupported = || {
            let found = header.dtype().descr();
            format!("its type is {found}; only bool, integers and float16, 32 and 64 can be sorted")
        };
        let npyz::DType::Plain(plain) = header.dtype() else { bail!(unsupported()) };
        let name = format!("{}{}", plain.type_char().to_str(), plain.size_field());
        let &(_, dtype) = TYPES.iter().find(|known| known.0 == name).with_context(unsupported)?;

        let shape = header.shape().to_vec();
        let item_bytes = dtype.container_bytes();
        let wanted = shape.iter().try_fold(u64::from(item_bytes), |n, &size| n.checked_mul(size));
        let wanted = wanted.with_context(|| format!("its shape {shape:?} is impossibly large"))?;
        // The vector grows with what is really there, whatever the header claims.
        let mut bytes = Vec::new();
        let found = reader.by_ref().take(wanted).read_to_end(&mut bytes)? as u64;
        ensure!(found == wanted, "it is cut short: {shape:?} needs {wanted} bytes, not {found}");
        ensure!(reader.read(&mut [0])? == 0, "more follows its array; save one array to a file");

        if plain.endianness() == Endianness::Big {
            bytes.chunks_mut(item_bytes as usize).for_each(<[u8]>::reverse);
        }
        Ok(Self { dtype, shape, bytes })
    }

    /// A failure leaves an older file at `path` as it was.
    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        let create = |path: &Path| fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(folder.unwrap_or(".".as_ref()), create)?;
        file.write_all(&self.header()?)?;
        file.write_all(&self.bytes)?;
        file.persist(path)?;
        Ok(())
    }

    fn header(&self) -> Result<Vec<u8>> {
        let known = TYPES.iter().find(|known| known.1 == self.dtype);
        let (name, _) = known.context("NumPy has no such type")?;
        let shape: String = self.shape.iter().map(|size| format!("{size},")).collect();
        let fields = format!("{{'descr': '<{name}', 'fortran_order': False, 'shape': ({shape})}}");
        // After the magic come the version and this length. The data starts at a multiple of 64.
        let before = MAGIC.len() + 4;
        let len = (before + fields.len() + 1).next_multiple_of(64) - before;
        let text = format!("{fields:width$}\n", width = len - 1);
        Ok([MAGIC, &[1, 0], &u16::try_from(len)?.to_le_bytes(), text.as_bytes()].concat())
    }
}

/// Names the files that are mistaken for `.npy`, and refuses a header that is too long.
fn check_start(start: &[u8]) -> Result<()> {
    let header_bytes = match (start.strip_prefix(MAGIC), start) {
        (Some(&[1, _, low, high, ..]), _) => u16::from_le_bytes([low, high]).into(),
        (Some(&[_, _, a, b, c, d]), _) => u32::from_le_bytes([a, b, c, d]).into(),
        (Some(_), _) => bail!("it is cut short in its header"),
        (None, []) => bail!("it is empty"),
        (None, [b'P', b'K', ..]) => bail!("it is a zip archive such as .npz; unzip it first"),
        (None, [0x1F, 0x8B, ..]) => bail!("it is compressed with gzip; unpack it first"),
        (None, _) => bail!("it is not a .npy file; write one with numpy.save"),
    };
    ensure!(
        MAX_HEADER_BYTES >= header_bytes,
        "its header claims {header_bytes} bytes, and the limit is {MAX_HEADER_BYTES}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let text = format!("{{'descr': {descr}, 'fortran_order': True, 'shape': {shape}, }}\n");
        let len = u32::try_from(text.len()).unwrap().to_le_bytes();
        [MAGIC, &[2, 0], &len, text.as_bytes(), data].concat()
    }

    #[test]
    fn a_big_endian_matrix_is_read_and_written_little_endian() {
        let array = Array::from_reader(&file("'>i2'", "(2, 1)", &[1, 2, 3, 4])[..]).unwrap();
        assert_eq!(array, Array { dtype: DType::I16, shape: vec![2, 1], bytes: vec![2, 1, 4, 3] });

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.npy");
        array.write(&path).unwrap();
        assert_eq!(Array::read(&path).unwrap(), array);
    }

    #[test]
    fn a_file_that_cannot_be_sorted_names_the_cause() {
        let cases = [
            (Vec::new(), "empty"),
            (b"PK\x03\x04".to_vec(), ".npz"),
            (b"1,2,3\n".to_vec(), "numpy.save"),
            ([MAGIC, &[2, 0, 255, 255, 255, 255]].concat(), "limit"),
            (file("'<c8'", "(1,)", &[0; 8]), "<c8"),
            (file("[('x', '<f4')]", "(1,)", &[0; 4]), "only bool"),
            (file("'<f4'", "(700000000,)", &[0]), "cut short"),
            (file("'<f4'", "(4294967296, 4294967296)", &[]), "impossibly large"),
            (file("'|u1'", "(1,)", &[0, 0]), "more follows"),
        ];
        for (bytes, cause) in cases {
            let message = Array::from_reader(&bytes[..]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
