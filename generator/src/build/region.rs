//! What the builder remembers of an if, switch, loop or function while it is open.

use super::choices::StepChoices;
use crate::ir::{BlockId, Metadata, ValueId};
use crate::ops::OpRow;
use crate::types::IrType;

/// How often one step may run in one work-item, over all the loops and calls around it. It keeps every run short.
pub(super) const MAX_REPEATS: u32 = 32;

/// A block where paths meet, and the value that each brings.
#[derive(Clone)]
pub(super) struct MergePoint {
    pub block: BlockId,
    pub incoming: Vec<(BlockId, ValueId)>,
}

pub(super) enum RegionKind {
    /// A kernel or a helper, with the block that will call it.
    Function {
        caller: BlockId,
        op: Option<&'static OpRow>,
    },
    /// An if or a switch. Until an arm takes it, the head's other edge leads to the exit.
    Choice {
        exit: MergePoint,
        start: Option<ValueId>,
        has_default: bool,
        cases: Vec<u128>,
    },
    Loop(Box<OpenLoop>),
}

pub(super) struct OpenLoop {
    pub header: BlockId,
    pub latch: MergePoint,
    pub exit: MergePoint,
    pub counter: ValueId,
    pub carried: Option<ValueId>,
    /// For a loop that tests at the bottom.
    pub trips: Option<ValueId>,
    /// The block that enters at the latch, making the loop irreducible.
    pub side_entry: Option<(BlockId, ValueId)>,
    pub hint: Option<Metadata>,
}

pub(super) struct Region {
    pub kind: RegionKind,
    /// The block that branches into the region, or a function's entry.
    pub head: BlockId,
    /// The type of the value that the region gives, or void.
    pub ty: IrType,
    /// The opening step's, which also chooses the values that leave the region.
    pub choices: StepChoices,
    /// The length of the pool outside it.
    pub scope: usize,
    pub repeats: u32,
    /// Whether work-items may have parted ways since the region began.
    pub divergent: bool,
    /// Whether work-items meet in it.
    pub synchronized: bool,
    /// Whether it has a `call` step. Such a helper is called only once, or a run's cost would be exponential.
    pub calls_again: bool,
}

impl Region {
    pub fn kernel(entry: BlockId) -> Self {
        let kind = RegionKind::Function { caller: entry, op: None };
        Self {
            kind,
            head: entry,
            ty: IrType::Void,
            choices: StepChoices::default(),
            scope: 0,
            repeats: 1,
            divergent: false,
            synchronized: false,
            calls_again: false,
        }
    }
}
