//! What turns a module into SPIR-V: the linked LLVM, or the executables of any build.

mod attempt;
mod build;
pub(crate) mod diagnosis;
mod executables;
pub(crate) mod linked;
mod stack;
mod stock;
mod tools;

use kernelsmith_model::Target;

use crate::Judged;
use crate::llvm::Case;
pub use attempt::Attempt;
pub use build::LlvmBuild;
pub use stock::{StockCommand, StockRun, shell_word};
pub use tools::Tools;

/// One build of LLVM. It runs in a worker, so it may crash, hang or abort, and the supervisor will tell why.
pub trait Compiler {
    /// The data layout of a target. An error says that the build has no such target.
    fn data_layout(&self, target: &Target) -> Result<String, String>;

    /// Runs the passes of the attempt's level and then the backend, and gives the output. It may change the module.
    fn compile(&self, case: &Case, attempt: &Attempt) -> Judged<Vec<u8>>;

    /// Runs the passes alone, and gives their result as text or bitcode. It may change the module.
    fn optimize(&self, case: &Case, attempt: &Attempt) -> Judged<Vec<u8>>;

    /// Whether one process can compile many modules, each as a new process would.
    fn is_reusable(&self) -> bool {
        true
    }

    /// How many times slower than a release build it may be without counting as hung.
    fn slowness(&self) -> u32 {
        1
    }
}
