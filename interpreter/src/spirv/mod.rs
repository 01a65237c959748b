//! Translates SPIR-V, by its specification and those of OpenCL.std and GLSL.std.450.

mod binary;
mod declarations;
mod decorations;
mod images;
mod instructions;
mod outside;

use std::rc::Rc;

use kernelsmith_model::{Layout, Resource, Skip};
use rspirv::spirv::{AddressingModel, Decoration, ExecutionMode, LinkageType, Op as SpirvOp};
use rustc_hash::FxHashMap;

use binary::{Binary, Instruction, malformed, string};
use declarations::space_of;
use decorations::Decorations;

use crate::library::Recorder;
use crate::llvm::Symbols;
use crate::program::{
    AddressSpace, ByValue, CodeBuilder, CodeSection, EntryPoint, Label, Language, MachineProgram, Parameter, Reg,
    Routine, Type,
};
use crate::value::Scalar;

/// What an id stands for.
#[derive(Clone)]
enum IdMeaning {
    Type(Rc<Type>),
    Value(Reg),
    Label(Label),
    Routine(u32),
    Unsupported(Box<Skip>),
}

#[derive(Clone, Copy)]
struct PointerType {
    space: AddressSpace,
    /// The id of the type that it points to.
    pointee: u32,
}

struct Translator<'a> {
    out: CodeBuilder,
    layout: Option<&'a Layout>,
    symbols: &'a Symbols,
    instructions: &'a [Instruction<'a>],
    /// For each id, the index of the instruction that defines it.
    definitions: Vec<u32>,
    meanings: Vec<Option<IdMeaning>>,
    decorations: FxHashMap<u32, Rc<Decorations>>,
    undecorated: Rc<Decorations>,
    /// The ids of the arrays in local memory whose size is left to the launch.
    dynamic_locals: Vec<u32>,
    /// A function has one address, however many constants name it.
    routine_addresses: FxHashMap<u32, Reg>,
    imports: Vec<String>,
    /// For each variable that is an array of resources, the first of those.
    resource_arrays: FxHashMap<u32, Resource>,
    recorder: Option<Recorder>,
}

pub struct TranslatedSpirv {
    pub program: MachineProgram,
    /// The names of the functions that it calls and the variables that it declares without defining them.
    pub imports: Vec<String>,
}

/// `symbols` are those of the IR that it was compiled from.
pub fn translate(words: &[u32], layout: Option<&Layout>, symbols: &Symbols) -> Result<TranslatedSpirv, Skip> {
    let Binary { instructions, bound } = binary::parse(words)?;
    let model = instructions.iter().find(|instruction| instruction.op() == SpirvOp::MemoryModel);
    let addressing =
        model.and_then(|model| AddressingModel::from_u32(*model.operands.first()?)).ok_or_else(malformed)?;
    let pointer = if addressing == AddressingModel::Physical32 { Scalar::I32 } else { Scalar::I64 };
    let mut translator = Translator {
        out: CodeBuilder::new(Language::Spirv, addressing == AddressingModel::Logical, pointer),
        layout,
        symbols,
        instructions: &instructions,
        definitions: vec![u32::MAX; bound as usize],
        meanings: vec![None; bound as usize],
        decorations: FxHashMap::default(),
        undecorated: Rc::default(),
        dynamic_locals: Vec::new(),
        routine_addresses: FxHashMap::default(),
        imports: Vec::new(),
        resource_arrays: FxHashMap::default(),
        recorder: None,
    };
    translator.collect_forward_references()?;
    let mut functions = instructions.split_inclusive(|instruction| instruction.op() == SpirvOp::FunctionEnd);
    let first = functions.next().unwrap_or_default();
    let (globals, first) =
        first.split_at(first.iter().take_while(|instruction| instruction.op() != SpirvOp::Function).count());
    globals.iter().for_each(|&instruction| translator.global(instruction));
    translator.out.section = CodeSection::Body;
    std::iter::once(first).chain(functions).for_each(|function| translator.function(function));
    globals.iter().for_each(|&instruction| _ = translator.launch_export(instruction));
    Ok(TranslatedSpirv { program: translator.out.finish(), imports: translator.imports })
}

impl<'a> Translator<'a> {
    /// Collects what may be used before it is defined.
    fn collect_forward_references(&mut self) -> Result<(), Skip> {
        let (mut function, mut routines) = (0, 0);
        for (index, instruction) in (0..).zip(self.instructions) {
            self.definitions[instruction.id as usize] = index;
            let mut decorate =
                |id, add: &dyn Fn(&mut Decorations)| add(Rc::make_mut(self.decorations.entry(id).or_default()));
            match (instruction.op(), instruction.operands) {
                (SpirvOp::Decorate, &[id, decoration, ref operands @ ..]) => {
                    decorate(id, &|all| all.add(decoration, operands))
                }
                (SpirvOp::MemberDecorate, &[id, member, decoration, ref operands @ ..]) => {
                    decorate(id, &|all| all.add_to_member(member, decoration, operands));
                }
                (SpirvOp::ExecutionMode, &[id, mode, x, y, z]) if mode == ExecutionMode::LocalSize as u32 => {
                    decorate(id, &|all| all.group_size = Some([x, y, z]));
                }
                (SpirvOp::Name, &[id, ref name @ ..]) if self.symbols.is_dynamic_local(&string(name)) => {
                    self.dynamic_locals.push(id);
                }
                (SpirvOp::Function, _) => function = instruction.id,
                (SpirvOp::Label, _) => {
                    self.meanings[instruction.id as usize] = Some(IdMeaning::Label(self.out.label()));
                    if let meaning @ None = &mut self.meanings[function as usize] {
                        *meaning = Some(IdMeaning::Routine(routines));
                        routines += 1;
                    }
                }
                // These add to other instructions, which would be misread without them.
                (
                    SpirvOp::DecorationGroup
                    | SpirvOp::TypeStructContinuedINTEL
                    | SpirvOp::ConstantCompositeContinuedINTEL
                    | SpirvOp::SpecConstantCompositeContinuedINTEL
                    | SpirvOp::CompositeConstructContinuedINTEL,
                    _,
                ) => return Err(Skip::unsupported(instruction.grammar.opname)),
                _ => {}
            }
        }
        self.out.program.routines.resize_with(routines as usize, Routine::default);
        Ok(())
    }

    fn global(&mut self, instruction: Instruction) {
        self.out.origin = instruction.grammar.opname;
        let id = match (instruction.op(), instruction.operands) {
            (SpirvOp::EntryPoint, &[_, function, ref name @ ..]) => {
                let entry_point = self.routine(function).map(|routine| EntryPoint { name: string(name), routine });
                return self.out.program.entry_points.extend(entry_point);
            }
            (SpirvOp::TypeForwardPointer, &[pointer, _]) => pointer,
            _ if instruction.id == 0 => return,
            _ => instruction.id,
        };
        let meaning = self.declare(instruction).unwrap_or_else(|skip| IdMeaning::Unsupported(Box::new(skip)));
        if let Some(slot) = self.meanings.get_mut(id as usize) {
            *slot = Some(meaning);
        }
    }

    fn function(&mut self, instructions: &[Instruction]) {
        let start = instructions.iter().position(|instruction| instruction.op() == SpirvOp::Function);
        let Some([header, body @ ..]) = start.map(|start| &instructions[start..]) else {
            return;
        };
        let Ok(index) = self.routine(header.id) else {
            return;
        };
        let group_size = self.decorations(header.id).group_size;
        let mut routine = Routine { entry: self.out.label(), parameters: Vec::new(), group_size };
        self.out.place(routine.entry);
        let mut block = 0;
        for &instruction in body {
            self.out.origin = instruction.grammar.opname;
            let translation = match instruction.op() {
                SpirvOp::FunctionParameter => {
                    let parameter = self.parameter(instruction);
                    let failure = parameter.as_ref().map(drop).map_err(Skip::clone);
                    routine.parameters.push(parameter.unwrap_or_else(|_| Parameter::unusable(None)));
                    failure
                }
                SpirvOp::Label => {
                    block = instruction.id;
                    self.label(block).map(|label| self.out.place(label))
                }
                _ => self
                    .resource_instruction(instruction)
                    .or_else(|| self.outside_instruction(instruction))
                    .unwrap_or_else(|| self.instruction(block, instruction)),
            };
            self.out.stop_unless(translation);
        }
        // Valid code never runs off its end.
        self.out.stop_unless(Err(malformed()));
        self.out.program.routines[index as usize] = routine;
    }

    /// Adds an entry point if the instruction exports a function that the IR launches.
    fn launch_export(&mut self, instruction: Instruction) -> Option<()> {
        const LINKAGE: u32 = Decoration::LinkageAttributes as u32;
        let (SpirvOp::Decorate, &[id, LINKAGE, ref name @ .., linkage]) = (instruction.op(), instruction.operands)
        else {
            return None;
        };
        let routine = self.routine(id).ok().filter(|_| linkage != LinkageType::Import as u32)?;
        let (name, result) = (string(name), self.type_of(id).ok()?);
        let fits = self.symbols.launches_fit(&name, &self.out.program.routines[routine as usize].parameters, &result);
        fits.then(|| self.out.launch_function(&name, routine, Ok(result)))
    }

    /// The operands after the target of each instruction `op` that is about `id`.
    fn annotations(&self, op: SpirvOp, id: u32) -> impl Iterator<Item = &'a [u32]> + use<'a> {
        let globals = self.instructions.iter().take_while(|instruction| instruction.op() != SpirvOp::Function);
        globals.filter(move |instruction| instruction.op() == op).filter_map(move |it| it.operands.strip_prefix(&[id]))
    }

    fn parameter(&mut self, instruction: Instruction) -> Result<Parameter, Skip> {
        let (decorations, pointer) = (self.decorations(instruction.id), self.pointer_type(instruction.ty).ok());
        let mut by_value = None;
        if let Some(pointer) = pointer.filter(|_| decorations.is_by_value) {
            let pointee = self.ty(pointer.pointee)?;
            by_value = Some(ByValue { align: decorations.alignment_of(&pointee), pointee });
        }
        let (reg, ty) = (self.value(instruction.id)?, self.ty(instruction.ty)?);
        self.out.parameter(reg, ty, pointer.map(|pointer| pointer.space), by_value)
    }

    fn decorations(&self, id: u32) -> Rc<Decorations> {
        self.decorations.get(&id).unwrap_or(&self.undecorated).clone()
    }

    fn definition(&self, id: u32) -> Result<Instruction<'a>, Skip> {
        let index = self.definitions.get(id as usize).ok_or_else(malformed)?;
        self.instructions.get(*index as usize).copied().ok_or_else(malformed)
    }

    fn meaning(&self, id: u32) -> Result<Option<&IdMeaning>, Skip> {
        match self.meanings.get(id as usize).ok_or_else(malformed)? {
            Some(IdMeaning::Unsupported(skip)) => Err(Skip::clone(skip)),
            meaning => Ok(meaning.as_ref()),
        }
    }

    fn ty(&self, id: u32) -> Result<Rc<Type>, Skip> {
        if let Some(IdMeaning::Type(ty)) = self.meaning(id)? { Ok(ty.clone()) } else { Err(malformed()) }
    }

    fn label(&self, id: u32) -> Result<Label, Skip> {
        if let Some(&IdMeaning::Label(label)) = self.meaning(id)? { Ok(label) } else { Err(malformed()) }
    }

    fn routine(&self, id: u32) -> Result<u32, Skip> {
        match self.meaning(id)? {
            Some(&IdMeaning::Routine(routine)) => Ok(routine),
            _ => Err(Skip::unsupported("an imported function")),
        }
    }

    fn pointer_type(&self, id: u32) -> Result<PointerType, Skip> {
        let definition = self.definition(id)?;
        match (definition.op(), definition.operands) {
            (SpirvOp::TypePointer, &[class, pointee]) => {
                Ok(PointerType { space: space_of(class).ok_or_else(malformed)?, pointee })
            }
            _ => Err(Skip::unsupported(definition.grammar.opname)),
        }
    }

    fn type_of(&self, value: u32) -> Result<Rc<Type>, Skip> {
        self.ty(self.definition(value)?.ty)
    }

    /// The type that a pointer points to.
    fn target_of(&self, pointer: u32) -> Result<Rc<Type>, Skip> {
        self.ty(self.pointer_type(self.definition(pointer)?.ty)?.pointee)
    }

    fn value(&mut self, id: u32) -> Result<Reg, Skip> {
        match self.meaning(id)? {
            Some(&IdMeaning::Value(reg)) => Ok(reg),
            Some(_) => Err(malformed()),
            None => {
                let reg = self.out.register_for(&*self.type_of(id)?)?;
                self.meanings[id as usize] = Some(IdMeaning::Value(reg));
                Ok(reg)
            }
        }
    }

    fn values(&mut self, ids: &[u32]) -> Result<Vec<Reg>, Skip> {
        ids.iter().map(|&id| self.value(id)).collect()
    }
}
