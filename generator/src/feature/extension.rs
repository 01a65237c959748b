//! The extensions of SPIR-V that the tables and the code may name.

use strum::{EnumIter, EnumString, IntoStaticStr};

/// An extension, under its name in Khronos's registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, EnumIter, IntoStaticStr)]
#[allow(non_camel_case_types, missing_docs)]
pub enum SpirvExtension {
    SPV_ALTERA_arbitrary_precision_fixed_point,
    SPV_ALTERA_arbitrary_precision_floating_point,
    SPV_ALTERA_arbitrary_precision_integers,
    SPV_ALTERA_blocking_pipes,
    SPV_AMD_weak_linkage,
    SPV_EXT_arithmetic_fence,
    SPV_EXT_optnone,
    SPV_EXT_shader_atomic_float16_add,
    SPV_EXT_shader_atomic_float_add,
    SPV_EXT_shader_atomic_float_min_max,
    SPV_EXT_shader_image_int64,
    SPV_INTEL_16bit_atomics,
    SPV_INTEL_2d_block_io,
    SPV_INTEL_bfloat16_arithmetic,
    SPV_INTEL_bfloat16_conversion,
    SPV_INTEL_bindless_images,
    SPV_INTEL_cache_controls,
    SPV_INTEL_fp_max_error,
    SPV_INTEL_function_pointers,
    SPV_INTEL_global_variable_fpga_decorations,
    SPV_INTEL_global_variable_host_access,
    SPV_INTEL_inline_assembly,
    SPV_INTEL_int4,
    SPV_INTEL_joint_matrix,
    SPV_INTEL_kernel_attributes,
    SPV_INTEL_media_block_io,
    SPV_INTEL_memory_access_aliasing,
    SPV_INTEL_optnone,
    SPV_INTEL_predicated_io,
    SPV_INTEL_split_barrier,
    SPV_INTEL_subgroup_matrix_multiply_accumulate,
    SPV_INTEL_subgroups,
    SPV_INTEL_tensor_float32_conversion,
    SPV_INTEL_ternary_bitwise_function,
    SPV_INTEL_unstructured_loop_controls,
    SPV_INTEL_usm_storage_classes,
    SPV_INTEL_variable_length_array,
    SPV_KHR_abort,
    SPV_KHR_bfloat16,
    SPV_KHR_bit_instructions,
    SPV_KHR_cooperative_matrix,
    SPV_KHR_expect_assume,
    SPV_KHR_float_controls,
    SPV_KHR_float_controls2,
    SPV_KHR_fma,
    SPV_KHR_integer_dot_product,
    SPV_KHR_linkonce_odr,
    SPV_KHR_maximal_reconvergence,
    SPV_KHR_no_integer_wrap_decoration,
    SPV_KHR_non_semantic_info,
    SPV_KHR_poison_freeze,
    SPV_KHR_shader_clock,
    SPV_KHR_subgroup_rotate,
    SPV_KHR_uniform_group_instructions,
    SPV_NV_shader_atomic_fp16_vector,
}

impl SpirvExtension {
    /// Whether only `newer` rows use it. The survey asks for it with those, so no build is said to lack it.
    pub(crate) fn is_newer(self) -> bool {
        matches!(
            self,
            Self::SPV_ALTERA_arbitrary_precision_floating_point
                | Self::SPV_AMD_weak_linkage
                | Self::SPV_INTEL_unstructured_loop_controls
                | Self::SPV_KHR_abort
                | Self::SPV_KHR_fma
                | Self::SPV_KHR_poison_freeze
        )
    }
}
