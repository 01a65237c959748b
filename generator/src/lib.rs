//! Turns a seed, or any bytes, into a valid LLVM module for the SPIR-V backend.
//!
//! Every program terminates and has no undefined behaviour or data race, whatever its buffers hold.
//!
//! ```
//! use kernelsmith_generator::{Input, Program, Config};
//!
//! let input = Input::from_seed(7, &Config::default());
//! let context = inkwell::context::Context::create();
//! let module = Program::new(&input).lower(&context);
//! assert!(module.verify().is_ok());
//! ```
//!
//! Randomness lives only in [`Input::from_seed`] and [`Input::mutant`]. From an [`Input`] on, everything is a
//! pure function.
//!
//! Each module uses only those before it in this order: `record`, `tuning`, `table`, `keywords`, `feature`, `types`,
//! `target`, `ops`, `spellings`, `options`, `input`, `example`, `ir`, `build`, `lower`, `program`.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod build;
mod example;
mod feature;
mod input;
mod ir;
mod keywords;
mod lower;
mod ops;
mod options;
mod program;
mod record;
mod spellings;
mod table;
mod target;
mod tuning;
mod types;

pub use example::GrammarPart;
pub use feature::{Feature, SpirvExtension};
pub use input::{Config, Input, Kind, Operation, Step, Wanted};
pub use ops::OpId;
pub use options::{Options, Triple};
pub use program::Program;
pub use spellings::other_spellings;
pub use table::table_texts;
pub use types::{Element, Form, TypeClass};

/// A seed gives the same program for as long as this number stays the same, less what the build's dialect lacks.
pub const VERSION: u32 = 2;

/// The average number of steps in a program, unless [`Config::size`] says otherwise.
pub const DEFAULT_SIZE: usize = 24;

/// The largest [`Config::size`].
pub const MAX_SIZE: usize = 2000;

/// The longest input that callers should accept. Every seed's input is shorter.
pub const MAX_INPUT_BYTES: usize = 256 * 1024;

// The linked LLVM builds and verifies every module, so a few calls must have the form that it has. What the build
// under test takes is a matter for its `Dialect`.
const LLVM_21: bool = cfg!(feature = "llvm21");
const LLVM_23: bool = cfg!(feature = "llvm23");

/// Loads the tables now and not at their first use, so that processes which are forked later need not.
pub fn load_tables() {
    OpId::all().next().map(OpId::feature);
}

/// A name that matches nothing.
#[derive(Debug, thiserror::Error)]
#[error("unknown {kind} {name:?}; expected {expected}")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    expected: &'static str,
}

/// Makes a type with `Display` and `FromStr` serialize as its name, which outlives its position in a table.
macro_rules! serde_by_name {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_by_name;
