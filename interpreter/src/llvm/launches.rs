//! Makes up launches for the entry points that have none, and checks those that are given.

use std::borrow::Cow;
use std::mem::discriminant;

use kernelsmith_model::{Argument, Binding, Contents, Data, Launch};
use rspirv::spirv::ExecutionMode;
use rustc_hash::FxHashMap;

use super::image_types::{image_type, is_sampler};
use super::needs::{self, BUFFER_BYTES};
use super::raw::{Module, Ty, Value};
use super::{KINDS, passed_by_value, space_of};
use crate::program::AddressSpace;

/// A module that declares a symbol with one of these in its name probably asks which work-item is running.
const POSITION_HINTS: [&str; 5] = ["_id", ".id", "Id", "Index", "group"];

/// A small work-group that still has a first, a last and some other work-items.
const SMALL_GROUP: [u32; 3] = [4, 1, 1];

/// The functions that are launched though they are no kernels: those that a module exports and doesn't use, or all that
/// it exports if it has no kernel. A shader exports nothing.
pub(super) fn launched_functions(module: Module<'_>) -> Vec<Value<'_>> {
    let has_kernel = module.functions().any(Value::is_entry_point);
    let is_exported = |function: Value| {
        !(function.is_external() || function.is_discardable() || function.is_hidden() || function.name().is_empty())
    };
    let is_left_out = |function: Value| {
        function.is_entry_point()
            || function.value_type().is_some_and(Ty::is_variadic)
            || (has_kernel && function.is_used())
            || module.target().vulkan_environment().is_some()
    };
    module.functions().filter(|&function| is_exported(function) && !is_left_out(function)).collect()
}

/// The entry points, and then the other functions that are launched.
fn launchable(module: Module<'_>) -> impl Iterator<Item = Value<'_>> {
    module.functions().filter(|function| function.is_entry_point()).chain(launched_functions(module))
}

fn launchable_by_name(module: Module<'_>) -> FxHashMap<Cow<'_, str>, Value<'_>> {
    launchable(module).map(|function| (function.name(), function)).collect()
}

/// The launches, with something of the declared type in place of each opaque argument, and with all their outputs.
pub fn completed(module: &inkwell::module::Module, launches: &[Launch]) -> Vec<Launch> {
    let (module, mut launches) = (Module::new(module), launches.to_vec());
    let (by_name, records_calls) = (launchable_by_name(module), needs::records_calls(module));
    for launch in &mut launches {
        if let Some(&function) = by_name.get(launch.kernel.as_str()) {
            needs::complete(module, function, launch, records_calls);
        }
    }
    launches
}

/// Launches for each entry point of a module: one work-group of the
/// size that it requires, or else one work-item, and also four if it might tell them apart.
pub fn made_up_launches(whole: &inkwell::module::Module) -> Vec<Launch> {
    let module = Module::new(whole);
    let asks_position = module
        .functions()
        .chain(module.variables())
        .any(|global| global.is_declaration() && POSITION_HINTS.iter().any(|part| global.name().contains(part)));
    let (required_sizes, mut launches) = (required_sizes(module), Vec::new());
    for function in launchable(module) {
        let args = if function.is_shader() { resources(module, function) } else { arguments(module, function) };
        let sizes = match required_sizes.get(&function) {
            Some(&size) => vec![size],
            None if asks_position && function.is_entry_point() => vec![[1; 3], SMALL_GROUP],
            None => vec![[1; 3]],
        };
        let launch = |size| Launch { kernel: function.name().into(), global: size, local: size, args: args.clone() };
        launches.extend(sizes.into_iter().map(launch));
    }
    completed(whole, &launches)
}

/// The work-group size of each function that requires one.
pub(super) fn required_sizes(module: Module<'_>) -> FxHashMap<Value<'_>, [u32; 3]> {
    let own = module.functions().filter_map(|function| Some((function, own_size(function)?)));
    let modes = module.named_metadata(c"spirv.ExecutionMode").into_iter().filter_map(|mode| {
        let [Some(kind), Some(x), Some(y), Some(z)] =
            [1, 2, 3, 4].map(|at| u32::try_from(mode.operand(at)?.integer_bits()?).ok())
        else {
            return None;
        };
        (kind == ExecutionMode::LocalSize as u32).then_some((mode.operand(0)?, [x, y, z]))
    });
    modes.chain(own).filter(|(_, size)| !size.contains(&0)).collect()
}

/// The size that a function's attributes or metadata give.
fn own_size(function: Value) -> Option<[u32; 3]> {
    let mut sizes: Vec<u32> = match function.string_attribute("hlsl.numthreads") {
        Some(sizes) => sizes.split(',').filter_map(|size| size.trim().parse().ok()).collect(),
        None => function
            .metadata("reqd_work_group_size")?
            .operands()
            .filter_map(|size| size.integer_bits()?.try_into().ok())
            .collect(),
    };
    sizes.resize(3, 1);
    sizes.try_into().ok()
}

fn arguments(module: Module, function: Value) -> Vec<Argument> {
    let argument = |(parameter, index): (Value, u32)| {
        let promised = function.attribute(index, KINDS.dereferenceable).map_or(0, |bytes| bytes.number());
        let bytes = BUFFER_BYTES.max(promised as usize);
        let data = match space_of(parameter.ty()).filter(|_| parameter.ty().sequence().is_none()) {
            _ if parameter.ty().target_type().is_some() => Data::Opaque,
            _ if passed_by_value(module, function, index).is_some() => Data::Value(None),
            Some(AddressSpace::Local) => Data::Local(bytes),
            Some(_) => Data::Buffer(Contents::MadeUp(bytes)),
            None => Data::Value(None),
        };
        Argument { binding: None, data }
    };
    function.parameters().into_iter().zip(1..).map(argument).collect()
}

fn resources<'m>(module: Module<'m>, shader: Value<'m>) -> Vec<Argument> {
    needs::resources(module, shader)
        .into_iter()
        .map(|(binding, data)| Argument { binding: Some(binding), data })
        .collect()
}

/// For each launch, why it doesn't fit the module, if it doesn't.
pub fn misfits(module: &inkwell::module::Module, launches: &[Launch]) -> Vec<Option<String>> {
    let module = Module::new(module);
    let (by_name, required_sizes) = (launchable_by_name(module), required_sizes(module));
    let misfit = |launch: &Launch| {
        let complaint = match by_name.get(launch.kernel.as_str()) {
            Some(&function) => match required_sizes.get(&function) {
                Some(size @ [x, y, z]) if *size != launch.local => {
                    format!("needs local={x},{y},{z}, which it requires")
                }
                _ => check_arguments(module, function, launch).err()?,
            },
            None => "names no kernel or shader that the module defines".into(),
        };
        Some(format!("the launch of {:?} {complaint}", launch.kernel))
    };
    launches.iter().map(misfit).collect()
}

fn check_arguments<'m>(module: Module<'m>, function: Value<'m>, launch: &Launch) -> Result<(), String> {
    let (bound, positional): (Vec<_>, Vec<_>) = launch.args.iter().partition(|argument| argument.binding.is_some());
    let parameters = function.parameters();
    if positional.len() != parameters.len() {
        return Err(format!("has {} arguments for {} parameters", positional.len(), parameters.len()));
    }
    for (index, (given, wanted)) in positional.into_iter().zip(arguments(module, function)).enumerate() {
        let ty = parameters[index].ty();
        let by_value = passed_by_value(module, function, index as u32 + 1);
        let size = module.extent(by_value.unwrap_or(ty)).map_or(0, |extent| extent.size);
        match (&given.data, &wanted.data) {
            (Data::Value(Some(bytes)), _) if bytes.len() as u64 > size => {
                return Err(format!("has {} bytes for argument {index}, which takes {size}", bytes.len()));
            }
            // A pointer may be given as null, or stand for an image.
            (Data::Value(Some(_)) | Data::Opaque, Data::Buffer(_) | Data::Local(_)) => {}
            (Data::Image(_), _) if image_type(ty).is_some() => {}
            (Data::Sampler(_), _) if is_sampler(ty) => {}
            // What is passed by reference may lie in a buffer.
            (Data::Buffer(_), _) if function.attribute(index as u32 + 1, KINDS.byref).is_some() => {}
            (given, wanted) if discriminant(given) == discriminant(wanted) => {}
            _ => return Err(format!("needs something like {wanted} for argument {index}")),
        }
    }
    if !function.is_shader() {
        let is_own = |argument: &&Argument| matches!(argument.binding, Some(Binding::Calls | Binding::Result));
        return if bound.iter().all(is_own) { Ok(()) } else { Err("has a binding, which only a shader takes".into()) };
    }
    for (binding, data) in needs::resources(module, function) {
        let fits = match bound.iter().find(|argument| argument.binding == Some(binding)).map(|given| &given.data) {
            None => needs::is_optional(binding, &data),
            Some(given) => *given == Data::Opaque || discriminant(given) == discriminant(&data),
        };
        if !fits {
            let what = if matches!(data, Data::Buffer(_)) { "a buffer" } else { "a resource" };
            return Err(format!(
                "lacks {what} that the shader uses, such as {}",
                Argument { binding: Some(binding), data }
            ));
        }
    }
    Ok(())
}
