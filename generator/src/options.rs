//! The target options, which are fuzzed with the program: an input's first record.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use arbitrary::Unstructured;
use kernelsmith_model::Dialect;

use crate::UnknownName;
use crate::feature::{Feature, FeatureKind, OutputSwitch, SpirvExtension, TargetFeature};
use crate::record::byte;

/// A triple without its version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum TripleFamily {
    #[default]
    Spirv64,
    Spirv32,
    Vulkan,
}

const TARGETS: [TripleFamily; 3] = [TripleFamily::Spirv64, TripleFamily::Spirv32, TripleFamily::Vulkan];

/// SPIR-V 1.6 is the latest version. Stored inputs hold a version modulo this plus two, so it cannot simply be raised.
pub(crate) const LATEST_MINOR_VERSION: u8 = 6;

/// Rows may count on SPIR-V 1.4 when the triple names no version, which is the backend's default for kernels.
const DEFAULT_MINOR_VERSION: u8 = 4;

/// `SPV_KHR_float_controls2` requires SPIR-V 1.2.
const FLOAT_CONTROLS2_MINOR_VERSION: u8 = 2;

/// A target and a version of SPIR-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Triple {
    pub(crate) target: TripleFamily,
    /// The minor version of SPIR-V, or none for the target's default.
    pub(crate) version: Option<u8>,
}

impl Triple {
    pub(crate) fn new(target: TripleFamily, version: Option<u8>) -> Self {
        // Vulkan 1.2 goes with SPIR-V 1.5, and Vulkan 1.3 with 1.6.
        let version = if target == TripleFamily::Vulkan { version.map(|minor| 6 - minor % 2) } else { version };
        Self { target, version }
    }

    pub(crate) fn is_vulkan(self) -> bool {
        self.target == TripleFamily::Vulkan
    }

    pub(crate) fn minor_version(self) -> u8 {
        self.version.unwrap_or(DEFAULT_MINOR_VERSION)
    }

    /// One triple of each family, with no version.
    pub fn families() -> [Self; 3] {
        TARGETS.map(|target| Self::new(target, None))
    }

    /// The triple of this one's family that has no version.
    pub fn family(self) -> Self {
        Self::new(self.target, None)
    }

    /// The triples of this one's family that have a version, the oldest first.
    pub fn versions(self) -> Vec<Self> {
        let all = (0..=LATEST_MINOR_VERSION).map(|minor| Self { version: Some(minor), ..self });
        all.filter(|&triple| triple == Self::new(triple.target, triple.version)).collect()
    }

    /// The feature that stands for this triple's family. `spirv64` has none, since the others fall back to it.
    pub fn feature(self) -> Option<Feature> {
        Options { triple: self.family(), ..Options::default() }.features().pop_first()
    }

    /// The data layout that a module starts with, and that `IrType::layout` follows unless a build's was measured.
    pub(crate) fn data_layout(self) -> String {
        let pointers = if self.target == TripleFamily::Spirv32 { "-p:32:32" } else { "" };
        let vectors = "v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024";
        format!("e{pointers}-i64:64-{vectors}-n8:16:32:64-G{}", if self.is_vulkan() { 10 } else { 1 })
    }

    pub(crate) fn pointer_bits(self) -> u8 {
        if self.target == TripleFamily::Spirv64 { 64 } else { 32 }
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.pointer_bits();
        match (self.target, self.version) {
            (TripleFamily::Vulkan, None) => write!(f, "spirv-unknown-vulkan1.3-compute"),
            (TripleFamily::Vulkan, Some(minor)) => write!(f, "spirv1.{minor}-unknown-vulkan1.{}-compute", minor - 3),
            (_, None) => write!(f, "spirv{bits}-unknown-unknown"),
            (_, Some(minor)) => write!(f, "spirv{bits}v1.{minor}-unknown-unknown"),
        }
    }
}

impl FromStr for Triple {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let versions = || [None].into_iter().chain((0..=LATEST_MINOR_VERSION).map(Some));
        let mut all = TARGETS.into_iter().flat_map(|target| versions().map(move |version| Self::new(target, version)));
        let is_named = |full: &str| full == name || (name != "unknown" && full.split('-').any(|part| part == name));
        all.find(|triple| is_named(&triple.to_string())).ok_or_else(|| UnknownName {
            kind: "triple",
            name: name.into(),
            expected: "spirv32 or spirv64, optionally with v1.0 to v1.6 (spirv64v1.6), or vulkan1.2 or vulkan1.3",
        })
    }
}

/// Work sizes in x and y. A work-group's x is a power of two, so that `id ^ 1` stays in the group.
#[derive(Clone, Copy)]
pub(crate) struct WorkSizes {
    pub global: [u32; 2],
    pub local: [u32; 2],
}

/// The launches that an input can name by position, the simplest first.
pub(crate) const GRIDS: [WorkSizes; 6] = [
    WorkSizes { global: [1, 1], local: [1, 1] },
    WorkSizes { global: [2, 1], local: [2, 1] },
    WorkSizes { global: [4, 1], local: [2, 1] },
    WorkSizes { global: [4, 1], local: [4, 1] },
    WorkSizes { global: [3, 1], local: [1, 1] },
    WorkSizes { global: [2, 2], local: [2, 2] },
];

/// What a program is compiled for and launched with. The default is the simplest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub(crate) triple: Triple,
    pub(crate) grid: u8,
    pub(crate) switches: BTreeSet<Feature>,
}

impl Options {
    pub(crate) fn decode(bytes: &mut Unstructured) -> Self {
        let target = TARGETS[usize::from(byte(bytes)) % TARGETS.len()];
        let triple = Triple::new(target, (byte(bytes) % (LATEST_MINOR_VERSION + 2)).checked_sub(1));
        let grid = byte(bytes) % GRIDS.len() as u8;
        let codes = bytes.bytes(bytes.len()).unwrap_or_default();
        let switches = codes.iter().filter_map(|code| Feature::switches().nth(code.checked_sub(1)?.into()));
        Self { triple, grid, switches: switches.collect() }.repaired()
    }

    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend([self.triple.target as u8, self.triple.version.map_or(0, |minor| minor + 1), self.grid]);
        let on = Feature::switches().zip(1..).filter(|(switch, _)| self.switches.contains(switch));
        bytes.extend(on.map(|(_, code)| code));
    }

    /// Drops the extensions that the target, or its version of SPIR-V, does not have.
    pub(crate) fn repaired(mut self) -> Self {
        if self.triple.is_vulkan() {
            self.switches.retain(|switch| switch.extension().is_none());
        }
        if self.triple.minor_version() < FLOAT_CONTROLS2_MINOR_VERSION {
            self.switches.retain(|switch| switch.extension() != Some(SpirvExtension::SPV_KHR_float_controls2));
        }
        self
    }

    /// Drops the features, and the version of SPIR-V, that a build lacks.
    pub(crate) fn within(self, dialect: &Dialect) -> Self {
        let lacking = dialect.lacks.features.iter().filter_map(|name| name.parse().ok());
        let mut options = lacking.fold(self, |options, feature| options.without(feature));
        if dialect.lacks.triples.iter().any(|name| *name == options.triple.to_string()) {
            options.triple.version = None;
        }
        options
    }

    pub(crate) fn has(&self, switch: OutputSwitch) -> bool {
        self.switches.contains(&Feature::of_switch(switch))
    }

    pub(crate) fn grid(&self) -> WorkSizes {
        GRIDS[usize::from(self.grid)]
    }

    pub(crate) fn work_items(&self) -> u32 {
        self.grid().global.iter().product()
    }

    /// The features that these options use.
    pub fn features(&self) -> BTreeSet<Feature> {
        let target = [
            (TargetFeature::Vulkan, self.triple.is_vulkan()),
            (TargetFeature::Spirv32, self.triple.target == TripleFamily::Spirv32),
            (TargetFeature::SpirvVersion, self.triple.version.is_some()),
            (TargetFeature::WorkGroups, self.grid != 0),
        ];
        let target = target.into_iter().filter(|&(_, used)| used).map(|(word, _)| Feature::of_target(word));
        target.chain(self.switches.iter().copied()).collect()
    }

    /// These options without one feature.
    pub fn without(&self, feature: Feature) -> Self {
        let mut options = self.clone();
        match (feature.kind(), self.triple.target) {
            (FeatureKind::Target(TargetFeature::Vulkan), TripleFamily::Vulkan) => options.triple = Triple::default(),
            (FeatureKind::Target(TargetFeature::Spirv32), TripleFamily::Spirv32) => {
                options.triple.target = TripleFamily::Spirv64
            }
            (FeatureKind::Target(TargetFeature::SpirvVersion), _) => options.triple.version = None,
            (FeatureKind::Target(TargetFeature::WorkGroups), _) => options.grid = 0,
            _ => _ = options.switches.remove(&feature),
        }
        options
    }

    /// Options that are one edit simpler.
    pub fn simpler(&self) -> Vec<Self> {
        let mut simpler: Vec<Self> = self.features().into_iter().map(|feature| self.without(feature)).collect();
        if self.grid > 1 {
            simpler.push(Self { grid: 1, ..self.clone() });
        }
        simpler
    }
}
