//! Assembles a [`MachineProgram`] for either front end.

use std::ops::Range;
use std::rc::Rc;

use kernelsmith_model::{Skip, SkipReason};
use rspirv::spirv::Scope;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Access, AddressSpace, ByValue, ComparedConstant, Field, Global, GlobalAddress, Instruction, Label, Language,
    MachineOp, MachineProgram, Parameter, Reg, Stride, Type,
};
use crate::functions::{LaneFunction, LaneOp, Licence, Modifiers};
use crate::value::{Lane, LaneKind, Scalar, UndefOrigin};

/// The most lanes that a small program's values may have together, which keeps its registers to 12 MiB.
const MAX_LANES: u64 = 1 << 18;

/// Each instruction allows so many more, or the last kernels of a long module would not be run.
const LANES_PER_INSTRUCTION: u64 = 16;

/// The bytes of an array in local memory whose size is left to the launch: the most that a generated program uses.
const DYNAMIC_LOCAL_BYTES: u64 = 4096;

/// An instruction costs one more step for so many lanes, so that steps bound the time of wide values too.
const LANES_PER_STEP: u32 = 8;

/// Room for a typical generated program, which saves growing its code several times.
const TYPICAL_INSTRUCTIONS: usize = 512;

/// When code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeSection {
    /// When it is called.
    Body,
    /// Once a launch. What it computes is in every work-item's registers.
    Launch,
    /// Before each work-group.
    Group,
    /// Before each work-item.
    Item,
}

impl CodeSection {
    /// When a variable in `space` is initialised.
    pub fn initialising(space: AddressSpace) -> Self {
        match space {
            AddressSpace::Private => Self::Item,
            AddressSpace::Local => Self::Group,
            _ => Self::Launch,
        }
    }
}

/// Collects the code, registers and globals of a program as a front end translates it.
pub struct CodeBuilder {
    pub program: MachineProgram,
    /// The section that code is added to.
    pub section: CodeSection,
    /// The name of the instruction being translated, which is only for messages.
    pub origin: &'static str,
    /// The flags and decorations of that instruction.
    pub modifiers: Modifiers,
    /// Who takes part in its collectives, if not the sub-group.
    pub scope: Option<Reg>,
    sections: [Vec<Instruction>; 4],
    /// For each phi's lanes, where its predecessors leave its value, so that all phis of a block read at once.
    arriving: FxHashMap<Range<usize>, Reg>,
}

impl CodeBuilder {
    pub fn new(language: Language, is_shader: bool, pointer: Scalar) -> Self {
        let program = MachineProgram {
            language,
            is_shader,
            pointer,
            code: Vec::new(),
            labels: Vec::new(),
            prologues: [0; 3],
            routines: Vec::new(),
            entry_points: Vec::new(),
            globals: Vec::new(),
            // A spare lane, for `Reg::NONE` to read.
            registers: vec![Lane::arbitrary(Scalar::I8, LaneKind::Unknown)],
            compared_constants: Vec::new(),
            compared_at: Vec::new(),
        };
        let sections = [Vec::with_capacity(TYPICAL_INSTRUCTIONS), Vec::new(), Vec::new(), Vec::new()];
        Self {
            program,
            section: CodeSection::Body,
            origin: "",
            modifiers: Modifiers::default(),
            scope: None,
            sections,
            arriving: FxHashMap::default(),
        }
    }

    pub fn finish(mut self) -> MachineProgram {
        for section in [CodeSection::Launch, CodeSection::Group, CodeSection::Item] {
            (self.section, self.origin) = (section, "the launch");
            self.emit(MachineOp::Return, Reg::NONE, &[]);
        }
        let [mut code, prologues @ ..] = self.sections;
        for (start, prologue) in self.program.prologues.iter_mut().zip(prologues) {
            *start = code.len() as u32;
            code.extend(prologue);
        }
        MachineProgram { code, ..self.program }
    }

    pub fn label(&mut self) -> Label {
        self.program.labels.push(0);
        self.program.labels.len() as Label - 1
    }

    /// Makes `label` stand for the next instruction.
    pub fn place(&mut self, label: Label) {
        self.program.labels[label as usize] = self.sections[CodeSection::Body as usize].len() as u32;
    }

    pub fn emit(&mut self, op: MachineOp, dest: Reg, args: &[Reg]) {
        let cases = if let MachineOp::Switch(_, cases) = &op { cases.len() as u32 } else { 0 };
        let lanes = args.iter().fold(dest.len + cases, |lanes, arg| lanes.saturating_add(arg.len));
        let steps = if matches!(op, MachineOp::Note(_)) { 0 } else { 1 + lanes / LANES_PER_STEP };
        let mut args: SmallVec<_> = args.into();
        if matches!(op, MachineOp::Collective(_)) {
            args.push(self.scope.unwrap_or_else(|| self.literal(Scalar::I32, Scope::Subgroup as u32)));
        }
        let instruction = Instruction { op, dest, args, steps, origin: self.origin };
        self.sections[self.section as usize].push(instruction);
    }

    /// Ends any run that gets here, if `translation` has failed.
    pub fn stop_unless(&mut self, translation: Result<(), Skip>) {
        if let Err(skip) = translation {
            self.emit(MachineOp::Stop(Box::new(skip)), Reg::NONE, &[]);
        }
    }

    pub fn register(&mut self, ty: Scalar, len: impl Into<u64>) -> Result<Reg, Skip> {
        let limit = MAX_LANES + LANES_PER_INSTRUCTION * self.sections[CodeSection::Body as usize].len() as u64;
        let (registers, len) = (&mut self.program.registers, len.into());
        let at = registers.len();
        if len.saturating_add(at as u64) > limit {
            return Err(Skip::new(SkipReason::Limit, "too many values"));
        }
        registers.resize(at + len as usize, Lane::arbitrary(ty, LaneKind::Unknown));
        Ok(Reg { at: at as u32, len: len as u32, ty })
    }

    pub fn register_for(&mut self, ty: &Type) -> Result<Reg, Skip> {
        self.register(ty.scalar(), ty.lanes)
    }

    pub fn constant(&mut self, ty: Scalar, lane: Lane) -> Reg {
        self.program.registers.push(lane);
        Reg { at: self.program.registers.len() as u32 - 1, len: 1, ty }
    }

    pub fn literal(&mut self, ty: Scalar, bits: impl Into<u128>) -> Reg {
        self.constant(ty, Lane::exact(bits.into() & ty.mask()))
    }

    /// A constant with `value` in a floating-point type.
    pub fn real(&mut self, ty: Scalar, value: f64) -> Reg {
        self.literal(ty, ty.format().map_or(0, |format| format.encode(value)))
    }

    pub fn undefined(&mut self, ty: Scalar) -> Reg {
        self.constant(ty, Lane::arbitrary(ty, LaneKind::Undefined(UndefOrigin::CONSTANT)))
    }

    /// A constant whose lanes are zero if `kind` is exact, and otherwise void.
    pub fn zero_or_undefined(&mut self, ty: &Type, kind: LaneKind) -> Result<Reg, Skip> {
        let reg = self.register_for(ty)?;
        for (lane, field) in self.program.registers[reg.range()].iter_mut().zip(&*ty.fields()) {
            *lane = if kind == LaneKind::Exact { Lane::ZERO } else { Lane::arbitrary(field.ty, kind) };
        }
        Ok(reg)
    }

    /// A constant made of other constants, some of which may be computed at launch.
    pub fn composite(&mut self, ty: &Type, parts: &[Reg]) -> Result<Reg, Skip> {
        let dest = self.register_for(ty)?;
        check_lengths(dest, parts)?;
        let mut at = dest.at as usize;
        for part in parts {
            self.program.registers.copy_within(part.range(), at);
            at += part.len as usize;
        }
        if self.program.registers[dest.range()].iter().any(|lane| lane.kind == LaneKind::Unknown) {
            let section = std::mem::replace(&mut self.section, CodeSection::Launch);
            self.emit(MachineOp::Copy, dest, parts);
            self.section = section;
        }
        Ok(dest)
    }

    /// The value of the first lane, if it is a constant.
    pub fn known(&self, reg: Reg) -> Option<u128> {
        let lane = self.program.registers[reg.index(0)];
        lane.is_exact().then_some(lane.bits)
    }

    /// The value of an operand that has to be a constant.
    pub fn immediate(&self, reg: Reg) -> Result<u32, Skip> {
        let bits = self.known(reg).ok_or_else(|| Skip::unsupported("an operand that is not constant"))?;
        Ok(bits as u32)
    }

    /// The register that will hold a global's address.
    pub fn global(&mut self, global: Global) -> Reg {
        let pointer = self.program.pointer;
        let reg = self.constant(pointer, Lane::arbitrary(pointer, LaneKind::Unknown));
        self.program.globals.push(GlobalAddress { reg, global });
        reg
    }

    /// The address of an array in local memory whose size is left to the launch.
    pub fn dynamic_local_memory(&mut self, align: u64) -> Reg {
        let size = DYNAMIC_LOCAL_BYTES;
        let address = self.global(Global::Variable { size, align, space: AddressSpace::Local, read_only: false });
        let section = std::mem::replace(&mut self.section, CodeSection::Group);
        self.fill(address, Lane::arbitrary(Scalar::I8, LaneKind::Unknown), size);
        self.section = section;
        address
    }

    /// Notes constants that the current routine compares with.
    pub fn compare_with(&mut self, ty: Scalar, constants: impl IntoIterator<Item = u128>) {
        let program = &mut self.program;
        program
            .compared_constants
            .extend(constants.into_iter().map(|bits| ComparedConstant { format: ty.format(), bits }));
        let at = self.sections[CodeSection::Body as usize].len() as u32;
        program.compared_at.resize(program.compared_constants.len(), at);
    }

    pub fn copy(&mut self, dest: Reg, parts: &[Reg]) -> Result<(), Skip> {
        check_lengths(dest, parts)?;
        self.emit(MachineOp::Copy, dest, parts);
        Ok(())
    }

    pub fn phi(&mut self, dest: Reg) -> Result<(), Skip> {
        let arriving = self.arriving(dest)?;
        self.copy(dest, &[arriving])
    }

    /// Leaves a value for the phi whose result is `dest`, at the end of one of its predecessors.
    pub fn hand_to_phi(&mut self, dest: Reg, value: Reg) -> Result<(), Skip> {
        let arriving = self.arriving(dest)?;
        self.copy(arriving, &[value])
    }

    fn arriving(&mut self, phi: Reg) -> Result<Reg, Skip> {
        if let Some(&reg) = self.arriving.get(&phi.range()) {
            return Ok(reg);
        }
        let reg = self.register(phi.ty, phi.len)?;
        self.arriving.insert(phi.range(), reg);
        Ok(reg)
    }

    pub fn concatenate(&mut self, ty: Scalar, parts: &[Reg]) -> Result<Reg, Skip> {
        let dest = self.register(ty, parts.iter().map(|part| part.len).sum::<u32>())?;
        self.emit(MachineOp::Copy, dest, parts);
        Ok(dest)
    }

    /// Copies `whole` with `part` in place of its lanes `hole`.
    pub fn replace(&mut self, dest: Reg, whole: Reg, hole: Reg, part: Reg) -> Result<(), Skip> {
        let (before, rest) = whole.split(hole.at - whole.at);
        self.copy(dest, &[before, part, rest.split(hole.len).1])
    }

    /// Picks lanes of two vectors by their numbers, and `blank` where there is none.
    pub fn shuffle(
        &mut self,
        dest: Reg,
        [left, right]: [Reg; 2],
        mask: impl IntoIterator<Item = Option<u32>>,
        blank: Reg,
    ) -> Result<(), Skip> {
        let pick = |lane: u32| {
            if lane < left.len { left.lane(lane) } else { right.lane(lane - left.len) }
        };
        self.copy(dest, &mask.into_iter().map(|lane| lane.map_or(blank, pick)).collect::<Vec<_>>())
    }

    /// Applies `op` to each lane.
    pub fn map(&mut self, op: LaneOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        if args.len() > LaneFunction::MAX_OPERANDS || args.iter().any(|arg| arg.len != 1 && arg.len != dest.len) {
            return Err(Skip::unsupported(format!("{} on these operands", self.origin)));
        }
        let licence = args.first().and_then(|first| Licence::of(op, first.ty, self.modifiers));
        self.emit(MachineOp::Map(op.function(), self.modifiers, licence), dest, args);
        Ok(())
    }

    /// As [`CodeBuilder::map`], into a new register.
    pub fn compute(&mut self, op: LaneOp, ty: Scalar, args: &[Reg]) -> Result<Reg, Skip> {
        let dest = self.register(ty, args.iter().map(|arg| arg.len).max().unwrap_or(1))?;
        self.map(op, dest, args)?;
        Ok(dest)
    }

    pub fn select(&mut self, condition: Reg, yes: Reg, no: Reg) -> Result<Reg, Skip> {
        let dest = self.register(yes.ty, condition.len.max(yes.len).max(no.len))?;
        self.emit(MachineOp::Select, dest, &[condition, yes, no]);
        Ok(dest)
    }

    /// The value `usual`, where an implementation may give `other` instead.
    pub fn either(&mut self, usual: Reg, other: Reg) -> Result<Reg, Skip> {
        let choice = self.constant(Scalar::BOOL, Lane::wholly(Scalar::BOOL, 1, LaneKind::Unspecified));
        self.select(choice, usual, other)
    }

    /// Invalidates the lanes of `dest` for which `test` fails.
    pub fn guard(&mut self, test: LaneOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        self.emit(MachineOp::Guard(test.function()), dest, args);
        Ok(())
    }

    /// `pointer + index * scale`, wherever that is.
    pub fn offset(&mut self, pointer: Reg, index: Reg, scale: u64) -> Result<Reg, Skip> {
        let dest = self.register(pointer.ty, pointer.len.max(index.len))?;
        self.emit(
            MachineOp::Offset(Stride { scale, in_bounds: false, no_unsigned_wrap: false }),
            dest,
            &[pointer, index],
        );
        Ok(dest)
    }

    /// Loads lanes that lie side by side, aligned as one of them.
    pub fn load(&mut self, dest: Reg, pointer: Reg) {
        self.emit(MachineOp::Load(Access::dense(dest)), dest, &[pointer]);
    }

    /// Stores as [`CodeBuilder::load`] loads.
    pub fn store(&mut self, pointer: Reg, value: Reg) {
        self.emit(MachineOp::Store(Access::dense(value)), Reg::NONE, &[pointer, value]);
    }

    /// Sets `size` bytes to `byte`.
    pub fn fill(&mut self, pointer: Reg, byte: Lane, size: u64) {
        let args = [pointer, self.constant(Scalar::I8, byte), self.literal(Scalar::I64, size)];
        self.emit(MachineOp::Fill { align: 1 }, Reg::NONE, &args);
    }

    pub fn allocate(&mut self, dest: Reg, size: u64, align: u64) {
        let one = self.literal(Scalar::I32, 1u8);
        self.emit(MachineOp::Allocate { size, align }, dest, &[one]);
    }

    /// Declares a parameter at the start of its routine, which sees it in `inner`.
    pub fn parameter(
        &mut self,
        inner: Reg,
        ty: Rc<Type>,
        space: Option<AddressSpace>,
        by_value: Option<ByValue>,
    ) -> Result<Parameter, Skip> {
        let Some(ByValue { pointee, align }) = by_value else {
            return Ok(Parameter { reg: inner, ty, space, by_value: None });
        };
        let reg = self.register_for(&ty)?;
        self.allocate(inner, pointee.size, align);
        let size = self.literal(Scalar::I64, pointee.size);
        self.emit(MachineOp::CopyMemory { may_overlap: false, aligns: [1, 1] }, Reg::NONE, &[inner, reg, size]);
        Ok(Parameter { reg, ty, space, by_value: Some(pointee) })
    }

    /// Makes getting here undefined behaviour.
    pub fn undefined_behaviour(&mut self, problem: &'static str) {
        let never = self.literal(Scalar::BOOL, false);
        self.emit(MachineOp::Require(problem), Reg::NONE, &[never]);
    }
}

fn check_lengths(dest: Reg, parts: &[Reg]) -> Result<(), Skip> {
    if parts.iter().map(|part| u64::from(part.len)).sum::<u64>() != dest.len.into() {
        return Err(Skip::unsupported("parts that don't add up to their whole"));
    }
    Ok(())
}

impl Access {
    /// An access to a type's lanes, without the padding after the last.
    pub fn of(ty: &Type, align: u64) -> Self {
        let fields = ty.fields();
        let end = |field: &Field| field.offset.saturating_add(field.ty.width().into()).div_ceil(8);
        Self { size: fields.iter().map(end).max().unwrap_or(0), fields, align, atomic: false }
    }

    /// An access to lanes that lie side by side, aligned as one of them.
    pub fn dense(Reg { len, ty, .. }: Reg) -> Self {
        let field = |index| Field { offset: u64::from(index) * ty.bytes() * 8, ty };
        Self {
            fields: (0..len).map(field).collect(),
            size: ty.bytes() * u64::from(len),
            align: ty.bytes().next_power_of_two(),
            atomic: false,
        }
    }
}
