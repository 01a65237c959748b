//! What one build of LLVM takes from a front end.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Layout;

/// How programs must differ from what the generator's tables say, for one build to read them. In the default they
/// don't. Everything goes by its name in the tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    /// The data layout of each family of triples, by the triple that has no version.
    pub layouts: BTreeMap<String, Layout>,
    /// The build's name for an intrinsic or an extension, where that is another.
    pub spellings: BTreeMap<String, String>,
    /// Further intrinsics whose calls need a convergence token in a shader.
    pub convergent: BTreeSet<String>,
    /// The operations that only later builds have, and this one does.
    pub gains: BTreeSet<String>,
    /// What programs must do without.
    pub lacks: Lacks,
}

/// The parts of the grammar that a build does not take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lacks {
    /// Triples with a version, of a family that it does have.
    pub triples: BTreeSet<String>,
    /// Extensions. Whatever needs one is among the features or the rows.
    pub extensions: BTreeSet<String>,
    /// Kinds of type, families of triples, and switches.
    pub features: BTreeSet<String>,
    /// Operations.
    pub rows: BTreeSet<String>,
}
