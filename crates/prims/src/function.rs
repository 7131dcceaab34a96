//! How a function of items reaches a kernel.
//!
//! Each public function type becomes a [`Functor`] once the items' type is known:
//!
//! | Rust | gives it by | C++ call |
//! |---|---|---|
//! | [`Operator`](crate::op::Operator) | `.0.bind(dtype)`, with the identity | `Wide<T>(Wide<T>, Wide<T>)` |
//! | [`Predicate`](crate::pred::Predicate) | `.0.functor(dtype)` | `bool(T)` |
//! | [`Comparator`](crate::func::Comparator) | `.0.less(dtype)`, or [`Functor::order`] | `bool(T, T)` |
//! | [`Equality`](crate::func::Equality) | `.0.equal(dtype)`, or [`Functor::equality`] | `bool(T, T)` |
//! | [`Map`](crate::func::Map) | `.0.map(&[dtype])`, with the result's type | `U(T)` |
//! | [`BinaryMap`](crate::func::BinaryMap) | `.0.map(&[a, b])` | `U(A, B)` |
//!
//! The field `.0` has no type parameter, so it is what non-generic code takes. Then:
//!
//! ```text
//! let name = Template::new("ww::Find").arg(functor.item).arg(&functor).arg(shape.items);
//! let kernel = unsafe { kernels::load(stream, "find.cu", name, shape) }?;
//! kernel.launch(stream, work, FindParams { test: functor.arguments, fallback: pack(value), .. })
//!
//! struct Params { Packed test; Packed fallback; };   // Both are `Packed` in Rust too.
//! const Test test = params.test.template as<Test>();
//! const T fallback = params.fallback.template as<T>();
//! ```
//!
//! `function.cuh` is in every kernel's source. The standard operators need `op.cuh`.

use std::borrow::Cow;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use gpu_core::{DType, Dyn, Error, Kind, MAX_ITEM_BYTES, Result};

use crate::order::{natural_order, require_number};

/// The kernel parameter `ww::Packed`: one value of any type, or the members of a functor.
pub(crate) type Packed = [u64; 8];

const _: () = assert!(size_of::<Packed>() == MAX_ITEM_BYTES);

/// `value` as a kernel parameter.
pub(crate) fn pack(value: Dyn) -> Packed {
    pack_bytes(value.bytes())
}

fn pack_bytes(bytes: &[u8]) -> Packed {
    let mut words = Packed::default();
    for (index, &byte) in bytes.iter().enumerate() {
        words[index / 8] |= u64::from(byte) << (index % 8 * 8);
    }
    words
}

/// A function, for items of a known type.
#[derive(Clone, Debug)]
pub(crate) struct Functor {
    /// The C++ type.
    pub(crate) name: String,
    /// What the kernel's source needs for it, in order.
    pub(crate) definitions: Vec<String>,
    /// The type as which the kernel must hold the (first) operand. Where the function does not tell
    /// types of one width apart it is the unsigned one, so that they share a kernel.
    pub(crate) item: DType,
    /// Its members.
    pub(crate) arguments: Packed,
}

impl Functor {
    /// A functor of the crate's own source that has no members.
    pub(crate) fn standard(name: &str, item: DType) -> Self {
        Self { name: name.into(), definitions: Vec::new(), item, arguments: Packed::default() }
    }

    /// Whether one item comes strictly before another in the order of [`Sort`](crate::Sort).
    pub(crate) fn order(dtype: DType, descending: bool) -> Result<Self> {
        if [DType::Bool, DType::U128, DType::I128].contains(&dtype) {
            return Expression::new(if descending { "b < a" } else { "a < b" }).less(dtype);
        }
        let definitions = vec!["#include \"prims/order.cuh\"\n".into()];
        Ok(Self { definitions, ..Self::standard(&natural_order(dtype, descending)?, dtype) })
    }

    /// `==` for numbers, so a NaN equals nothing and the zeros are equal. Users' types are equal if
    /// their bytes are.
    pub(crate) fn equality(dtype: DType) -> Result<Self> {
        match dtype.kind() {
            Kind::Bool => Expression::new("a == b").equal(dtype),
            Kind::Custom => Ok(Self::standard("ww::SameBytes", dtype)),
            Kind::Float => Ok(Self::standard("ww::Equal", dtype)),
            _ => require_number("the keys", dtype)
                .map(|()| Self::standard("ww::Equal", dtype.unsigned().unwrap_or(dtype))),
        }
    }
}

/// A function's C++ text and its run-time arguments.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    text: Cow<'static, str>,
    arguments: Vec<Argument>,
    /// The type of a map's result, unless it is that of its first operand.
    pub(crate) result: Option<DType>,
}

#[derive(Clone, Debug)]
struct Argument {
    name: String,
    /// The type of its first value, which later ones must have too.
    dtype: DType,
    value: Dyn,
}

/// What an expression is compiled as.
struct Signature<'a> {
    /// The name of its "file" in the compiler's messages.
    role: &'a str,
    operands: &'a [DType],
    result: DType,
    /// Whether half floats come and go as `f32`.
    is_wide: bool,
}

impl Expression {
    pub(crate) fn new(text: impl Into<Cow<'static, str>>) -> Self {
        Self { text: text.into(), arguments: Vec::new(), result: None }
    }

    /// Adds the argument `name`, or changes it.
    pub(crate) fn set(&mut self, name: &str, value: Dyn) {
        match self.arguments.iter_mut().find(|known| known.name == name) {
            Some(known) => known.value = value,
            None => {
                self.arguments.push(Argument { name: name.into(), dtype: value.dtype(), value })
            }
        }
    }

    pub(crate) fn operator(&self, dtype: DType) -> Result<Functor> {
        let operands = &[dtype; 2];
        self.bind(&Signature { role: "operator", operands, result: dtype, is_wide: true })
    }

    pub(crate) fn predicate(&self, dtype: DType) -> Result<Functor> {
        self.test("predicate", &[dtype])
    }

    pub(crate) fn less(&self, dtype: DType) -> Result<Functor> {
        self.test("comparator", &[dtype; 2])
    }

    pub(crate) fn equal(&self, dtype: DType) -> Result<Functor> {
        self.test("equality", &[dtype; 2])
    }

    /// The map of one or two `operands`, and the type of its result.
    pub(crate) fn map(&self, operands: &[DType]) -> Result<(Functor, DType)> {
        let result = self.result.unwrap_or(operands[0]);
        Ok((self.bind(&Signature { role: "map", operands, result, is_wide: false })?, result))
    }

    fn test(&self, role: &str, operands: &[DType]) -> Result<Functor> {
        self.bind(&Signature { role, operands, result: DType::Bool, is_wide: false })
    }

    fn is_body(&self) -> bool {
        self.text.contains(';')
    }

    fn bind(&self, signature: &Signature<'_>) -> Result<Functor> {
        // Not every compiler notices.
        if self.is_body() && !self.text.contains("return") {
            return Err(Error::Invalid(format!(
                "the {} has a semicolon but no `return`; add one, or write a bare expression",
                signature.role
            )));
        }
        for Argument { dtype, value, .. } in &self.arguments {
            value.dtype().require("an argument's new value", *dtype)?;
        }
        // By falling alignment the members need no padding between them.
        let mut arguments: Vec<_> = self.arguments.iter().collect();
        arguments.sort_by_key(|argument| std::cmp::Reverse(argument.dtype.access_bytes()));
        let bytes: Vec<u8> =
            arguments.iter().flat_map(|argument| argument.value.bytes()).copied().collect();
        if bytes.len() > size_of::<Packed>() {
            return Err(Error::Invalid(format!(
                "the {}'s arguments have {} bytes, but at most {} fit",
                signature.role,
                bytes.len(),
                size_of::<Packed>()
            )));
        }
        let members: Vec<_> =
            arguments.iter().map(|argument| (argument.name.as_str(), argument.dtype)).collect();
        members.iter().try_for_each(|(name, _)| require_name(name, signature))?;

        let mut definitions = Vec::new();
        let member_types = members.iter().map(|&(_, dtype)| dtype);
        for dtype in
            member_types.chain(signature.operands.iter().copied()).chain([signature.result])
        {
            if dtype.kind() == Kind::SmallFloat {
                let expected = "a number, bool or struct; pass small floats as u8";
                return Err(Error::wrong_type("an expression's value", dtype, expected));
            }
            definitions.extend(dtype.cpp_definition());
        }

        let body = self.struct_body(signature, &members);
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        let name = format!("Function{:016x}", hasher.finish());
        definitions.push(format!("namespace ww::user {{\nstruct {name} {{\n{body}}};\n}}\n"));
        let (name, item) = (format!("ww::user::{name}"), signature.operands[0]);
        Ok(Functor { name, definitions, item, arguments: pack_bytes(&bytes) })
    }

    /// The members, a function that holds the text, and the call operator, which converts between
    /// the types that kernels hold and those that the text sees.
    fn struct_body(&self, signature: &Signature<'_>, members: &[(&str, DType)]) -> String {
        let Signature { role, result, is_wide, .. } = *signature;
        let held = |dtype: DType| match dtype {
            DType::F16 | DType::BF16 if is_wide => "f32",
            _ => dtype.cpp_name(),
        };
        let operands: Vec<_> = signature
            .operand_names()
            .iter()
            .copied()
            .zip(signature.operands.iter().copied())
            .collect();

        let mut body = String::new();
        for (name, dtype) in members {
            let _infallible = writeln!(body, "{} {name};", dtype.cpp_name());
        }
        let all = || operands.iter().chain(members);
        let seen = join(all().map(|&(name, dtype)| format!("const {} {name}", seen_as(dtype))));
        let passed = join(all().map(|(name, _)| format!("widen({name})")));
        let taken = join(operands.iter().map(|&(name, dtype)| format!("{} {name}", held(dtype))));
        let text = &self.text;
        let (before, after) = if self.is_body() { ("", "") } else { ("return", ";") };
        let (seen_result, held_result) = (seen_as(result), held(result));
        let returned = if result == DType::Bool { "bool" } else { held_result };
        let _infallible = write!(
            body,
            "static WW_DEVICE {seen_result} ww_apply({seen}) {{ {before}\n\
             #line 1 \"your {role}\"\n{text}\n{after} }}\n\
             WW_DEVICE {returned} operator()({taken}) const {{\n\
             return narrow<{held_result}>(ww_apply({passed}));\n}}\n"
        );
        body
    }
}

impl Signature<'_> {
    fn operand_names(&self) -> &'static [&'static str] {
        if self.operands.len() == 1 { &["x"] } else { &["a", "b"] }
    }
}

/// The C++ type that a value has in an expression.
fn seen_as(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::F16 | DType::BF16 => "f32",
        _ => dtype.cpp_name(),
    }
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

/// Names come from safe code and become source, so they must be nothing but names.
fn require_name(name: &str, signature: &Signature<'_>) -> Result<()> {
    let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_name && !signature.operand_names().contains(&name) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "the {} cannot have an argument {name:?}; use a C++ name other than {}",
        signature.role,
        signature.operand_names().join(" and ")
    )))
}
