//! What a Vulkan compute shader has in place of arguments and pointers: resources and convergence tokens.
//!
//! The forms are those that clang gives HLSL.

use std::sync::Arc;

use kernelsmith_model::{Argument, Binding, Data};
use spirv::StorageClass;

use super::{ProgramBuilder, made_up_buffer};
use crate::input::Step;
use crate::ir::{Definition, FunctionId, IrAttribute, IrFunction, IrGlobal, Metadata, Operation, ValueId};
use crate::keywords::{FloatCondition, Linkage, PlainOpcode};
use crate::ops::{OpRow, RowAttribute};
use crate::types::{AddrSpace, BOOL, I8, I32, IrType, Opaque, OpaqueName, OpaqueOrigin};
use crate::{LLVM_21, LLVM_23};

/// How many elements of an input buffer one invocation reads from. A few are enough for operands to differ.
const INPUT_WINDOW: u32 = 8;

/// Every Vulkan device takes this many bytes of push constants.
const MAX_PUSH_CONSTANT_BYTES: u32 = 128;

/// Vulkan rounds the size of a uniform block up to a multiple of this.
const UNIFORM_BLOCK_ALIGN: u32 = 16;

#[derive(Clone, Copy, PartialEq)]
enum ResourceRole {
    Input,
    Output,
    Uniform,
    Image,
}

struct BoundResource {
    role: ResourceRole,
    /// An element of a buffer, or an image.
    ty: IrType,
    name: ValueId,
    /// The bytes that an element takes, and how many elements each invocation has.
    stride: u32,
    slots: u32,
    /// A handle cannot be passed to a helper, so each function makes its own.
    handles: Vec<(FunctionId, ValueId)>,
}

#[derive(Default)]
pub(super) struct ShaderResources {
    bindings: Vec<BoundResource>,
    push_constants: Option<(ValueId, u32)>,
    special_sets: u32,
    entry_tokens: Vec<(FunctionId, ValueId)>,
}

impl ShaderResources {
    pub fn launch_arguments(&self, invocations: u32) -> impl Iterator<Item = Argument> {
        let descriptor = |set, binding, data| Argument { binding: Some(Binding::Descriptor { set, binding }), data };
        let bindings = self.bindings.iter().zip(0..).map(move |(binding, number)| {
            let data = match binding.role {
                ResourceRole::Input => made_up_buffer(binding.stride * (INPUT_WINDOW + invocations)),
                ResourceRole::Output => made_up_buffer(binding.stride * binding.slots * invocations),
                ResourceRole::Uniform => made_up_buffer(binding.stride.next_multiple_of(UNIFORM_BLOCK_ALIGN)),
                ResourceRole::Image => Data::Opaque,
            };
            descriptor(0, number, data)
        });
        let special = (1..=self.special_sets).map(move |set| descriptor(set, 0, Data::Opaque));
        let push_constants = self
            .push_constants
            .map(|(_, size)| Argument { binding: Some(Binding::PushConstants), data: made_up_buffer(size) });
        bindings.chain(special).chain(push_constants)
    }
}

fn buffer_type(contents: IrType, class: StorageClass, writable: bool) -> IrType {
    let integers = vec![class as u32, writable.into()];
    IrType::Opaque(Arc::new(Opaque {
        name: OpaqueName::VulkanBuffer,
        types: vec![contents],
        integers,
        origin: OpaqueOrigin::Binding,
    }))
}

fn constant_block(member: &IrType) -> IrType {
    IrType::Struct { packed: true, fields: [member.clone()].into() }
}

impl ProgramBuilder<'_> {
    pub(super) fn shader_function(&self) -> IrFunction {
        let [x, y] = self.options.grid().local;
        let attributes = vec![
            IrAttribute::Flag("convergent"),
            IrAttribute::Text("hlsl.numthreads", format!("{x},{y},1")),
            IrAttribute::Text("hlsl.shader", "compute".into()),
        ];
        IrFunction { name: "main".into(), attributes, ..IrFunction::default() }
    }

    /// The one binding of this role and type, and the current function's handle for it.
    fn bind(&mut self, role: ResourceRole, ty: &IrType) -> (usize, ValueId) {
        let known = self.kernel.resources.bindings.iter().position(|binding| binding.role == role && binding.ty == *ty);
        let number = known.unwrap_or_else(|| {
            let number = self.kernel.resources.bindings.len();
            let name = self.string(AddrSpace::Private, &format!("r{number}"));
            let binding =
                BoundResource { role, ty: ty.clone(), name, stride: self.size_of(ty), slots: 0, handles: Vec::new() };
            self.kernel.resources.bindings.push(binding);
            number
        });
        let (function, binding) = (self.function(), &self.kernel.resources.bindings[number]);
        if let Some(&(_, handle)) = binding.handles.iter().find(|(owner, _)| *owner == function) {
            return (number, handle);
        }
        let name = binding.name;
        let handle_type = match role {
            ResourceRole::Image => ty.clone(),
            ResourceRole::Uniform => buffer_type(ty.clone(), StorageClass::Uniform, false),
            _ => buffer_type(ty.array(0), StorageClass::StorageBuffer, role == ResourceRole::Output),
        };
        let handle = self.in_prologue(function, |this| {
            let mut arguments = [0, number as u128, 1, 0].map(|integer| this.integer(&I32, integer)).to_vec();
            // LLVM 21 asks here whether the index is non-uniform.
            arguments.extend(LLVM_21.then(|| this.zero(&BOOL)).into_iter().chain([name]));
            this.intrinsic(
                "llvm.spv.resource.handlefrombinding",
                std::slice::from_ref(&handle_type),
                handle_type.clone(),
                &arguments,
            )
        });
        self.kernel.resources.bindings[number].handles.push((function, handle));
        (number, handle)
    }

    pub(super) fn image_handle(&mut self, ty: &IrType) -> ValueId {
        self.bind(ResourceRole::Image, ty).1
    }

    fn resource_pointer(&mut self, handle: ValueId, index: ValueId, pointer: IrType) -> ValueId {
        let mut overloads = vec![pointer.clone(), self.ty(handle)];
        // LLVM 23 takes any type of index.
        overloads.extend(LLVM_23.then(|| self.ty(index)));
        self.intrinsic("llvm.spv.resource.getpointer", &overloads, pointer, &[handle, index])
    }

    /// The address of the element at `first` plus the invocation's number.
    fn buffer_element(&mut self, handle: ValueId, ty: &IrType, first: u32) -> ValueId {
        let index = if self.options.work_items() == 1 {
            self.integer(&I32, first.into())
        } else {
            let id = self.work_item();
            self.binary_with(PlainOpcode::Add, id, first.into())
        };
        let pointer = self.resource_pointer(handle, index, ty.pointer(AddrSpace::Storage));
        self.module[pointer].is_output = true;
        pointer
    }

    pub(super) fn shader_input(&mut self, ty: &IrType, position: u32) -> ValueId {
        let handle = self.bind(ResourceRole::Input, ty).1;
        self.buffer_element(handle, ty, position % INPUT_WINDOW)
    }

    pub(super) fn shader_output(&mut self, ty: &IrType) -> ValueId {
        let (number, handle) = self.bind(ResourceRole::Output, ty);
        let slots = &mut self.kernel.resources.bindings[number].slots;
        *slots += 1;
        let first = (*slots - 1) * self.options.work_items();
        self.buffer_element(handle, ty, first)
    }

    /// An object that the launch fills: an element of a structured buffer, or a member of a block of constants.
    pub(super) fn shader_object(&mut self, space: AddrSpace, ty: &IrType) -> ValueId {
        match space {
            AddrSpace::Uniform => {
                let (handle, zero) = (self.bind(ResourceRole::Uniform, &constant_block(ty)).1, self.integer(&I32, 0));
                self.resource_pointer(handle, zero, ty.pointer(space))
            }
            AddrSpace::Push => {
                let (variable, size) = self.kernel.resources.push_constants.unwrap_or_else(|| {
                    let global = IrGlobal {
                        name: "push".into(),
                        linkage: Linkage::Hidden,
                        externally_initialized: true,
                        ..IrGlobal::default()
                    };
                    let block = IrType::structure([ty.clone()]);
                    (self.add_global(&block, space, global), self.size_of(&block))
                });
                self.kernel.resources.push_constants = Some((variable, size));
                self.leaf_address(variable, &[0]).0
            }
            _ => self.shader_output(ty),
        }
    }

    /// Whether a shader can have an object of this type. It has one block of push constants, and Vulkan's layout
    /// rules agree with LLVM's only for what is left here.
    pub(super) fn can_hold(&self, space: AddrSpace, ty: &IrType) -> bool {
        let awkward = |part: &IrType| part.lanes() == Some(3) || (space == AddrSpace::Uniform && part.is_aggregate());
        let push_type = self.kernel.resources.push_constants.map(|(variable, _)| self.pointee(variable));
        match space {
            AddrSpace::Push
                if push_type.is_some_and(|block| block.member(0) != ty)
                    || self.size_of(ty) > MAX_PUSH_CONSTANT_BYTES =>
            {
                false
            }
            AddrSpace::Storage | AddrSpace::Uniform | AddrSpace::Push => ty.is_plain() && !ty.contains(&awkward),
            _ => true,
        }
    }

    /// HLSL's `faceforward`, which clang's header spells out.
    pub(super) fn face_forward(&mut self, step: &Step) {
        let (ty, operands) = (&step.types[0], self.row_operands(step));
        let dot = match ty.lanes() {
            Some(_) => self.intrinsic("llvm.spv.fdot", &step.types[..1], ty.element().clone(), &operands[1..]),
            None => self.binary(PlainOpcode::FMul, operands[1], operands[2]),
        };
        let (zero, negated) = (self.real(ty.element(), 0.0), self.plain(PlainOpcode::FNeg, ty.clone(), &operands[..1]));
        let faces = self.binary(PlainOpcode::FCmp(FloatCondition::Olt), dot, zero);
        let result = self.select(faces, operands[0], negated);
        self.observe(result);
    }

    /// Reads or writes a typed buffer through a pointer, as HLSL's subscript does.
    pub(super) fn access_texel(&mut self, step: &Step) {
        let operands = self.row_operands(step);
        let texel = operands.get(2).map_or_else(|| step.result(32).expect("a fixed type"), |&value| self.ty(value));
        let pointer = self.resource_pointer(operands[0], operands[1], texel.pointer(AddrSpace::Storage));
        match operands.get(2) {
            Some(&value) => self.store(pointer, value),
            None => {
                let value = self.load(pointer);
                self.observe(value);
            }
        }
    }

    /// Reads from a resource that the launch cannot describe, in a descriptor set of its own.
    pub(super) fn read_special_binding(&mut self, op: &OpRow, ty: &IrType) {
        // HLSL binds a cbuffer before the shader's first statement.
        let pointer = match op.has(RowAttribute::Cbuffer) {
            true => self.fixed(|this| this.special_binding(op, ty)),
            false => self.special_binding(op, ty),
        };
        let value = self.load(pointer);
        self.observe(value);
    }

    fn special_binding(&mut self, op: &OpRow, ty: &IrType) -> ValueId {
        self.kernel.resources.special_sets += 1;
        let set = self.kernel.resources.special_sets;
        let is_array = op.has(RowAttribute::Array) || op.has(RowAttribute::NonUniform);
        let [order, set_number, zero, count] =
            [2 * set, set, 0, if is_array { 2 } else { 1 }].map(|integer| self.integer(&I32, integer.into()));
        let mut index = if is_array { self.index_below(2) } else { zero };
        if op.has(RowAttribute::NonUniform) {
            index = self.intrinsic("llvm.spv.resource.nonuniformindex", &[], I32, &[index]);
        }
        let handle_type = match op.has(RowAttribute::Cbuffer) {
            true => buffer_type(constant_block(ty), StorageClass::Uniform, false),
            false => buffer_type(ty.array(0), StorageClass::StorageBuffer, op.has(RowAttribute::Counter)),
        };
        let (intrinsic, place) = match op.has(RowAttribute::Implicit) {
            true => ("llvm.spv.resource.handlefromimplicitbinding", [order, set_number]),
            false => ("llvm.spv.resource.handlefrombinding", [set_number, zero]),
        };
        let arguments = [place[0], place[1], count, index, self.string(AddrSpace::Private, &format!("s{set}"))];
        let handle = self.intrinsic(intrinsic, std::slice::from_ref(&handle_type), handle_type.clone(), &arguments);
        if op.has(RowAttribute::Cbuffer) {
            return self.named_constant(handle, ty);
        }
        let element = if op.has(RowAttribute::Counter) { self.count(handle, order, set_number) } else { zero };
        self.resource_pointer(handle, element, ty.pointer(AddrSpace::Storage))
    }

    /// Steps a buffer's counter, as `Append` and `Consume` do.
    fn count(&mut self, buffer: ValueId, order: ValueId, set: ValueId) -> ValueId {
        let (ty, order) =
            (buffer_type(I32, StorageClass::StorageBuffer, true), self.binary_with(PlainOpcode::Add, order, 1));
        let overloads = [ty.clone(), self.ty(buffer)];
        let counter =
            self.intrinsic("llvm.spv.resource.counterhandlefromimplicitbinding", &overloads, ty, &[buffer, order, set]);
        let step = self.choices.choose(&[1, u128::MAX]);
        let step = self.integer(&I8, step);
        self.intrinsic("llvm.spv.resource.updatecounter", &overloads[..1], I32, &[counter, step])
    }

    /// The only member of a `cbuffer`: a global that metadata ties to the variable that holds the handle.
    fn named_constant(&mut self, handle: ValueId, ty: &IrType) -> ValueId {
        let initializer = Some(self.poison(&self.ty(handle)));
        let holder = self.add_global(
            &self.ty(handle),
            AddrSpace::Private,
            IrGlobal { name: "cb".into(), initializer, ..IrGlobal::default() },
        );
        self.store(holder, handle);
        let member = IrGlobal { name: "member".into(), linkage: Linkage::Hidden, ..IrGlobal::default() };
        let member = self.add_global(ty, AddrSpace::Uniform, member);
        self.module.metadata.push(("hlsl.cbs", Metadata::Node([holder, member].map(Metadata::Constant).into())));
        member
    }

    /// The token of the innermost loop, or else of the function.
    pub(super) fn token(&mut self) -> ValueId {
        let function = self.function();
        let entry =
            || self.kernel.resources.entry_tokens.iter().find(|(owner, _)| *owner == function).map(|&(_, token)| token);
        self.module[self.block].loop_token.or_else(entry).unwrap_or_else(|| {
            let token = self.in_prologue(function, |this| {
                this.intrinsic("llvm.experimental.convergence.entry", &[], IrType::Token, &[])
            });
            self.kernel.resources.entry_tokens.push((function, token));
            token
        })
    }

    pub(super) fn loop_token(&mut self) -> ValueId {
        let token = self.intrinsic("llvm.experimental.convergence.loop", &[], IrType::Token, &[]);
        self.add_token(token);
        token
    }

    /// In a shader, ties a convergent call to the invocations that run the region around it.
    pub(super) fn add_token(&mut self, call: ValueId) {
        if !self.is_shader() {
            return;
        }
        let current = self.token();
        if let Definition::Instruction(call) = &mut self.module[call].definition
            && let Operation::Call { token, .. } = &mut call.operation
            && !*token
        {
            *token = true;
            call.operands.insert(1, current);
        }
    }
}
