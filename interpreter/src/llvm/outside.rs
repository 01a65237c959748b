//! Calls that leave the module, and builtins whose effects aren't modelled.

use kernelsmith_model::Skip;

use super::calls::Call;
use super::image_types::image_type;
use super::mangling::BuiltinName;
use super::raw::{RETURN_VALUE, Value, WHOLE_FUNCTION};
use super::{KINDS, Translator, grammar, malformed, space_of};
use crate::library::{Passed, Recorder, is_uninterpreted};
use crate::program::{MachineOp, Reg};
use crate::value::{Lane, LaneKind, Scalar};

/// Parts of the names of OpenCL C's functions for pipes, and for the queues and events of a device.
const UNINTERPRETED: [&str; 12] = [
    "read_pipe",
    "write_pipe",
    "get_pipe_",
    "is_valid_reserve_id",
    "enqueue_",
    "get_kernel_",
    "get_default_queue",
    "ndrange_",
    "user_event",
    "retain_event",
    "release_event",
    "capture_event_profiling_info",
];

/// The passes may know what a function does whose name starts like this, as they do for C's library.
const C_LIBRARY: &str = "_ abort abs access aligned_alloc ato bcmp bcopy bzero cabs calloc exit fclose ffs fget fi fls fm fopen \
    fprintf fput fread free fscanf fwrite get hton is labs llabs llr llvm. lr malloc mem nearbyint next ntoh open posix_ put \
    qsort read realloc roundeven scal sincos siprintf snprintf spirv. sprintf sscanf stp str toascii valloc vfprintf vprintf vs wcs write";

/// The bytes that `capture_event_profiling_info` writes.
const PROFILE_BYTES: u64 = 16;

/// How a call to a declared function is run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outside {
    Printf,
    /// Another module's function, whose calls are an output.
    Recorded,
    /// One whose calls the passes may drop or merge, since it says which memory it uses.
    Unrecorded,
    /// A builtin that only gives open results.
    Uninterpreted,
}

/// A mangled name that isn't listed may be a builtin as well as a function of C++, so it is left unsupported.
pub(super) fn outside(function: Value) -> Option<Outside> {
    let symbol = function.name();
    let BuiltinName { name, is_mangled, .. } = BuiltinName::parse(&symbol);
    let has = |kind| function.attribute(WHOLE_FUNCTION, kind).is_some();
    let is_builtin = is_mangled || name.starts_with("__");
    let takes_image = || function.parameters().iter().any(|parameter| image_type(parameter.ty()).is_some());
    Some(match name.strip_prefix("__spirv_") {
        _ if !function.is_declaration() || name.starts_with("llvm.") => return None,
        _ if name == "printf" || name.starts_with("__spirv_ocl_printf") => Outside::Printf,
        Some(name) if is_uninterpreted(name) => Outside::Uninterpreted,
        None if is_builtin && (name == "is_valid_event" || UNINTERPRETED.iter().any(|part| name.contains(part))) => {
            Outside::Uninterpreted
        }
        None if is_mangled && name.starts_with("intel_sub_group_") && takes_image() => Outside::Uninterpreted,
        _ if is_builtin || name.is_empty() || is_of_c_library(name) || has(KINDS.noreturn) => return None,
        _ if has(KINDS.memory) => Outside::Unrecorded,
        _ => Outside::Recorded,
    })
}

fn is_of_c_library(name: &str) -> bool {
    let is_math = |name| grammar::opencl_op(name).is_ok();
    is_math(name)
        || name.strip_suffix(['f', 'l']).is_some_and(is_math)
        || C_LIBRARY.split_whitespace().any(|start| name.starts_with(start))
}

impl<'m> Translator<'m> {
    fn passed(&mut self, value: Value<'m>, reg: Reg) -> Result<Passed, Skip> {
        Ok(Passed { value: reg, ty: self.ty(value.ty())?, space: space_of(value.ty()) })
    }

    fn result_and_arguments(&mut self, call: Call<'_, 'm>) -> Result<(Passed, Vec<Passed>), Skip> {
        let arguments = call.instruction.arguments().into_iter().zip(call.args);
        let arguments = arguments.map(|(value, &reg)| self.passed(value, reg)).collect::<Result<_, _>>()?;
        Ok((self.passed(call.instruction, call.dest)?, arguments))
    }

    fn recorder(&mut self) -> Recorder {
        *self.recorder.get_or_insert_with(|| self.out.recorder())
    }

    pub(super) fn inline_assembly(&mut self, call: Call<'_, 'm>) -> Result<(), Skip> {
        let (result, args) = self.result_and_arguments(call)?;
        self.out.made_up_result(&result, &args)
    }

    pub(super) fn call_outside(&mut self, kind: Outside, callee: Value<'m>, call: Call<'_, 'm>) -> Result<(), Skip> {
        let (result, args) = self.result_and_arguments(call)?;
        match kind {
            Outside::Printf => {
                let recorder = self.recorder();
                return self.out.printf(recorder, call.dest, &args);
            }
            Outside::Uninterpreted => {
                self.open_what_is_written(callee, call)?;
                return self.out.open_result(&result);
            }
            _ if callee.value_type() != call.instruction.called_type() => return Err(malformed()),
            Outside::Recorded => {
                let recorder = self.recorder();
                self.out.record_call(recorder, &callee.name(), &args)?;
            }
            Outside::Unrecorded => {}
        }
        // A made-up result could break what the callee promises of it, and nothing is written for it in memory.
        for owner in [callee, call.instruction] {
            let promises = KINDS.of_results.iter().any(|&kind| owner.attribute(RETURN_VALUE, kind).is_some());
            let has = |kind| (1..=args.len() as u32).any(|index| owner.attribute(index, kind).is_some());
            if promises || owner.metadata("range").is_some() || has(KINDS.returned) || has(KINDS.sret) {
                return Err(Skip::unsupported(callee.name()));
            }
        }
        self.out.made_up_result(&result, &args)
    }

    /// Opens the bytes that a builtin writes, where its arguments tell how many. Other writes are dropped in both languages.
    fn open_what_is_written(
        &mut self,
        callee: Value<'m>,
        Call { instruction, args, .. }: Call<'_, 'm>,
    ) -> Result<(), Skip> {
        let symbol = callee.name();
        let name = BuiltinName::parse(&symbol).name.to_lowercase().replace('_', "");
        let in_memory = [callee, instruction].into_iter().find_map(|owner| owner.attribute(1, KINDS.sret)?.ty());
        let (pointer, size) = match (in_memory, args) {
            (Some(ty), &[pointer, ..]) => {
                let size = self.ty(ty)?.size;
                (pointer, self.out.literal(Scalar::I64, size))
            }
            (_, &[_, .., packet, size, _]) if name.starts_with("readpipe") || name.starts_with("spirvreadpipe") => {
                (packet, size)
            }
            (_, &[_, _, profile]) if name.contains("captureevent") => {
                (profile, self.out.literal(Scalar::I32, PROFILE_BYTES))
            }
            _ => return Ok(()),
        };
        let open = self.out.constant(Scalar::I8, Lane::arbitrary(Scalar::I8, LaneKind::Unspecified));
        self.out.emitted(MachineOp::Fill { align: 1 }, Reg::NONE, &[pointer, open, size])
    }
}
