//! From a seed to an input. All of the generator's randomness is here.
//!
//! Each seed turns on a few features and a few operations of each (swarm testing), so that a bug
//! that most programs would meet does not hide the others.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Input, Step};
use crate::build::operand_codes::{ANY, ARGUMENT, CONSTANT, LOAD, RECENT};
use crate::options::{GRIDS, Target};
use crate::types::{Type, TypeSet};
use crate::{DEFAULT_SIZE, Feature, MAX_SIZE, OpId, Options, Triple, ops};

/// What the user asks of a seed's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The average number of steps, up to [`MAX_SIZE`]. A step makes about four instructions.
    pub size: usize,
    /// Features that every seed turns on.
    pub enable: Vec<Feature>,
    /// Features that no program uses.
    pub disable: Vec<Feature>,
    /// The one triple to generate for.
    pub triple: Option<Triple>,
}

impl Default for Config {
    fn default() -> Self {
        Self { size: DEFAULT_SIZE, enable: Vec::new(), disable: Vec::new(), triple: None }
    }
}

impl Config {
    pub(super) fn draw_length(&self, rng: &mut ChaCha8Rng) -> usize {
        let size = self.size.min(MAX_SIZE);
        rng.random_range(size.div_ceil(2)..=size + size / 2)
    }
}

impl Input {
    /// The input that a seed stands for, within one [`crate::VERSION`].
    pub fn from_seed(seed: u64, shape: &Config) -> Self {
        let mut swarm = Swarm::new(ChaCha8Rng::seed_from_u64(seed), shape, None);
        let length = shape.draw_length(&mut swarm.rng);
        let mut input = swarm.draw(length);
        input.restrict(shape);
        input
    }

    /// An equivalent program: the same one with rewrites before some steps. Variant 0 is the program itself.
    pub fn variant(&self, number: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(number);
        let rewrites: Vec<OpId> = OpId::all().filter(|op| op.op().has("rewrite")).collect();
        let mut steps = Vec::new();
        for step in self.fitting_steps() {
            let op = *rewrites.choose(&mut rng).expect("the tables have rewrites");
            let rewrite = rewrite_before(&step, random_step(&mut rng, op), &self.options);
            steps.extend(rewrite.filter(|_| number != 0 && rng.random_bool(0.5)));
            steps.push(step);
        }
        Self { options: self.options.clone(), steps }
    }
}

/// Gives a rewrite the type by which it finds the step's result.
fn rewrite_before(step: &Step, mut rewrite: Step, options: &Options) -> Option<Step> {
    let ty = step.result(options.triple.pointer_bits())?;
    rewrite.types[0] = ty.clone();
    // A type that a signature derives may have no encoding.
    rewrite.repaired(options).filter(|rewrite| rewrite.types[0] == ty)
}

/// The codes of each kind of operand, with its weight as the first operand and as a later one. A constant is rarely
/// first, since the builder folds an instruction on constants alone.
const OPERAND_KINDS: [(Range<u8>, [i32; 2]); 5] = [
    (ARGUMENT..LOAD, [2, 2]),
    (LOAD..CONSTANT, [3, 3]),
    (CONSTANT..RECENT, [1, 9]),
    (RECENT..ANY, [14, 14]),
    (ANY..u8::MAX, [9, 9]),
];

pub(super) fn random_step(rng: &mut ChaCha8Rng, op: OpId) -> Step {
    static WEIGHTS: LazyLock<[WeightedIndex<i32>; 2]> = LazyLock::new(|| {
        [0, 1].map(|column| WeightedIndex::new(OPERAND_KINDS.map(|kind| kind.1[column])).expect("positive weights"))
    });
    let mut step = Step::of(op);
    for byte in step.id.iter_mut().chain(&mut step.choices) {
        *byte = rng.random_range(0..u8::MAX);
    }
    for (position, operand) in step.operands.iter_mut().enumerate() {
        let kind = WEIGHTS[usize::from(position > 0)].sample(rng);
        *operand = rng.random_range(OPERAND_KINDS[kind].0.clone());
    }
    step
}

/// How deep regions nest.
const MAX_DEPTH: usize = 5;

pub(super) struct Swarm {
    rng: ChaCha8Rng,
    enabled: BTreeSet<Feature>,
    /// The operations of this program, and their weights unless there are none.
    menu: Vec<OpId>,
    weights: Option<WeightedIndex<f64>>,
    /// The types that steps favour: a few drawn at the start, then those of results.
    palette: Vec<Type>,
    input: Input,
}

impl Swarm {
    /// For steps to add to `input`: its options, and the types of its steps.
    pub(super) fn continuing(rng: ChaCha8Rng, input: &Input, shape: &Config) -> Self {
        let mut swarm = Self::new(rng, shape, Some(input.options.clone()));
        swarm.palette.extend(input.steps.iter().map(|step| step.types[0].clone()).filter(|ty| *ty != Type::Void));
        swarm
    }

    pub(super) fn draw(mut self, length: usize) -> Input {
        self.sequence(length, &mut Vec::new());
        self.input
    }

    fn new(mut rng: ChaCha8Rng, shape: &Config, options: Option<Options>) -> Self {
        let zeal = *[0.5, 0.5, 1.0, 1.0, 1.5].choose(&mut rng).expect("a list");
        let drawn = Feature::all().filter(|feature| rng.random_bool((feature.odds() * zeal).min(0.9)));
        let enabled: BTreeSet<Feature> =
            drawn.chain(shape.enable.iter().copied()).filter(|feature| !shape.disable.contains(feature)).collect();
        let options = options.unwrap_or_else(|| draw_options(&mut rng, &enabled, shape));
        let vulkan = options.triple.is_vulkan();

        let (mut menu, mut weights) = (Vec::new(), Vec::new());
        for (section, feature) in ops::sections().zip(Feature::of_sections()) {
            // Arithmetic is always there, to give the rest something to work on.
            if !enabled.contains(&feature) && (section.name != "int-arithmetic" || shape.disable.contains(&feature)) {
                continue;
            }
            let rows: Vec<OpId> =
                section.ops().filter(|op| op.op().runs_on(vulkan) && !op.op().has("structure")).collect();
            let count = rng.random_range(1..=4).min(rows.len());
            let asked = if shape.enable.contains(&feature) { 4.0 } else { 1.0 };
            let weight = asked * rng.random_range(1.0..4.0) / count as f64;
            menu.extend(rows.choose_multiple(&mut rng, count));
            weights.resize(menu.len(), weight);
        }
        let all = if vulkan { TypeSet::ALL.for_shaders().expect("shaders have types") } else { TypeSet::ALL };
        let palette = (0..rng.random_range(2..=4)).map(|_| all.draw(&mut rng, &enabled)).collect();
        let weights = WeightedIndex::new(weights).ok();
        Self { rng, enabled, menu, weights, palette, input: Input { options, steps: Vec::new() } }
    }

    /// Adds about `length` steps inside the regions `open`.
    fn sequence(&mut self, length: usize, open: &mut Vec<&'static str>) {
        let end = self.input.steps.len() + length;
        // Some draws make no step, and with enough features disabled none does.
        for _ in 0..4 * length {
            let left = end.saturating_sub(self.input.steps.len());
            let Some(weights) = &self.weights else { return };
            let op = self.menu[weights.sample(&mut self.rng)];
            let in_loop = open.iter().any(|stem| matches!(*stem, "loop" | "while"));
            match op.op().stem {
                _ if left == 0 => return,
                "if" | "switch" | "loop" | "while" | "function" if left < 3 || open.len() == MAX_DEPTH => {}
                "if" | "switch" | "loop" | "while" | "function" => self.region(op, left, open),
                "break" | "continue" if !in_loop && open.last() != Some(&"switch") => {}
                "goto" if open.is_empty() => {}
                "kernel" if !open.is_empty() || !self.rng.random_ratio(1, 3) => {}
                "break" | "continue" | "return" if op.op().has("arm") => {
                    self.push(OpId::named("if"));
                    self.sequence(1, &mut Vec::new());
                    self.push(op);
                }
                _ if op.op().has("rewrite") => self.rewrite_last(op),
                _ => _ = self.push(op),
            }
        }
    }

    fn region(&mut self, op: OpId, room: usize, open: &mut Vec<&'static str>) {
        let stem = op.op().stem;
        if matches!(stem, "if" | "while") && self.rng.random_bool(0.7) {
            let compare =
                *["icmp.slt", "icmp.ugt", "icmp.sge", "icmp.ne", "icmp.eq"].choose(&mut self.rng).expect("a list");
            let mut step = random_step(&mut self.rng, OpId::named(compare));
            step.types[0] = self.draw_type(step.op.op().types[0]).element().clone();
            self.input.steps.extend(step.repaired(&self.input.options));
        }
        if !self.push(op) {
            return;
        }
        let arms = match stem {
            "if" => self.rng.random_range(1..=2),
            "switch" => self.rng.random_range(2..=4),
            _ => 1,
        };
        open.push(stem);
        for arm in 0..arms {
            if arm > 0 {
                let next: &[&str] =
                    if stem == "if" { &["else"] } else { &["case", "case", "case/fallthrough", "else"] };
                let next = OpId::named(next.choose(&mut self.rng).expect("a list"));
                self.push(next);
            }
            let length = self.rng.random_range(1..=(room / arms).clamp(1, 8 + room / 8));
            self.sequence(length, open);
        }
        open.pop();
        self.push(OpId::named("end"));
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
        for _ in 0..4 {
            let mut step = random_step(&mut self.rng, op);
            step.types = op.op().types.map(|set| self.draw_type(set));
            if let Some(step) = step.repaired(&self.input.options) {
                let result = step.result(self.input.options.triple.pointer_bits());
                self.palette.extend(result.filter(|ty| ty.bits() > 1 || *ty == step.types[0] && *ty != Type::Void));
                self.input.steps.push(step);
                return true;
            }
        }
        false
    }

    fn draw_type(&mut self, set: TypeSet) -> Type {
        let set = if self.input.options.triple.is_vulkan() { set.for_shaders().unwrap_or(set) } else { set };
        let recent = &self.palette[self.palette.len().saturating_sub(8)..];
        for _ in 0..if set.is_absent() { 0 } else { 3 } {
            let from = if self.rng.random_bool(0.7) { recent } else { &self.palette };
            let ty = from.choose(&mut self.rng).expect("the palette is never empty");
            if set.repair(ty) == *ty {
                return ty.clone();
            }
        }
        set.draw(&mut self.rng, &self.enabled)
    }
}

pub(super) fn draw_options(rng: &mut ChaCha8Rng, enabled: &BTreeSet<Feature>, shape: &Config) -> Options {
    let on = |name| enabled.contains(&Feature::named(name));
    // Asking for a feature that only one kind of target has is asking for that target.
    let asked = ops::sections().zip(Feature::of_sections()).filter(|(_, feature)| shape.enable.contains(feature));
    let needs = |vulkan: bool| asked.clone().any(|(section, _)| section.ops().all(|op| !op.op().runs_on(!vulkan)));
    let vulkan = if needs(true) == needs(false) { on("vulkan") } else { needs(true) };
    let target = match (vulkan, on("spirv32")) {
        (true, _) => Target::Vulkan,
        (_, true) => Target::Spirv32,
        _ => Target::Spirv64,
    };
    let version = Some(rng.random_range(0..=6)).filter(|_| on("spirv-version"));
    Options {
        triple: shape.triple.unwrap_or(Triple::new(target, version)),
        grid: if on("work-groups") { rng.random_range(1..GRIDS.len() as u8) } else { 0 },
        switches: Feature::switches().filter(|switch| enabled.contains(switch)).collect(),
    }
    .repaired()
}
