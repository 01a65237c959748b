//! The families of targets, as data: all that sets one front end's programs apart from another's.

use strum::{EnumIter, EnumString, IntoStaticStr};

use crate::feature::TargetFeature;
use crate::keywords::{Linkage, Symbol, Visibility};
use crate::types::AddrSpace;

/// What only some targets have. A row asks for it with `needs=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TargetTrait {
    /// Work-groups, with their ids, barriers and local memory.
    Groups,
    /// OpenCL's library, in either spelling, and its metadata.
    OpenCl,
    Hip,
    OpenMp,
    Vertex,
    Pixel,
}

/// How a work-item learns its id, and waits for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Runtime {
    OpenCl,
    Amd,
    Compute,
    /// One invocation runs, and it has no id.
    Graphics,
}

/// A triple without its version.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct TargetFamily {
    /// The features that a seed must turn on to get this family.
    pub features: &'static [TargetFeature],
    traits: &'static [TargetTrait],
    /// The end of the triple: a kernel's vendor and system, or a shader's stage.
    pub system: &'static str,
    /// Whether its front end puts a version of SPIR-V into the triple.
    pub has_versions: bool,
    pub pointer_bits: u8,
    /// The end of the data layout, after the alignments.
    pub layout: &'static str,
    /// The address space of functions.
    pub code_space: AddrSpace,
    pub runtime: Runtime,
    pub entry_point: Symbol,
    /// Whether its language has only generic pointers, so that a pointer is cast before an access.
    pub is_generic: bool,
}

const OPENCL: TargetFamily = TargetFamily {
    features: &[],
    traits: &[TargetTrait::Groups, TargetTrait::OpenCl],
    system: "unknown-unknown",
    has_versions: true,
    pointer_bits: 64,
    layout: "n8:16:32:64-G1",
    code_space: AddrSpace::Private,
    runtime: Runtime::OpenCl,
    entry_point: Symbol::new(Linkage::External, Visibility::Default),
    is_generic: false,
};

const COMPUTE: TargetFamily = TargetFamily {
    features: &[TargetFeature::Vulkan],
    traits: &[TargetTrait::Groups],
    system: "compute",
    pointer_bits: 32,
    layout: "n8:16:32:64-G10",
    runtime: Runtime::Compute,
    ..OPENCL
};

/// Stored inputs name a family by its position, so only ever append.
pub(crate) static FAMILIES: [TargetFamily; 8] = [
    OPENCL,
    TargetFamily { features: &[TargetFeature::Spirv32], pointer_bits: 32, ..OPENCL },
    COMPUTE,
    TargetFamily {
        features: &[TargetFeature::Hip],
        traits: &[TargetTrait::Groups, TargetTrait::Hip],
        system: "amd-amdhsa",
        has_versions: false,
        layout: "n32:64-S32-G1-P4-A0",
        code_space: AddrSpace::Generic,
        runtime: Runtime::Amd,
        entry_point: Symbol::new(Linkage::External, Visibility::Protected),
        is_generic: true,
        ..OPENCL
    },
    TargetFamily {
        features: &[TargetFeature::OpenMp],
        traits: &[TargetTrait::Groups, TargetTrait::OpenCl, TargetTrait::OpenMp],
        system: "intel",
        has_versions: false,
        layout: "n8:16:32:64-G1-P9-A0",
        code_space: AddrSpace::Code,
        entry_point: Symbol::new(Linkage::WeakOdr, Visibility::Protected),
        is_generic: true,
        ..OPENCL
    },
    TargetFamily { features: &[TargetFeature::Chipstar], system: "unknown-chipstar", is_generic: true, ..OPENCL },
    TargetFamily {
        features: &[TargetFeature::Vulkan, TargetFeature::Vertex],
        traits: &[TargetTrait::Vertex],
        system: "vertex",
        runtime: Runtime::Graphics,
        ..COMPUTE
    },
    TargetFamily {
        features: &[TargetFeature::Vulkan, TargetFeature::Pixel],
        traits: &[TargetTrait::Pixel],
        system: "pixel",
        runtime: Runtime::Graphics,
        ..COMPUTE
    },
];

impl TargetFamily {
    pub fn has(&self, wanted: TargetTrait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn is_shader(&self) -> bool {
        self.features.contains(&TargetFeature::Vulkan)
    }

    /// The most special of `candidates` whose features are all on. A shader goes before any kernel.
    pub fn chosen(
        candidates: impl IntoIterator<Item = &'static Self>,
        is_on: impl Fn(TargetFeature) -> bool,
    ) -> Option<&'static Self> {
        let possible = candidates.into_iter().filter(|family| family.features.iter().copied().all(&is_on));
        possible.max_by_key(|family| family.is_shader())
    }
}
