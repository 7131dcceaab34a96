//! Every backend's prelude must give the vocabulary the same meaning.

use warpwave::kernel::{Kernel, KernelSpec, Params, Work, kernel_params};

use crate::support::*;

const THREADS: u32 = 128;

kernel_params! { struct Records<'a> { records: SliceMut<'a, u64> } }
kernel_params! { struct Words<'a> { words: SliceMut<'a> } }
kernel_params! { struct Conversion<'a> { input: Slice<'a>, output: SliceMut<'a> } }

fn launch<P: Params>(stream: &Stream, name: &str, blocks: u64, params: P) -> Result<()> {
    let spec = KernelSpec::new(name, include_str!("vocabulary.cu"), THREADS);
    // SAFETY: each test passes the slices and blocks that its kernel is written for.
    let kernel: Kernel<P> = unsafe { stream.device().kernel(&spec) }?;
    kernel.launch(stream, Work::tiles(blocks), params)
}

#[apply(every_device)]
fn threads_exchange_values(device: Device) {
    let stream = device.stream().unwrap();
    let (threads, wave) = (u64::from(THREADS), u64::from(device.target().wave_size));
    let mut records = stream.zeros(2 * THREADS as usize * 12).unwrap();
    launch(&stream, "Threads", 2, Records { records: records.as_slice_mut() }).unwrap();

    for (record, thread) in records.to_vec().unwrap().chunks(12).zip((0..threads).cycle()) {
        let (lane, first) = (thread % wave, thread - thread % wave);
        let tag = |thread: u64| thread << 40 | thread;
        let mask =
            |holds: &dyn Fn(u64) -> bool| (0..wave).filter(|&l| holds(l)).map(|l| 1 << l).sum();
        let zeros = u64::from(tag(thread).leading_zeros() * 100 + (thread as u32).leading_zeros());
        let (fused, unfused) = (2f32.powi(-11) + 2f32.powi(-24), 2f32.powi(-11));
        let wanted = [
            2,
            thread / wave * 100 + lane,
            tag(first + wave - 1 - lane),
            first + (lane + wave - 3) % wave,
            first + (lane + 1) % wave,
            mask(&|other| other % 3 == 0),
            mask(&|other| other % 5 == lane % 5),
            lane * 100 + lane.saturating_sub(1),
            u64::from(tag(thread).count_ones()) * 10_000 + zeros,
            thread ^ 1,
            threads - 1 - thread,
            u64::from(fused.to_bits()) << 32 | u64::from(unfused.to_bits()),
        ];
        assert_eq!(record, wanted, "thread {thread}");
    }
}

#[apply(every_device)]
fn half_floats_convert_like_the_half_crate(device: Device) {
    let stream = device.stream().unwrap();
    let check = |input: Data, to: DType, convert: &dyn Fn(Dyn) -> Dyn| {
        let name = format!("Convert<{}, {}>", input.dtype.cpp_name(), to.cpp_name());
        let items = input.upload(&stream);
        let mut output = Buffer::like(&items, to).unwrap();
        let params = Conversion { input: items.as_slice(), output: output.as_slice_mut() };
        launch(&stream, &name, 8, params).unwrap();
        let wanted = Data::of(to, input.items.into_iter().map(convert));
        let bits = |item: &Dyn| (!data::is_nan(*item)).then(|| item.bits());
        assert!(
            Data::read(&output).items.iter().map(bits).eq(wanted.items.iter().map(bits)),
            "{name}"
        );
    };
    let codes = |dtype| Data::of(dtype, (0..1 << 16).map(|bits| Dyn::from_bits(dtype, bits)));
    check(codes(DType::F16), DType::F32, &|x| x.get::<f16>().unwrap().to_f32().into());
    check(codes(DType::BF16), DType::F32, &|x| x.get::<bf16>().unwrap().to_f32().into());

    // Every tie of either type has its low 12 bits clear. Take them, and their neighbours.
    let near_ties =
        (0..1u64 << 20).step_by(3).flat_map(|high| [0, 1, 0xFFF].map(|low| high << 12 | low));
    let floats = Data::of(DType::F32, near_ties.map(|bits| Dyn::from_bits(DType::F32, bits)));
    check(floats.clone(), DType::F16, &|x| f16::from_f32(x.get().unwrap()).into());
    check(floats, DType::BF16, &|x| bf16::from_f32(x.get().unwrap()).into());
}

fn run_atomics(stream: &Stream, dtype: DType, order: &str, scope: &str) -> Result<()> {
    let blocks = if scope == "Block" { 1 } else { 4 };
    let word = |bits: u64| Dyn::from_bits(dtype, bits);
    let start = Data::of(dtype, [0, 100, 0, 0, u64::MAX, 0, 0, 0, 0, 0].map(word));
    let has_managed = memory_kinds(stream).contains(&MemoryKind::Managed);
    let kind = if has_managed { MemoryKind::Managed } else { MemoryKind::Device };
    let mut words = Buffer::new(stream, dtype, start.len(), kind)?;
    words.as_slice_mut().copy_from(start.upload(stream))?;
    let name = format!("Atomics<{}, Order::{order}, Scope::{scope}>", dtype.cpp_name());
    launch(stream, &name, blocks, Words { words: words.as_slice_mut() })?;

    let threads = blocks * u64::from(THREADS);
    let (sum, even_bits) = (threads * (threads - 1) / 2, 0x5555_5555_5555_5555);
    let (least, greatest) = if dtype.kind() == Kind::Signed {
        (5u64.wrapping_neg(), threads - 6)
    } else {
        (0, u64::MAX)
    };
    let mut found = Data::read(&words).items;
    found[6] = word(found[6].bits() + found.remove(7).bits());
    let wanted =
        [sum, least, greatest, even_bits, !even_bits, threads, sum, 3 * threads, THREADS.into()];
    assert_eq!(found, wanted.map(word), "{name}");
    Ok(())
}

pub(crate) fn check_atomics_in_every_order_and_scope(device: &Device) {
    let stream = device.stream().unwrap();
    let mut dtypes = [DType::U32, DType::I64, DType::I32, DType::U64].into_iter().cycle();
    for order in ["Relaxed", "Acquire", "Release", "AcqRel", "SeqCst"] {
        for scope in ["Block", "Device", "System"] {
            run_atomics(&stream, dtypes.next().unwrap(), order, scope).unwrap();
        }
    }
}

#[apply(every_device)]
fn a_release_hands_plain_data_to_an_acquire(device: Device) {
    let stream = device.stream().unwrap();
    let mut words = stream.zeros::<u64>(2 + 200).unwrap();
    let name = "Relay<Order::Acquire, Order::Release>";
    launch(&stream, name, 200, Words { words: words.as_slice_mut().erase() }).unwrap();
    assert!(words.to_vec().unwrap()[2..].iter().copied().eq((0..200).map(|n| n * (n + 1) / 2)));
}

#[rstest]
#[case(Capability::OrderedAtomics, "SeqCst", "Device", "sm_70")]
#[case(Capability::SystemAtomics, "Relaxed", "System", "sm_60")]
fn an_atomic_that_the_device_lacks_is_an_error_naming_what_it_needs(
    #[case] lacking: Capability,
    #[case] order: &str,
    #[case] scope: &str,
    #[case] needs: &str,
) {
    let stream = private(&format!("emu:without={lacking}")).stream().unwrap();
    let error = run_atomics(&stream, DType::U32, order, scope).unwrap_err();
    assert!(error.to_string().contains(needs), "{error}");
    assert!(matches!(error, Error::Unsupported { capability, .. } if capability == lacking));
    run_atomics(&stream, DType::U32, "Relaxed", "Device").unwrap();
}
