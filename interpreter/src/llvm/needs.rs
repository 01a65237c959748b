//! Works out what a launch has to bind for a module, and makes up what is opaque or left out.

use std::collections::BTreeMap;

use kernelsmith_model::{
    Addressing, Argument, Binding, Channel, Contents, Data, Filter, Image, Launch, Resource, Sampler,
};
use rspirv::spirv::Dim;
use rustc_hash::FxHashSet;

use super::image_types::{image_type, is_sampler, texel_pointer};
use super::mangling::BuiltinName;
use super::outside::{Outside, outside};
use super::raw::{Module, Opcode, TargetType, Ty, TypeKind, Value};
use super::resources::{COUNTED_ELEMENTS, Handle, stage_binding};
use super::{address_space, constant_buffers, result_of};
use crate::library::{ImageType, channel_for, is_provided, record_bytes};
use crate::value::{FloatFormat, Scalar};

/// Room for eight of OpenCL's largest vectors, so that small indices stay in bounds.
pub(super) const BUFFER_BYTES: usize = 1024;

/// The least that every Vulkan device allows.
const PUSH_CONSTANT_BYTES: usize = 128;

/// A made-up image's sizes differ, so that they can't be confused. Generated programs count on at least 4.
const IMAGE_SIZE: [u32; 3] = [5, 4, 6];

/// A typed buffer is often indexed by a thread's id, so it is longer.
const BUFFER_TEXELS: u32 = 16;

/// A cube's faces are square.
const CUBE_SIZE: [u32; 3] = [4, 4, 6];

fn made_up_buffer(bytes: usize) -> Data {
    Data::Buffer(Contents::MadeUp(bytes))
}

/// A size that is enough for a type in any build's layout, which may differ from the module's in its padding.
fn room_for(module: Module, ty: Ty) -> usize {
    let is_aggregate = matches!(ty.kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind);
    let size = module.extent(ty).map_or(0, |extent| extent.size as usize);
    if is_aggregate { size.saturating_mul(2) } else { size.next_power_of_two() }
}

/// What a shader or its callees use, each with something made up for it.
pub(super) fn resources<'m>(module: Module<'m>, shader: Value<'m>) -> BTreeMap<Binding, Data> {
    let buffer_members = constant_buffers::members(module);
    let (mut resources, mut seen, mut pending) = (BTreeMap::new(), FxHashSet::default(), vec![shader]);
    while let Some(value) = pending.pop() {
        if let Some(handle) = Handle::of(value) {
            let data = match value.ty().target_type() {
                _ if handle.first.is_counter => {
                    let buffer = counted_buffer(module, value.operand(0).map(Value::ty));
                    let buffers = handle.elements().map(|counter| Resource { is_counter: false, ..counter });
                    resources.extend(buffers.map(|resource| (resource.into(), buffer.clone())));
                    Data::Buffer(Contents::Pinned((COUNTED_ELEMENTS / 2).to_le_bytes().into()))
                }
                Some(TargetType::VulkanBuffer { .. }) => made_up_buffer(BUFFER_BYTES),
                _ => made_up_handle(module, value, true),
            };
            handle.elements().for_each(|element| _ = resources.entry(element.into()).or_insert_with(|| data.clone()));
        } else if let Some(binding) = buffer_members.get(&value).and_then(|member| member.binding) {
            resources.insert(binding, made_up_buffer(BUFFER_BYTES));
        } else if value.is_constant() && value.ty().address_space() == Some(address_space::PUSH_CONSTANT) {
            resources.insert(Binding::PushConstants, made_up_buffer(PUSH_CONSTANT_BYTES));
        } else if let Some((_, binding)) = stage_binding(value).filter(|&(slot, _)| is_provided(slot)) {
            let bytes = value.value_type().map_or(0, |ty| room_for(module, ty));
            let is_output = matches!(binding, Binding::Stage { is_output: true, .. });
            resources.insert(binding, if is_output { Data::Output(bytes) } else { made_up_buffer(bytes) });
        }
        pending.extend(value.blocks().into_iter().flat_map(Value::instructions));
        pending.extend(value.operands().filter(|&operand| operand.is_constant() && seen.insert(operand)));
    }
    resources
}

fn counted_buffer(module: Module, handle: Option<Ty>) -> Data {
    let element = handle.and_then(Ty::target_parameter).and_then(Ty::sequence);
    let bytes = element.map_or(0, |(element, _)| room_for(module, element));
    made_up_buffer(BUFFER_BYTES.max(bytes.saturating_mul(COUNTED_ELEMENTS as usize)))
}

/// An image or a sampler for a handle. Any other stays opaque.
fn made_up_handle<'m>(module: Module<'m>, handle: Value<'m>, is_shader: bool) -> Data {
    match image_type(handle.ty()) {
        Some(Ok(ty)) => Data::Image(made_up_image(module, handle, ty)),
        // This is defined for the most coordinates: OpenCL's may be integers, and HLSL's are normalized.
        _ if is_sampler(handle.ty()) => Data::Sampler(Sampler {
            is_normalized: is_shader,
            addressing: Addressing::ClampToEdge,
            filter: Filter::Nearest,
        }),
        _ => Data::Opaque,
    }
}

fn made_up_image<'m>(module: Module<'m>, handle: Value<'m>, ty: ImageType) -> Image {
    let size = match ty.dim {
        Dim::DimBuffer => [BUFFER_TEXELS, 1, 1],
        Dim::DimCube => CUBE_SIZE,
        _ => std::array::from_fn(|axis| if axis < ty.coordinates() as usize { IMAGE_SIZE[axis] } else { 1 }),
    };
    let (channel, channels) = ty.format.unwrap_or_else(|| format_by_use(module, handle));
    Image { channel, channels: if ty.is_depth { 1 } else { channels }, size, pinned: None }
}

/// The format in which the module writes an image or, failing that, reads it. The handle may have gone through memory,
/// so the uses of others of its type count too.
fn format_by_use<'m>(module: Module<'m>, handle: Value<'m>) -> (Channel, u8) {
    let use_of = |instruction: Value<'m>| {
        let call = texel_pointer(instruction).unwrap_or(instruction);
        let (image, symbol) = (call.operand(0).filter(|image| image.ty() == handle.ty())?, call.callee()?.name());
        let name = BuiltinName::parse(&symbol).name;
        let written = match instruction.opcode()? {
            Opcode::LLVMStore => instruction.operand(0),
            _ if name.starts_with("write_image") || name.contains("store.typedbuffer") => call.arguments().pop(),
            _ if name.starts_with("__spirv_ImageWrite") => call.operand(2),
            _ if name.starts_with("read_image") || name.starts_with("__spirv_ImageRead") => None,
            _ => return None,
        };
        let channel = channel_of(written.unwrap_or(call).ty(), !name.ends_with("ui"))?;
        let lanes = written.map_or(4, |value| value.ty().sequence().map_or(1, |(_, lanes)| lanes.clamp(1, 4) as u8));
        Some(((image != handle, written.is_none()), channel, lanes))
    };
    let instructions = module.functions().flat_map(Value::blocks).flat_map(Value::instructions);
    let used = instructions.filter_map(use_of).min_by_key(|&(rank, ..)| rank);
    let is_signed = handle.ty().target_name() == Some(b"spirv.SignedImage");
    let declared = handle.ty().target_parameter().and_then(|sampled| channel_of(sampled, is_signed));
    let channel = declared.or(used.map(|(_, channel, _)| channel)).unwrap_or(Channel::F32);
    (channel, used.map_or(4, |(.., lanes)| lanes))
}

fn channel_of(texel: Ty, is_signed: bool) -> Option<Channel> {
    let lane = texel.sequence().map_or(texel, |(lane, _)| lane);
    let scalar = match lane.kind() {
        TypeKind::LLVMHalfTypeKind => Scalar::Float(FloatFormat::Half),
        TypeKind::LLVMFloatTypeKind => Scalar::Float(FloatFormat::Single),
        _ => Scalar::Int(lane.integer_width()?.try_into().ok()?),
    };
    channel_for(scalar, is_signed)
}

/// Whether a launch may leave a resource out. Those that it may not are a shader's plain buffers.
pub(super) fn is_optional(binding: Binding, data: &Data) -> bool {
    !matches!((binding, data), (Binding::Descriptor { .. } | Binding::PushConstants, Data::Buffer(_)))
}

pub(super) fn records_calls(module: Module) -> bool {
    module.functions().any(|function| matches!(outside(function), Some(Outside::Printf | Outside::Recorded)))
}

/// Gives the opaque arguments of a launch of `function` their types, and adds those that may be left out.
pub(super) fn complete<'m>(module: Module<'m>, function: Value<'m>, launch: &mut Launch, records_calls: bool) {
    let mut wanted = if function.is_shader() { resources(module, function) } else { BTreeMap::new() };
    if records_calls {
        let work_items = launch.global.iter().fold(1u64, |count, &size| count.saturating_mul(size.into()));
        wanted.insert(Binding::Calls, Data::Output(record_bytes(work_items)));
    }
    if let Some(result) = result_of(function).filter(|&ty| !function.is_entry_point() && module.extent(ty).is_some()) {
        wanted.insert(Binding::Result, Data::Output(room_for(module, result)));
    }
    let mut parameters = function.parameters().into_iter();
    for Argument { binding, data } in &mut launch.args {
        let is_opaque = *data == Data::Opaque;
        let made_up = match binding {
            Some(binding) => wanted.remove(binding),
            None => parameters.next().filter(|_| is_opaque).map(|parameter| made_up_handle(module, parameter, false)),
        };
        if let Some(made_up) = made_up.filter(|_| is_opaque) {
            *data = made_up;
        }
    }
    let left_out = wanted.into_iter().filter(|(binding, data)| is_optional(*binding, data));
    launch.args.extend(left_out.map(|(binding, data)| Argument { binding: Some(binding), data }));
}
