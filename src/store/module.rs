//! One of the user's modules, or a mutant of one, as a campaign keeps it.

use kernelsmith_model::Reproducer;
use serde::{Deserialize, Serialize};

/// It is whole, and so outlives the user's file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserModule {
    pub source: SourceFile,
    pub reproducer: Reproducer,
    /// So many of its extensions are the file's. Rewrites have added the rest.
    pub own_extensions: usize,
}

/// The file that a module comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Its path, from the file or folder that the user named on.
    pub file: String,
    /// Whether the module is a mutant, and not the file as it is.
    pub mutated: bool,
}
