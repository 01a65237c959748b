//! Translates SPIR-V, by its specification and those of OpenCL.std and GLSL.std.450.

mod binary;
mod declarations;
mod decorations;
mod instructions;

use std::rc::Rc;

use rspirv::spirv::{AddressingModel, ExecutionMode, Op as Opcode};
use rustc_hash::FxHashMap;

use binary::{Instruction, malformed, string};
use declarations::space_of;
use decorations::Decorations;

use crate::Skip;
use crate::program::{Builder, Label, Language, Parameter, Program, Reg, Routine, Section, Space, Type};
use crate::value::Scalar;

/// What an id stands for.
#[derive(Clone)]
enum Entity {
    Type(Rc<Type>),
    Value(Reg),
    Label(Label),
    Routine(u32),
    Unsupported(Box<Skip>),
}

struct Translator<'a> {
    out: Builder,
    instructions: &'a [Instruction<'a>],
    /// For each id, the index of the instruction that defines it.
    definitions: Vec<u32>,
    entities: Vec<Option<Entity>>,
    decorations: FxHashMap<u32, Rc<Decorations>>,
    undecorated: Rc<Decorations>,
    imports: Vec<String>,
}

/// Also returns the names of the functions that it calls and the variables that it declares
/// without defining them.
pub fn translate(words: &[u32]) -> Result<(Program, Vec<String>), Skip> {
    let (instructions, bound) = binary::parse(words)?;
    let model = instructions.iter().find(|instruction| instruction.op() == Opcode::MemoryModel);
    let addressing =
        model.and_then(|model| AddressingModel::from_u32(*model.operands.first()?)).ok_or_else(malformed)?;
    let pointer = if addressing == AddressingModel::Physical32 { Scalar::I32 } else { Scalar::I64 };
    let mut translator = Translator {
        out: Builder::new(Language::Spirv, addressing == AddressingModel::Logical, pointer),
        instructions: &instructions,
        definitions: vec![u32::MAX; bound as usize],
        entities: vec![None; bound as usize],
        decorations: FxHashMap::default(),
        undecorated: Rc::default(),
        imports: Vec::new(),
    };
    translator.survey()?;
    let mut functions = instructions.split_inclusive(|instruction| instruction.op() == Opcode::FunctionEnd);
    let first = functions.next().unwrap_or_default();
    let (globals, first) =
        first.split_at(first.iter().take_while(|instruction| instruction.op() != Opcode::Function).count());
    globals.iter().for_each(|&instruction| translator.global(instruction));
    translator.out.section = Section::Body;
    std::iter::once(first).chain(functions).for_each(|function| translator.function(function));
    Ok((translator.out.finish(), translator.imports))
}

impl<'a> Translator<'a> {
    /// Collects what may be used before it is defined.
    fn survey(&mut self) -> Result<(), Skip> {
        let (mut function, mut routines) = (0, 0);
        for (index, instruction) in (0..).zip(self.instructions) {
            self.definitions[instruction.id as usize] = index;
            let mut decorate =
                |id, add: &dyn Fn(&mut Decorations)| add(Rc::make_mut(self.decorations.entry(id).or_default()));
            match (instruction.op(), instruction.operands) {
                (Opcode::Decorate, &[id, decoration, ref operands @ ..]) => {
                    decorate(id, &|all| all.add(decoration, operands))
                }
                (Opcode::MemberDecorate, &[id, member, decoration, ref operands @ ..]) => {
                    decorate(id, &|all| all.add_to_member(member, decoration, operands));
                }
                (Opcode::ExecutionMode, &[id, mode, x, y, z]) if mode == ExecutionMode::LocalSize as u32 => {
                    decorate(id, &|all| all.group_size = Some([x, y, z]));
                }
                (Opcode::Function, _) => function = instruction.id,
                (Opcode::Label, _) => {
                    self.entities[instruction.id as usize] = Some(Entity::Label(self.out.label()));
                    if let entity @ None = &mut self.entities[function as usize] {
                        *entity = Some(Entity::Routine(routines));
                        routines += 1;
                    }
                }
                // These add to other instructions, which would be misread without them.
                (
                    Opcode::DecorationGroup
                    | Opcode::TypeStructContinuedINTEL
                    | Opcode::ConstantCompositeContinuedINTEL
                    | Opcode::SpecConstantCompositeContinuedINTEL
                    | Opcode::CompositeConstructContinuedINTEL,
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
            (Opcode::EntryPoint, &[_, function, ref name @ ..]) => {
                let entry_point = self.routine(function).map(|routine| (string(name), routine));
                return self.out.program.entry_points.extend(entry_point);
            }
            (Opcode::TypeForwardPointer, &[pointer, _]) => pointer,
            _ if instruction.id == 0 => return,
            _ => instruction.id,
        };
        let entity = self.declare(instruction).unwrap_or_else(|skip| Entity::Unsupported(Box::new(skip)));
        if let Some(slot) = self.entities.get_mut(id as usize) {
            *slot = Some(entity);
        }
    }

    fn function(&mut self, instructions: &[Instruction]) {
        let start = instructions.iter().position(|instruction| instruction.op() == Opcode::Function);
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
                Opcode::FunctionParameter => {
                    let parameter = self.parameter(instruction);
                    let failure = parameter.as_ref().map(drop).map_err(Skip::clone);
                    routine.parameters.push(parameter.unwrap_or_else(|_| Parameter::unusable(None)));
                    failure
                }
                Opcode::Label => {
                    block = instruction.id;
                    self.label(block).map(|label| self.out.place(label))
                }
                _ => self.instruction(block, instruction),
            };
            self.out.stop_unless(translation);
        }
        // Valid code never runs off its end.
        self.out.stop_unless(Err(malformed()));
        self.out.program.routines[index as usize] = routine;
    }

    fn parameter(&mut self, instruction: Instruction) -> Result<Parameter, Skip> {
        let (decorations, pointer) = (self.decorations(instruction.id), self.pointee(instruction.ty).ok());
        let pointee = pointer.filter(|_| decorations.is_by_value).map(|(_, pointee)| self.ty(pointee)).transpose()?;
        let by_value = pointee.map(|ty| (ty.clone(), ty.align.max(decorations.alignment.unwrap_or(1).into())));
        let (reg, ty) = (self.value(instruction.id)?, self.ty(instruction.ty)?);
        self.out.parameter(reg, ty, pointer.map(|(space, _)| space), by_value)
    }

    fn decorations(&self, id: u32) -> Rc<Decorations> {
        self.decorations.get(&id).unwrap_or(&self.undecorated).clone()
    }

    fn definition(&self, id: u32) -> Result<Instruction<'a>, Skip> {
        let index = self.definitions.get(id as usize).ok_or_else(malformed)?;
        self.instructions.get(*index as usize).copied().ok_or_else(malformed)
    }

    fn entity(&self, id: u32) -> Result<Option<&Entity>, Skip> {
        match self.entities.get(id as usize).ok_or_else(malformed)? {
            Some(Entity::Unsupported(skip)) => Err(Skip::clone(skip)),
            entity => Ok(entity.as_ref()),
        }
    }

    fn ty(&self, id: u32) -> Result<Rc<Type>, Skip> {
        if let Some(Entity::Type(ty)) = self.entity(id)? { Ok(ty.clone()) } else { Err(malformed()) }
    }

    fn label(&self, id: u32) -> Result<Label, Skip> {
        if let Some(&Entity::Label(label)) = self.entity(id)? { Ok(label) } else { Err(malformed()) }
    }

    fn routine(&self, id: u32) -> Result<u32, Skip> {
        match self.entity(id)? {
            Some(&Entity::Routine(routine)) => Ok(routine),
            _ => Err(Skip::unsupported("an imported function")),
        }
    }

    /// Where a pointer type points, and the id of the type there.
    fn pointee(&self, pointer_type: u32) -> Result<(Space, u32), Skip> {
        let definition = self.definition(pointer_type)?;
        match (definition.op(), definition.operands) {
            (Opcode::TypePointer, &[class, pointee]) => Ok((space_of(class).ok_or_else(malformed)?, pointee)),
            _ => Err(Skip::unsupported(definition.grammar.opname)),
        }
    }

    fn type_of(&self, value: u32) -> Result<Rc<Type>, Skip> {
        self.ty(self.definition(value)?.ty)
    }

    /// The type that a pointer points to.
    fn target_of(&self, pointer: u32) -> Result<Rc<Type>, Skip> {
        self.ty(self.pointee(self.definition(pointer)?.ty)?.1)
    }

    fn value(&mut self, id: u32) -> Result<Reg, Skip> {
        match self.entity(id)? {
            Some(&Entity::Value(reg)) => Ok(reg),
            Some(_) => Err(malformed()),
            None => {
                let reg = self.out.register_for(&*self.type_of(id)?)?;
                self.entities[id as usize] = Some(Entity::Value(reg));
                Ok(reg)
            }
        }
    }

    fn values(&mut self, ids: &[u32]) -> Result<Vec<Reg>, Skip> {
        ids.iter().map(|&id| self.value(id)).collect()
    }
}
