//! The header of a safetensors file: its length, then JSON that says where each entry lies.
//!
//! The `safetensors` crate reads a header only from the whole file, and does not say which entry is
//! at fault, so the checks are made here.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use gpu_core::DType;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde_json::value::RawValue;

use super::source::{Entry, Source};
use super::{Error, Result, sniff};
use crate::TensorDesc;

pub(super) const METADATA_KEY: &str = "__metadata__";
const LENGTH_BYTES: usize = size_of::<u64>();
/// The limit of the `safetensors` library.
const MAX_HEADER_BYTES: usize = 100_000_000;

const DTYPES: &[(DType, Dtype)] = &[
    (DType::Bool, Dtype::BOOL),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::Float8, Dtype::F8_E4M3),
    (DType::BFloat8, Dtype::F8_E5M2),
    (DType::Float8Fnuz, Dtype::F8_E4M3FNUZ),
    (DType::BFloat8Fnuz, Dtype::F8_E5M2FNUZ),
    (DType::E8M0, Dtype::F8_E8M0),
    (DType::Float4, Dtype::F4),
    (DType::Float6, Dtype::F6_E2M3),
    (DType::BFloat6, Dtype::F6_E3M2),
];

pub(super) type Metadata = BTreeMap<String, String>;

/// Opens a file and checks all that its header claims.
pub(super) fn read(path: &Path) -> Result<(Metadata, Vec<Entry>)> {
    let (source, file_len) = Source::open(path)?;
    let json = read_json(&source, file_len)?;
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(&json)
        .map_err(|cause| Error::header(path, format!("it is not valid JSON ({cause})")))?;
    let metadata: Option<Metadata> = (fields.remove(METADATA_KEY))
        .map_or(Ok(None), |field| serde_json::from_str(field.get()))
        .map_err(|cause| Error::header(path, format!("its metadata is not all text ({cause})")))?;

    let (source, data_start) = (Arc::new(source), LENGTH_BYTES + json.len());
    let mut entries = Vec::with_capacity(fields.len());
    for (name, field) in fields {
        let (desc, offset) = parse(field).map_err(|problem| Error::tensor(path, &name, problem))?;
        let start = data_start.saturating_add(offset);
        entries.push(Entry { name, desc, source: source.clone(), start });
    }
    check_coverage(&mut entries, data_start, file_len, path)?;
    Ok((metadata.unwrap_or_default(), entries))
}

fn read_json(source: &Source, file_len: usize) -> Result<Vec<u8>> {
    let (path, mut prefix, mut json) = (&source.path, Vec::new(), Vec::new());
    source.read_at(0, sniff::PREFIX_BYTES, &mut prefix)?;
    // A length can start like any other kind of file, so those are considered only if it is none.
    let len = (prefix.split_first_chunk())
        .filter(|(_, text)| matches!(text.trim_ascii_start(), [] | [b'{', ..]))
        .and_then(|(&len, _)| usize::try_from(u64::from_le_bytes(len)).ok())
        .filter(|len| (1..=MAX_HEADER_BYTES).contains(len))
        .ok_or_else(|| Error::NotSafetensors {
            path: path.clone(),
            cause: sniff::describe(&prefix),
        })?;
    if LENGTH_BYTES + len > file_len {
        let problem = format!("it is cut off: {}", shortfall(LENGTH_BYTES + len, file_len));
        return Err(Error::header(path, problem));
    }
    source.read_at(LENGTH_BYTES, len, &mut json)?;
    Ok(json)
}

/// The descriptor of an entry, and where its bytes start among the data.
fn parse(field: &RawValue) -> Result<(TensorDesc, usize), String> {
    let TensorInfo { dtype, shape, data_offsets: (start, end) } =
        serde_json::from_str(field.get()).map_err(|cause| format!("is malformed: {cause}"))?;
    let &(dtype, _) = (DTYPES.iter().find(|(_, theirs)| *theirs == dtype))
        .ok_or_else(|| format!("has the type {dtype}, which warpwave lacks"))?;
    let desc =
        TensorDesc::row_major(dtype, &shape).map_err(|cause| format!("is invalid: {cause}"))?;
    if !fills_whole_bytes(&desc) {
        return Err(format!("is {desc}, which does not fill whole bytes"));
    }
    let bytes = desc.allocated_bytes();
    if end.checked_sub(start) != Some(bytes) {
        return Err(format!(
            "claims to be {desc}, which takes {bytes} bytes, but has the bytes {start}..{end}"
        ));
    }
    Ok((desc, start))
}

/// Fails unless the entries cover the data exactly, so that together they are no larger than it.
fn check_coverage(
    entries: &mut [Entry],
    data_start: usize,
    file_len: usize,
    path: &Path,
) -> Result<()> {
    entries.sort_by_key(|entry| (entry.start, entry.desc.allocated_bytes()));
    let mut end = data_start;
    for entry in entries {
        if entry.start != end {
            let fault = if entry.start < end { "overlaps another" } else { "follows a gap" };
            return Err(entry.error(format!("{fault}: it should start at {}", end - data_start)));
        }
        end += entry.desc.allocated_bytes();
        if end > file_len {
            return Err(entry.error(format!("is cut off: {}", shortfall(end, file_len))));
        }
    }
    if end < file_len {
        return Err(Error::header(
            path,
            format!("it leaves out the last {} bytes", file_len - end),
        ));
    }
    Ok(())
}

fn shortfall(end: usize, file_len: usize) -> String {
    format!("it ends at byte {end}, but the file has {file_len}; download or copy the file again")
}

pub(super) fn fills_whole_bytes(desc: &TensorDesc) -> bool {
    (desc.elements() % 8 * desc.dtype().bits() as usize).is_multiple_of(8)
}

/// The header's record of a row-major entry whose bytes begin at `start`.
pub(super) fn info(name: &str, desc: &TensorDesc, start: usize) -> Result<TensorInfo> {
    let &(_, dtype) = (DTYPES.iter().find(|(ours, _)| *ours == desc.dtype()))
        .ok_or_else(|| Error::unwritable(name, format!("safetensors lacks {}", desc.dtype())))?;
    let data_offsets = (start, start + desc.allocated_bytes());
    Ok(TensorInfo { dtype, shape: desc.sizes().to_vec(), data_offsets })
}

/// The bytes that come before the data of the file `path`. The same input gives the same bytes.
pub(super) fn encode(
    metadata: &Metadata,
    infos: Vec<(String, TensorInfo)>,
    path: &Path,
) -> Result<Vec<u8>> {
    #[derive(serde::Serialize)]
    struct Header<'a> {
        #[serde(rename = "__metadata__", skip_serializing_if = "BTreeMap::is_empty")]
        metadata: &'a Metadata,
        #[serde(flatten)]
        entries: BTreeMap<&'a str, &'a TensorInfo>,
    }

    let entries = infos.iter().map(|(name, info)| (name.as_str(), info)).collect();
    let mut json = (serde_json::to_vec(&Header { metadata, entries }))
        .map_err(|cause| Error::header(path, cause))?;
    // What the library would refuse to open is not written.
    safetensors::tensor::Metadata::new(None, infos).map_err(|cause| Error::header(path, cause))?;
    json.resize(json.len().next_multiple_of(LENGTH_BYTES), b' ');
    if json.len() > MAX_HEADER_BYTES {
        let problem = format!("it would pass {MAX_HEADER_BYTES} bytes; write several files");
        return Err(Error::header(path, problem));
    }
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}
