//! Makes up launches for the entry points that have none, and checks those that are given.

use std::collections::BTreeMap;
use std::mem::discriminant;

use kernelsmith_model::{Argument, Binding, Contents, Data, Launch};
use rspirv::spirv::ExecutionMode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::raw::{Module, TargetType, Value};
use super::shader::binding_of;
use super::{KINDS, address_space, constant_buffers, passed_by_value, space_of};
use crate::program::AddressSpace;

/// A module that declares a symbol with one of these in its name probably asks which work-item is running.
const POSITION_HINTS: [&str; 5] = ["_id", ".id", "Id", "Index", "group"];

/// A small work-group that still has a first, a last and some other work-items.
const SMALL_GROUP: [u32; 3] = [4, 1, 1];

/// Room for eight of OpenCL's largest vectors, so that small indices stay in bounds.
const BUFFER_BYTES: usize = 1024;

/// The least that every Vulkan device allows.
const PUSH_CONSTANT_BYTES: usize = 128;

/// Launches for each entry point of a module: one work-group of the
/// size that it requires, or else one work-item, and also four if it might tell them apart.
pub fn made_up_launches(module: &inkwell::module::Module) -> Vec<Launch> {
    let module = Module::new(module);
    let asks_position = module
        .functions()
        .chain(module.variables())
        .any(|global| global.is_declaration() && POSITION_HINTS.iter().any(|part| global.name().contains(part)));
    let (required_sizes, mut launches) = (required_sizes(module), Vec::new());
    for function in module.functions().filter(|function| function.is_entry_point()) {
        let args = if function.is_shader() { resources(module, function) } else { arguments(module, function) };
        let sizes = match required_sizes.get(&function) {
            Some(&size) => vec![size],
            None if asks_position => vec![[1; 3], SMALL_GROUP],
            None => vec![[1; 3]],
        };
        let launch = |size| Launch { kernel: function.name().into(), global: size, local: size, args: args.clone() };
        launches.extend(sizes.into_iter().map(launch));
    }
    launches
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
    let resource = |binding| {
        let size = if binding == Binding::PushConstants { PUSH_CONSTANT_BYTES } else { BUFFER_BYTES };
        Argument { binding: Some(binding), data: Data::Buffer(Contents::MadeUp(size)) }
    };
    bindings(module, shader).into_keys().map(resource).collect()
}

/// Where the resources are bound that a shader or its callees use, and whether each is a buffer.
fn bindings<'m>(module: Module<'m>, shader: Value<'m>) -> BTreeMap<Binding, bool> {
    let buffer_members = constant_buffers::members(module);
    let (mut bindings, mut seen, mut pending) = (BTreeMap::new(), FxHashSet::default(), vec![shader]);
    while let Some(value) = pending.pop() {
        if let Some(binding) = binding_of(value) {
            bindings.insert(binding, matches!(value.ty().target_type(), Some(TargetType::VulkanBuffer { .. })));
        } else if let Some(binding) = buffer_members.get(&value).and_then(|member| member.binding) {
            bindings.insert(binding, true);
        } else if value.is_constant() && value.ty().address_space() == Some(address_space::PUSH_CONSTANT) {
            bindings.insert(Binding::PushConstants, true);
        }
        pending.extend(value.blocks().into_iter().flat_map(Value::instructions));
        pending.extend(value.operands().filter(|&operand| operand.is_constant() && seen.insert(operand)));
    }
    bindings
}

/// For each launch, why it doesn't fit the module, if it doesn't.
pub fn misfits(module: &inkwell::module::Module, launches: &[Launch]) -> Vec<Option<String>> {
    let module = Module::new(module);
    let entry_points = module.functions().filter(|function| function.is_entry_point());
    let by_name: FxHashMap<_, _> = entry_points.map(|function| (function.name(), function)).collect();
    let required_sizes = required_sizes(module);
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
            // What is passed by reference may lie in a buffer.
            (Data::Buffer(_), _) if function.attribute(index as u32 + 1, KINDS.byref).is_some() => {}
            (given, wanted) if discriminant(given) == discriminant(wanted) => {}
            _ => return Err(format!("needs something like {wanted} for argument {index}")),
        }
    }
    if !function.is_shader() {
        return if bound.is_empty() { Ok(()) } else { Err("has a binding, which only a shader takes".into()) };
    }
    for (binding, _) in bindings(module, function).into_iter().filter(|&(_, is_buffer)| is_buffer) {
        let given = bound.iter().find(|argument| argument.binding == Some(binding));
        if !given.is_some_and(|given| matches!(given.data, Data::Buffer(_) | Data::Opaque)) {
            let wanted = Argument { binding: Some(binding), data: Data::Buffer(Contents::MadeUp(BUFFER_BYTES)) };
            return Err(format!("lacks a buffer that the shader uses, such as {wanted}"));
        }
    }
    Ok(())
}
