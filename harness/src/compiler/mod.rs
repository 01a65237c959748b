//! What turns a module into SPIR-V: the linked LLVM, another build's libraries, or any build's executables.

mod attempt;
mod build;
pub(crate) mod diagnosis;
mod executables;
mod in_process;
mod layout;
mod libraries;
mod stack;
mod stock;
mod tools;
mod trouble;
mod unit;
mod vocabulary;

use crate::Judged;
pub use attempt::Attempt;
pub use build::LlvmBuild;
pub(crate) use build::OpenBuild;
pub use in_process::linked_layout;
pub(crate) use in_process::{Shim, new_context};
pub(crate) use layout::measure_layout;
pub use libraries::cache_folder;
pub use stock::{StockCommand, StockRun, shell_word};
pub use tools::Tools;
pub(crate) use trouble::machine_trouble;
pub use unit::Unit;
pub use vocabulary::Vocabulary;

/// One build of LLVM. It runs in a worker, so it may crash, hang or abort, and the supervisor will tell why.
pub trait Compiler {
    /// Parses and verifies the unit, and gives it as this LLVM prints it, with the target's data layout. It fails with
    /// bad input if this LLVM can't do that, or lacks one of the unit's flags or intrinsics.
    fn read(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>>;

    /// Runs the passes of the attempt's level and then the backend, and gives the output.
    fn compile(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>>;

    /// Runs the passes alone, and gives their result as text.
    fn optimize(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>>;

    /// Turns bitcode that the linked LLVM can't read into text.
    fn disassemble(&self, bitcode: &[u8], attempt: &Attempt) -> Judged<Vec<u8>>;

    /// Whether `compile` goes ahead with a unit that `read` would refuse. A failure then counts only once it is read.
    fn compiles_unread(&self) -> bool {
        false
    }

    /// How many times slower than a release build it may be without counting as hung.
    fn slowness(&self) -> u32 {
        1
    }
}
