//! The triple that a module is compiled for.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A SPIR-V triple. It displays as LLVM spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    triple: String,
    vulkan_environment: Option<String>,
}

impl Target {
    /// The triple itself if it is a SPIR-V one, or else the kernel triple that stands in for it.
    pub fn new(triple: &str) -> Self {
        let triple = match triple.split('-').next() {
            Some(arch) if arch.starts_with("spirv") => triple,
            Some("spir") => "spirv32-unknown-unknown",
            _ => "spirv64-unknown-unknown",
        };
        let system = triple.split('-').find(|part| part.starts_with("vulkan"));
        let vulkan_environment = system.map(|name| if name == "vulkan" { "vulkan1.3" } else { name }.into());
        Self { triple: triple.into(), vulkan_environment }
    }

    /// The triple.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// The same target with the default version of SPIR-V, which has the same data layout.
    pub fn without_version(&self) -> Self {
        Self::new(&crate::pattern!(r"^(spirv(?:32|64)?)v?\d\.\d+").replace(&self.triple, "$1"))
    }

    /// The same target with SPIR-V 1.`minor`, and for a shader with the version of Vulkan that has it.
    pub fn with_version(&self, minor: u8) -> Self {
        let bare = self.without_version().triple;
        let (arch, rest) = bare.split_once('-').unwrap_or((&bare, "unknown-unknown"));
        match self.vulkan_environment {
            None => Self::new(&format!("{arch}v1.{minor}-{rest}")),
            Some(_) => {
                let rest = crate::pattern!(r"vulkan[\d.]*").replace(rest, format!("vulkan1.{}", minor - 3));
                Self::new(&format!("{arch}1.{minor}-{rest}"))
            }
        }
    }

    /// The minor versions that front ends ask of such a target.
    pub fn minor_versions_to_try(&self) -> impl Iterator<Item = u8> + use<> {
        let has_versions = !self.is_for_offloading();
        let is_shader = self.vulkan_environment.is_some();
        let is_logical = self.is_logical();
        (if is_shader { 5..=6 } else { 0..=6 }).filter(move |_| has_versions && is_shader == is_logical)
    }

    /// The environment that a shader is validated in, as `spirv-val` names it. Kernels have none.
    pub fn vulkan_environment(&self) -> Option<&str> {
        self.vulkan_environment.as_deref()
    }

    /// The minor version of SPIR-V that the triple names, or else all that there are, the likeliest first.
    pub fn minor_versions(&self) -> Vec<u8> {
        let named = crate::pattern!(r"^spirv(?:32|64)?v?1\.(\d)").captures(&self.triple);
        match named.and_then(|found| found[1].parse().ok()) {
            Some(minor) => vec![minor],
            None if self.vulkan_environment() == Some("vulkan1.3") || self.is_amd() => vec![6, 5, 4, 3, 2, 1, 0],
            None => vec![4, 6, 5, 3, 2, 1, 0],
        }
    }

    /// Whether its pointers are no numbers, and can't be stored or chosen.
    pub fn is_logical(&self) -> bool {
        self.vulkan_environment.is_some() || !(self.triple.starts_with("spirv32") || self.triple.starts_with("spirv64"))
    }

    /// Whether it is AMD's, whose runtime turns the SPIR-V back into LLVM IR.
    pub fn is_amd(&self) -> bool {
        self.triple.split('-').nth(1) == Some("amd")
    }

    /// Whether it is one of those for offloading HIP or OpenMP, for which nobody compiles OpenCL C.
    pub fn is_for_offloading(&self) -> bool {
        self.triple.split('-').any(|part| matches!(part, "amd" | "intel" | "chipstar"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.triple)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_triples_become_kernel_triples() {
        assert_eq!(Target::new("spirv32v1.2-a").without_version().triple(), "spirv32-a");
        assert_eq!(Target::new("spirv1.5-a-vulkan1.2").without_version().triple(), "spirv-a-vulkan1.2");
        assert_eq!(Target::new("").triple(), "spirv64-unknown-unknown");
        assert_eq!(Target::new("spir-unknown-unknown").triple(), "spirv32-unknown-unknown");
        assert_eq!(Target::new("spirv-unknown-vulkan-compute").vulkan_environment(), Some("vulkan1.3"));
    }

    #[test]
    fn a_vendors_triple_is_a_kernel_triple_for_offloading() {
        for (triple, is_amd) in
            [("spirv64-amd-amdhsa", true), ("spirv64-intel", false), ("spirv64v1.2-unknown-chipstar", false)]
        {
            let target = Target::new(triple);
            assert_eq!((target.triple(), target.vulkan_environment(), target.is_amd()), (triple, None, is_amd));
            assert!(target.is_for_offloading());
        }
        assert!(!Target::new("spirv64-unknown-unknown").is_for_offloading());
    }
}
