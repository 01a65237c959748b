//! Makes up launches for a module that has none.

use std::collections::BTreeSet;

use kernelsmith_model::{Argument, Binding, Contents, Data, Launch};

use super::raw::{Module, Value};
use super::shader::binding_of;
use super::{KINDS, address_space, is_entry_point, is_shader, space_of};
use crate::program::AddressSpace;

/// A module that declares a symbol with one of these in its name probably asks which work-item is running.
const POSITION_HINTS: [&str; 5] = ["_id", ".id", "Id", "Index", "group"];

/// A small work-group that still has a first, a last and some other work-items.
const SMALL_GROUP: [u32; 3] = [4, 1, 1];

/// Room for eight of OpenCL's largest vectors, so that small indices stay in bounds.
const BUFFER_BYTES: usize = 1024;

/// The least that every Vulkan device allows.
const PUSH_CONSTANT_BYTES: usize = 128;

/// Launches for each entry point of a module that has none of its own: one work-group of the
/// size that it requires, or else one work-item, and also four if it might tell them apart.
pub fn made_up_launches(module: &inkwell::module::Module) -> Vec<Launch> {
    let module = Module::new(module);
    let asks_position = module
        .functions()
        .chain(module.variables())
        .any(|global| global.is_declaration() && POSITION_HINTS.iter().any(|part| global.name().contains(part)));
    let mut launches = Vec::new();
    for function in module.functions().filter(|&function| is_entry_point(function)) {
        let args: Vec<_> = if is_shader(function) { resources(module) } else { arguments(function) };
        let sizes = match required_size(function) {
            Some(size) => vec![size],
            None if asks_position => vec![[1; 3], SMALL_GROUP],
            None => vec![[1; 3]],
        };
        let launch = |size| Launch { kernel: function.name().into(), global: size, local: size, args: args.clone() };
        launches.extend(sizes.into_iter().map(launch));
    }
    launches
}

pub(super) fn required_size(function: Value) -> Option<[u32; 3]> {
    let mut sizes: Vec<u32> = match function.string_attribute("hlsl.numthreads") {
        Some(sizes) => sizes.split(',').filter_map(|size| size.trim().parse().ok()).collect(),
        None => function
            .metadata("reqd_work_group_size")?
            .operands()
            .filter_map(|size| size.integer_bits()?.try_into().ok())
            .collect(),
    };
    sizes.resize(3, 1);
    sizes.try_into().ok().filter(|sizes: &[u32; 3]| !sizes.contains(&0))
}

fn arguments(function: Value) -> Vec<Argument> {
    let argument = |(parameter, index): (Value, u32)| {
        let data = match space_of(parameter.ty()).filter(|_| parameter.ty().sequence().is_none()) {
            _ if parameter.ty().target_type().is_some() => Data::Opaque,
            _ if function.attribute(index, KINDS.byval).is_some() => Data::Value(None),
            Some(AddressSpace::Local) => Data::Local(BUFFER_BYTES),
            Some(_) => Data::Buffer(Contents::MadeUp(BUFFER_BYTES)),
            None => Data::Value(None),
        };
        Argument { binding: None, data }
    };
    function.parameters().into_iter().zip(1..).map(argument).collect()
}

fn resources(module: Module) -> Vec<Argument> {
    let instructions = module.functions().flat_map(Value::blocks).flat_map(Value::instructions);
    let mut bindings: BTreeSet<Binding> = instructions.filter_map(binding_of).collect();
    if module.variables().any(|variable| variable.ty().address_space() == Some(address_space::PUSH_CONSTANT)) {
        bindings.insert(Binding::PushConstants);
    }
    let resource = |binding| {
        let size = if binding == Binding::PushConstants { PUSH_CONSTANT_BYTES } else { BUFFER_BYTES };
        Argument { binding: Some(binding), data: Data::Buffer(Contents::MadeUp(size)) }
    };
    bindings.into_iter().map(resource).collect()
}
