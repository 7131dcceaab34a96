//! The kernels' parameters, as `walk.cuh` declares them.

use gpu_core::{ParamField, ParamLayout, Result};
use runtime::{Packer, Param, Params, Slice, SliceMut};

use crate::{ScaleRule, TensorDesc};

/// Coalesced sizes are 2 or more and their product fits 64 bits, so no tensor has more dimensions.
const MAX_RANK: usize = 64;
const WALK_WORDS: usize = 5 + 2 * MAX_RANK;

/// The positions that a kernel goes through: a tensor's elements in row-major order, with padding
/// after each row.
#[derive(Debug)]
pub(super) struct Walk {
    coalesced: TensorDesc,
    columns: usize,
    padded_columns: usize,
    len: usize,
}

impl Walk {
    /// All elements as one row.
    pub(super) fn flat(desc: &TensorDesc) -> Result<Self> {
        let len = desc.elements();
        Ok(Self { coalesced: desc.coalesce()?, columns: len, padded_columns: len, len })
    }

    /// The elements with the rows of `padded`, which differs from `desc` in its last size alone.
    pub(super) fn padded(desc: &TensorDesc, padded: &TensorDesc) -> Result<Self> {
        let columns = |desc: &TensorDesc| desc.sizes().last().copied().unwrap_or(1);
        Ok(Self {
            coalesced: desc.coalesce()?,
            columns: columns(desc),
            padded_columns: columns(padded),
            len: padded.elements(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    fn words(&self) -> [u64; WALK_WORDS] {
        let desc = &self.coalesced;
        let head = [self.len, self.columns, self.padded_columns, desc.offset(), desc.rank().max(1)];
        let dims = desc.sizes().iter().zip(desc.strides()).rev();
        let known = head.into_iter().chain(dims.flat_map(|(&size, &stride)| [size, stride]));
        // Filling up with ones gives a single element the dimension that it lacks.
        let mut words = [1; WALK_WORDS];
        words.iter_mut().zip(known).for_each(|(word, value)| *word = value as u64);
        words
    }
}

/// One operand of a kernel, which reads it, writes it or does without.
#[derive(Debug, Default)]
pub(super) enum Operand<'a> {
    #[default]
    Absent,
    Read(Slice<'a>),
    Written(SliceMut<'a>),
}

/// The parameters of every kernel here. `kernel_params!` cannot declare them, as it has no arrays.
#[derive(Debug)]
pub(super) struct Operands<'a> {
    pub(super) values: Operand<'a>,
    pub(super) codes: Operand<'a>,
    pub(super) scales: Operand<'a>,
    pub(super) global_scale: Operand<'a>,
    pub(super) finite_amax: Operand<'a>,
    pub(super) rule: ScaleRule,
    pub(super) walk: &'a Walk,
}

impl<'a> Operands<'a> {
    /// The parameters with every operand absent.
    pub(super) fn over(walk: &'a Walk) -> Self {
        let [values, codes, scales, global_scale, finite_amax] = Default::default();
        Self { values, codes, scales, global_scale, finite_amax, rule: ScaleRule::Floor, walk }
    }
}

const fn field<T: Param>(name: &'static str, count: usize) -> ParamField {
    ParamField { name, size: count * T::SIZE, align: T::ALIGN }
}

impl Params for Operands<'_> {
    const LAYOUT: ParamLayout = ParamLayout(&[
        field::<Slice>("values", 1),
        field::<Slice>("codes", 1),
        field::<Slice>("scales", 1),
        field::<Slice>("global_scale", 1),
        field::<Slice>("finite_amax", 1),
        field::<u32>("rule", 1),
        field::<usize>("walk", WALK_WORDS),
    ]);

    fn pack(&self, packer: &mut Packer<'_>) -> Result<()> {
        let Self { values, codes, scales, global_scale, finite_amax, rule, walk } = self;
        let operands = [values, codes, scales, global_scale, finite_amax];
        for (operand, ParamField { name, .. }) in operands.into_iter().zip(Self::LAYOUT.0) {
            match operand {
                Operand::Absent => packer.push(name, &None::<Slice>),
                Operand::Read(slice) => packer.push(name, slice),
                Operand::Written(slice) => packer.push(name, slice),
            }?;
        }
        packer.push("rule", &(*rule as u32))?;
        packer.push("walk", &walk.words())
    }
}
