//! Calls that leave the module: `printf`, external functions and inline assembly.
//!
//! Compiled code has to be right for any callee, so one is made up: it writes no memory, and returns a mix of its
//! arguments. Each work-item records its calls in its own part of an output.

use std::hash::BuildHasher;
use std::rc::Rc;

use kernelsmith_model::{Binding, Skip};
use rustc_hash::FxBuildHasher;

use crate::functions::{LaneOp, Modifiers};
use crate::program::{
    Access, AddressSpace, CodeBuilder, CodeSection, Field, Global, MachineOp, Query, Reg, SwitchCase, Type,
};
use crate::value::{Lane, LaneKind, Scalar};

/// Room for the records of one work-item: some twenty short calls. Later ones are not recorded.
const RECORD_BYTES: u32 = 512;

/// So many work-items record their calls, which keeps the output to 32 KiB.
const RECORDING_ITEMS: u32 = 64;

/// Each scalar of a record takes so many bytes, so that one that the backend widens moves no other.
const SLOT_BYTES: u32 = 8;

/// Hashes are multiplied by this, the 64-bit prime of FNV, before each part is added.
const HASH_FACTOR: u64 = 0x100_0000_01b3;

/// The instructions that aren't modelled, and only give open results: those with one of these in their names.
const UNINTERPRETED: [&str; 16] = [
    "Pipe",
    "ReserveId",
    "Enqueue",
    "GetKernel",
    "DefaultQueue",
    "NDRange",
    "RetainEvent",
    "ReleaseEvent",
    "UserEvent",
    "ValidEvent",
    "CaptureEvent",
    "CooperativeMatrix",
    "SubgroupMatrix",
    "Subgroup2DBlock",
    "SubgroupImage",
    "ArbitraryFloat",
];

/// Whether the instruction or `__spirv_` builtin of this name only gives an open result.
pub fn is_uninterpreted(name: &str) -> bool {
    name.starts_with("Fixed") || name.starts_with("ConvertHandleTo") || UNINTERPRETED.iter().any(|it| name.contains(it))
}

/// The size of the output for a launch of so many work-items.
pub fn record_bytes(work_items: u64) -> usize {
    (work_items.min(RECORDING_ITEMS.into()) * u64::from(RECORD_BYTES)) as usize
}

/// An argument of a call that leaves the module.
pub struct Passed {
    pub value: Reg,
    pub ty: Rc<Type>,
    /// Where it points, if it is a pointer.
    pub space: Option<AddressSpace>,
}

/// The globals that the records of a program go through.
#[derive(Clone, Copy)]
pub struct Recorder {
    output: Reg,
    /// Points to the number of bytes that the work-item's records take.
    used: Reg,
}

/// Whether the backend keeps a scalar of this type as it is, so that all its bits are the same in both languages.
fn is_kept(ty: Scalar) -> bool {
    matches!(ty.width(), 8 | 16 | 32 | 64)
}

impl Passed {
    fn lanes(&self) -> Vec<Reg> {
        self.value.lanes().zip(&*self.ty.fields()).map(|(lane, field)| lane.typed(field.ty)).collect()
    }
}

impl CodeBuilder {
    pub fn recorder(&mut self) -> Recorder {
        let (size, space) = (Scalar::I32.bytes(), AddressSpace::Private);
        let used = self.global(Global::Variable { size, align: size, space, read_only: false });
        let section = std::mem::replace(&mut self.section, CodeSection::Item);
        self.fill(used, Lane::ZERO, size);
        self.section = section;
        Recorder { output: self.global(Global::Resource(Binding::Calls)), used }
    }

    /// Records a hash of the format, and then the values. Of a string in constant memory, that is a hash too.
    pub fn printf(&mut self, recorder: Recorder, dest: Reg, args: &[Passed]) -> Result<(), Skip> {
        self.modifiers = Modifiers::default();
        let (format, values) = args.split_first().ok_or_else(|| self.wrong_operands())?;
        let format = self.hash_of_string(format.value)?;
        let mut record = vec![format];
        for value in values {
            match value.space {
                Some(AddressSpace::Constant) => record.push(self.hash_of_string(value.value)?),
                _ => record.extend(value.lanes()),
            }
        }
        // The passes may drop a call that prints nothing: one with an empty format, or only an empty string.
        let only_string = self.literal(Scalar::I64, u64::from(b'%') * HASH_FACTOR + u64::from(b's'));
        let is_only_string = self.compute(LaneOp::IEqual, Scalar::BOOL, &[format, only_string])?;
        let is_hashed = values.first().is_some_and(|value| value.space == Some(AddressSpace::Constant));
        let string = if is_hashed { record[1] } else { self.literal(Scalar::I64, 0u8) };
        let text = self.select(is_only_string, string, format)?;
        let prints = self.compute(LaneOp::IsNonZero, Scalar::BOOL, &[text])?;
        self.record(recorder, prints, &record)?;
        self.leave_open(dest)
    }

    /// Records a hash of the callee's name, and then the arguments.
    pub fn record_call(&mut self, recorder: Recorder, name: &str, args: &[Passed]) -> Result<(), Skip> {
        self.modifiers = Modifiers::default();
        let name = self.literal(Scalar::I64, FxBuildHasher.hash_one(name));
        let record: Vec<Reg> = [name].into_iter().chain(args.iter().flat_map(Passed::lanes)).collect();
        let always = self.literal(Scalar::BOOL, true);
        self.record(recorder, always, &record)
    }

    fn record(&mut self, Recorder { output, used }: Recorder, is_wanted: Reg, record: &[Reg]) -> Result<(), Skip> {
        let size = record.len() as u32 * SLOT_BYTES;
        let (item, start) = (self.query(Query::GlobalIndex, Scalar::I32, 1)?, self.register(Scalar::I32, 1u8)?);
        self.load(start, used);
        let [bytes, room, items] = [size, RECORD_BYTES, RECORDING_ITEMS].map(|number| self.word(number));
        let (end, null) = (self.compute(LaneOp::IAdd, Scalar::I32, &[start, bytes])?, self.literal(output.ty, 0u8));
        let conditions = [
            is_wanted,
            self.compute(LaneOp::INotEqual, Scalar::BOOL, &[output, null])?,
            self.compute(LaneOp::ULessThan, Scalar::BOOL, &[item, items])?,
            self.compute(LaneOp::ULessThanEqual, Scalar::BOOL, &[end, room])?,
        ];
        let (is_recorded, own) = (self.all_of(&conditions)?, self.offset(output, item, RECORD_BYTES.into())?);
        let slots = (0..).step_by(SLOT_BYTES as usize * 8).zip(record).filter(|(_, lane)| is_kept(lane.ty));
        let (fields, lanes): (Vec<_>, Vec<_>) =
            slots.map(|(offset, &lane)| (Field { offset, ty: lane.ty }, lane)).unzip();
        let (place, lanes) = (self.offset(own, start, 1)?, self.concatenate(Scalar::I64, &lanes)?);
        let access = Access { fields: fields.into(), size: size.into(), align: 1, ..Access::dense(lanes) };
        self.emit(MachineOp::Store(access), Reg::NONE, &[place, lanes, is_recorded]);
        self.predicated_store(used, end, is_recorded)
    }

    fn mix_into(&mut self, hash: Reg, part: Reg) -> Result<(), Skip> {
        let factor = self.literal(Scalar::I64, HASH_FACTOR);
        let part = self.compute(LaneOp::UConvert, Scalar::I64, &[part.typed(Scalar::Int(part.ty.width() as u8))])?;
        let scaled = self.compute(LaneOp::IMul, Scalar::I64, &[hash, factor])?;
        self.map(LaneOp::IAdd, hash, &[scaled, part])
    }

    /// It is zero for an empty string.
    fn hash_of_string(&mut self, string: Reg) -> Result<Reg, Skip> {
        let (zero, one) = (self.literal(Scalar::I64, 0u8), self.word(1));
        let (hash, next) = (self.concatenate(zero.ty, &[zero])?, self.concatenate(string.ty, &[string])?);
        let (byte, [head, body, done]) = (self.register(Scalar::I8, 1u8)?, [(); 3].map(|()| self.label()));
        self.place(head);
        self.load(byte, next);
        self.emit(MachineOp::Switch(body, [SwitchCase { value: 0, target: done }].into()), Reg::NONE, &[byte]);
        self.place(body);
        self.mix_into(hash, byte)?;
        let following = self.offset(next, one, 1)?;
        self.copy(next, &[following])?;
        self.emit(MachineOp::Jump(head), Reg::NONE, &[]);
        self.place(done);
        Ok(hash)
    }

    /// The result of a made-up callee. What may be a pointer comes from the first argument like it, so that it can be used.
    pub fn made_up_result(&mut self, result: &Passed, args: &[Passed]) -> Result<(), Skip> {
        self.modifiers = Modifiers::default();
        self.mix_arguments(result, args)?;
        let alike = args.iter().find(|arg| arg.space == result.space && arg.value.len == result.value.len);
        for (lane, passed) in result.lanes().into_iter().zip(alike.map(Passed::lanes).unwrap_or_default()) {
            if lane.ty == self.program.pointer && passed.ty == lane.ty {
                self.copy(lane, &[passed])?;
            }
        }
        Ok(())
    }

    /// Makes the result depend on each argument but for pointers.
    fn mix_arguments(&mut self, result: &Passed, args: &[Passed]) -> Result<(), Skip> {
        let inputs: Vec<Reg> = args.iter().filter(|arg| arg.space.is_none()).flat_map(Passed::lanes).collect();
        let (outputs, one) = (result.lanes(), self.literal(Scalar::I64, 1u8));
        if result.space.is_some() || !inputs.iter().chain(&outputs).all(|lane| is_kept(lane.ty)) {
            return self.open_result(result);
        }
        let hash = self.concatenate(one.ty, &[one])?;
        inputs.into_iter().try_for_each(|lane| self.mix_into(hash, lane))?;
        self.emit(MachineOp::Freeze, hash, &[hash]);
        for lane in outputs {
            self.mix_into(hash, one)?;
            match lane.ty {
                Scalar::Int(_) => self.map(LaneOp::UConvert, lane, &[hash])?,
                // Every format holds a byte exactly.
                Scalar::Float(_) => {
                    let byte = self.compute(LaneOp::UConvert, Scalar::I8, &[hash])?;
                    self.map(LaneOp::ConvertUToF, lane, &[byte])?;
                }
            }
        }
        Ok(())
    }

    pub fn open_result(&mut self, result: &Passed) -> Result<(), Skip> {
        let open = self.zero_or_undefined(&result.ty, LaneKind::Unspecified)?;
        self.copy(result.value, &[open])
    }
}
