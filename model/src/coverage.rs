//! What the numbers of the backend's blocks stand for.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// What the block numbers in [`Outcome::coverage`](crate::Outcome::coverage) stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CoverageLayout {
    /// In the order of their blocks. Overloads and lambdas share a name.
    pub functions: Vec<BackendFunction>,
}

/// One function of the backend.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BackendFunction {
    /// Its qualified name.
    pub name: String,
    /// The numbers of its blocks.
    pub blocks: Range<u32>,
}

impl CoverageLayout {
    /// How many blocks there are.
    pub fn blocks(&self) -> usize {
        self.functions.last().map_or(0, |function| function.blocks.end as usize)
    }

    /// The function that a block is in.
    pub fn function_of(&self, block: u32) -> Option<&BackendFunction> {
        self.functions.get(self.functions.partition_point(|function| function.blocks.end <= block))
    }

    /// The same for two builds only if they number their blocks alike.
    pub fn numbering(&self) -> u32 {
        crate::fingerprint(self) as u32
    }
}
