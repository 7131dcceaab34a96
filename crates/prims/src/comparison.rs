//! The order that a sort or a merge was asked for.

use gpu_core::{DType, Item, Result};

use crate::func::Comparator;
use crate::function::{Expression, Functor};

/// A direction, and perhaps a user's comparator.
#[derive(Clone, Debug, Default)]
pub(crate) struct Comparison {
    pub(crate) descending: bool,
    /// With the type that it was made for, if it was made for one.
    comparator: Option<(Expression, Option<DType>)>,
}

impl Comparison {
    pub(crate) fn set_comparator<K: Item>(&mut self, less: &Comparator<K>) {
        self.comparator = Some((less.0.clone(), K::STATIC_DTYPE));
    }

    pub(crate) fn has_comparator(&self) -> bool {
        self.comparator.is_some()
    }

    /// Whether one key of `dtype` comes strictly before another.
    pub(crate) fn less(&self, dtype: DType) -> Result<Functor> {
        let Some((expression, made_for)) = &self.comparator else {
            return Functor::order(dtype, self.descending);
        };
        dtype.require("the keys", made_for.unwrap_or(dtype))?;
        Ok(self.directed(expression.less(dtype)?))
    }

    /// An ascending order, turned round if this one is descending.
    pub(crate) fn directed(&self, mut less: Functor) -> Functor {
        if self.descending {
            less.name = format!("ww::Reversed<{}>", less.name);
            less.definitions.insert(0, "#include \"prims/order.cuh\"\n".into());
        }
        less
    }
}
