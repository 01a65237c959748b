//! How a launch's work-groups are divided into sub-groups.

use kernelsmith_model::Launch;
use rspirv::spirv::ExecutionMode;
use rustc_hash::FxHashMap;

use super::Accuracy;
use crate::llvm::raw::{Module, Value};

/// The most common size on devices, and so the one that a kernel is the likeliest to count on.
const USUAL_SIZE: u32 = 32;

/// HLSL promises a wave at least so many lanes.
const LEAST_WAVE: u32 = 4;

/// The lanes of AMD's wavefront.
const WAVEFRONT: u32 = 64;

#[derive(Clone, Copy)]
enum Requirement {
    Size(u32),
    Count(u32),
}

/// What a module's kernels require of their sub-groups.
#[derive(Default)]
pub(super) struct Subgroups {
    by_kernel: FxHashMap<String, Requirement>,
    of_target: Option<Requirement>,
}

impl Subgroups {
    pub fn of(module: Module) -> Self {
        let number = |node: Value, index| u32::try_from(node.operand(index)?.integer_bits()?).ok().filter(|&it| it > 0);
        let own = module.functions().filter(|function| function.is_entry_point()).filter_map(|kernel| {
            Some((kernel, Requirement::Size(number(kernel.metadata("intel_reqd_sub_group_size")?, 0)?)))
        });
        let modes = module.named_metadata(c"spirv.ExecutionMode").into_iter().filter_map(|mode| {
            let requirement = match ExecutionMode::from_u32(number(mode, 1)?)? {
                ExecutionMode::SubgroupSize => Requirement::Size,
                ExecutionMode::SubgroupsPerWorkgroup => Requirement::Count,
                _ => return None,
            };
            Some((mode.operand(0)?, requirement(number(mode, 2)?)))
        });
        Self {
            by_kernel: modes.chain(own).map(|(kernel, requirement)| (kernel.name().into(), requirement)).collect(),
            of_target: module.target().is_amd().then_some(Requirement::Size(WAVEFRONT)),
        }
    }

    /// Unless the kernel says otherwise, a work-group has several sub-groups if it has room for them, so that a wrong scope shows.
    /// A device chooses for itself, and gives a small work-group only one.
    pub fn size(&self, launch: &Launch, is_shader: bool, accuracy: Accuracy) -> u32 {
        let group = launch.local.iter().fold(1u32, |product, &size| product.saturating_mul(size)).max(1);
        let size = match self.by_kernel.get(&launch.kernel).copied().or(self.of_target) {
            Some(Requirement::Size(size)) => size,
            Some(Requirement::Count(count)) => group.div_ceil(count),
            None if accuracy == Accuracy::Device => group,
            None => group.div_ceil(2).clamp(if is_shader { LEAST_WAVE } else { 2 }, USUAL_SIZE).next_power_of_two(),
        };
        size.min(group)
    }
}
