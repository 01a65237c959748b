//! The target options, which are fuzzed with the program: an input's first record.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use arbitrary::Unstructured;
use kernelsmith_model::{Dialect, Target};

use crate::UnknownName;
use crate::feature::{Feature, FeatureKind, OutputSwitch, SpirvExtension, TargetFeature};
use crate::ops::{OpId, RowAttribute};
use crate::record::byte;
use crate::target::{FAMILIES, TargetFamily, TargetTrait};

/// SPIR-V 1.6 is the latest version. Stored inputs hold a version modulo this plus two, so it cannot simply be raised.
pub(crate) const LATEST_MINOR_VERSION: u8 = 6;

/// Rows may count on SPIR-V 1.4 when the triple names no version, which is the backend's default for kernels.
const DEFAULT_MINOR_VERSION: u8 = 4;

/// `SPV_KHR_float_controls2` requires SPIR-V 1.2.
const FLOAT_CONTROLS2_MINOR_VERSION: u8 = 2;

/// A target and a version of SPIR-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Triple {
    /// A position in `FAMILIES`.
    family: u8,
    /// The minor version of SPIR-V, or none for the target's default.
    pub(crate) version: Option<u8>,
}

impl Triple {
    pub(crate) fn new(target: &TargetFamily, version: Option<u8>) -> Self {
        let family = FAMILIES.iter().position(|family| std::ptr::eq(family, target)).expect("one of the table") as u8;
        // Vulkan 1.2 goes with SPIR-V 1.5, and Vulkan 1.3 with 1.6.
        let version = if target.is_shader() { version.map(|minor| 6 - minor % 2) } else { version };
        Self { family, version: version.filter(|_| target.has_versions) }
    }

    pub(crate) fn target(self) -> &'static TargetFamily {
        &FAMILIES[usize::from(self.family)]
    }

    /// Whether it is a shader's triple.
    pub fn is_vulkan(self) -> bool {
        self.target().is_shader()
    }

    pub(crate) fn minor_version(self) -> u8 {
        self.version.unwrap_or(DEFAULT_MINOR_VERSION)
    }

    /// The triple whose programs suit anyone's `target`: itself, or else the plainest of its kind.
    pub fn for_target(target: &Target) -> Self {
        let plainest = match target.vulkan_environment() {
            Some(_) => "vulkan1.3",
            None => target.triple().split('-').next().unwrap_or_default(),
        };
        target.triple().parse().or_else(|_| plainest.parse()).unwrap_or_default()
    }

    /// One triple of each family, with no version.
    pub fn families() -> impl Iterator<Item = Self> {
        FAMILIES.iter().map(|target| Self::new(target, None))
    }

    /// The triple of this one's family that has no version.
    pub fn family(self) -> Self {
        Self { version: None, ..self }
    }

    /// The triples of this one's family that have a version, the oldest first.
    pub fn versions(self) -> Vec<Self> {
        let all = (0..=LATEST_MINOR_VERSION).map(|minor| Self { version: Some(minor), ..self });
        all.filter(|&triple| triple == Self::new(triple.target(), triple.version)).collect()
    }

    /// The feature that stands for this triple's family. `spirv64` has none, since the others fall back to it.
    pub fn feature(self) -> Option<Feature> {
        self.target().features.last().copied().map(Feature::of_target)
    }

    /// The features that every program for this triple uses.
    pub fn features(self) -> impl Iterator<Item = Feature> {
        let version = self.version.map(|_| TargetFeature::SpirvVersion);
        self.target().features.iter().copied().chain(version).map(Feature::of_target)
    }

    /// The data layout that a module starts with, and that `IrType::layout` follows unless a build's was measured.
    pub(crate) fn data_layout(self) -> String {
        let pointers = if self.pointer_bits() == 32 && !self.is_vulkan() { "-p:32:32" } else { "" };
        let vectors = "v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024";
        format!("e{pointers}-i64:64-{vectors}-{}", self.target().layout)
    }

    pub(crate) fn pointer_bits(self) -> u8 {
        self.target().pointer_bits
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TargetFamily { pointer_bits, system, .. } = self.target();
        match (self.is_vulkan(), self.version) {
            (true, None) => write!(f, "spirv-unknown-vulkan1.3-{system}"),
            (true, Some(minor)) => write!(f, "spirv1.{minor}-unknown-vulkan1.{}-{system}", minor - 3),
            (false, None) => write!(f, "spirv{pointer_bits}-{system}"),
            (false, Some(minor)) => write!(f, "spirv{pointer_bits}v1.{minor}-{system}"),
        }
    }
}

impl FromStr for Triple {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let versions = || [None].into_iter().chain((0..=LATEST_MINOR_VERSION).map(Some));
        let mut all = FAMILIES.iter().flat_map(|target| versions().map(move |version| Self::new(target, version)));
        let is_named = |full: &str| full == name || (name != "unknown" && full.split('-').any(|part| part == name));
        all.find(|triple| is_named(&triple.to_string())).ok_or_else(|| UnknownName {
            kind: "triple",
            name: name.into(),
            expected: "spirv32 or spirv64, optionally with v1.0 to v1.6 (spirv64v1.6); amdhsa, intel or chipstar; \
                       vulkan1.2, vulkan1.3, vertex or pixel; or a whole triple with one of these",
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
pub(crate) const GRIDS: [WorkSizes; 7] = [
    WorkSizes { global: [1, 1], local: [1, 1] },
    WorkSizes { global: [2, 1], local: [2, 1] },
    WorkSizes { global: [4, 1], local: [2, 1] },
    WorkSizes { global: [4, 1], local: [4, 1] },
    WorkSizes { global: [3, 1], local: [1, 1] },
    WorkSizes { global: [2, 2], local: [2, 2] },
    // Several work-groups, each of several sub-groups.
    WorkSizes { global: [8, 1], local: [4, 1] },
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
        let target = &FAMILIES[usize::from(byte(bytes)) % FAMILIES.len()];
        let triple = Triple::new(target, (byte(bytes) % (LATEST_MINOR_VERSION + 2)).checked_sub(1));
        let grid = byte(bytes) % GRIDS.len() as u8;
        let codes = bytes.bytes(bytes.len()).unwrap_or_default();
        let switches = codes.iter().filter_map(|code| Feature::switches().nth(code.checked_sub(1)?.into()));
        Self { triple, grid, switches: switches.collect() }.repaired()
    }

    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend([self.triple.family, self.triple.version.map_or(0, |minor| minor + 1), self.grid]);
        let on = Feature::switches().zip(1..).filter(|(switch, _)| self.switches.contains(switch));
        bytes.extend(on.map(|(_, code)| code));
    }

    /// Drops the launches and the extensions that the target, or its version of SPIR-V, does not have.
    pub(crate) fn repaired(mut self) -> Self {
        if !self.triple.target().has(TargetTrait::Groups) {
            self.grid = 0;
        }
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

    pub(crate) fn has_debug_info(&self) -> bool {
        self.has(OutputSwitch::DebugInfo) || self.has(OutputSwitch::DebugTypes)
    }

    pub(crate) fn grid(&self) -> WorkSizes {
        GRIDS[usize::from(self.grid)]
    }

    pub(crate) fn work_items(&self) -> u32 {
        self.grid().global.iter().product()
    }

    /// Whether the target, its version of SPIR-V and the launch let a row be a step.
    pub(crate) fn allows(&self, row: OpId) -> bool {
        let row = row.op();
        let too_new = row.properties.since > self.triple.minor_version();
        let needs_solo = row.has(RowAttribute::Solo) && self.work_items() > 1;
        !too_new && !needs_solo && !row.has(RowAttribute::Follower) && row.runs_on(self.triple.target())
    }

    pub(crate) fn without_all(self, features: &[Feature]) -> Self {
        features.iter().fold(self, |options, &feature| options.without(feature))
    }

    /// The features that these options use.
    pub fn features(&self) -> BTreeSet<Feature> {
        let groups = (self.grid != 0).then(|| Feature::of_target(TargetFeature::WorkGroups));
        self.triple.features().chain(groups).chain(self.switches.iter().copied()).collect()
    }

    /// These options without one feature.
    pub fn without(&self, feature: Feature) -> Self {
        let mut options = self.clone();
        match feature.kind() {
            FeatureKind::Target(TargetFeature::SpirvVersion) => options.triple.version = None,
            FeatureKind::Target(TargetFeature::WorkGroups) => options.grid = 0,
            FeatureKind::Target(gone) => {
                let stays = |word| word != gone && self.triple.target().features.contains(&word);
                let target = TargetFamily::chosen(&FAMILIES, stays).expect("spirv64 needs no feature");
                let version = self.triple.version.filter(|_| target.is_shader() == self.triple.is_vulkan());
                options.triple = Triple::new(target, version);
            }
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
