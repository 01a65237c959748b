//! What a Vulkan shader has in place of arguments and pointers: resources and convergence tokens.
//!
//! The forms are those that clang gives HLSL.

use std::sync::Arc;

use kernelsmith_model::{Argument, Binding, Data};
use spirv::StorageClass;

use super::{ProgramBuilder, made_up_buffer};
use crate::input::Step;
use crate::ir::{Definition, FunctionId, IrAttribute, IrFunction, IrGlobal, Operation, ValueId};
use crate::keywords::{FloatCondition, PlainOpcode, Symbol};
use crate::target::TargetTrait;
use crate::types::{AddrSpace, BOOL, I8, I32, IrType, Opaque, OpaqueName, OpaqueOrigin};
use crate::{LLVM_21, LLVM_23};

/// How many elements of an input buffer one invocation reads from. A few are enough for operands to differ.
const INPUT_WINDOW: u32 = 8;

/// In a buffer of bytes, this is room for the largest vector and a lane before it.
const BYTE_SLOT: u32 = 40;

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
    /// The resources outside the first descriptor set.
    pub special: Vec<Argument>,
    /// How many locations a stage's outputs take, and how many its inputs.
    pub locations: [u32; 2],
    entry_tokens: Vec<(FunctionId, ValueId)>,
}

impl ShaderResources {
    pub fn launch_arguments(&self, invocations: u32) -> impl Iterator<Item = Argument> {
        let descriptor = |set, binding, data| Argument { binding: Some(Binding::Descriptor { set, binding }), data };
        let bindings = self.bindings.iter().zip(0..).map(move |(binding, number)| {
            let data = match binding.role {
                ResourceRole::Input => made_up_buffer(binding.stride * (INPUT_WINDOW + binding.slots + invocations)),
                ResourceRole::Output => made_up_buffer(binding.stride * binding.slots * invocations),
                ResourceRole::Uniform => made_up_buffer(binding.stride.next_multiple_of(UNIFORM_BLOCK_ALIGN)),
                ResourceRole::Image => Data::Opaque,
            };
            descriptor(0, number, data)
        });
        let push_constants = self
            .push_constants
            .map(|(_, size)| Argument { binding: Some(Binding::PushConstants), data: made_up_buffer(size) });
        bindings.chain(self.special.clone()).chain(push_constants)
    }
}

pub(super) fn buffer_type(contents: IrType, class: StorageClass, writable: bool) -> IrType {
    let integers = vec![class as u32, writable.into()];
    IrType::Opaque(Arc::new(Opaque {
        name: OpaqueName::VulkanBuffer,
        types: vec![contents],
        integers,
        origin: OpaqueOrigin::Binding,
    }))
}

pub(super) fn constant_block(member: &IrType) -> IrType {
    IrType::Struct { packed: true, fields: [member.clone()].into() }
}

impl ProgramBuilder<'_> {
    pub(super) fn shader_function(&self) -> IrFunction {
        let [x, y] = self.options.grid().local;
        let mut attributes =
            vec![IrAttribute::Flag("convergent"), IrAttribute::Text("hlsl.shader", self.target().system.into())];
        if self.target().has(TargetTrait::Groups) {
            attributes.push(IrAttribute::Text("hlsl.numthreads", format!("{x},{y},1")));
        }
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

    pub(super) fn resource_pointer(&mut self, handle: ValueId, index: ValueId, pointer: IrType) -> ValueId {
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

    /// The address of a `ty` in a buffer of bytes. If that is writable, each invocation gets new room in it.
    pub(super) fn byte_address(&mut self, ty: &IrType, is_writable: bool) -> ValueId {
        let (number, handle) = self.bind(if is_writable { ResourceRole::Output } else { ResourceRole::Input }, &I8);
        let word = self.size_of(ty.element()).max(self.size_of(&I32));
        let (bytes, skipped) = (self.kernel.resources.bindings[number].slots, self.index_below(2));
        let mut offset = self.binary_with(PlainOpcode::Mul, skipped, word.into());
        if is_writable {
            let id = self.work_item();
            let own = self.binary_with(PlainOpcode::Mul, id, BYTE_SLOT.into());
            let own = self.binary_with(PlainOpcode::Add, own, (bytes * self.options.work_items()).into());
            offset = self.binary(PlainOpcode::Add, own, offset);
        }
        self.kernel.resources.bindings[number].slots = BYTE_SLOT + if is_writable { bytes } else { 0 };
        self.resource_pointer(handle, offset, ty.pointer(AddrSpace::Storage))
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
                        symbol: Symbol::HIDDEN,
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
