//! Operands between guards, of which one can be spoilt, and what became of a call on them.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::thread;

use warpwave::prims::func::Comparator;
use warpwave::tensor::TensorView;

use crate::support::sorting::most_few_items;
use crate::support::*;

const GUARD_BYTE: u8 = 0xA5;
const GUARD_ITEMS: usize = 16;

/// What the kernels themselves report. Any other fault is the emulator's or the driver's.
const REPORTS: [&str; 3] = ["was skipped", "too little room", "no finite range"];

/// Lengths for a part of a wave, for one block, and for many blocks and the radix sort.
pub(super) fn lens(device: &Device) -> [usize; 3] {
    [6, 700, most_few_items(device).clamp(18_000, 75_000) / 2 * 2]
}

/// Ways in which [`disorder`] is no order: always false, always true, pseudo-random, with items that
/// tie with all others as NaNs do, `<=`, and cyclic.
pub(super) const DISORDERS: Range<u32> = 0..6;

pub(super) fn disorder(kind: u32) -> Comparator<u32> {
    let text = "switch (kind) {
        case 2: return (a * 2654435761u ^ b) * 40503u >> 31;
        case 3: return a % 4 != 0 && b % 4 != 0 && a < b;
        case 4: return a % 8 <= b % 8;
        case 5: return i32(a - b) < 0;
        default: return kind == 1;
    }";
    // SAFETY: it is unsigned arithmetic on its operands.
    unsafe { Comparator::new(text) }.arg("kind", kind)
}

/// What is wrong with an operand.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw<'a> {
    Empty,
    Halved,
    Longer,
    DeviceLen(u64),
    On(&'a Stream),
}

#[derive(Debug, PartialEq)]
pub(super) enum Outcome {
    Done,
    /// The stream's next wait told of bad data.
    Reported,
    Refused(Error),
}

pub(super) struct Rig<'a> {
    pub(super) stream: &'a Stream,
    context: &'a str,
    /// The number of the operand that has it, in the order in which they are made.
    flaw: Option<(usize, Flaw<'a>)>,
    operands: Cell<usize>,
    has_report: Cell<bool>,
    /// The bytes that each operand had when it was dropped.
    pub(super) remains: RefCell<Vec<Vec<u8>>>,
}

impl<'a> Rig<'a> {
    pub(super) fn new(stream: &'a Stream, context: &'a str) -> Self {
        Self {
            stream,
            context,
            flaw: None,
            operands: Cell::new(0),
            has_report: Cell::new(false),
            remains: RefCell::default(),
        }
    }

    pub(super) fn spoiling(mut self, operand: usize, flaw: Flaw<'a>) -> Self {
        self.flaw = Some((operand, flaw));
        self
    }

    pub(super) fn operands_made(&self) -> usize {
        self.operands.get()
    }

    pub(super) fn run(&self, call: impl FnOnce(&Self) -> Result<()>) -> Outcome {
        let returned = call(self);
        self.wait();
        match (returned, self.has_report.take()) {
            (Err(error @ (Error::Fault(_) | Error::Compile { .. })), _) => {
                self.require_report(&error);
                Outcome::Reported
            }
            (Err(error), _) => Outcome::Refused(error),
            (Ok(()), true) => Outcome::Reported,
            (Ok(()), false) => Outcome::Done,
        }
    }

    pub(super) fn of<T: Element>(&self, items: &[T]) -> Operand<'_, T> {
        let number = self.operands.replace(self.operands.get() + 1);
        let flaw = self.flaw.filter(|flaw| flaw.0 == number).map(|flaw| flaw.1);
        let stream = if let Some(Flaw::On(other)) = flaw { other } else { self.stream };
        let bytes: &[u8] = bytemuck::cast_slice(items);
        let bytes = match flaw {
            Some(Flaw::Empty) => &[],
            Some(Flaw::Halved) => &bytes[..items.len() / 2 * size_of::<T>()],
            Some(Flaw::Longer) => &[bytes, bytes].concat()[..],
            _ => bytes,
        };
        // A memory checker is the better guard, as it sees reads too.
        let is_checked = DeviceConfig::from_env().unwrap().allocator.exact_sizes;
        let margin = if is_checked { 0 } else { GUARD_ITEMS };
        let guard = vec![GUARD_BYTE; margin * size_of::<T>()];
        let buffer = stream.upload_bytes(T::DTYPE, &[&guard, bytes, &guard].concat()).unwrap();
        let len = match flaw {
            Some(Flaw::DeviceLen(len)) => Some(stream.scalar(len).unwrap()),
            _ => None,
        };
        let inner = margin..buffer.capacity() - margin;
        Operand { rig: self, buffer: buffer.typed().unwrap(), inner, len }
    }

    /// Random bits.
    pub(super) fn noise<T: Element>(&self, len: usize) -> Operand<'_, T> {
        self.of(&noise(len, self.operands.get() as u64))
    }

    pub(super) fn zeros<T: Element>(&self, len: usize) -> Operand<'_, T> {
        self.of(&bytemuck::zeroed_vec(len))
    }

    fn wait(&self) {
        if let Err(error) = self.stream.synchronize() {
            self.require_report(&error);
            self.has_report.set(true);
        }
    }

    fn require_report(&self, error: &Error) {
        let is_report = REPORTS.iter().any(|words| error.to_string().contains(words));
        assert!(is_report, "{}, {:?}: {error}", self.context, self.flaw);
    }
}

/// The same for the same `seed`.
pub(super) fn noise<T: Element>(len: usize, seed: u64) -> Vec<T> {
    let mut items = bytemuck::zeroed_vec(len);
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut items));
    items
}

/// A sub-slice, whose neighbours are checked when it is dropped.
pub(super) struct Operand<'a, T: Element> {
    rig: &'a Rig<'a>,
    buffer: Buffer<T>,
    inner: Range<usize>,
    len: Option<Scalar<u64>>,
}

impl<T: Element> Operand<'_, T> {
    pub(super) fn to_vec(&self) -> Vec<T> {
        self.rig.wait();
        self.as_slice().to_vec().unwrap()
    }

    pub(super) fn view(&self, sizes: &[usize]) -> Result<TensorView<'_>> {
        TensorView::row_major(self.as_slice(), sizes)
    }
}

impl<T: Element> AsSlice<T> for Operand<'_, T> {
    fn as_slice(&self) -> Slice<'_, T> {
        let slice = self.buffer.slice(self.inner.clone()).unwrap();
        self.len.as_ref().map_or(slice, |len| slice.with_len(len).unwrap())
    }
}

impl<T: Element> AsSliceMut<T> for Operand<'_, T> {
    fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        let slice = self.buffer.slice_mut(self.inner.clone()).unwrap();
        match &self.len {
            Some(len) => slice.with_len(len).unwrap(),
            None => slice,
        }
    }
}

impl<T: Element> Drop for Operand<'_, T> {
    fn drop(&mut self) {
        if thread::panicking() {
            return;
        }
        self.rig.wait();
        let Rig { context, flaw, remains, .. } = self.rig;
        let bytes = self.buffer.to_bytes().unwrap();
        let margin = self.inner.start * size_of::<T>();
        let mut guards = bytes[..margin].iter().chain(&bytes[bytes.len() - margin..]);
        assert!(guards.all(|&byte| byte == GUARD_BYTE), "{context}, {flaw:?}");
        remains.borrow_mut().push(bytes);
    }
}
