//! From a seed to an input. The odds are in `tuning`.
//!
//! Each seed turns on a few features and a few operations of each (swarm testing), so that a bug
//! that most programs would meet does not hide the others.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use kernelsmith_model::Dialect;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::operand::{ARGUMENT, CONSTANT, EARLIER, LATEST, LOAD};
use super::wanted::Operation;
use super::{Input, Step};
use crate::feature::{Feature, FeatureKind, TargetFeature};
use crate::ops::{BuildRule, KnownRow, OpId, RowAttribute, TableSection};
use crate::options::{GRIDS, LATEST_MINOR_VERSION, Options, Triple};
use crate::target::{FAMILIES, TargetFamily};
use crate::types::{IrType, TypeSet};
use crate::{DEFAULT_SIZE, MAX_SIZE, tuning};

/// What the user asks of a seed's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The average number of steps, up to [`MAX_SIZE`]. A step makes about four instructions.
    pub size: usize,
    /// Features that every seed turns on.
    pub enable: Vec<Feature>,
    /// Operations that every seed and mutant has, if one target has them all.
    pub operations: Vec<Operation>,
    /// Features that no program uses.
    pub disable: Vec<Feature>,
    /// The one triple to generate for.
    pub triple: Option<Triple>,
    /// No program uses what this lacks.
    pub dialect: Arc<Dialect>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            size: DEFAULT_SIZE,
            enable: Vec::new(),
            operations: Vec::new(),
            disable: Vec::new(),
            triple: None,
            dialect: Arc::default(),
        }
    }
}

impl Config {
    /// Asking for a feature that only some targets have is asking for one of those.
    fn is_served_by(&self, target: &TargetFamily) -> bool {
        self.enable.iter().all(|feature| match feature.kind() {
            FeatureKind::Target(word) if FAMILIES.iter().any(|family| family.features.contains(&word)) => {
                target.features.contains(&word)
            }
            FeatureKind::Section(position) => TableSection::at(position).ops().any(|op| op.op().runs_on(target)),
            _ => true,
        })
    }

    /// The targets that have all that is asked for, or else those that have one of the operations.
    fn targets(&self, rng: &mut ChaCha8Rng) -> Vec<&'static TargetFamily> {
        let those =
            |has: &dyn Fn(&TargetFamily) -> bool| FAMILIES.iter().filter(|target| has(target)).collect::<Vec<_>>();
        let has = |target: &TargetFamily, operation: &Operation| {
            let widest = Options { triple: Triple::new(target, Some(LATEST_MINOR_VERSION)), ..Options::default() };
            !operation.rows_for(&widest).is_empty()
        };
        let best = those(&|target| self.is_served_by(target) && self.operations.iter().all(|it| has(target, it)));
        if !best.is_empty() {
            return best;
        }
        let next_best = self.operations.choose(rng).map(|operation| those(&|target| has(target, operation)));
        next_best.filter(|targets| !targets.is_empty()).unwrap_or_else(|| FAMILIES.iter().collect())
    }

    /// How many of the wanted operations the options rule out.
    pub(super) fn operations_barred_by(&self, options: &Options) -> usize {
        self.operations.iter().filter(|operation| operation.rows_for(options).is_empty()).count()
    }

    pub(super) fn allows(&self, step: &Step) -> bool {
        step.is_in(&self.dialect) && !step.uses_any(&self.disable)
    }

    pub(super) fn draw_length(&self, rng: &mut ChaCha8Rng) -> usize {
        let size = self.size.min(MAX_SIZE);
        rng.random_range(size.div_ceil(2)..=size + size / 2)
    }
}

impl Input {
    /// The input that a seed stands for, within one [`crate::VERSION`].
    pub fn from_seed(seed: u64, config: &Config) -> Self {
        let mut sampler = StepSampler::new(ChaCha8Rng::seed_from_u64(seed), config, None);
        let length = config.draw_length(&mut sampler.rng);
        let mut input = sampler.draw(length);
        input.restrict(config);
        input.add_wanted_operations(seed, config);
        input
    }

    /// Adds a step of each operation that the config wants and the program lacks, if its options allow one.
    pub(super) fn add_wanted_operations(&mut self, seed: u64, config: &Config) {
        for operation in &config.operations {
            if !self.steps.iter().any(|step| operation.has(step.op)) {
                let mut sampler = StepSampler::continuing(ChaCha8Rng::seed_from_u64(seed), self, config);
                let place = sampler.rng.random_range(0..=self.steps.len());
                self.steps.splice(place..place, sampler.step_of(operation, config));
            }
        }
    }
}

/// A feature's odds in a level seed, where a corner of the language is as likely as its core.
fn level_odds(feature: Feature) -> f64 {
    match feature.kind() {
        FeatureKind::Target(_) => feature.odds(),
        FeatureKind::Section(position) if feature.odds() > 0.0 => {
            let rows = TableSection::at(position).ops().len();
            (rows as f64 * tuning::LEVEL_ODDS_PER_ROW).max(tuning::MIN_LEVEL_SECTION_ODDS)
        }
        FeatureKind::Section(_) => 0.0,
        _ => feature.odds().max(tuning::MIN_LEVEL_OPTION_ODDS),
    }
}

/// Gives a rewrite the type by which it finds the step's result.
fn rewrite_before(step: &Step, mut rewrite: Step, options: &Options) -> Option<Step> {
    let ty = step.result(options.triple.pointer_bits())?;
    rewrite.types[0] = ty.clone();
    // A type that a signature derives may have no encoding.
    rewrite.repaired(options).filter(|rewrite| rewrite.types[0] == ty)
}

/// One kind of operand: its codes, and how likely it is as a step's first operand and as a later one.
struct OperandKind {
    codes: Range<u8>,
    first_weight: i32,
    later_weight: i32,
}

impl OperandKind {
    const fn anywhere(codes: Range<u8>, weight: i32) -> Self {
        Self { codes, first_weight: weight, later_weight: weight }
    }
}

const OPERAND_KINDS: [OperandKind; 5] = [
    OperandKind::anywhere(ARGUMENT..LOAD, tuning::ARGUMENT_WEIGHT),
    OperandKind::anywhere(LOAD..CONSTANT, tuning::LOAD_WEIGHT),
    OperandKind {
        codes: CONSTANT..LATEST,
        first_weight: tuning::FIRST_CONSTANT_WEIGHT,
        later_weight: tuning::LATER_CONSTANT_WEIGHT,
    },
    OperandKind::anywhere(LATEST..EARLIER, tuning::LATEST_WEIGHT),
    OperandKind::anywhere(EARLIER..u8::MAX, tuning::EARLIER_WEIGHT),
];

/// The comparisons that stand before a branch: signed, unsigned and for equality.
const CONDITIONS: [KnownRow; 5] = [
    KnownRow::SignedLess,
    KnownRow::UnsignedGreater,
    KnownRow::SignedGreaterOrEqual,
    KnownRow::NotEqual,
    KnownRow::Equal,
];

/// The rows that start a later arm of a switch. A plain case is there twice, since real switches are mostly those.
const SWITCH_ARM_ROWS: [KnownRow; 4] = [KnownRow::Case, KnownRow::Case, KnownRow::FallthroughCase, KnownRow::Else];

pub(super) fn random_step(rng: &mut ChaCha8Rng, op: OpId) -> Step {
    static WEIGHTS: LazyLock<[WeightedIndex<i32>; 2]> = LazyLock::new(|| {
        let columns = [OPERAND_KINDS.map(|kind| kind.first_weight), OPERAND_KINDS.map(|kind| kind.later_weight)];
        columns.map(|weights| WeightedIndex::new(weights).expect("positive weights"))
    });
    let mut step = Step::of(op);
    for byte in step.id.iter_mut().chain(&mut step.choices) {
        *byte = rng.random_range(0..u8::MAX);
    }
    for (position, operand) in step.operands.iter_mut().enumerate() {
        let kind = WEIGHTS[usize::from(position > 0)].sample(rng);
        *operand = rng.random_range(OPERAND_KINDS[kind].codes.clone());
    }
    step
}

/// Draws the steps of one program, from the few operations and types that it has chosen to use.
pub(super) struct StepSampler {
    rng: ChaCha8Rng,
    enabled: BTreeSet<Feature>,
    /// The operations of this program, and their weights unless there are none.
    operations: Vec<OpId>,
    weights: Option<WeightedIndex<f64>>,
    /// The types that steps favour: a few drawn at the start, then those of results.
    favoured_types: Vec<IrType>,
    input: Input,
}

impl StepSampler {
    /// Draws steps to add to `input`, with its options and the types of its steps.
    pub(super) fn continuing(rng: ChaCha8Rng, input: &Input, config: &Config) -> Self {
        let mut sampler = Self::new(rng, config, Some(input.options.clone()));
        sampler
            .favoured_types
            .extend(input.steps.iter().map(|step| step.types[0].clone()).filter(|ty| *ty != IrType::Void));
        sampler
    }

    pub(super) fn draw(mut self, length: usize) -> Input {
        self.sequence(length, &mut Vec::new());
        self.input
    }

    fn new(mut rng: ChaCha8Rng, config: &Config, options: Option<Options>) -> Self {
        let scale = *tuning::FEATURE_ODDS_SCALES.choose(&mut rng).expect("a list");
        let is_level = tuning::LEVEL_SEED.draw(&mut rng);
        let odds = |feature: Feature| if is_level { level_odds(feature) } else { feature.odds() } * scale;
        let drawn = Feature::all().filter(|&feature| rng.random_bool(odds(feature).min(tuning::MAX_FEATURE_ODDS)));
        let enabled: BTreeSet<Feature> =
            drawn.chain(config.enable.iter().copied()).filter(|feature| !config.disable.contains(feature)).collect();
        let options = options.unwrap_or_else(|| draw_options(&mut rng, &enabled, config));
        let target = options.triple.target();

        let (mut operations, mut weights) = (Vec::new(), Vec::new());
        for section in TableSection::all() {
            let feature = section.feature();
            // Arithmetic is always there, to give the rest something to work on.
            if !enabled.contains(&feature) && (!section.is_always_on || config.disable.contains(&feature)) {
                continue;
            }
            let rows: Vec<OpId> = section.ops().filter(|op| op.op().runs_on(target) && !op.is_structure()).collect();
            let count = rng.random_range(tuning::ROWS_PER_SECTION).min(rows.len());
            let asked = if config.enable.contains(&feature) { tuning::REQUESTED_SECTION_WEIGHT } else { 1.0 };
            let weight = asked * rng.random_range(tuning::SECTION_WEIGHT) / count as f64;
            operations.extend(rows.choose_multiple(&mut rng, count));
            weights.resize(operations.len(), weight);
        }
        for operation in &config.operations {
            let rows = operation.rows_for(&options);
            let weight =
                tuning::REQUESTED_SECTION_WEIGHT * rng.random_range(tuning::SECTION_WEIGHT) / rows.len() as f64;
            operations.extend(rows);
            weights.resize(operations.len(), weight);
        }
        let all =
            if target.is_shader() { TypeSet::ALL.for_shaders(true).expect("shaders have types") } else { TypeSet::ALL };
        let favoured_types =
            (0..rng.random_range(tuning::STARTING_TYPES)).map(|_| all.draw(&mut rng, &enabled)).collect();
        let weights = WeightedIndex::new(weights).ok();
        Self { rng, enabled, operations, weights, favoured_types, input: Input { options, steps: Vec::new() } }
    }

    /// Adds about `length` steps inside the regions `open`.
    fn sequence(&mut self, length: usize, open: &mut Vec<BuildRule>) {
        use BuildRule::{Break, Continue, Goto, Kernel, Return, Switch};
        let end = self.input.steps.len() + length;
        for _ in 0..tuning::DRAWS_PER_STEP * length {
            let left = end.saturating_sub(self.input.steps.len());
            let Some(weights) = &self.weights else { return };
            let op = self.operations[weights.sample(&mut self.rng)];
            let in_loop = open.iter().any(|rule| rule.is_loop());
            match op.op().rule() {
                _ if left == 0 => return,
                Some(rule) if rule.opens_region() => {
                    if left >= tuning::MIN_REGION_STEPS && open.len() < tuning::MAX_REGION_DEPTH {
                        self.region(op, rule, left, open);
                    }
                }
                Some(Break | Continue) if !in_loop && open.last() != Some(&Switch) => {}
                Some(Goto) if open.is_empty() => {}
                Some(Kernel) if !open.is_empty() || !tuning::NEXT_KERNEL.draw(&mut self.rng) => {}
                Some(Break | Continue | Return) if op.op().has(RowAttribute::Arm) => {
                    self.push(KnownRow::If.id());
                    self.sequence(1, &mut Vec::new());
                    self.push(op);
                }
                _ if op.op().is_rewrite() => self.rewrite_last(op),
                _ => _ = self.push(op),
            }
        }
    }

    /// Adds a whole region of about `room` steps at most.
    fn region(&mut self, op: OpId, rule: BuildRule, room: usize, open: &mut Vec<BuildRule>) {
        if matches!(rule, BuildRule::If | BuildRule::While)
            && self.rng.random_bool(tuning::COMPARISON_BEFORE_REGION_ODDS)
        {
            let compare = CONDITIONS.choose(&mut self.rng).expect("a list").id();
            let mut step = random_step(&mut self.rng, compare);
            step.types[0] = self.draw_types(compare)[0].element().clone();
            self.input.steps.extend(step.repaired(&self.input.options));
        }
        if !self.push(op) {
            return;
        }
        let (arms, later_arms): (usize, &[KnownRow]) = match rule {
            BuildRule::If => (self.rng.random_range(tuning::IF_ARMS), &[KnownRow::Else]),
            BuildRule::Switch => (self.rng.random_range(tuning::SWITCH_ARMS), &SWITCH_ARM_ROWS),
            _ => (1, &[]),
        };
        let longest_arm = (room / arms).clamp(1, tuning::MAX_ARM_STEPS + room / tuning::ARM_SHARE_DIVISOR);
        open.push(rule);
        for arm in 0..arms {
            if arm > 0 {
                let next = later_arms.choose(&mut self.rng).expect("a list").id();
                self.push(next);
            }
            let length = self.rng.random_range(1..=longest_arm);
            self.sequence(length, open);
        }
        open.pop();
        self.push(KnownRow::End.id());
    }

    fn rewrite_last(&mut self, op: OpId) {
        let rewrite = random_step(&mut self.rng, op);
        if let Some(last) = self.input.steps.pop() {
            self.input.steps.extend(rewrite_before(&last, rewrite, &self.input.options));
            self.input.steps.push(last);
        }
    }

    /// Adds a step of this operation, if a few tries find types for it.
    fn push(&mut self, op: OpId) -> bool {
        for _ in 0..tuning::ATTEMPTS_PER_STEP {
            let mut step = random_step(&mut self.rng, op);
            step.types = self.draw_types(op);
            if let Some(step) = step.repaired(&self.input.options) {
                let result = step.result(self.input.options.triple.pointer_bits());
                self.favoured_types
                    .extend(result.filter(|ty| {
                        ty.bits() > 1 || ty.is_aggregate() || *ty == step.types[0] && *ty != IrType::Void
                    }));
                self.input.steps.push(step);
                return true;
            }
        }
        false
    }

    fn step_of(&mut self, operation: &Operation, config: &Config) -> Option<Step> {
        let rows = operation.rows_for(&self.input.options);
        for _ in 0..tuning::ATTEMPTS_PER_WANTED_OPERATION {
            let row = *rows.choose(&mut self.rng)?;
            self.push(row);
            if let Some(step) = self.input.steps.pop().filter(|step| config.allows(step)) {
                return Some(step);
            }
            // It may need types that this program has not turned on, as `fpext` needs two sizes of float.
            self.enabled = Feature::all().filter(|feature| !config.disable.contains(feature)).collect();
            self.favoured_types = vec![TypeSet::ALL.draw(&mut self.rng, &self.enabled)];
        }
        None
    }

    fn draw_types(&mut self, op: OpId) -> [IrType; 2] {
        let sets = op.op().types_on(self.input.options.triple.target());
        sets.unwrap_or(op.op().types).map(|set| self.draw_type(set))
    }

    fn draw_type(&mut self, set: TypeSet) -> IrType {
        let recent = &self.favoured_types[self.favoured_types.len().saturating_sub(tuning::RECENT_TYPES)..];
        let attempts = if set.is_absent() { 0 } else { tuning::TYPE_REUSE_ATTEMPTS };
        for _ in 0..attempts {
            let from = if self.rng.random_bool(tuning::RECENT_TYPE_ODDS) { recent } else { &self.favoured_types };
            let ty = from.choose(&mut self.rng).expect("a seed starts with types");
            if set.repair(ty) == *ty {
                return ty.clone();
            }
        }
        set.draw(&mut self.rng, &self.enabled)
    }
}

pub(super) fn draw_options(rng: &mut ChaCha8Rng, enabled: &BTreeSet<Feature>, config: &Config) -> Options {
    let on = |word| enabled.contains(&Feature::of_target(word));
    let asked_for = config.targets(rng);
    let first = asked_for[0];
    let is_given = |word| on(word) || first.features.contains(&word);
    let target = TargetFamily::chosen(asked_for, is_given).unwrap_or(first);
    let version = Some(rng.random_range(0..=LATEST_MINOR_VERSION)).filter(|_| on(TargetFeature::SpirvVersion));
    let grid = if on(TargetFeature::WorkGroups) { rng.random_range(1..GRIDS.len() as u8) } else { 0 };
    let options = |(version, grid)| {
        let triple = config.triple.unwrap_or(Triple::new(target, version));
        Options { triple, grid, switches: Feature::switches().filter(|switch| enabled.contains(switch)).collect() }
    };
    // A wanted operation may need a later version of SPIR-V, or a single work-item.
    let latest = Some(LATEST_MINOR_VERSION);
    let candidates = [(version, grid), (version, 0), (latest, grid), (latest, 0)].into_iter().map(options);
    let fewest_barred = candidates.map(Options::repaired).min_by_key(|options| config.operations_barred_by(options));
    fewest_barred.expect("there are candidates")
}
