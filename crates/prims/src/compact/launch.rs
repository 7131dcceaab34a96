//! The one kernel behind every compaction: the choice of its policies, and its launch.

use gpu_core::{DType, Error, Kind, Result};
use runtime::{FaultFlag, Slice, SliceMut, kernel_params};

use super::output::Output;
use crate::block::batches::{self, Batching, Division};
use crate::block::lookback;
use crate::function::{Expression, Functor, Packed};
use crate::kernels::{self, Template, moved_as};
use crate::pred::{Test, comparison};
use crate::tuning::compact::BatchShape;
use crate::{index, tuning};

kernel_params! {
    pub(crate) struct Criterion<'a> {
        stencil: Option<Slice<'a>>,
        bit_offset: usize,
        function: Packed,
    }
}

kernel_params! {
    struct Targets<'a> {
        first: Output<'a>,
        second: Output<'a>,
        third: Output<'a>,
        fault: FaultFlag,
    }
}

kernel_params! {
    struct CompactParams<'a> {
        input: Slice<'a>,
        values: Option<Slice<'a>>,
        map: Packed,
        criterion: Criterion<'a>,
        second_criterion: Criterion<'a>,
        targets: Targets<'a>,
        batching: Batching,
        states: SliceMut<'a, u64>,
    }
}

/// Which items are kept: a policy of `judges.cuh`.
pub(crate) struct Judge<'a> {
    pub(crate) name: Template,
    /// The type as which it reads the items, if it does.
    pub(crate) item: Option<DType>,
    pub(crate) criterion: Criterion<'a>,
}

impl<'a> Judge<'a> {
    /// Keeps what passes `test`. The items of `input` have `dtype` when they are tested.
    pub(crate) fn passing(test: &Test<'a>, input: Slice<'_>, dtype: DType) -> Result<Self> {
        let (stream, len) = (input.stream(), input.capacity());
        match *test {
            Test::Flags(flags) => {
                require_bytes("the flags", flags.dtype())?;
                flags.require("the flags", stream, len)?;
                Ok(Self::by_stencil(flags, &Functor::standard("ww::IsNonZero", DType::U8)))
            }
            Test::Bits { mask, offset } => {
                require_bytes("the bit mask", mask.dtype())?;
                stream.require_same(mask.stream(), "the bit mask")?;
                let needed = (offset / 8) as u64
                    + ((offset % 8) as u64).saturating_add(len as u64).div_ceil(8);
                let found = mask.capacity() as u64;
                if found < needed {
                    return Err(Error::wrong_length("the bit mask", found, needed));
                }
                let mut judge = Self::new(Template::new("ww::KeepSetBits"), Packed::default());
                (judge.criterion.stencil, judge.criterion.bit_offset) = (Some(mask), offset);
                Ok(judge)
            }
            Test::Stencil(stencil, ref inner) => {
                stencil.require("the stencil", stream, len)?;
                match inner.functor(stencil.dtype())? {
                    Some(functor) => Ok(Self::by_stencil(stencil, &functor)),
                    None => Self::passing(inner, input, dtype),
                }
            }
            Test::Compare { operand, accepted } => {
                Ok(Self::by_items("ww::KeepIf", &comparison(operand, accepted, dtype)?))
            }
            Test::Own(ref text) => Ok(Self::by_items("ww::KeepIf", &text.predicate(dtype)?)),
        }
    }

    /// Keeps the first item of each run.
    pub(super) fn heads(same: &Functor) -> Self {
        Self::by_items("ww::KeepHeads", same)
    }

    /// Keeps the first and the last item of each run of two or more.
    pub(super) fn ends_of_long_runs(same: &Functor) -> Self {
        Self::by_items("ww::KeepEndsOfLongRuns", same)
    }

    fn new(name: Template, function: Packed) -> Self {
        Self { name, item: None, criterion: Criterion { stencil: None, bit_offset: 0, function } }
    }

    fn absent() -> Self {
        Self::new(Template::new("ww::ByItems"), Packed::default())
    }

    fn by_items(policy: &str, functor: &Functor) -> Self {
        let name = Template::new(policy).arg(functor);
        Self { item: Some(functor.item), ..Self::new(name, functor.arguments) }
    }

    fn by_stencil(stencil: Slice<'a>, test: &Functor) -> Self {
        let name = Template::new("ww::KeepIfStencil").arg(test.item).arg(test);
        let mut judge = Self::new(name, test.arguments);
        judge.criterion.stencil = Some(stencil);
        judge
    }
}

fn require_bytes(operand: &'static str, found: DType) -> Result<()> {
    if found.bits() == 8 && matches!(found.kind(), Kind::Unsigned | Kind::Signed | Kind::Bool) {
        return Ok(());
    }
    Err(Error::wrong_type(operand, found, "u8, i8 or bool"))
}

/// What is written for the kept items: a policy of `writers.cuh`.
#[derive(Clone, Copy)]
pub(super) enum Writer<'a> {
    /// The items, in a part for each output.
    Items,
    Indices,
    /// The items, and these values at the same indices.
    Pairs(Slice<'a>),
    /// The first items of runs, and their lengths.
    Runs,
    /// The offsets of runs, and their lengths.
    LongRuns,
}

impl Writer<'_> {
    /// Fails unless `outputs` can take what is written for the items of `input`, mapped to `dtype`.
    fn check(self, input: Slice<'_>, dtype: DType, outputs: &[Output<'_>]) -> Result<()> {
        outputs.iter().try_for_each(|output| output.require_on(input.stream()))?;
        let len = input.capacity();
        // A run can be as long as the input, which is one more than its last index.
        let require_lengths = |at: usize| {
            index::require_fit("the lengths", outputs[at].dtype(), len.saturating_add(1))
        };
        match self {
            Self::Items => {
                outputs.iter().try_for_each(|to| to.dtype().require("the output", dtype))
            }
            Self::Indices => index::require_fit("the indices", outputs[0].dtype(), len),
            Self::Pairs(values) => {
                values.require("the values", input.stream(), len)?;
                outputs[0].dtype().require("the output keys", dtype)?;
                outputs[1].dtype().require("the output values", values.dtype())
            }
            Self::Runs => {
                outputs[0].dtype().require("the output keys", dtype)?;
                require_lengths(1)
            }
            Self::LongRuns => {
                require_lengths(1)?;
                outputs[0].dtype().require("the offsets", outputs[1].dtype())
            }
        }
    }

    /// Its C++ name for items of `item_bytes` held as `item`, and the size of what it stages.
    fn policy(self, item: Template, item_bytes: u32, outputs: &[Output<'_>]) -> (Template, u32) {
        const POSITION_BYTES: u32 = 2;
        let last = moved_as(outputs.last().map(Output::dtype));
        let with = |second_bytes| tuning::compact::couple_bytes(item_bytes, second_bytes);
        // A head's key is staged as words of at most 4 bytes.
        let head_bytes = (item_bytes + POSITION_BYTES)
            .next_multiple_of(1 << item_bytes.trailing_zeros().clamp(1, 2));
        match self {
            Self::Items => (
                Template::new("ww::WriteItems").arg(item).arg(outputs.len().to_string()),
                item_bytes,
            ),
            Self::Indices => (Template::new("ww::WriteIndices").arg(last), POSITION_BYTES),
            Self::Pairs(values) => (
                Template::new("ww::WritePairs").arg(item).arg(last),
                with(values.dtype().container_bytes()),
            ),
            Self::Runs => (Template::new("ww::WriteRuns").arg(item).arg(last), head_bytes),
            Self::LongRuns => (Template::new("ww::WriteLongRuns").arg(last), POSITION_BYTES),
        }
    }
}

/// A compaction, all but its outputs.
pub(super) struct Compaction<'a> {
    input: Slice<'a>,
    map: Option<Functor>,
    /// The type of the items after the map.
    pub(super) dtype: DType,
    judge: Judge<'a>,
    second_judge: Judge<'a>,
    writer: Writer<'a>,
    is_in_place: bool,
}

impl<'a> Compaction<'a> {
    pub(super) fn new(input: Slice<'a>, judge: Judge<'a>, writer: Writer<'a>) -> Self {
        let (dtype, second_judge) = (input.dtype(), Judge::absent());
        Self { input, map: None, dtype, judge, second_judge, writer, is_in_place: false }
    }

    /// Of the items that pass `test`.
    pub(super) fn passing(input: Slice<'a>, test: &Test<'a>, writer: Writer<'a>) -> Result<Self> {
        Ok(Self::new(input, Judge::passing(test, input, input.dtype())?, writer))
    }

    /// Of the results of `map` that pass `test`.
    pub(super) fn mapped(input: Slice<'a>, map: &Expression, test: &Test<'a>) -> Result<Self> {
        let (map, dtype) = map.map(&[input.dtype()])?;
        let judge = Judge::passing(test, input, dtype)?;
        Ok(Self { map: Some(map), dtype, ..Self::new(input, judge, Writer::Items) })
    }

    /// With a second part, of the other items that pass `test`. It then needs three outputs.
    pub(super) fn then(self, test: &Test<'a>) -> Result<Self> {
        Ok(Self { second_judge: Judge::passing(test, self.input, self.dtype)?, ..self })
    }

    /// Lets the first output be the input.
    pub(super) fn in_place(self) -> Self {
        Self { is_in_place: true, ..self }
    }

    /// `outputs` are as many as the writer fills.
    pub(super) fn queue(self, outputs: Vec<Output<'a>>) -> Result<()> {
        let Self { input, dtype, writer, .. } = self;
        let (stream, len) = (input.stream(), input.capacity());
        writer.check(input, dtype, &outputs)?;
        if len == 0 {
            return outputs.into_iter().try_for_each(Output::set_empty);
        }

        let (name, shape) = self.kernel(&outputs);
        // SAFETY: types and capacities are checked, and the kernel bounds its writes itself.
        let kernel =
            unsafe { kernels::load_early(stream, "compact/compact.cu", name, shape.block()) }?;
        let has_two_tallies =
            outputs.len() == 3 || matches!(writer, Writer::Runs | Writer::LongRuns);
        let tally_bytes = if has_two_tallies { 16 } else { 8 };
        let Division { batching, work, most_tiles } =
            batches::divide(stream.device().info(), shape, len);
        let mut states = lookback::states(stream, most_tiles, tally_bytes)?;

        let mut outputs = outputs.into_iter();
        let mut next = || outputs.next().unwrap_or_default();
        let params = CompactParams {
            input,
            values: if let Writer::Pairs(values) = writer { Some(values) } else { None },
            map: self.map.map(|map| map.arguments).unwrap_or_default(),
            criterion: self.judge.criterion,
            second_criterion: self.second_judge.criterion,
            targets: Targets { first: next(), second: next(), third: next(), fault: FaultFlag },
            batching,
            states: states.as_slice_mut(),
        };
        kernel.launch(stream, work, params)
    }

    fn kernel(&self, outputs: &[Output<'_>]) -> (Template, BatchShape) {
        let judges = [&self.judge, &self.second_judge];
        let read_as = judges.iter().find_map(|judge| judge.item);
        let read_as = read_as.or(self.map.as_ref().map(|_| self.dtype));
        let (item, item_bytes) = match (read_as, self.writer) {
            (Some(dtype), _) => (Template::from(dtype), dtype.container_bytes()),
            // Nothing looks at the items, so one kernel serves all types.
            (None, Writer::Indices) => (DType::U8.into(), 1),
            (None, _) => (moved_as(Some(self.dtype)).into(), self.dtype.container_bytes()),
        };
        let (writer, staged_bytes) = self.writer.policy(item.clone(), item_bytes, outputs);

        let values = if let Writer::Pairs(values) = self.writer { Some(values) } else { None };
        let source = self.map.as_ref().map(|_| self.input);
        let others = [source, values, judges[0].criterion.stencil, judges[1].criterion.stencil];
        let mut sizes = vec![item_bytes];
        sizes.extend(others.iter().flatten().map(|slice| slice.dtype().container_bytes()));
        let is_partition = matches!(self.writer, Writer::Items) && outputs.len() > 1;
        let tune = match self.writer {
            _ if is_partition => tuning::compact::partition,
            Writer::Runs => tuning::compact::run_lengths,
            _ => tuning::compact::select,
        };
        let shape = tune(self.input.stream().device().target(), &sizes, staged_bytes);
        let shape = if self.is_in_place { shape.read_once() } else { shape };

        let name = Template::new("ww::Compact");
        let name = match &self.map {
            Some(map) => name.arg(map.item).arg(map),
            None => name.arg(item.clone()).arg("ww::Unchanged"),
        };
        let name = name.arg(item).arg(judges[0].name.clone()).arg(judges[1].name.clone());
        (shape.append_to(name.arg(writer)), shape)
    }
}
