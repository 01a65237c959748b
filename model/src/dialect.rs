//! What one build of LLVM takes.

use serde::{Deserialize, Serialize};

/// What one build of LLVM takes. The default is what the generator's tables say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {}
