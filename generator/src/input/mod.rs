//! The one input format of seeds, AFL++ and reduction: the options, then a record for each step.

mod fragment;
mod mutate;
pub(crate) mod operand;
mod seed;
mod step;
mod wanted;

use std::collections::BTreeSet;

use arbitrary::Unstructured;

pub use self::seed::Config;
pub use self::step::{Kind, Step};
pub use self::wanted::{Operation, Wanted};
use crate::MAX_SIZE;
use crate::feature::Feature;
use crate::options::Options;
use crate::types::IrType;

/// This byte ends a record, so that an inserted or deleted byte disturbs one step only. No field needs this value.
const DELIMITER: u8 = 0xFF;

/// A longer run of bytes is several records, so that noise makes programs of some length too.
const MAX_RECORD: usize = 160;

/// There is room for the largest seed and its rewrites. Later records are ignored.
const MAX_STEPS: usize = 3 * MAX_SIZE;

/// A program as a list of steps. Any options with any list of steps make a valid program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    /// The target and the launch.
    pub options: Options,
    /// The operations and regions, in order.
    pub steps: Vec<Step>,
}

impl Input {
    /// Decodes any bytes. A step that does not fit is repaired or left out.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut runs = bytes.split(|&byte| byte == DELIMITER);
        let options = Options::decode(&mut Unstructured::new(runs.next().unwrap_or_default()));
        let records = runs.flat_map(|run| run.chunks(MAX_RECORD));
        let steps = records.filter_map(|record| Step::decode(&mut Unstructured::new(record)).repaired(&options));
        Self { steps: steps.take(MAX_STEPS).collect(), options }
    }

    /// The canonical bytes, with repairs applied, which keep their meaning as the tables grow.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.options.encode(&mut bytes);
        bytes.push(DELIMITER);
        for step in self.fitting_steps() {
            step.encode(&mut bytes);
            bytes.push(DELIMITER);
        }
        bytes
    }

    /// The steps as the options allow them.
    pub(crate) fn fitting_steps(&self) -> impl Iterator<Item = Step> {
        self.steps.iter().filter_map(|step| step.clone().repaired(&self.options)).take(MAX_STEPS)
    }

    /// Moves the program to the config's triple and removes whatever uses a disabled feature, or the dialect lacks.
    pub fn restrict(&mut self, config: &Config) {
        if let Some(triple) = config.triple {
            self.options = Options { triple, ..self.options.clone() }.repaired();
        }
        self.options = self.options.clone().within(&config.dialect).without_all(&config.disable);
        self.steps = self.fitting_steps().filter(|step| config.allows(step)).collect();
    }

    /// Removes whatever uses one of these features.
    pub fn disable(&mut self, features: &[Feature]) {
        if features.is_empty() {
            return;
        }
        self.options = self.options.clone().without_all(features);
        self.steps = self.fitting_steps().filter(|step| !step.uses_any(features)).collect();
    }

    /// The features that the options and the steps use.
    pub fn features(&self) -> BTreeSet<Feature> {
        let mut features = self.options.features();
        features.extend(self.steps.iter().flat_map(Step::features));
        features
    }

    /// Inputs in which one type is simpler in all steps at once, so that they still feed each other.
    pub fn simpler_types(&self) -> Vec<Self> {
        let mut shared: Vec<&IrType> = Vec::new();
        for ty in self.steps.iter().flat_map(|step| &step.types).flat_map(|ty| [ty, ty.element()]) {
            let users =
                self.steps.iter().filter(|step| step.types.iter().any(|other| other.contains(&|part| part == ty)));
            if !shared.contains(&ty) && users.count() > 1 {
                shared.push(ty);
            }
        }
        let replace = |old: &IrType, new: IrType| {
            let steps = self.steps.iter().map(|step| step.replacing(old, &new, &self.options));
            Some(Self { options: self.options.clone(), steps: steps.collect::<Option<_>>()? })
        };
        shared.into_iter().flat_map(|old| old.simpler().into_iter().filter_map(|new| replace(old, new))).collect()
    }
}
