//! Mutants of an input, for a fuzzer that coverage guides.
//!
//! A compile costs milliseconds, so a mutant that differs in one byte is a waste. Each edit here changes many steps at
//! once, and keeps what made its parent rare: the operations, the types or the target.

use std::collections::{BTreeSet, HashMap};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::seed::{Swarm, draw_options, random_step};
use super::{Config, Input, Step};
use crate::types::{Type, TypeSet};
use crate::{Feature, OpId, ops};

type Edit = fn(&mut Mutation);

/// How often a mutant is a stranger. Only seeds nest regions with care, and only they change between kernel and shader.
const NEW_SEED_ODDS: f64 = 0.12;

/// Each edit with its odds, in the order in which they apply. Those that reach new blocks most often have the best.
const EDITS: [(Edit, f64); 9] = [
    (|it| it.retarget(), 0.3),
    (|it| it.splice(), 0.3),
    (|it| it.grow(), 0.25),
    (|it| it.scatter(), 0.6),
    (|it| it.swap_operations(), 0.6),
    (|it| it.swap_types(), 0.5),
    (|it| it.redraw_types(), 0.5),
    (|it| it.redraw_details(), 0.4),
    (|it| it.add_noise(), 0.2),
];

struct Mutation<'a> {
    rng: ChaCha8Rng,
    input: Input,
    other: &'a Input,
    shape: &'a Config,
    /// What new types may be made of.
    enabled: BTreeSet<Feature>,
}

impl Input {
    /// A relative of this input, which may take steps from `other`. The same arguments give the same mutant.
    pub fn mutant(&self, other: &Self, number: u64, shape: &Config) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(number);
        if rng.random_bool(NEW_SEED_ODDS) {
            return Self::from_seed(number, shape);
        }
        let odds = |feature: &Feature| (2.0 * feature.odds()).clamp(0.1, 0.8);
        let drawn = Feature::all().filter(|feature| rng.random_bool(odds(feature)));
        let enabled = drawn.chain(shape.enable.iter().copied()).collect();
        let mut edits = Vec::new();
        while edits.is_empty() {
            edits.extend(EDITS.into_iter().filter(|&(_, odds)| rng.random_bool(odds)));
        }
        let mut mutation = Mutation { rng, input: self.clone(), other, shape, enabled };
        edits.into_iter().for_each(|(edit, _)| edit(&mut mutation));
        mutation.input.restrict(shape);
        mutation.shrink();
        mutation.input
    }
}

impl Mutation<'_> {
    /// The same steps for another target, version or set of switches.
    fn retarget(&mut self) {
        let mut enabled: BTreeSet<Feature> = Feature::all().filter(|_| self.rng.random_bool(0.15)).collect();
        enabled.extend(Some(Feature::named("spirv-version")).filter(|_| self.rng.random()));
        enabled.extend(&self.shape.enable);
        // Few steps survive a change between kernel and shader, so that is left to new seeds.
        let vulkan = Feature::named("vulkan");
        enabled.remove(&vulkan);
        enabled.extend(self.input.options.triple.is_vulkan().then_some(vulkan));
        self.input.options = draw_options(&mut self.rng, &enabled, self.shape);
    }

    fn splice(&mut self) {
        self.weave(self.other.steps.clone());
    }

    /// Adds the steps of a new seed, which favour the types that are here already.
    fn grow(&mut self) {
        let rng = ChaCha8Rng::seed_from_u64(self.rng.random());
        let steps = Swarm::continuing(rng, &self.input, self.shape).draw(self.shape.size.div_ceil(2)).steps;
        self.weave(steps);
    }

    /// Adds operations from all over the tables: half on types that are here already, and half on any.
    fn scatter(&mut self) {
        let vulkan = self.input.options.triple.is_vulkan();
        let rows: Vec<OpId> = OpId::all().filter(|op| op.op().runs_on(vulkan) && !op.op().has("structure")).collect();
        let mut steps = Vec::new();
        for &op in rows.choose_multiple(&mut self.rng, self.shape.size.div_ceil(2)) {
            let mut step = random_step(&mut self.rng, op);
            match self.input.steps.choose(&mut self.rng).filter(|_| self.rng.random()) {
                Some(like) => step.types = like.types.clone(),
                None => self.draw_types(&mut step),
            }
            steps.push(step);
        }
        self.weave(steps);
    }

    /// Merges two lists and keeps the order of each, so that the regions of one close around steps of the other.
    fn weave(&mut self, theirs: Vec<Step>) {
        let (mut ours, mut theirs) = (std::mem::take(&mut self.input.steps).into_iter(), theirs.into_iter());
        while ours.len() + theirs.len() > 0 {
            let is_ours = self.rng.random_range(0..ours.len() + theirs.len()) < ours.len();
            self.input.steps.extend(if is_ours { ours.next() } else { theirs.next() });
        }
    }

    /// Puts other operations of the same feature in the place of some.
    fn swap_operations(&mut self) {
        self.edit_half(|this, step| {
            let section = ops::sections().find(|section| section.name == step.op.feature().name());
            let rows: Vec<OpId> = section.expect("each operation is in a section").ops().collect();
            step.op = *rows.choose(&mut this.rng).expect("the step's own row");
        });
    }

    /// Replaces each type throughout, so that steps which fed each other still do.
    fn swap_types(&mut self) {
        let mut replacements: HashMap<Type, Type> = HashMap::new();
        for ty in self.input.steps.iter_mut().flat_map(|step| &mut step.types) {
            let draw = || TypeSet::ALL.draw(&mut self.rng, &self.enabled);
            *ty = replacements.entry(ty.clone()).or_insert_with(draw).clone();
        }
    }

    fn redraw_types(&mut self) {
        self.edit_half(Self::draw_types);
    }

    fn draw_types(&mut self, step: &mut Step) {
        let vulkan = self.input.options.triple.is_vulkan();
        let sets = step.op.op().types.map(|set| set.for_shaders().filter(|_| vulkan).unwrap_or(set));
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
            if self.rng.random_bool(0.5) {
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
        let length = self.shape.draw_length(&mut self.rng);
        while self.input.steps.len() > length {
            self.input.steps.remove(self.rng.random_range(0..self.input.steps.len()));
        }
    }
}
