//! Executes a [`Program`].

mod access;
mod arguments;
mod cells;
mod compute;
mod group;
mod inputs;
mod memory;
mod races;
mod step;

use arguments::{Bound, bad_launch};
pub use cells::{Cell, read};
use group::Position;
pub use inputs::Inputs;
use memory::Memory;
use step::WorkItem;

use crate::program::{Program, Section};
use crate::value::{Cause, Kind, Lane};
use crate::{Launch, Skip};

/// The most work-items of a launch, and the most lanes in the registers of a work-group.
const MAX_WORK_ITEMS: u128 = 1 << 16;
const MAX_GROUP_LANES: usize = 1 << 21;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its results stand for every allowed execution, so it can't go on from an open choice.
    Reference,
    /// It shows one allowed execution of the code under test.
    Subject,
}

/// Why a run ended early.
#[derive(Debug)]
pub enum Fault {
    Undefined(&'static str),
    Race,
    /// This depends on an open value.
    Open(&'static str),
    TooManySteps,
    TooMuchMemory,
    Skip(Box<Skip>),
}

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub role: Role,
    pub on_device: bool,
    pub inputs: Inputs,
    pub max_steps: u64,
}

pub struct Outcome {
    /// The pinned launch and the final buffers.
    pub result: Result<(Launch, Vec<Vec<Cell>>), Fault>,
    /// The name of the last instruction.
    pub origin: &'static str,
    pub steps: u64,
    /// What made the first undefined value that a subject branched on or used as an address.
    pub gamble: Option<Cause>,
}

struct Machine<'a> {
    program: &'a Program,
    launch: &'a Launch,
    role: Role,
    on_device: bool,
    is_concurrent: bool,
    memory: Memory,
    /// The routine that was launched.
    kernel: u32,
    position: Position,
    /// The current instruction.
    at: u32,
    in_prologue: bool,
    steps_left: u64,
    gamble: Option<Cause>,
}

pub fn run(program: &Program, launch: &Launch, conditions: Conditions) -> Outcome {
    let mut machine = Machine {
        program,
        launch,
        role: conditions.role,
        on_device: conditions.on_device,
        is_concurrent: launch.global != [1; 3],
        memory: Memory::default(),
        kernel: 0,
        position: Position::default(),
        at: program.code.len() as u32 - 1,
        in_prologue: false,
        steps_left: conditions.max_steps,
        gamble: None,
    };
    let result = machine.run(conditions.inputs).map(|bound| machine.unbind(bound));
    let origin = program.code[machine.at as usize].origin;
    Outcome { result, origin, steps: conditions.max_steps - machine.steps_left, gamble: machine.gamble }
}

impl Machine<'_> {
    fn run(&mut self, inputs: Inputs) -> Result<Vec<Bound>, Fault> {
        let Launch { kernel, global, local, .. } = self.launch;
        let entry = self.program.entry_points.iter().find(|(name, _)| name == kernel);
        self.kernel = entry.ok_or_else(|| bad_launch(format!("no entry point {kernel}")))?.1;
        if global.iter().zip(local).any(|(&global, &local)| global == 0 || !global.is_multiple_of(local)) {
            return Err(bad_launch("the global size is no multiple of the local size"));
        }
        if self.program.routines[self.kernel as usize].group_size.is_some_and(|required| required != *local) {
            return Err(Fault::Undefined("work-group of another size than is required"));
        }
        let [work_items, group_size] = [global, local].map(|sizes| sizes.map(u128::from).iter().product::<u128>());
        if work_items > MAX_WORK_ITEMS || group_size as usize * self.program.registers.len() > MAX_GROUP_LANES {
            return Err(Fault::TooMuchMemory);
        }

        let mut first = WorkItem::new(self.program.registers.clone());
        let bound = self.bind(&mut first.registers, inputs)?;
        self.spend(self.memory.allocated / 4 + (group_size as usize * first.registers.len() / 16) as u64)?;
        self.run_prologue(&mut first, Section::Launch)?;
        let mut items: Vec<_> = (1..group_size).map(|_| WorkItem::new(first.registers.clone())).collect();
        items.push(first);
        for group_index in 0..(work_items / group_size) as u32 {
            self.position = Position { group_index, local_index: 0 };
            for local in &bound {
                if let Bound::Local(object) = local {
                    self.spend(self.memory.objects[*object].size / 8)?;
                    self.memory.objects[*object].cells.fill(Cell::void(Kind::Undefined(Cause::UNINITIALISED)));
                }
            }
            self.run_group(&mut items)?;
        }
        Ok(bound)
    }

    #[inline]
    fn spend(&mut self, steps: u64) -> Result<(), Fault> {
        let Some(left) = self.steps_left.checked_sub(steps) else {
            return Err(Fault::TooManySteps);
        };
        self.steps_left = left;
        Ok(())
    }

    /// The value of a lane that decides what happens next.
    ///
    /// Compiled code goes on even from an undefined one: that may be a `freeze` that the optimizer
    /// added, after which either choice is right.
    #[inline]
    fn decide(&mut self, lane: Lane, what: &'static str) -> Result<u128, Fault> {
        match (self.role, lane.kind.cause()) {
            _ if lane.is_exact() => {}
            (Role::Subject, cause) => self.gamble = self.gamble.or(cause),
            (Role::Reference, Some(_)) => {
                return Err(Fault::Undefined("use of an undefined value"));
            }
            (Role::Reference, None) => return Err(Fault::Open(what)),
        }
        Ok(lane.bits)
    }

    /// A count of bytes or elements.
    fn amount(&mut self, lane: Lane) -> Result<u64, Fault> {
        Ok(u64::try_from(self.decide(lane, "a size")?).unwrap_or(u64::MAX))
    }
}
