//! Executes a [`MachineProgram`].

mod access;
mod arguments;
mod cells;
mod compute;
mod group;
mod inputs;
mod memory;
mod races;
mod step;
mod trace;

use kernelsmith_model::{Launch, Skip};

use arguments::{BoundArgument, bad_launch};
pub use cells::{MemoryCell, read};
use group::Position;
pub use inputs::InputMaker;
use memory::Memory;
use step::WorkItem;
pub use trace::{Claim, Computation, FalseClaim, PlainAccess, Synchronisation, Trace, VolatileAccess};

use crate::program::{CodeSection, MachineProgram};
use crate::value::{Lane, LaneKind, UndefOrigin};

/// The most work-items of a launch. More could do next to nothing each within the limit on steps.
const MAX_WORK_ITEMS: u128 = 1 << 16;

/// The most lanes in the registers of a work-group, which keeps them to 96 MiB.
const MAX_GROUP_LANES: usize = 1 << 21;

// Work in bulk is paid for in steps too, so that the limit on steps bounds a run's time.
/// A step pays for touching this many bytes, which is one wide scalar.
const BYTES_PER_STEP: u64 = 8;
/// A launch's memory is allocated, filled and read back, so a step pays for fewer of its bytes.
const LAUNCH_BYTES_PER_STEP: u64 = 4;
/// Registers are copied in one block, so a step pays for this many lanes.
const COPIED_LANES_PER_STEP: usize = 16;

/// Which side of a comparison a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    /// Its results stand for every allowed execution, so it can't go on from an open choice.
    Reference,
    /// It shows one allowed execution of the code under test.
    UnderTest,
}

/// Why a run ended early.
#[derive(Debug)]
pub enum RunFault {
    Undefined(&'static str),
    Race,
    /// This depends on an open value.
    Open(&'static str),
    TooManySteps,
    TooMuchMemory,
    Skip(Box<Skip>),
}

#[derive(Clone, Copy, Debug)]
pub struct RunConditions {
    pub mode: RunMode,
    pub on_device: bool,
    pub inputs: InputMaker,
    pub max_steps: u64,
    pub subgroup_size: u32,
    /// Whether the trace is to have every access that is not atomic.
    pub traces_plain_accesses: bool,
}

/// What a run that ends leaves behind.
pub struct FinalState {
    /// The launch, with what was made up for it pinned.
    pub launch: Launch,
    /// The cells of each argument, which are none unless it is a buffer.
    pub buffers: Vec<Vec<MemoryCell>>,
}

pub struct RunOutcome {
    pub result: Result<FinalState, RunFault>,
    /// The name of the last instruction.
    pub origin: &'static str,
    pub steps: u64,
    /// What made the first undefined value that the code under test branched on or used as an address.
    pub undefined_choice: Option<UndefOrigin>,
    pub trace: Trace,
}

struct Machine<'a> {
    program: &'a MachineProgram,
    launch: &'a Launch,
    mode: RunMode,
    on_device: bool,
    is_concurrent: bool,
    subgroup_size: u32,
    memory: Memory,
    /// The routine that was launched.
    kernel: u32,
    position: Position,
    /// The current instruction.
    at: u32,
    in_prologue: bool,
    steps_left: u64,
    undefined_choice: Option<UndefOrigin>,
    trace: Trace,
}

pub fn run(program: &MachineProgram, launch: &Launch, conditions: RunConditions) -> RunOutcome {
    let mut machine = Machine {
        program,
        launch,
        mode: conditions.mode,
        on_device: conditions.on_device,
        is_concurrent: launch.global != [1; 3],
        subgroup_size: conditions.subgroup_size,
        memory: Memory::default(),
        kernel: 0,
        position: Position::default(),
        at: program.code.len() as u32 - 1,
        in_prologue: false,
        steps_left: conditions.max_steps,
        undefined_choice: None,
        trace: Trace { plain_accesses: conditions.traces_plain_accesses.then(Default::default), ..Trace::default() },
    };
    let result = machine.run(conditions.inputs).map(|bound| machine.unbind(bound));
    let origin = program.code[machine.at as usize].origin;
    RunOutcome {
        result,
        origin,
        steps: conditions.max_steps - machine.steps_left,
        undefined_choice: machine.undefined_choice,
        trace: machine.trace,
    }
}

impl Machine<'_> {
    fn run(&mut self, inputs: InputMaker) -> Result<Vec<BoundArgument>, RunFault> {
        let Launch { kernel, global, local, .. } = self.launch;
        let entry = self.program.entry_points.iter().find(|entry| entry.name == *kernel);
        self.kernel = entry.ok_or_else(|| bad_launch(format!("no entry point {kernel}")))?.routine;
        if global.iter().zip(local).any(|(&global, &local)| global == 0 || !global.is_multiple_of(local)) {
            return Err(bad_launch("the global size is no multiple of the local size"));
        }
        if self.program.routines[self.kernel as usize].group_size.is_some_and(|required| required != *local) {
            return Err(RunFault::Undefined("work-group of another size than is required"));
        }
        let [work_items, group_size] = [global, local].map(|sizes| sizes.map(u128::from).iter().product::<u128>());
        if work_items > MAX_WORK_ITEMS || group_size as usize * self.program.registers.len() > MAX_GROUP_LANES {
            return Err(RunFault::TooMuchMemory);
        }

        let mut first = WorkItem::new(self.program.registers.clone());
        let bound = self.bind(&mut first.registers, inputs)?;
        let copied_lanes = group_size as usize * first.registers.len();
        self.spend(self.memory.allocated / LAUNCH_BYTES_PER_STEP + (copied_lanes / COPIED_LANES_PER_STEP) as u64)?;
        self.run_prologue(&mut first, CodeSection::Launch)?;
        let mut items: Vec<_> = (1..group_size).map(|_| WorkItem::new(first.registers.clone())).collect();
        items.push(first);
        for group_index in 0..(work_items / group_size) as u32 {
            self.position = Position { group_index, local_index: 0 };
            for local in &bound {
                if let BoundArgument::Local(object) = local {
                    self.spend(self.memory.objects[*object].size / BYTES_PER_STEP)?;
                    self.memory.objects[*object]
                        .cells
                        .fill(MemoryCell::arbitrary(LaneKind::Undefined(UndefOrigin::UNINITIALISED)));
                }
            }
            self.run_group(&mut items)?;
        }
        Ok(bound)
    }

    #[inline]
    fn spend(&mut self, steps: u64) -> Result<(), RunFault> {
        let Some(left) = self.steps_left.checked_sub(steps) else {
            return Err(RunFault::TooManySteps);
        };
        self.steps_left = left;
        Ok(())
    }

    /// The value of a lane that decides what happens next.
    ///
    /// Compiled code goes on even from an undefined one: that may be a `freeze` that the optimizer
    /// added, after which either choice is right.
    #[inline]
    fn decide(&mut self, lane: Lane, what: &'static str) -> Result<u128, RunFault> {
        match (self.mode, lane.kind.undef_origin()) {
            _ if lane.is_exact() => {}
            (RunMode::UnderTest, cause) => self.undefined_choice = self.undefined_choice.or(cause),
            (RunMode::Reference, Some(_)) => {
                return Err(RunFault::Undefined("use of an undefined value"));
            }
            (RunMode::Reference, None) => return Err(RunFault::Open(what)),
        }
        Ok(lane.bits)
    }

    /// A count of bytes or elements.
    fn amount(&mut self, lane: Lane) -> Result<u64, RunFault> {
        Ok(u64::try_from(self.decide(lane, "a size")?).unwrap_or(u64::MAX))
    }
}
