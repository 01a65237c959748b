//! Writes functions: their heads, their statements and their control flow.

use std::collections::{HashMap, HashSet};
use std::mem;

use kernelsmith_interpreter::raw::{Opcode, Value, WHOLE_FUNCTION, attribute_kind};

use super::expr::Expr;
use super::mangling::Overload;
use super::operands::operand;
use super::types::{CType, PRIVATE, array, is_mask};
use super::{Style, Unit, Written, lacks};

/// A longer expression gets a variable, so that lines stay short.
const MAX_INLINED_LENGTH: usize = 56;

/// The metadata of a kernel that is an attribute of the same name in source.
const KERNEL_ATTRIBUTES: [&str; 3] = ["reqd_work_group_size", "work_group_size_hint", "intel_reqd_sub_group_size"];

#[derive(Clone)]
pub struct Prototype {
    pub name: String,
    pub parameters: Vec<CType>,
    pub result: CType,
}

/// The function that is being written.
#[derive(Default)]
pub struct Body<'m> {
    pub is_kernel: bool,
    /// The declarations that have to come first.
    pub head: Vec<String>,
    pub values: HashMap<Value<'m>, Expr>,
    /// The members of structs that a builtin gives one by one.
    pub tuples: HashMap<Value<'m>, Vec<Expr>>,
    lines: Vec<Line<'m>>,
    blocks: Vec<Value<'m>>,
    /// Each instruction, after its block.
    instructions: Vec<(Value<'m>, Value<'m>)>,
    jumped_to: HashSet<Value<'m>>,
}

enum Line<'m> {
    Statement(String),
    Label(Value<'m>),
}

impl<'m> Body<'m> {
    pub fn say(&mut self, statement: String) {
        self.lines.push(Line::Statement(statement));
    }

    /// The instruction of each use, after its block.
    fn users(&self, value: Value<'m>) -> Vec<(Value<'m>, Value<'m>)> {
        let uses = |&(block, user): &(Value<'m>, Value<'m>)| {
            user.operands().filter(move |&used| used == value).map(move |_| (block, user))
        };
        self.instructions.iter().flat_map(uses).collect()
    }

    fn label(&self, block: Value<'m>) -> String {
        format!("block{}", self.blocks.iter().position(|&other| other == block).unwrap_or_default())
    }

    fn text(&self) -> String {
        let statements = self.lines.iter().filter_map(|line| match line {
            Line::Statement(text) => Some(format!("  {text}\n")),
            // A declaration can't have a label, and an empty statement can.
            Line::Label(block) => self.jumped_to.contains(block).then(|| format!("{}:;\n", self.label(*block))),
        });
        self.head.iter().map(|line| format!("  {line}\n")).chain(statements).collect()
    }
}

fn phis(block: Value) -> impl Iterator<Item = Value> {
    block.instructions().take_while(|instruction| instruction.opcode() == Some(Opcode::LLVMPHI))
}

impl<'m> Unit<'m> {
    /// Writes a function or its declaration, unless that has been done.
    pub(super) fn function(&mut self, function: Value<'m>) -> Written<Prototype> {
        if let Some(known) = self.functions.get(&function) {
            return known.clone().map_or(lacks("recursion"), Ok);
        }
        self.functions.insert(function, None);
        let blocks = function.blocks();
        let instructions =
            blocks.iter().flat_map(|&block| block.instructions().map(move |each| (block, each))).collect();
        let is_kernel = function.is_entry_point();
        let caller = mem::replace(&mut self.body, Body { is_kernel, blocks, instructions, ..Body::default() });
        let (prototype, head) = self.head(function)?;
        if function.is_declaration() {
            self.declarations.push(format!("{head};"));
        } else {
            self.statements(&prototype.result)?;
            self.definitions.push(format!("{}{head} {{\n{}}}", self.attributes(function), self.body.text()));
        }
        if function.metadata("dbg").is_some() {
            self.options.insert("-g");
        }
        self.body = caller;
        self.functions.insert(function, Some(prototype.clone()));
        Ok(prototype)
    }

    fn head(&mut self, function: Value<'m>) -> Written<(Prototype, String)> {
        let Some(ty) = function.value_type().filter(|ty| !ty.is_variadic()) else { return lacks("variadic functions") };
        let (name, result) = (self.names.like(&function.name()), self.types.of(ty.parts()[0])?);
        let (mut parameters, mut declared) = (Vec::new(), Vec::new());
        for (position, parameter) in (1..).zip(function.parameters()) {
            let name = self.names.like(&parameter.name());
            let by_value = function.attribute(position, attribute_kind("byval")).and_then(|attribute| attribute.ty());
            let ty = by_value.map_or_else(|| self.type_by_use(parameter), |ty| self.types.of(ty))?;
            let expr = match by_value {
                Some(_) => Expr::address(&name, ty.clone().pointer_in(PRIVATE)),
                None => Expr::postfix(&name, ty.clone()),
            };
            self.body.values.insert(parameter, expr);
            declared.push(self.types.declare(&ty, &name));
            parameters.push(ty);
        }
        let list = if declared.is_empty() { "void".into() } else { declared.join(", ") };
        let kernel = if self.body.is_kernel { "kernel " } else { "" };
        let head = format!("{kernel}{}({list})", self.types.declare(&result, &name));
        Ok((Prototype { name, parameters, result }, head))
    }

    fn attributes(&self, function: Value<'m>) -> String {
        if !self.body.is_kernel {
            // The backend has to see the call that it saw in the IR.
            let is_inlined = function.attribute(WHOLE_FUNCTION, attribute_kind("alwaysinline")).is_some();
            return format!("__attribute__(({}))\n", if is_inlined { "always_inline" } else { "noinline" });
        }
        let attribute = |name: &str| {
            let sizes = function.metadata(name)?.operands().filter_map(Value::integer_bits);
            let sizes: Vec<String> = sizes.map(|size| size.to_string()).collect();
            Some(format!("__attribute__(({name}({})))\n", sizes.join(", ")))
        };
        KERNEL_ATTRIBUTES.into_iter().filter_map(attribute).collect()
    }

    /// The type that the first telling use of a value wants, which spares that use a cast.
    pub(super) fn type_by_use(&self, value: Value<'m>) -> Written<CType> {
        let wanted_by = |(_, user): (_, Value<'m>)| {
            if let Some(callee) = user.callee() {
                let position = user.arguments().iter().position(|&argument| argument == value)?;
                let wanted = Overload::parse(&callee.name())?.parameters.get(position)?.clone();
                let is_read_only = wanted.pointee().is_some_and(|pointee| pointee.is_const);
                let plain = wanted.pointee().filter(|_| is_read_only).map(|to| to.ty.clone().pointer_in(to.space));
                return Some(plain.unwrap_or(wanted));
            }
            let pointee = match user.opcode()? {
                Opcode::LLVMLoad | Opcode::LLVMAtomicRMW => user.ty(),
                Opcode::LLVMStore => user.operand(0).filter(|&stored| stored != value)?.ty(),
                _ => user.indexing().map(|indexing| array(indexing.ty).map_or(indexing.ty, |(element, _)| element))?,
            };
            Some(self.types.in_memory(pointee).ok()?.pointer_in(value.ty().address_space()?))
        };
        self.body.users(value).into_iter().find_map(wanted_by).map_or_else(|| self.types.of(value.ty()), Ok)
    }

    fn statements(&mut self, result: &CType) -> Written<()> {
        let blocks = self.body.blocks.clone();
        for phi in blocks.iter().copied().flat_map(phis) {
            let (name, ty) = (self.names.numbered("v"), self.type_by_use(phi)?);
            self.body.head.push(format!("{};", self.types.declare(&ty, &name)));
            self.body.values.insert(phi, Expr::postfix(name, ty));
        }
        for (position, &block) in blocks.iter().enumerate() {
            self.body.lines.push(Line::Label(block));
            let (instructions, next): (Vec<_>, _) = (block.instructions().collect(), blocks.get(position + 1).copied());
            for (position, &instruction) in instructions.iter().enumerate().skip(phis(block).count()) {
                match instructions.get(position + 1) {
                    Some(&following) => self.statement(instruction, block, following)?,
                    None => self.terminator(instruction, block, next, result)?,
                }
            }
        }
        Ok(())
    }

    fn statement(&mut self, instruction: Value<'m>, block: Value<'m>, following: Value<'m>) -> Written<()> {
        use Opcode::*;
        let (expr, has_effect) = match instruction.opcode() {
            Some(LLVMCall) => (self.call(instruction)?, true),
            Some(LLVMAlloca | LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence) => {
                (self.access(instruction)?, true)
            }
            Some(LLVMInsertElement | LLVMInsertValue) => return self.insert(instruction),
            _ => (Some(self.unfolded(instruction, |unit| unit.expression(instruction))?), false),
        };
        let Some(expr) = expr else { return Ok(()) };
        let is_inlined = match self.body.users(instruction)[..] {
            [] if has_effect && instruction.opcode() != Some(LLVMLoad) => {
                self.body.say(format!("{};", expr.text));
                return Ok(());
            }
            // Nothing may come between an effect and the statement that takes it in.
            [(_, user)] if has_effect => user == following && matches!(user.opcode(), Some(LLVMStore | LLVMRet)),
            [(place, user)] => {
                place == block && user.opcode() != Some(LLVMPHI) && expr.text.len() <= MAX_INLINED_LENGTH
            }
            _ => false,
        };
        let is_truth = expr.ty == CType::Bool || is_mask(instruction.ty());
        let expr = match self.style {
            Style::Volatile if is_truth => self.hidden(expr),
            _ if is_inlined => expr,
            _ => self.named(expr),
        };
        self.body.values.insert(instruction, expr);
        Ok(())
    }

    /// Clang would compute an operation on constants itself, so while `write` runs, a variable stands for the first.
    /// A branch's condition is its first operand too.
    fn unfolded(&mut self, instruction: Value<'m>, write: impl FnOnce(&mut Self) -> Written<Expr>) -> Written<Expr> {
        let first = operand(instruction, 0)?;
        let decides_alone = instruction.is_branch() || instruction.opcode() == Some(Opcode::LLVMSelect);
        let is_folded = first.is_constant() && (decides_alone || instruction.operands().all(Value::is_constant));
        if !is_folded || first.ty().address_space().is_some() {
            return write(self);
        }
        let variable = self.value(first).map(|constant| self.hidden(constant))?;
        self.body.values.insert(first, variable);
        let written = write(self);
        self.body.values.remove(&first);
        written
    }

    /// Gives a value a variable.
    pub(super) fn named(&mut self, expr: Expr) -> Expr {
        let name = self.names.numbered("v");
        self.body.say(format!("{} = {};", self.types.declare(&expr.ty, &name), expr.text));
        Expr::postfix(name, expr.ty)
    }

    /// Gives a value a variable, which the optimizer can't see through if the style says so.
    fn hidden(&mut self, expr: Expr) -> Expr {
        if self.style == Style::Plain {
            return self.named(expr);
        }
        // The optimizer knows that a `bool` holds 0 or 1, and so would compute with it as with a byte.
        let (name, ty) = (self.names.numbered("v"), if expr.ty == CType::Bool { CType::INT } else { expr.ty.clone() });
        self.body.say(format!("volatile {} = {};", self.types.declare(&ty, &name), expr.text));
        self.types.convert(Expr::postfix(name, ty), &expr.ty)
    }

    /// Declares a variable for a statement to write to.
    pub(super) fn unset(&mut self, ty: CType) -> Expr {
        let name = self.names.numbered("v");
        self.body.say(format!("{};", self.types.declare(&ty, &name)));
        Expr::postfix(name, ty)
    }

    fn terminator(&mut self, end: Value<'m>, block: Value<'m>, next: Option<Value<'m>>, result: &CType) -> Written<()> {
        let (targets, cases) = (end.successors(), end.cases());
        let statement = match (end.opcode(), &targets[..]) {
            (Some(Opcode::LLVMRet), _) => match end.operand(0) {
                Some(value) => format!("return {};", self.assigned(value, result)?),
                None if next.is_some() => "return;".into(),
                None => return Ok(()),
            },
            (Some(Opcode::LLVMUnreachable), _) => "__builtin_unreachable();".into(),
            (Some(Opcode::LLVMSwitch), [default, targets @ ..]) => {
                let selector = self.unfolded(end, |unit| unit.natural(operand(end, 0)?))?;
                let mut text = format!("switch ({}) {{\n", selector.text);
                for (case, &target) in cases.into_iter().zip(targets) {
                    let value = self.constant(case)?.text;
                    text += &format!("  case {value}: {}\n", self.jump(block, target, None)?);
                }
                format!("{text}  default: {}\n  }}", self.jump(block, *default, None)?)
            }
            (_, &[target]) if end.is_branch() => self.jump(block, target, next)?,
            (_, &[taken, other]) if end.is_branch() => {
                let mut condition = self.unfolded(end, |unit| unit.value(operand(end, 0)?))?;
                let (mut taken, mut other) = (taken, other);
                if Some(taken) == next && taken != other {
                    (condition, taken, other) = (condition.unary("!"), other, taken);
                }
                let jump = self.jump(block, taken, None)?;
                let jump = if phis(taken).next().is_some() { format!("{{ {jump} }}") } else { jump };
                self.body.say(format!("if ({}) {jump}", condition.text));
                self.jump(block, other, next)?
            }
            _ => return lacks("a terminator"),
        };
        if !statement.is_empty() {
            self.body.say(statement);
        }
        Ok(())
    }

    /// The statements of one edge: the target's phis get their values, and then comes a `goto` unless it is `next`.
    fn jump(&mut self, from: Value<'m>, to: Value<'m>, next: Option<Value<'m>>) -> Written<String> {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for phi in phis(to) {
            let (variable, incoming) = (self.value(phi)?, phi.incoming(from).map_or(lacks("an operand"), Ok)?);
            let mut text = self.assigned(incoming, &variable.ty)?;
            // All phis change at once, so one that takes another's value reads it first.
            if phis(to).any(|other| other == incoming && other != phi) {
                let old = self.names.numbered("v");
                reads.push(format!("{} = {text};", self.types.declare(&variable.ty, &old)));
                text = old;
            }
            writes.push(format!("{} = {text};", variable.text));
        }
        if Some(to) != next {
            self.body.jumped_to.insert(to);
            writes.push(format!("goto {};", self.body.label(to)));
        }
        Ok(match reads.is_empty() {
            true => writes.join(" "),
            false => format!("{{ {} {} }}", reads.join(" "), writes.join(" ")),
        })
    }
}
