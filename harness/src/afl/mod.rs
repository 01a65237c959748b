//! Two ways to work with AFL++: as a whole target, and with afl-fuzz as a campaign's scheduler.

mod forkserver;
mod relay;
mod target;

pub(crate) use relay::relay;
pub use relay::{MUTATOR_LIBRARY, Question, Relay};
pub use target::Afl;
