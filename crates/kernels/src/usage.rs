//! What a compiled kernel needs of its device, read from its ELF image.

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSection};
use serde::Deserialize;

/// What one thread needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Its 32-bit registers; on AMD, the vector ones.
    pub(crate) registers: u32,
    /// Its stack in device memory: spilled registers, and arrays that could not stay in registers.
    pub(crate) spilled_bytes: u32,
}

impl Usage {
    /// Reads a cubin's section `.nv.info`.
    pub(crate) fn of_cubin(image: &[u8]) -> Result<Self> {
        const REGISTER_COUNT: u8 = 0x2F;
        const MIN_STACK_SIZE: u8 = 0x12;
        let file = ElfFile64::<Endianness>::parse(image)?;
        let info = file.section_by_name(".nv.info").context("it has no .nv.info")?.data()?;
        Ok(Self {
            registers: nv_attribute(info, REGISTER_COUNT).context("it has no register count")?,
            spilled_bytes: nv_attribute(info, MIN_STACK_SIZE).context("it has no stack size")?,
        })
    }

    /// Reads the metadata note of an AMD code object.
    pub(crate) fn of_code_object(image: &[u8]) -> Result<Self> {
        const NT_AMDGPU_METADATA: u32 = 32;
        #[derive(Deserialize)]
        struct Metadata {
            #[serde(rename = "amdhsa.kernels")]
            kernels: Vec<Kernel>,
        }
        #[derive(Deserialize)]
        struct Kernel {
            #[serde(rename = ".vgpr_count")]
            registers: u32,
            #[serde(rename = ".private_segment_fixed_size")]
            spilled_bytes: u32,
        }

        let file = ElfFile64::<Endianness>::parse(image)?;
        let section = file.section_by_name(".note").context("it has no .note")?;
        let notes = section.elf_section_header().notes(file.endian(), image)?;
        let note = notes
            .into_iter()
            .flatten()
            .flatten()
            .find(|note| note.n_type(file.endian()) == NT_AMDGPU_METADATA)
            .context("it has no metadata")?;
        let Metadata { kernels } = rmp_serde::from_slice(note.desc())?;
        ensure!(kernels.len() == 1, "it has {} kernels", kernels.len());
        Ok(Self { registers: kernels[0].registers, spilled_bytes: kernels[0].spilled_bytes })
    }
}

/// The largest value of an attribute among a cubin's functions.
///
/// A record is a format, an attribute and 16 bits. In the sized format these count the bytes that
/// follow, which for our attributes are a function's symbol and the value.
fn nv_attribute(mut info: &[u8], wanted: u8) -> Option<u32> {
    const SIZED: u8 = 4;
    let mut largest = None;
    while let Some((&[format, attribute, low, high], rest)) = info.split_first_chunk() {
        let len = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        let (payload, rest) = rest.split_at_checked(len.into())?;
        if attribute == wanted {
            largest = largest.max(Some(u32::from_le_bytes(*payload.last_chunk()?)));
        }
        info = rest;
    }
    largest
}
