//! Inputs for use with anyone's module: a few operations on numbers that can stand in any function, or only options.

use std::collections::BTreeSet;

use kernelsmith_model::Dialect;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::operand::LATEST;
use super::seed::random_step;
use super::{Input, Step};
use crate::feature::Feature;
use crate::ops::{BuildRule, KnownRow, OpId, TableSection};
use crate::options::{Options, Triple};
use crate::types::{I32, IrType, TypeSet};

/// More steps only bring more bugs that seeds find as well.
const MAX_STEPS: usize = 3;
/// About one row in ten fits a given pair of types.
const ATTEMPTS_PER_STEP: usize = 60;
/// So many fragments stand in an `if`, a `switch` or a loop.
const REGION_ODDS: f64 = 0.3;
/// Each extension is on with these odds, and each other switch with these.
const EXTENSION_ODDS: f64 = 0.1;
const SWITCH_ODDS: f64 = 0.3;

impl Input {
    /// An input with no steps, whose options suit anyone's module.
    pub(crate) fn with_any_switches(triple: Triple, number: u64, dialect: &Dialect) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(number);
        let is_on =
            |switch: &Feature| rng.random_bool(if switch.extension().is_some() { EXTENSION_ODDS } else { SWITCH_ODDS });
        let options = Options { triple, switches: Feature::switches().filter(is_on).collect(), ..Options::default() };
        Self { options: options.repaired().within(dialect), steps: Vec::new() }
    }

    /// Steps that lead from a value of the type `ty` to another.
    pub(crate) fn fragment(triple: Triple, ty: &IrType, number: u64, dialect: &Dialect) -> Option<Self> {
        let (rng, options) = (&mut ChaCha8Rng::seed_from_u64(number), Options { triple, ..Options::default() });
        let on_numbers = |op: &OpId| op.op().runs_on(triple.target()) && op.only_computes();
        let sections = TableSection::all().map(|section| section.ops().filter(on_numbers).collect::<Vec<_>>());
        let sections: Vec<Vec<OpId>> = sections.filter(|rows| !rows.is_empty()).collect();
        let (mut steps, mut latest) = (Vec::new(), ty.clone());
        for left in (0..rng.random_range(1..=MAX_STEPS)).rev() {
            let attempt = |_| {
                let op = *sections.choose(rng)?.choose(rng)?;
                let other = if left == 0 { ty.element().clone() } else { TypeSet::ALL.draw(rng, &BTreeSet::new()) };
                let mut step = Step { types: [latest.clone(), other], ..random_step(rng, op) };
                step.operands[0] = LATEST;
                let step = step.repaired(&options).filter(|step| step.types[0] == latest && step.is_in(dialect))?;
                let result = step.result(triple.pointer_bits()).filter(|result| left > 0 || result == ty)?;
                (is_everyday(&result) && (step.types[1] == IrType::Void || is_everyday(&step.types[1])))
                    .then_some((step, result))
            };
            let (step, result) = (0..ATTEMPTS_PER_STEP).find_map(attempt)?;
            steps.push(step);
            latest = result;
        }
        if rng.random_bool(REGION_ODDS) {
            // A shader's loop has a convergence token, which the function around it may lack.
            let fits = |rule: BuildRule| {
                matches!(rule, BuildRule::If | BuildRule::Switch) || rule.is_loop() && !triple.is_vulkan()
            };
            let regions: Vec<OpId> = OpId::all().filter(|op| op.op().rule().is_some_and(fits)).collect();
            let op = *regions.choose(rng)?;
            let opening = Step { types: [ty.clone(), I32], ..random_step(rng, op) }.repaired(&options);
            if let Some(opening) = opening.filter(|step| step.types[0] == *ty && step.is_in(dialect)) {
                steps = [vec![opening], steps, vec![Step::of(KnownRow::End.id())]].concat();
            }
        }
        is_everyday(ty).then_some(Self { options, steps })
    }
}

/// Seeds meet the bugs of the other types, and the module may lack their extensions.
fn is_everyday(ty: &IrType) -> bool {
    use crate::types::Float::{Double, Half, Single};
    let is_number = matches!(ty.element(), IrType::Int(8 | 16 | 32 | 64) | IrType::Float(Half | Single | Double));
    is_number && ty.lanes() != Some(1)
}
