//! An entry point: its buffers and arguments, which appear as steps need them, and its launch.

use kernelsmith_model::{Argument, Data, Launch};

use super::region::Region;
use super::shader::ShaderResources;
use super::{ProgramBuilder, made_up_buffer};
use crate::ir::{Convention, Definition, FunctionId, IrAttribute, IrFunction, Operation, ValueId};
use crate::keywords::{InstructionFlags, PlainOpcode};
use crate::ops::OpenClType;
use crate::target::Runtime;
use crate::types::{AddrSpace, I8, I32, IrType, OpaqueName};

/// The bytes of the input buffer that one work-item reads from. They hold two values of the largest vector type.
const INPUT_WINDOW: u32 = 256;

/// The largest alignment of any type.
const MAX_ALIGN: u32 = 128;

/// Output slots start at multiples of this, so that changing one type rarely moves the later slots.
const SLOT_ALIGN: u32 = 16;

/// These two keep the arguments within the 1,024 bytes that every OpenCL device takes.
const MAX_ARGUMENTS: usize = 8;
pub(super) const MAX_ARGUMENT_BYTES: u32 = 64;

/// A few kernels are enough to share globals and helpers, and each more is another launch to run.
const MAX_KERNELS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum BufferRole {
    /// Each work-item has a part to itself.
    Output,
    /// Only ever read.
    Input,
    /// For atomics on which all work-items meet.
    Shared,
}

#[derive(Clone, Copy)]
struct KernelBuffer {
    parameter: ValueId,
    /// Where this work-item's part starts.
    base: ValueId,
    /// The constant distance between two work-items' parts, set when the kernel is complete.
    stride: ValueId,
    size: u32,
}

#[derive(Default)]
pub(super) struct KernelInterface {
    buffers: [Option<KernelBuffer>; 3],
    /// The parameters other than the buffers, each with what the launch passes for it.
    arguments: Vec<(ValueId, Data)>,
    /// The images among them that are in use, each with the type of its channels.
    images: Vec<(ValueId, OpenClType)>,
    work_item: Option<ValueId>,
    pub resources: ShaderResources,
    /// How much of the launch's dynamic local memory is taken.
    pub dynamic_local_bytes: u32,
}

impl ProgramBuilder<'_> {
    pub(super) fn entry_point(&self) -> FunctionId {
        self.module[self.regions[0].head].function
    }

    pub(super) fn begin_kernel(&mut self) {
        let function = match self.is_shader() {
            true => self.shader_function(),
            false => IrFunction {
                name: format!("k{}", self.launches.len()),
                convention: Convention::SpirKernel,
                symbol: self.target().entry_point,
                ..IrFunction::default()
            },
        };
        self.begin_function(function);
        self.kernel = KernelInterface::default();
        self.helpers.clear();
        self.regions = vec![Region::kernel(self.block)];
    }

    pub(super) fn next_kernel(&mut self) {
        if self.launches.len() + 1 < MAX_KERNELS {
            self.end_kernel();
            self.begin_kernel();
        }
    }

    pub(super) fn end_kernel(&mut self) {
        while self.regions.len() > 1 {
            self.close_region();
        }
        self.leave_scope(0);
        self.terminate(Operation::Return, &[]);

        let mut arguments = Vec::new();
        for role in [BufferRole::Output, BufferRole::Input, BufferRole::Shared] {
            let Some(buffer) = self.kernel.buffers[role as usize] else { continue };
            let stride = match role {
                BufferRole::Output => buffer.size.next_multiple_of(MAX_ALIGN),
                BufferRole::Input => MAX_ALIGN,
                BufferRole::Shared => 0,
            };
            self.module[buffer.stride].definition = Definition::Bits(stride.into());
            let size = stride * (self.options.work_items() - 1) + buffer.size;
            arguments.push((buffer.parameter, made_up_buffer(size)));
        }
        arguments.append(&mut self.kernel.arguments);
        let (parameters, mut args): (Vec<ValueId>, Vec<Argument>) =
            arguments.into_iter().map(|(parameter, data)| (parameter, Argument { binding: None, data })).unzip();
        args.extend(self.kernel.resources.launch_arguments(self.options.work_items()));

        let (function, grid) = (self.entry_point(), self.options.grid());
        self.module[function].parameters = parameters;
        self.describe_arguments();
        let [global, local] = [grid.global, grid.local].map(|[x, y]| [x, y, 1]);
        let kernel = self.module[function].name.clone();
        self.launches.push(Launch { kernel, global, local, args });
    }

    /// Whether a parameter of the kernel is its input buffer, which is only ever read.
    pub(super) fn is_input_buffer(&self, parameter: ValueId) -> bool {
        self.kernel.buffers[BufferRole::Input as usize].is_some_and(|buffer| buffer.parameter == parameter)
    }

    /// Builds a value once for the whole kernel.
    pub(super) fn fixed(&mut self, build: impl FnOnce(&mut Self) -> ValueId) -> ValueId {
        let value = self.in_prologue(self.entry_point(), build);
        self.module[value].fixed = true;
        value
    }

    /// The work-item's number among all of the launch.
    pub(super) fn work_item(&mut self) -> ValueId {
        if let Some(known) = self.kernel.work_item {
            return known;
        }
        let [width, height] = self.options.grid().global;
        let id = self.fixed(|this| {
            let x = this.global_id(0);
            if height == 1 {
                return x;
            }
            let y = this.global_id(1);
            let row = this.binary_with(PlainOpcode::Mul, y, width.into());
            this.binary(PlainOpcode::Add, row, x)
        });
        *self.kernel.work_item.insert(id)
    }

    fn global_id(&mut self, dimension: usize) -> ValueId {
        let number = self.integer(&I32, dimension as u128);
        match self.target().runtime {
            Runtime::OpenCl => {
                let function =
                    self.declare("_Z13get_global_idj".into(), self.size_type(), &[number], &super::rows::PURE);
                self.call(function, &[number])
            }
            Runtime::Amd => self.amd_global_id(dimension),
            Runtime::Compute => self.intrinsic("llvm.spv.thread.id", &[I32], I32, &[number]),
            // The optimizer must not know that this is zero.
            Runtime::Graphics => {
                let (variable, zero) = (self.alloca(&I32), self.integer(&I32, 0));
                self.store(variable, zero);
                let id = self.load(variable);
                self.edit(id).flags = InstructionFlags::VOLATILE;
                id
            }
        }
    }

    /// Adds a kernel parameter, unless there are enough.
    pub(super) fn argument(&mut self, ty: &IrType, data: Data) -> Option<ValueId> {
        let count = self.kernel.arguments.len();
        if count >= MAX_ARGUMENTS && !matches!(ty, IrType::Opaque(_)) {
            return None;
        }
        let parameter = self.add_parameter(self.entry_point(), ty.clone(), format!("a{count}"));
        self.module[parameter].fixed = ty.bits() == 0;
        self.kernel.arguments.push((parameter, data));
        Some(parameter)
    }

    /// The kernel's first parameter of an opaque type.
    pub(super) fn opaque_argument(&mut self, ty: &IrType) -> ValueId {
        let known = self.kernel.arguments.iter().map(|&(value, _)| value).find(|&value| self.module[value].ty == *ty);
        known.or_else(|| self.argument(ty, Data::Opaque)).expect("there is always room for an opaque argument")
    }

    pub(super) fn is_image_parameter(&self, value: ValueId) -> bool {
        matches!(&self.module[value].ty, IrType::Opaque(opaque) if opaque.name == OpaqueName::Image)
            && self.kernel.arguments.iter().any(|&(parameter, _)| parameter == value)
    }

    /// An image has one format, so an access with another type of `channel` gets another parameter than `image`.
    pub(super) fn image_with(&mut self, image: ValueId, channel: OpenClType) -> ValueId {
        let ty = self.ty(image);
        let mut alike = self.kernel.images.iter().filter(|(known, _)| self.module[*known].ty == ty).peekable();
        let is_first = alike.peek().is_none();
        if let Some((known, _)) = alike.find(|(_, known)| *known == channel) {
            return *known;
        }
        let image = if is_first { image } else { self.argument(&ty, Data::Opaque).unwrap_or(image) };
        self.kernel.images.push((image, channel));
        image
    }

    /// A struct that the kernel takes by value, as a pointer to the work-item's own copy.
    pub(super) fn byval_argument(&mut self, ty: &IrType) -> Option<ValueId> {
        let fits = self.size_of(ty) <= MAX_ARGUMENT_BYTES && ty.is_plain();
        let parameter = fits.then(|| self.argument(&ty.pointer(AddrSpace::Private), Data::Value(None)))??;
        self.add_attribute(parameter, IrAttribute::Typed("byval", ty.clone()));
        self.add_attribute(parameter, IrAttribute::Integer("align", self.align_of(ty).into()));
        Some(parameter)
    }

    /// A value of a plain type from outside the kernel.
    pub(super) fn input(&mut self, ty: &IrType, from_buffer: bool) -> ValueId {
        if self.is_fragment {
            return self.add_parameter(self.entry_point(), ty.clone(), String::new());
        }
        let (size, align) = (self.size_of(ty), self.align_of(ty));
        if !from_buffer
            && !self.is_shader()
            && size <= MAX_ARGUMENT_BYTES
            && let Some(argument) = self.argument(ty, Data::Value(None))
        {
            return argument;
        }
        let position = self.choices.key() % u64::from(INPUT_WINDOW);
        let pointer = match self.is_shader() {
            true => self.shader_input(ty, position as u32),
            false => self.buffer_address(BufferRole::Input, ty, position as u32 / align * align),
        };
        self.load(pointer)
    }

    /// The address of new room in the output buffer, for this work-item alone.
    pub(super) fn output_slot(&mut self, ty: &IrType) -> ValueId {
        if self.is_shader() { self.shader_output(ty) } else { self.next_slot(BufferRole::Output, ty) }
    }

    /// The address of new room that all work-items share.
    pub(super) fn shared_slot(&mut self, ty: &IrType) -> ValueId {
        self.next_slot(BufferRole::Shared, ty)
    }

    fn next_slot(&mut self, role: BufferRole, ty: &IrType) -> ValueId {
        let offset = self.buffer(role).size.next_multiple_of(self.align_of(ty).max(SLOT_ALIGN));
        self.buffer_address(role, ty, offset)
    }

    fn buffer_address(&mut self, role: BufferRole, ty: &IrType, offset: u32) -> ValueId {
        let size = self.size_of(ty);
        let buffer = self.buffer(role);
        buffer.size = buffer.size.max(offset + size);
        let base = buffer.base;
        if offset == 0 {
            return self.retype(base, ty);
        }
        let (source, index) = if offset.is_multiple_of(size) { (ty.clone(), offset / size) } else { (I8, offset) };
        let index = self.size(index);
        self.gep(source, base, &[index], ty)
    }

    fn buffer(&mut self, role: BufferRole) -> &mut KernelBuffer {
        if self.kernel.buffers[role as usize].is_none() {
            let name = ["out", "in", "shared"][role as usize];
            let parameter = self.add_parameter(self.entry_point(), I8.pointer(AddrSpace::Global), name.into());
            self.module[parameter].is_output = true;
            let stride = self.size(0);
            let id = (role != BufferRole::Shared && self.options.work_items() > 1).then(|| self.work_item());
            let base = self.fixed(|this| {
                id.map_or(parameter, |id| {
                    let offset = this.binary(PlainOpcode::Mul, id, stride);
                    this.gep(I8, parameter, &[offset], &I8)
                })
            });
            self.kernel.buffers[role as usize] = Some(KernelBuffer { parameter, base, stride, size: 0 });
        }
        self.kernel.buffers[role as usize].as_mut().expect("just made")
    }
}
