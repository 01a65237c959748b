//! Mutants of an input, for a fuzzer that coverage guides.
//!
//! A compile costs milliseconds, so a mutant that differs in one byte is a waste. Each edit here changes many steps at
//! once, and keeps what made its parent rare: the operations, the types or the target.

use std::collections::{BTreeSet, HashMap};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::seed::{StepSampler, draw_options, random_step};
use super::{Config, Input, Step};
use crate::feature::{Feature, TargetFeature};
use crate::ops::{OpId, TableSection};
use crate::tuning;
use crate::types::{IrType, TypeSet};

/// One way to change an input, and the share of mutants that it applies to.
#[derive(Clone, Copy)]
struct MutantEdit {
    apply: fn(&mut Mutation),
    odds: f64,
}

/// The edits, in the order in which they apply.
const EDITS: [MutantEdit; 9] = [
    MutantEdit { apply: |mutation| mutation.retarget(), odds: tuning::RETARGET_ODDS },
    MutantEdit { apply: |mutation| mutation.splice(), odds: tuning::SPLICE_ODDS },
    MutantEdit { apply: |mutation| mutation.grow(), odds: tuning::GROW_ODDS },
    MutantEdit { apply: |mutation| mutation.scatter(), odds: tuning::SCATTER_ODDS },
    MutantEdit { apply: |mutation| mutation.swap_operations(), odds: tuning::SWAP_OPERATIONS_ODDS },
    MutantEdit { apply: |mutation| mutation.swap_types(), odds: tuning::SWAP_TYPES_ODDS },
    MutantEdit { apply: |mutation| mutation.redraw_types(), odds: tuning::REDRAW_TYPES_ODDS },
    MutantEdit { apply: |mutation| mutation.redraw_details(), odds: tuning::REDRAW_DETAILS_ODDS },
    MutantEdit { apply: |mutation| mutation.add_noise(), odds: tuning::NOISE_ODDS },
];

struct Mutation<'a> {
    rng: ChaCha8Rng,
    input: Input,
    other: &'a Input,
    config: &'a Config,
    /// What new types may be made of.
    enabled: BTreeSet<Feature>,
}

impl Input {
    /// A relative of this input, which may take steps from `other`. The same arguments give the same mutant.
    pub fn mutant(&self, other: &Self, number: u64, config: &Config) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(number);
        if rng.random_bool(tuning::NEW_SEED_ODDS) {
            return Self::from_seed(number, config);
        }
        let odds = |feature: &Feature| {
            (tuning::MUTANT_FEATURE_SCALE * feature.odds())
                .clamp(tuning::MIN_MUTANT_FEATURE_ODDS, tuning::MAX_MUTANT_FEATURE_ODDS)
        };
        let drawn = Feature::all().filter(|feature| rng.random_bool(odds(feature)));
        let enabled = drawn.chain(config.enable.iter().copied()).collect();
        let mut edits = Vec::new();
        while edits.is_empty() {
            edits.extend(EDITS.into_iter().filter(|edit| rng.random_bool(edit.odds)));
        }
        let mut mutation = Mutation { rng, input: self.clone(), other, config, enabled };
        for edit in edits {
            (edit.apply)(&mut mutation);
        }
        // The parent may come from a campaign that wanted other operations.
        if config.operations_barred_by(&mutation.input.options) > 0 {
            mutation.retarget();
        }
        mutation.input.restrict(config);
        mutation.shrink();
        mutation.input.add_wanted_operations(number, config);
        mutation.input
    }
}

impl Mutation<'_> {
    /// The same steps for another target, version or set of switches.
    fn retarget(&mut self) {
        let mut enabled: BTreeSet<Feature> =
            Feature::all().filter(|_| self.rng.random_bool(tuning::RETARGET_FEATURE_ODDS)).collect();
        if self.rng.random() {
            enabled.insert(Feature::of_target(TargetFeature::SpirvVersion));
        }
        enabled.extend(&self.config.enable);
        // Few steps survive a change between kernel and shader, so that is left to new seeds.
        let vulkan = Feature::of_target(TargetFeature::Vulkan);
        enabled.remove(&vulkan);
        enabled.extend(self.input.options.triple.is_vulkan().then_some(vulkan));
        self.input.options = draw_options(&mut self.rng, &enabled, self.config);
    }

    fn splice(&mut self) {
        self.interleave(self.other.steps.clone());
    }

    /// Adds the steps of a new seed, which favour the types that are here already.
    fn grow(&mut self) {
        let rng = ChaCha8Rng::seed_from_u64(self.rng.random());
        let steps = StepSampler::continuing(rng, &self.input, self.config).draw(self.config.size.div_ceil(2)).steps;
        self.interleave(steps);
    }

    /// Adds operations from all over the tables: half on types that are here already, and half on any.
    fn scatter(&mut self) {
        let target = self.input.options.triple.target();
        // A section counts once, however many rows it has.
        let sections: Vec<Vec<OpId>> = TableSection::all()
            .map(|section| section.ops().filter(|op| op.op().runs_on(target) && !op.is_structure()).collect())
            .filter(|rows: &Vec<OpId>| !rows.is_empty())
            .collect();
        let mut steps = Vec::new();
        for rows in sections.choose_multiple(&mut self.rng, self.config.size.div_ceil(2)) {
            let op = *rows.choose(&mut self.rng).expect("the section has rows");
            let mut step = random_step(&mut self.rng, op);
            match self.input.steps.choose(&mut self.rng).filter(|_| self.rng.random()) {
                Some(like) => step.types = like.types.clone(),
                None => self.draw_types(&mut step),
            }
            steps.push(step);
        }
        self.interleave(steps);
    }

    /// Merges two lists and keeps the order of each, so that the regions of one close around steps of the other.
    fn interleave(&mut self, theirs: Vec<Step>) {
        let (mut ours, mut theirs) = (std::mem::take(&mut self.input.steps).into_iter(), theirs.into_iter());
        while ours.len() + theirs.len() > 0 {
            let is_ours = self.rng.random_range(0..ours.len() + theirs.len()) < ours.len();
            self.input.steps.extend(if is_ours { ours.next() } else { theirs.next() });
        }
    }

    /// Puts other operations of the same feature in the place of some.
    fn swap_operations(&mut self) {
        self.edit_half(|this, step| {
            let rows: Vec<OpId> = step.op.op().section().ops().collect();
            step.op = *rows.choose(&mut this.rng).expect("the step's own row");
        });
    }

    /// Replaces each type throughout, so that steps which fed each other still do.
    fn swap_types(&mut self) {
        let mut replacements: HashMap<IrType, IrType> = HashMap::new();
        for ty in self.input.steps.iter_mut().flat_map(|step| &mut step.types) {
            let draw = || TypeSet::ALL.draw(&mut self.rng, &self.enabled);
            *ty = replacements.entry(ty.clone()).or_insert_with(draw).clone();
        }
    }

    fn redraw_types(&mut self) {
        self.edit_half(Self::draw_types);
    }

    fn draw_types(&mut self, step: &mut Step) {
        let op = step.op.op();
        let sets = op.types_on(self.input.options.triple.target()).unwrap_or(op.types);
        step.types = sets.map(|set| set.draw(&mut self.rng, &self.enabled));
    }

    fn redraw_details(&mut self) {
        self.edit_half(|this, step| {
            let Step { operands, choices, .. } = random_step(&mut this.rng, step.op);
            (step.operands, step.choices) = (operands, choices);
        });
    }

    /// Reaches the corners of the format that no seed draws.
    fn add_noise(&mut self) {
        let mut bytes = self.input.to_bytes();
        for _ in 0..self.input.steps.len() {
            let position = self.rng.random_range(0..bytes.len());
            bytes[position] = self.rng.random();
        }
        self.input = Input::from_bytes(&bytes);
    }

    /// Edits about half of the steps, each if its edit fits.
    fn edit_half(&mut self, edit: impl Fn(&mut Self, &mut Step)) {
        for index in 0..self.input.steps.len() {
            if self.rng.random_bool(tuning::STEP_EDIT_ODDS) {
                let mut step = self.input.steps[index].clone();
                edit(self, &mut step);
                if let Some(step) = step.repaired(&self.input.options) {
                    self.input.steps[index] = step;
                }
            }
        }
    }

    /// Drops steps at random, down to a length that a seed could have.
    fn shrink(&mut self) {
        let length = self.config.draw_length(&mut self.rng);
        while self.input.steps.len() > length {
            self.input.steps.remove(self.rng.random_range(0..self.input.steps.len()));
        }
    }
}
