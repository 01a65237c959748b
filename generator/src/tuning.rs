//! The odds and sizes with which seeds and mutants are drawn, each with its reason.
//!
//! None of them affects what a stored input means. Changing one that seeds use changes what seeds mean, so raise
//! [`crate::VERSION`] with it. The odds of each type and option are in `tables/options.txt`.

use std::ops::{Range, RangeInclusive};

use rand::Rng;

/// Odds as a fraction.
pub(crate) struct Chance {
    times: u32,
    out_of: u32,
}

impl Chance {
    pub fn draw(&self, rng: &mut impl Rng) -> bool {
        rng.random_ratio(self.times, self.out_of)
    }
}

// Which features a seed turns on.

/// A `core` section is what real kernels are made of, but is off in over half of the seeds so that its bugs hide
/// little.
pub(crate) const CORE_SECTION_ODDS: f64 = 0.45;

/// An `often` section would otherwise be met too seldom, as one that only shaders can use would.
pub(crate) const OFTEN_SECTION_ODDS: f64 = 0.2;

/// There are dozens of unmarked sections, so at these odds a program has only a few of them.
pub(crate) const USUAL_SECTION_ODDS: f64 = 0.06;

/// A `rare` section is a corner of the language, which should take little of a campaign's time.
pub(crate) const RARE_SECTION_ODDS: f64 = 0.012;

/// Each seed multiplies the odds of all features by one of these, so that there are both plain and crowded programs.
pub(crate) const FEATURE_ODDS_SCALES: [f64; 5] = [0.5, 0.5, 1.0, 1.0, 1.5];

/// No feature is certain, because the bugs of a feature that is always on would hide all others.
pub(crate) const MAX_FEATURE_ODDS: f64 = 0.9;

/// Some seeds are level: they ignore which features are common. The others cover the core within seconds, but would
/// meet a row of a large, rare section twice in ten minutes, and hardly ever with a rare type or option.
pub(crate) const LEVEL_SEED: Chance = Chance { times: 2, out_of: 5 };

/// In a level seed a section has these odds for each of its rows, so that the rows of a large one get their turn.
pub(crate) const LEVEL_ODDS_PER_ROW: f64 = 0.0012;

/// A small section has these, which give a shader about four sections and a kernel about ten.
pub(crate) const MIN_LEVEL_SECTION_ODDS: f64 = 0.09;

/// No type or switch of a level seed has worse odds, so that each meets each row now and then.
pub(crate) const MIN_LEVEL_OPTION_ODDS: f64 = 0.15;

// Which operations it draws.

/// A seed uses only a few rows of each section, so that each occurs several times and one bad row spoils few seeds.
pub(crate) const ROWS_PER_SECTION: RangeInclusive<usize> = 1..=4;

/// Sections get unequal weights, so that some programs lean heavily on one.
pub(crate) const SECTION_WEIGHT: Range<f64> = 1.0..4.0;

/// A section that the user enabled weighs this many times more, so that it shows in a short program.
pub(crate) const REQUESTED_SECTION_WEIGHT: f64 = 4.0;

/// Only some of an operation's rows and types may be left to a build, and the user has asked for it in every program.
pub(crate) const ATTEMPTS_PER_WANTED_OPERATION: usize = 32;

/// Some draws make no step, and with enough features disabled none does, so the draws for each step are bounded.
pub(crate) const DRAWS_PER_STEP: usize = 4;

/// A row such as `zext` refuses some pairs of types, so a step gets several attempts before it is given up.
pub(crate) const ATTEMPTS_PER_STEP: usize = 4;

// How it nests regions.

/// Regions nest no deeper than this, since a program of the default size has no steps left to fill more.
pub(crate) const MAX_REGION_DEPTH: usize = 5;

/// A region needs a step to open it, one inside it and one to end it.
pub(crate) const MIN_REGION_STEPS: usize = 3;

/// An arm has at most this many steps, plus a share of those that are left, so that one arm does not take them all.
pub(crate) const MAX_ARM_STEPS: usize = 8;

/// That share is one in this many, which lets the arms of a large program grow with it.
pub(crate) const ARM_SHARE_DIVISOR: usize = 8;

/// An if has an else half of the time, since the two shapes give different phis.
pub(crate) const IF_ARMS: RangeInclusive<usize> = 1..=2;

/// A switch needs two arms to fall through, and more than four would only repeat the same shapes.
pub(crate) const SWITCH_ARMS: RangeInclusive<usize> = 2..=4;

/// Most ifs and while loops follow a comparison, so that a condition is at hand that depends on earlier results.
pub(crate) const COMPARISON_BEFORE_REGION_ODDS: f64 = 0.7;

/// Most draws of `kernel` are dropped, because each cuts the later steps off from all earlier values.
pub(crate) const NEXT_KERNEL: Chance = Chance { times: 1, out_of: 3 };

// Which operands it asks for.

/// A new argument is rare, because it ties the step to no other.
pub(crate) const ARGUMENT_WEIGHT: i32 = 2;

/// A load from the input buffer is rare for the same reason.
pub(crate) const LOAD_WEIGHT: i32 = 3;

/// A constant is seldom the first operand, since LLVM's builder folds an instruction on constants alone.
pub(crate) const FIRST_CONSTANT_WEIGHT: i32 = 1;

/// A later operand is often a constant, since many of a compiler's patterns match only those.
pub(crate) const LATER_CONSTANT_WEIGHT: i32 = 9;

/// The latest value is the likeliest operand, because chains of instructions are what a compiler combines.
pub(crate) const LATEST_WEIGHT: i32 = 14;

/// Any earlier value is common too, so that values have several uses and live across regions.
pub(crate) const EARLIER_WEIGHT: i32 = 9;

// Which types it draws.

/// A seed starts with few types, because steps feed each other only when their types are equal.
pub(crate) const STARTING_TYPES: RangeInclusive<i32> = 2..=4;

/// For the same reason, a step tries this many of the program's types before it draws a new one.
pub(crate) const TYPE_REUSE_ATTEMPTS: usize = 3;

/// A reused type is mostly a recent one, whose values are likely to be still in scope.
pub(crate) const RECENT_TYPE_ODDS: f64 = 0.7;

/// The recent types are the last so many, which is about the length of an arm.
pub(crate) const RECENT_TYPES: usize = 8;

/// Where aggregates are on, fewer than half of the types are one, since most operations take none.
pub(crate) const AGGREGATE_TYPE: Chance = Chance { times: 2, out_of: 5 };

/// Scalars get this share before the lanes are drawn, or the many lengths of vector would crowd them out.
pub(crate) const SCALAR_TYPE: Chance = Chance { times: 2, out_of: 5 };

/// Where empty structs are on, most structs still have fields, or there would be no data to compare.
pub(crate) const EMPTY_STRUCT: Chance = Chance { times: 1, out_of: 4 };

/// The input format has no encoding for a struct of more than four fields.
pub(crate) const STRUCT_FIELDS: RangeInclusive<usize> = 1..=4;

/// A pointee is shallow, because each new pointer comes with an object whose every member is initialised.
pub(crate) const POINTEE_DEPTH: u32 = 1;

/// Odd widths are below a byte, next to a legal width or between two, which are the cases of widening to a legal one.
pub(crate) const ODD_WIDTHS: [u8; 14] = [2, 3, 4, 5, 7, 9, 12, 17, 24, 31, 33, 40, 48, 63];

/// Wide integers are just over 64 bits, three words or, twice as often since front ends emit it, 128 bits.
pub(crate) const WIDE_WIDTHS: [u8; 4] = [65, 96, 128, 128];

// Mutants.

/// Some mutants are new seeds, since only seeds nest regions with care and change between kernel and shader.
pub(crate) const NEW_SEED_ODDS: f64 = 0.12;

/// A mutant's new types use more features than a seed's, because its job is to reach what seeds did not.
pub(crate) const MUTANT_FEATURE_SCALE: f64 = 2.0;

/// Even the rarest kind of type is open to some mutants.
pub(crate) const MIN_MUTANT_FEATURE_ODDS: f64 = 0.1;

/// Even the commonest kind of type is closed to some mutants.
pub(crate) const MAX_MUTANT_FEATURE_ODDS: f64 = 0.8;

/// A new target has each option at the same low odds, so that the rare switches get their turn.
pub(crate) const RETARGET_FEATURE_ODDS: f64 = 0.15;

/// An edit of single steps changes about half of them, and the other half keeps what made the parent rare.
pub(crate) const STEP_EDIT_ODDS: f64 = 0.5;

// The odds of each edit of a mutant. Those that reach new blocks of the compiler most often have the best.

/// Another target keeps every step, and so changes little.
pub(crate) const RETARGET_ODDS: f64 = 0.3;

/// Another input's steps are rare too, but have been compiled before.
pub(crate) const SPLICE_ODDS: f64 = 0.3;

/// A new seed's steps are mostly common ones.
pub(crate) const GROW_ODDS: f64 = 0.25;

/// Rows from all over the tables bring in what seeds seldom draw.
pub(crate) const SCATTER_ODDS: f64 = 0.6;

/// Other rows of the same feature meet the types that made the parent rare.
pub(crate) const SWAP_OPERATIONS_ODDS: f64 = 0.6;

/// Other types throughout meet the operations that made the parent rare, which still feed each other.
pub(crate) const SWAP_TYPES_ODDS: f64 = 0.5;

/// Other types step by step make many new pairs of operation and type at once.
pub(crate) const REDRAW_TYPES_ODDS: f64 = 0.5;

/// Other operands keep both the operations and the types.
pub(crate) const REDRAW_DETAILS_ODDS: f64 = 0.4;

/// Random bytes reach corners of the format, but mostly undo structure.
pub(crate) const NOISE_ODDS: f64 = 0.2;
