//! What reductions and scans compute, whatever their kernel: a map, an operator and a start.

use gpu_core::{DType, Dyn, Result};
use runtime::kernel_params;

use crate::function::{Expression, Functor, Packed, pack};
use crate::kernels::Template;
use crate::op::{AnyOperator, Op};

/// The options that [`Reduce`](crate::Reduce) and [`Scan`](crate::Scan) share.
#[derive(Clone, Debug)]
pub(crate) struct Fold {
    op: AnyOperator,
    map: Option<Expression>,
    pub(crate) initial: Option<Dyn>,
}

/// A [`Fold`] for items of a known type.
#[derive(Clone, Debug)]
pub(crate) struct BoundFold {
    /// The C++ type `ww::Fold<..>`, as a kernel's template argument.
    pub(crate) template: Template,
    /// What that type is constructed from.
    pub(crate) param: FoldParam,
    /// The result for no items, which has the type of all results.
    pub(crate) initial: Dyn,
    pub(crate) commutes: bool,
    /// Whether it has no map and a standard operator, so that its cost is known.
    pub(crate) is_plain: bool,
}

kernel_params! {
    /// A field of a kernel's parameters.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct FoldParam {
        map: Packed,
        op: Packed,
        identity: Packed,
        initial: Packed,
    }
}

impl Fold {
    pub(crate) fn new(op: AnyOperator) -> Self {
        Self { op, map: None, initial: None }
    }

    pub(crate) fn with_map(self, map: &Expression) -> Self {
        Self { map: Some(map.clone()), ..self }
    }

    /// The type of the results, for items of type `input`.
    pub(crate) fn result(&self, input: DType) -> DType {
        self.map.as_ref().and_then(|map| map.result).unwrap_or(input)
    }

    /// Whether its result is always one of the terms, which then has an index.
    pub(crate) fn picks_an_item(&self) -> bool {
        matches!(self.op, AnyOperator::Standard(Op::Min | Op::Max)) && self.initial.is_none()
    }

    /// It fails unless all parts suit items of type `input`.
    pub(crate) fn bind(&self, input: DType) -> Result<BoundFold> {
        let op = self.op.bind(self.result(input))?;
        let initial = self.initial.unwrap_or(op.identity);
        initial.dtype().require("the initial value", op.identity.dtype())?;
        let map = match &self.map {
            Some(map) => map.map(&[input])?.0,
            None => Functor::standard("ww::Unchanged", op.functor.item),
        };
        let template = Template::new("ww::Fold").arg(map.item).arg(&map);
        Ok(BoundFold {
            template: template.arg(op.functor.item).arg(&op.functor),
            param: FoldParam {
                map: map.arguments,
                op: op.functor.arguments,
                identity: pack(op.identity),
                initial: pack(initial),
            },
            initial,
            commutes: op.commutes,
            is_plain: op.commutes && self.map.is_none(),
        })
    }
}

impl BoundFold {
    /// The size of the C++ `Total`, in which half floats are `f32`.
    pub(crate) fn total_bytes(&self) -> u32 {
        match self.initial.dtype() {
            DType::F16 | DType::BF16 => DType::F32.container_bytes(),
            dtype => dtype.container_bytes(),
        }
    }
}
