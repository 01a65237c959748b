//! What a Vulkan compute shader has in place of arguments and pointers: resources and convergence tokens.
//!
//! The forms are those that clang gives HLSL.

use std::sync::Arc;

use kernelsmith_model::{Argument, Binding as Place, Data};

use super::Builder;
use super::control::Shape;
use super::kernel::made_up_buffer;
use crate::ir::{Attribute, Definition, Function, FunctionId, Global, Linkage, Metadata, Operation, Value};
use crate::ops::Op;
use crate::types::{BOOL, I8, I32, Opaque, Space, Type};
use crate::{LLVM_21, Step};

/// How many elements of an input buffer one invocation reads from.
const INPUT_WINDOW: u32 = 8;

// SPIR-V's numbers for the storage classes.
const STORAGE_BUFFER: u32 = 12;
const UNIFORM: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    Output,
    Uniform,
    Image,
}

struct Binding {
    role: Role,
    /// An element of a buffer, or an image.
    ty: Type,
    name: Value,
    /// The bytes that an element takes, and how many elements each invocation has.
    stride: u32,
    slots: u32,
    /// A handle cannot be passed to a helper, so each function makes its own.
    handles: Vec<(FunctionId, Value)>,
}

#[derive(Default)]
pub(super) struct Resources {
    bindings: Vec<Binding>,
    push_constants: Option<(Value, u32)>,
    special_sets: u32,
    entry_tokens: Vec<(FunctionId, Value)>,
}

impl Resources {
    pub fn launch_arguments(&self, invocations: u32) -> impl Iterator<Item = Argument> {
        let descriptor = |set, binding, data| Argument { binding: Some(Place::Descriptor { set, binding }), data };
        let bindings = self.bindings.iter().zip(0..).map(move |(binding, number)| {
            let data = match binding.role {
                Role::Input => made_up_buffer(binding.stride * (INPUT_WINDOW + invocations)),
                Role::Output => made_up_buffer(binding.stride * binding.slots * invocations),
                Role::Uniform => made_up_buffer(binding.stride.next_multiple_of(16)),
                Role::Image => Data::Opaque,
            };
            descriptor(0, number, data)
        });
        let special = (1..=self.special_sets).map(move |set| descriptor(set, 0, Data::Opaque));
        let push_constants = self
            .push_constants
            .map(|(_, size)| Argument { binding: Some(Place::PushConstants), data: made_up_buffer(size) });
        bindings.chain(special).chain(push_constants)
    }
}

fn buffer_type(contents: Type, class: u32, writable: bool) -> Type {
    let integers = vec![class, writable.into()];
    Type::Opaque(Arc::new(Opaque { name: "spirv.VulkanBuffer", types: vec![contents], integers, source: "binding" }))
}

fn constant_block(member: &Type) -> Type {
    Type::Struct { packed: true, fields: [member.clone()].into() }
}

impl Builder<'_> {
    pub(super) fn shader_function(&self) -> Function {
        let [x, y] = self.options.grid().local;
        let attributes = vec![
            Attribute::Flag("convergent"),
            Attribute::Text("hlsl.numthreads", format!("{x},{y},1")),
            Attribute::Text("hlsl.shader", "compute".into()),
        ];
        Function { name: "main".into(), attributes, ..Function::default() }
    }

    /// The one binding of this role and type, and the current function's handle for it.
    fn bind(&mut self, role: Role, ty: &Type) -> (usize, Value) {
        let known = self.kernel.resources.bindings.iter().position(|binding| binding.role == role && binding.ty == *ty);
        let number = known.unwrap_or_else(|| {
            let number = self.kernel.resources.bindings.len();
            let name = self.string(Space::Private, &format!("r{number}"));
            let binding =
                Binding { role, ty: ty.clone(), name, stride: self.size_of(ty), slots: 0, handles: Vec::new() };
            self.kernel.resources.bindings.push(binding);
            number
        });
        let (function, binding) = (self.function(), &self.kernel.resources.bindings[number]);
        if let Some(&(_, handle)) = binding.handles.iter().find(|handle| handle.0 == function) {
            return (number, handle);
        }
        let name = binding.name;
        let handle_type = match role {
            Role::Image => ty.clone(),
            Role::Uniform => buffer_type(ty.clone(), UNIFORM, false),
            _ => buffer_type(ty.array(0), STORAGE_BUFFER, role == Role::Output),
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

    pub(super) fn image_handle(&mut self, ty: &Type) -> Value {
        self.bind(Role::Image, ty).1
    }

    fn resource_pointer(&mut self, handle: Value, index: Value, pointer: Type) -> Value {
        self.intrinsic("llvm.spv.resource.getpointer", &[pointer.clone(), self.ty(handle)], pointer, &[handle, index])
    }

    /// The address of the element at `first` plus the invocation's number.
    fn buffer_element(&mut self, handle: Value, ty: &Type, first: u32) -> Value {
        let index = if self.options.work_items() == 1 {
            self.integer(&I32, first.into())
        } else {
            let id = self.work_item();
            self.binary_with("add", id, first.into())
        };
        let pointer = self.resource_pointer(handle, index, ty.pointer(Space::Storage));
        self.module[pointer].visible = true;
        pointer
    }

    pub(super) fn shader_input(&mut self, ty: &Type, position: u32) -> Value {
        let handle = self.bind(Role::Input, ty).1;
        self.buffer_element(handle, ty, position % INPUT_WINDOW)
    }

    pub(super) fn shader_output(&mut self, ty: &Type) -> Value {
        let (number, handle) = self.bind(Role::Output, ty);
        let slots = &mut self.kernel.resources.bindings[number].slots;
        *slots += 1;
        let first = (*slots - 1) * self.options.work_items();
        self.buffer_element(handle, ty, first)
    }

    /// An object that the launch fills: an element of a structured buffer, or a member of a block of constants.
    pub(super) fn shader_object(&mut self, space: Space, ty: &Type) -> Value {
        match space {
            Space::Uniform => {
                let (handle, zero) = (self.bind(Role::Uniform, &constant_block(ty)).1, self.integer(&I32, 0));
                self.resource_pointer(handle, zero, ty.pointer(space))
            }
            Space::Push => {
                let (variable, size) = self.kernel.resources.push_constants.unwrap_or_else(|| {
                    let global = Global {
                        name: "push".into(),
                        linkage: Linkage::Hidden,
                        externally_initialized: true,
                        ..Global::default()
                    };
                    let block = Type::structure([ty.clone()]);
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
    pub(super) fn can_hold(&self, space: Space, ty: &Type) -> bool {
        let awkward = |part: &Type| part.lanes() == Some(3) || (space == Space::Uniform && part.is_aggregate());
        let push_type = self.kernel.resources.push_constants.map(|(variable, _)| self.pointee(variable));
        match space {
            Space::Push if push_type.is_some_and(|block| block.member(0) != ty) || self.size_of(ty) > 128 => false,
            Space::Storage | Space::Uniform | Space::Push => ty.is_plain() && !ty.contains(&awkward),
            _ => true,
        }
    }

    /// HLSL's `faceforward`, which clang's header spells out.
    pub(super) fn face_forward(&mut self, step: &Step) {
        let (ty, operands) = (&step.types[0], self.row_operands(step));
        let dot = match ty.lanes() {
            Some(_) => self.intrinsic("llvm.spv.fdot", &step.types[..1], ty.element().clone(), &operands[1..]),
            None => self.binary("fmul", operands[1], operands[2]),
        };
        let (zero, negated) = (self.real(ty.element(), 0.0), self.plain("fneg", ty.clone(), &operands[..1]));
        let faces = self.binary("fcmp.olt", dot, zero);
        let result = self.select(faces, operands[0], negated);
        self.observe(result);
    }

    /// Reads or writes a typed buffer through a pointer, as HLSL's subscript does.
    pub(super) fn access_texel(&mut self, step: &Step) {
        let operands = self.row_operands(step);
        let texel = operands.get(2).map_or_else(|| step.result(32).expect("a fixed type"), |&value| self.ty(value));
        let pointer = self.resource_pointer(operands[0], operands[1], texel.pointer(Space::Storage));
        match operands.get(2) {
            Some(&value) => self.store(pointer, value),
            None => {
                let value = self.load(pointer);
                self.observe(value);
            }
        }
    }

    /// Reads from a resource that the launch cannot describe, in a descriptor set of its own.
    pub(super) fn read_special_binding(&mut self, op: &Op, ty: &Type) {
        // HLSL binds a cbuffer before the shader's first statement.
        let pointer = match op.has("cbuffer") {
            true => self.fixed(|this| this.special_binding(op, ty)),
            false => self.special_binding(op, ty),
        };
        let value = self.load(pointer);
        self.observe(value);
    }

    fn special_binding(&mut self, op: &Op, ty: &Type) -> Value {
        self.kernel.resources.special_sets += 1;
        let set = self.kernel.resources.special_sets;
        let is_array = op.has("array") || op.has("non-uniform");
        let [order, set_number, zero, count] =
            [2 * set, set, 0, if is_array { 2 } else { 1 }].map(|integer| self.integer(&I32, integer.into()));
        let mut index = if is_array { self.index_below(2) } else { zero };
        if op.has("non-uniform") {
            index = self.intrinsic("llvm.spv.resource.nonuniformindex", &[], I32, &[index]);
        }
        let handle_type = match op.has("cbuffer") {
            true => buffer_type(constant_block(ty), UNIFORM, false),
            false => buffer_type(ty.array(0), STORAGE_BUFFER, op.has("counter")),
        };
        let (intrinsic, place) = match op.has("implicit") {
            true => ("llvm.spv.resource.handlefromimplicitbinding", [order, set_number]),
            false => ("llvm.spv.resource.handlefrombinding", [set_number, zero]),
        };
        let arguments = [place[0], place[1], count, index, self.string(Space::Private, &format!("s{set}"))];
        let handle = self.intrinsic(intrinsic, std::slice::from_ref(&handle_type), handle_type.clone(), &arguments);
        if op.has("cbuffer") {
            return self.named_constant(handle, ty);
        }
        let element = if op.has("counter") { self.count(handle, order, set_number) } else { zero };
        self.resource_pointer(handle, element, ty.pointer(Space::Storage))
    }

    /// Steps a buffer's counter, as `Append` and `Consume` do.
    fn count(&mut self, buffer: Value, order: Value, set: Value) -> Value {
        let (ty, order) = (buffer_type(I32, STORAGE_BUFFER, true), self.binary_with("add", order, 1));
        let overloads = [ty.clone(), self.ty(buffer)];
        let counter =
            self.intrinsic("llvm.spv.resource.counterhandlefromimplicitbinding", &overloads, ty, &[buffer, order, set]);
        let step = self.dice.choose(&[1, u128::MAX]);
        let step = self.integer(&I8, step);
        self.intrinsic("llvm.spv.resource.updatecounter", &overloads[..1], I32, &[counter, step])
    }

    /// The only member of a `cbuffer`: a global that metadata ties to the variable that holds the handle.
    fn named_constant(&mut self, handle: Value, ty: &Type) -> Value {
        let initializer = Some(self.poison(&self.ty(handle)));
        let holder = self.add_global(
            &self.ty(handle),
            Space::Private,
            Global { name: "cb".into(), initializer, ..Global::default() },
        );
        self.store(holder, handle);
        let member = Global { name: "member".into(), linkage: Linkage::Hidden, ..Global::default() };
        let member = self.add_global(ty, Space::Uniform, member);
        self.module.metadata.push(("hlsl.cbs", Metadata::Node([holder, member].map(Metadata::Constant).into())));
        member
    }

    /// The token of the innermost loop, or else of the function.
    fn token(&mut self) -> Value {
        let innermost = self.regions.iter().rev().find_map(|region| match &region.shape {
            Shape::Loop(inner) => Some(inner.token),
            Shape::Function { .. } => Some(None),
            Shape::Choice { .. } => None,
        });
        let function = self.function();
        let entry = || self.kernel.resources.entry_tokens.iter().find(|entry| entry.0 == function).map(|entry| entry.1);
        innermost.flatten().or_else(entry).unwrap_or_else(|| {
            let token = self.in_prologue(function, |this| {
                this.intrinsic("llvm.experimental.convergence.entry", &[], Type::Token, &[])
            });
            self.kernel.resources.entry_tokens.push((function, token));
            token
        })
    }

    pub(super) fn loop_token(&mut self) -> Value {
        let token = self.intrinsic("llvm.experimental.convergence.loop", &[], Type::Token, &[]);
        self.add_token(token);
        token
    }

    /// In a shader, ties a convergent call to the invocations that run the region around it.
    pub(super) fn add_token(&mut self, call: Value) {
        if !self.is_shader() {
            return;
        }
        let current = self.token();
        if let Definition::Instruction(call) = &mut self.module[call].definition
            && let Operation::Call { token, .. } = &mut call.operation
        {
            *token = true;
            call.operands.insert(1, current);
        }
    }
}
