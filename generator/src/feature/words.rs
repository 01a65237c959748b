//! The words of `tables/options.txt`.

use strum::{EnumIter, EnumString, IntoStaticStr};

/// The headers of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum FeatureGroup {
    Types,
    Target,
    Switches,
}

/// A row under `[types]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum TypeFeature {
    I1,
    I8,
    I16,
    I64,
    OddInt,
    WideInt,
    Half,
    Float,
    Double,
    Bfloat,
    PointerValues,
    Vector,
    LongVector,
    SingleLane,
    Array,
    Struct,
    PackedStruct,
    Nested,
    ZeroSize,
}

/// A row under `[target]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum TargetFeature {
    Vulkan,
    Vertex,
    Pixel,
    Spirv32,
    Hip,
    #[strum(to_string = "openmp")]
    OpenMp,
    Chipstar,
    SpirvVersion,
    WorkGroups,
}

/// A row under `[switches]` that is not an extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum OutputSwitch {
    VerifyMachineinstrs,
    Assembly,
    ValueNames,
    NamedStructs,
    DebugInfo,
    DebugTypes,
    Unoptimized,
    Optnone,
    UnnamedBlocks,
}
