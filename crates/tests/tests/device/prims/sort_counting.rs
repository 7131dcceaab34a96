//! The sort of one short row by counting.

use crate::support::sorting::*;
use crate::support::*;

/// The longest row that is counted. In place, the shortest is a quarter of it.
fn most_counted(device: &Device) -> usize {
    (48 * device.info().multiprocessors as usize).min(5632)
}

fn check_flat(stream: &Stream, form: Form, data: &Data, descending: bool) {
    check(stream, &sort_for(descending), form, data, &data.order(descending));
}

#[apply(every_device)]
fn every_type_is_stable_in_both_directions(device: Device) {
    let (stream, len) = (device.stream().unwrap(), most_counted(&device) - 5);
    for dtype in NUMBERS {
        for (pattern, descending) in Pattern::ALL.into_iter().zip([true, false].into_iter().cycle())
        {
            let data = Data::new(dtype, len, pattern, 1);
            check_flat(&stream, Form::KeysAndIndices(DType::U32), &data, descending);
            check_flat(&stream, Form::KeysAndIndices(DType::U32), &data, !descending);
        }
    }
}

#[apply(every_device)]
fn every_form_sorts_around_the_edges(device: Device) {
    let (stream, most) = (device.stream().unwrap(), most_counted(&device));
    for len in [1, 31, 32, 33, 64, 65, most / 4 - 1, most / 4, most, most + 1] {
        for form in FORMS {
            check_flat(&stream, form, &Data::new(DType::F32, len, Pattern::Wild, 2), true);
        }
    }
}

#[apply(every_device)]
fn keys_past_a_device_length_are_left(device: Device) {
    let (stream, most) = (device.stream().unwrap(), most_counted(&device));
    let data = Data::new(DType::F32, most, Pattern::Small, 3);
    for (len, form) in
        [0, 1, most / 2 + 1].into_iter().flat_map(|len| FORMS.map(|form| (len, form)))
    {
        let within = Wanted::within(&data.order(false), std::slice::from_ref(&(0..len)));
        let wanted = Wanted { device_len: Some(len), ..within };
        check_wanted(&stream, &sort_for(false), form, &data, &wanted);
    }
}

#[test]
fn a_full_tile_is_counted_by_few_blocks() {
    let stream = shared("emu:wave32,multiprocessors=132,max_blocks=3").stream().unwrap();
    for len in [5631, 5632] {
        let data = Data::new(DType::I64, len, Pattern::Wild, 4);
        check_flat(&stream, Form::Pairs(DType::U16), &data, false);
    }
}

mod smoke {
    use super::*;

    #[apply(every_device)]
    fn count_in_a_copy(device: Device) {
        let data = Data::new(DType::F32, most_counted(&device) - 5, Pattern::Wild, 5);
        check_flat(&device.stream().unwrap(), Form::Pairs(DType::U32), &data, true);
    }
}
