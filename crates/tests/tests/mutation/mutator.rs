//! Changes bytes, with a bent for what leaves JSON well-formed. It works on the text, and so also
//! reaches JSON that is quoted inside other JSON.

use std::ops::Range;

use fastrand::Rng;

const ODD_NUMBERS: [&str; 7] = ["-1", "-0", "1.5", "1e400", "18446744073709551616", "null", "[]"];

/// Beside those of the samples.
const WORDS: [&str; 12] = [
    "true", "false", "null", "bool", "u8", "f64", "e8m0", "float6", "BOOL", "F4", "F8_E8M0", "C64",
];

pub(crate) struct Mutator {
    words: Vec<Vec<u8>>,
}

impl Mutator {
    pub(crate) fn new(samples: &[Vec<u8>]) -> Self {
        let mut words: Vec<_> = WORDS.iter().map(|word| word.as_bytes().to_vec()).collect();
        for sample in samples {
            words.extend(tokens(sample, false).into_iter().map(|word| sample[word].to_vec()));
        }
        words.sort();
        words.dedup();
        Self { words }
    }

    pub(crate) fn mutate(&self, sample: &[u8], random: &mut Rng) -> Vec<u8> {
        let mut text = sample.to_vec();
        for _ in 0..=random.usize(..6).saturating_sub(2) {
            if !text.is_empty() {
                self.change(&mut text, random);
            }
        }
        text
    }

    fn change(&self, text: &mut Vec<u8>, random: &mut Rng) {
        let kind = random.u8(..16);
        let all = tokens(text, kind < 8);
        let at = random.usize(..text.len());
        let token = random.choice(&all).cloned().unwrap_or(at..at);
        let span = at..text.len().min(at + random.usize(..40));
        let (place, new) = match kind {
            0..3 => (token, number(random)),
            // Sizes that must agree can change only together.
            3..7 => return replace_alike(text, &all, token, &number(random)),
            7 => {
                let more = [&text[token.clone()], b","].concat();
                (token.start..token.start, more.repeat(1 << random.usize(..11)))
            }
            8 => (token, random.choice(&self.words).unwrap().clone()),
            9 => return replace_alike(text, &all, token, random.choice(&self.words).unwrap()),
            10 => (field_at(text, at), Vec::new()),
            11 => (field_at(text, at), text[field_at(text, random.usize(..text.len()))].repeat(2)),
            12 => (at..at + 1, vec![text[at] ^ (1 << random.u8(..8))]),
            13 => (span, (0..random.usize(..9)).map(|_| random.u8(..)).collect()),
            14 => (at..at, [&b"["[..], b"{\"a\":"][random.usize(..2)].repeat(3000)),
            _ => (at..text.len(), Vec::new()),
        };
        text.splice(place, new);
    }
}

/// Small, near a power of two, or no count at all.
fn number(random: &mut Rng) -> Vec<u8> {
    let exponent = if random.bool() { random.u32(..=64) } else { random.u32(58..=64) };
    let text = match random.u8(..8) {
        0..3 => random.u8(..5).to_string(),
        3..7 => ((1u128 << exponent) - random.u128(..2)).to_string(),
        _ => random.choice(ODD_NUMBERS).unwrap().to_owned(),
    };
    text.into_bytes()
}

/// Where the numbers are, or else the words.
fn tokens(text: &[u8], wants_numbers: bool) -> Vec<Range<usize>> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (mut found, mut start) = (Vec::new(), 0);
    for run in text.chunk_by(|a, b| is_part(a) && is_part(b)) {
        if is_part(&run[0]) && run[0].is_ascii_digit() == wants_numbers {
            found.push(start..start + run.len());
        }
        start += run.len();
    }
    found
}

fn replace_alike(text: &mut Vec<u8>, tokens: &[Range<usize>], model: Range<usize>, new: &[u8]) {
    let old = text[model].to_vec();
    for token in tokens.iter().rev() {
        if text[token.clone()] == old {
            text.splice(token.clone(), new.iter().copied());
        }
    }
}

/// From the comma before `at` up to the next.
fn field_at(text: &[u8], at: usize) -> Range<usize> {
    let is_comma = |byte: &u8| *byte == b',';
    let len = text[at + 1..].iter().position(is_comma).unwrap_or(0);
    text[..=at].iter().rposition(is_comma).unwrap_or(at)..at + 1 + len
}
