//! Binds a launch's arguments to a kernel, and the program's globals to memory.

use kernelsmith_model::{Contents, Data, Image, Skip, SkipReason};

use super::cells::{self, MemoryCell};
use super::memory::{BUFFER_ALIGN, LazyContents};
use super::{FinalState, InputMaker, Machine, RunFault};
use crate::handles::{self, DESCRIPTION_BYTES, TEXELS_OFFSET};
use crate::program::{AddressSpace, Global, GlobalAddress, Parameter, Type};
use crate::value::{Lane, LaneKind, Scalar};

/// The largest argument that may be passed by value, which is far more than OpenCL's least of 1 KiB.
const MAX_VALUE_BYTES: u64 = 1 << 16;

/// What an argument has become.
pub enum BoundArgument {
    Buffer(usize),
    Local(usize),
    Value(Vec<u8>),
    Image {
        texels: usize,
        handle: Lane,
    },
    /// A sampler, or something of which nothing is modelled.
    Handle(Lane),
}

impl BoundArgument {
    fn handle(&self) -> Option<Lane> {
        if let Self::Image { handle, .. } | Self::Handle(handle) = *self { Some(handle) } else { None }
    }
}

pub fn bad_launch(detail: impl Into<String>) -> RunFault {
    RunFault::Skip(Box::new(Skip::new(SkipReason::BadLaunch, detail)))
}

impl Machine<'_> {
    /// Fills in the registers of parameters and of globals' addresses.
    pub(super) fn bind(&mut self, registers: &mut [Lane], inputs: InputMaker) -> Result<Vec<BoundArgument>, RunFault> {
        let (program, launch) = (self.program, self.launch);
        let parameters = &program.routines[self.kernel as usize].parameters;
        let positional = launch.args.iter().filter(|argument| argument.binding.is_none()).count();
        if positional != parameters.len() {
            return Err(bad_launch(format!("{positional} arguments for {} parameters", parameters.len())));
        }
        let mut parameters = parameters.iter();
        let mut bound = Vec::new();
        for (index, argument) in launch.args.iter().enumerate() {
            let parameter = argument.binding.map_or_else(|| parameters.next(), |_| None);
            bound.push(self.bind_argument(registers, (index, &argument.data), parameter, inputs)?);
        }
        for GlobalAddress { reg, global } in &program.globals {
            let object = match *global {
                Global::Variable { size, align, space, read_only } => {
                    let copies = if space == AddressSpace::Private { launch.local.iter().product() } else { 1 };
                    let object = self.memory.allocate(size, align, space, copies)?;
                    self.memory.objects[object].read_only = read_only;
                    object
                }
                Global::Routine(routine) => {
                    let object = self.memory.allocate(1, 1, AddressSpace::Constant, 1)?;
                    (self.memory.objects[object].routine, self.memory.objects[object].read_only) =
                        (Some(routine), true);
                    object
                }
                Global::Resource(binding) => {
                    let index = launch.args.iter().position(|argument| argument.binding == Some(binding));
                    match index.map(|index| &bound[index]) {
                        Some(&BoundArgument::Buffer(object)) => object,
                        other => {
                            registers[reg.at as usize] = other.and_then(BoundArgument::handle).unwrap_or(Lane::ZERO);
                            continue;
                        }
                    }
                }
            };
            registers[reg.at as usize] = self.memory.address(object, program.pointer);
        }
        Ok(bound)
    }

    fn bind_argument(
        &mut self,
        registers: &mut [Lane],
        (index, data): (usize, &Data),
        parameter: Option<&Parameter>,
        inputs: InputMaker,
    ) -> Result<BoundArgument, RunFault> {
        let space = parameter.map_or(Some(AddressSpace::Global), |parameter| parameter.space);
        let (object, bound) = match (data, space, parameter) {
            (Data::Opaque, Some(_), Some(_)) => {
                return Err(RunFault::Skip(Box::new(Skip::new(SkipReason::OpaqueType, "an opaque argument"))));
            }
            (Data::Opaque | Data::Image(_) | Data::Sampler(_), ..) if parameter.is_none_or(|it| it.space.is_none()) => {
                let bound = match data {
                    Data::Image(image) => self.image(image, index, inputs)?,
                    Data::Sampler(sampler) => {
                        BoundArgument::Handle(Lane::exact(handles::sampler_bits(*sampler).into()))
                    }
                    _ => BoundArgument::Handle(Lane::wholly(self.program.pointer, 0, LaneKind::Unspecified)),
                };
                if let Some((parameter, handle)) = parameter.zip(bound.handle()) {
                    registers[parameter.reg.range()].fill(handle);
                }
                return Ok(bound);
            }
            (&Data::Output(size), _, None) => {
                let object = self.memory.allocate(size as u64, BUFFER_ALIGN, AddressSpace::Global, 1)?;
                self.memory.objects[object].cells.fill(MemoryCell::input(0));
                (object, BoundArgument::Buffer(object))
            }
            (Data::Local(size), Some(AddressSpace::Local), _) => {
                let object = self.memory.allocate(*size as u64, BUFFER_ALIGN, AddressSpace::Local, 1)?;
                (object, BoundArgument::Local(object))
            }
            (Data::Buffer(contents), Some(space), _) if space != AddressSpace::Local => {
                let object = self.buffer(contents, index, space, inputs)?;
                (object, BoundArgument::Buffer(object))
            }
            (Data::Value(pinned), _, Some(parameter)) => {
                let ty = parameter.by_value.as_ref().unwrap_or(&parameter.ty);
                if ty.size > MAX_VALUE_BYTES {
                    return Err(RunFault::TooMuchMemory);
                }
                let bytes = pinned.clone().unwrap_or_else(|| self.make_up_value(ty, index, inputs));
                let mut cells: Vec<MemoryCell> = bytes.iter().copied().map(MemoryCell::input).collect();
                cells.resize(ty.size as usize, MemoryCell::input(0));
                if parameter.by_value.is_none() {
                    for (lane, field) in registers[parameter.reg.range()].iter_mut().zip(&*ty.fields()) {
                        *lane = cells::read(&cells, field.offset, field.ty);
                    }
                    return Ok(BoundArgument::Value(bytes));
                }
                let object = self.memory.allocate(ty.size, BUFFER_ALIGN, AddressSpace::Constant, 1)?;
                self.memory.objects[object].cells = cells;
                (object, BoundArgument::Value(bytes))
            }
            _ => {
                return Err(bad_launch(format!("argument {index} doesn't fit its parameter")));
            }
        };
        if let Some(parameter) = parameter {
            registers[parameter.reg.at as usize] = self.memory.address(object, self.program.pointer);
        }
        Ok(bound)
    }

    fn buffer(
        &mut self,
        contents: &Contents,
        argument: usize,
        space: AddressSpace,
        inputs: InputMaker,
    ) -> Result<usize, RunFault> {
        let size = match contents {
            Contents::MadeUp(size) => *size,
            Contents::Pinned(bytes) => bytes.len(),
        };
        // A function that is no kernel may take a pointer to private memory.
        let is_own = space == AddressSpace::Constant || (space == AddressSpace::Private && !self.is_concurrent);
        let space = if is_own { space } else { AddressSpace::Global };
        let index = self.memory.allocate(size as u64, BUFFER_ALIGN, space, 1)?;
        let object = &mut self.memory.objects[index];
        let bytes = match contents {
            Contents::Pinned(bytes) => bytes,
            Contents::MadeUp(_) => {
                let lazy = LazyContents {
                    inputs,
                    argument,
                    initial: inputs.filler(argument, size),
                    untouched: vec![true; size],
                };
                &object.lazy.insert(Box::new(lazy)).initial
            }
        };
        for (cell, &byte) in object.cells.iter_mut().zip(bytes) {
            *cell = MemoryCell::input(byte);
        }
        object.read_only = space == AddressSpace::Constant;
        Ok(index)
    }

    fn image(&mut self, image: &Image, argument: usize, inputs: InputMaker) -> Result<BoundArgument, RunFault> {
        let contents = image.pinned.clone().map_or(Contents::MadeUp(image.bytes()), Contents::Pinned);
        let (texels, pointer) = (self.buffer(&contents, argument, AddressSpace::Global, inputs)?, self.program.pointer);
        let description = self.memory.allocate(DESCRIPTION_BYTES, DESCRIPTION_BYTES, AddressSpace::Constant, 1)?;
        let address = self.memory.address(texels, pointer);
        let cells = &mut self.memory.objects[description].cells;
        for (offset, word) in (0..).step_by(u32::BITS as usize).zip(handles::description(image)) {
            cells::write(cells, offset, Scalar::I32, Lane::exact(word.into()));
        }
        cells::write(cells, TEXELS_OFFSET * 8, pointer, address);
        Ok(BoundArgument::Image { texels, handle: self.memory.address(description, pointer) })
    }

    fn make_up_value(&self, ty: &Type, argument: usize, inputs: InputMaker) -> Vec<u8> {
        let mut cells = vec![MemoryCell::input(0); ty.size as usize];
        for field in &*ty.fields() {
            let value = inputs.value(argument, field.offset, field.ty, &self.program.compared_constants);
            cells::write(&mut cells, field.offset, field.ty, Lane::exact(value));
        }
        cells.iter().map(|cell| cell.bits).collect()
    }

    pub(super) fn unbind(&mut self, bound: Vec<BoundArgument>) -> FinalState {
        let mut launch = self.launch.clone();
        let mut buffers = vec![Vec::new(); bound.len()];
        for ((argument, bound), buffer) in launch.args.iter_mut().zip(bound).zip(&mut buffers) {
            match bound {
                BoundArgument::Value(bytes) => argument.data = Data::Value(Some(bytes)),
                BoundArgument::Local(_) | BoundArgument::Handle(_) => {}
                BoundArgument::Buffer(object) | BoundArgument::Image { texels: object, .. } => {
                    let object = &mut self.memory.objects[object];
                    *buffer = std::mem::take(&mut object.cells);
                    match (object.lazy.take(), &mut argument.data) {
                        (Some(lazy), Data::Image(image)) => image.pinned = Some(lazy.initial),
                        (Some(lazy), data) => *data = Data::Buffer(Contents::Pinned(lazy.initial)),
                        (None, _) => {}
                    }
                }
            }
        }
        FinalState { launch, buffers }
    }
}
