//! Cuts out of a program what one entry point needs, so that the cost of a run doesn't grow with the other kernels.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{EntryPoint, Global, GlobalAddress, Instruction, Label, MachineOp, MachineProgram, Reg, Routine};

/// A program, with the indices that it takes to cut out a kernel in time proportional to the kernel's size.
pub struct SplitProgram {
    whole: MachineProgram,
    routines_by_name: FxHashMap<String, u32>,
    /// For a lane, the index of the global whose address it holds.
    globals: FxHashMap<usize, usize>,
    /// For a lane, the instructions of the prologues that compute it, or that initialise the variable that it points to.
    set_up: FxHashMap<usize, Vec<usize>>,
    /// The instruction that ends each prologue: its return, or the first thing that can't be run.
    ends: Vec<usize>,
}

/// What an entry point needs, by index into the whole program.
#[derive(Default)]
struct Needs {
    routines: BTreeSet<u32>,
    lanes: BTreeSet<usize>,
    globals: BTreeSet<usize>,
    set_up: BTreeSet<usize>,
}

/// A need whose own needs are still to be found.
enum Need {
    Routine(u32),
    Lanes(Reg),
}

/// Where the lanes and routines that are needed come to lie. Both keep their order, so that a value's lanes stay together.
struct Renumbering {
    lanes: FxHashMap<usize, u32>,
    routines: BTreeMap<u32, u32>,
}

impl SplitProgram {
    pub fn new(whole: MachineProgram) -> Self {
        let entry_points = whole.entry_points.iter();
        let routines_by_name = entry_points.map(|entry| (entry.name.clone(), entry.routine)).collect();
        let (globals, set_up, ends) = Default::default();
        let mut split = Self { whole, routines_by_name, globals, set_up, ends };
        if split.has_several_kernels() {
            split.index();
        }
        split
    }

    fn has_several_kernels(&self) -> bool {
        self.whole.entry_points.len() > 1
    }

    fn index(&mut self) {
        let MachineProgram { code, prologues, globals, .. } = &self.whole;
        self.globals = globals.iter().map(|global| global.reg.at as usize).zip(0..).collect();
        for &start in prologues {
            for (at, Instruction { op, dest, args, .. }) in code.iter().enumerate().skip(start as usize) {
                if matches!(op, MachineOp::Return | MachineOp::Stop(_)) {
                    self.ends.push(at);
                    break;
                }
                let owner = args.first().filter(|_| dest.len == 0).unwrap_or(dest);
                owner.range().for_each(|lane| self.set_up.entry(lane).or_default().push(at));
            }
        }
    }

    /// A program that runs this entry point as the whole one does.
    pub fn kernel(&self, name: &str) -> Option<Cow<'_, MachineProgram>> {
        let &routine = self.routines_by_name.get(name)?;
        Some(match self.has_several_kernels() {
            true => Cow::Owned(self.cut_out(name, routine)),
            false => Cow::Borrowed(&self.whole),
        })
    }

    /// The routines lie one after another, before the prologues.
    fn code_of(&self, routine: u32) -> Range<usize> {
        let MachineProgram { routines, labels, prologues, .. } = &self.whole;
        let start = |routine: u32| routines.get(routine as usize).map_or(prologues[0], |it| labels[it.entry as usize]);
        start(routine) as usize..start(routine + 1) as usize
    }

    fn needs_of(&self, kernel: u32) -> Needs {
        let (whole, mut needs, mut pending) = (&self.whole, Needs::default(), vec![Need::Routine(kernel)]);
        needs.lanes.insert(Reg::NONE.at as usize);
        needs.set_up.extend(&self.ends);
        while let Some(need) = pending.pop() {
            match need {
                Need::Routine(routine) if needs.routines.insert(routine) => {
                    let parameters = &whole.routines[routine as usize].parameters;
                    pending.extend(parameters.iter().map(|parameter| Need::Lanes(parameter.reg)));
                    pending.extend(whole.code[self.code_of(routine)].iter().flat_map(needs_of_instruction));
                }
                Need::Routine(_) => {}
                Need::Lanes(reg) => {
                    for lane in reg.range().filter(|&lane| needs.lanes.insert(lane)) {
                        let set_up = self.set_up.get(&lane).into_iter().flatten();
                        let new = set_up.filter(|&&at| needs.set_up.insert(at));
                        pending.extend(new.flat_map(|&at| needs_of_instruction(&whole.code[at])));
                        let Some(&global) = self.globals.get(&lane) else { continue };
                        needs.globals.insert(global);
                        if let Global::Routine(routine) = whole.globals[global].global {
                            pending.push(Need::Routine(routine));
                        }
                    }
                }
            }
        }
        needs
    }

    fn cut_out(&self, name: &str, kernel: u32) -> MachineProgram {
        let (whole, needs) = (&self.whole, self.needs_of(kernel));
        let new = Renumbering {
            lanes: needs.lanes.iter().copied().zip(0..).collect(),
            routines: needs.routines.iter().copied().zip(0..).collect(),
        };
        let mut part = MachineProgram {
            code: Vec::new(),
            labels: Vec::new(),
            routines: Vec::new(),
            entry_points: vec![EntryPoint { name: name.into(), routine: new.routines[&kernel] }],
            globals: needs.globals.iter().map(|&index| new.global(whole.globals[index])).collect(),
            registers: needs.lanes.iter().map(|&lane| whole.registers[lane]).collect(),
            compared_constants: Vec::new(),
            compared_at: Vec::new(),
            ..*whole
        };
        for &routine in &needs.routines {
            self.copy_routine(routine, &new, &mut part);
        }
        for (section, (&start, &end)) in whole.prologues.iter().zip(&self.ends).enumerate() {
            part.prologues[section] = part.code.len() as u32;
            part.code.extend(needs.set_up.range(start as usize..=end).map(|&at| new.instruction(&whole.code[at])));
        }
        part
    }

    fn copy_routine(&self, index: u32, new: &Renumbering, part: &mut MachineProgram) {
        let (whole, code, start) = (&self.whole, self.code_of(index), part.code.len() as u32);
        let mut relabel = |label: &mut Label| {
            part.labels.push(start + whole.labels[*label as usize].saturating_sub(code.start as u32));
            *label = part.labels.len() as Label - 1;
        };
        let mut routine: Routine = whole.routines[index as usize].clone();
        relabel(&mut routine.entry);
        routine.parameters.iter_mut().for_each(|parameter| parameter.reg = new.reg(parameter.reg));
        part.routines.push(routine);
        for mut instruction in whole.code[code.clone()].iter().map(|instruction| new.instruction(instruction)) {
            match &mut instruction.op {
                MachineOp::Jump(label) => relabel(label),
                MachineOp::Switch(default, cases) => {
                    relabel(default);
                    cases.iter_mut().for_each(|case| relabel(&mut case.target));
                }
                _ => {}
            }
            part.code.push(instruction);
        }
        let [first, end] = [code.start, code.end].map(|at| whole.compared_at.partition_point(|&met| met < at as u32));
        part.compared_constants.extend(&whole.compared_constants[first..end]);
    }
}

fn needs_of_instruction(instruction: &Instruction) -> impl Iterator<Item = Need> {
    let callee = if let MachineOp::Call(routine) = instruction.op { Some(Need::Routine(routine)) } else { None };
    instruction.args.iter().chain([&instruction.dest]).map(|&reg| Need::Lanes(reg)).chain(callee)
}

impl Renumbering {
    fn reg(&self, reg: Reg) -> Reg {
        Reg { at: if reg.len == 0 { Reg::NONE.at } else { self.lanes[&(reg.at as usize)] }, ..reg }
    }

    fn global(&self, GlobalAddress { reg, mut global }: GlobalAddress) -> GlobalAddress {
        if let Global::Routine(routine) = &mut global {
            *routine = self.routines[routine];
        }
        GlobalAddress { reg: self.reg(reg), global }
    }

    fn instruction(&self, old: &Instruction) -> Instruction {
        let op = match &old.op {
            MachineOp::Call(routine) => MachineOp::Call(self.routines[routine]),
            op => op.clone(),
        };
        Instruction { op, dest: self.reg(old.dest), args: old.args.iter().map(|&arg| self.reg(arg)).collect(), ..*old }
    }
}
