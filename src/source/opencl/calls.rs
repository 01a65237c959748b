//! Writes calls of functions, of OpenCL's builtins and of inline assembly.

use kernelsmith_interpreter::raw::Value;
use kernelsmith_model::pattern;

use super::constants::quoted;
use super::expr::Expr;
use super::mangling::Overload;
use super::types::{CType, is_mask};
use super::{Unit, Written, lacks};

/// Clang's header declares no overloads with these prefixes, so a program declares those that it uses.
const UNDECLARED: [&str; 2] = ["__", "intel_"];

/// The builtins that clang turns into calls of unmangled functions: a pattern for that function, whose group is
/// the builtin's name, and how many of its arguments come from the source.
const LOWERED: [(&str, usize); 7] = [
    ("^(printf)$", usize::MAX),
    ("^__(to_(?:global|local|private))$", 1),
    ("^__(get_pipe_(?:num|max)_packets)_[rw]o$", 1),
    ("^__((?:read|write)_pipe)_2$", 2),
    ("^__((?:read|write)_pipe)_4$", 4),
    ("^__((?:work_group_|sub_group_)?reserve_(?:read|write)_pipe)$", 2),
    ("^__((?:work_group_|sub_group_)?commit_(?:read|write)_pipe)$", 2),
];

impl<'m> Unit<'m> {
    /// Gives the call's expression, unless it has been written as statements or needs none.
    pub(super) fn call(&mut self, call: Value<'m>) -> Written<Option<Expr>> {
        let Some(callee) = call.callee() else { return lacks("an operand") };
        if let Some((code, constraints)) = callee.assembly() {
            return self.assembly(call, code, constraints).map(|()| None);
        }
        if let Some(name) = callee.intrinsic() {
            return self.intrinsic(call, name);
        }
        if callee.value_type() != call.called_type() {
            return lacks("function pointers");
        }
        let symbol = callee.name();
        if callee.is_declaration() {
            if let Some(overload) = Overload::parse(&symbol) {
                return self.overloaded(call, &overload).map(Some);
            }
            if let Some((name, count)) = lowered(&symbol) {
                let arguments = call.arguments().into_iter().take(count).map(|argument| Ok(self.value(argument)?.text));
                let arguments = arguments.collect::<Written<Vec<_>>>()?.join(", ");
                return Ok(Some(Expr::postfix(format!("{name}({arguments})"), self.types.of(call.ty())?)));
            }
            if symbol.starts_with("_Z") {
                return lacks("the types of a mangled name");
            }
        }
        let prototype = self.function(callee)?;
        let arguments = self.arguments(call, &prototype.parameters)?;
        Ok(Some(Expr::postfix(format!("{}({arguments})", prototype.name), prototype.result)))
    }

    fn overloaded(&mut self, call: Value<'m>, Overload { name, parameters }: &Overload) -> Written<Expr> {
        if is_mask(call.ty()) {
            return lacks("vectors of i1 as results");
        }
        let ty = self.types.of(call.ty())?;
        let expr = Expr::postfix(format!("{name}({})", self.arguments(call, parameters)?), ty.clone());
        if UNDECLARED.iter().any(|prefix| name.starts_with(prefix)) {
            let list: Vec<String> = parameters.iter().map(|parameter| self.types.name(parameter)).collect();
            let list = if list.is_empty() { "void".into() } else { list.join(", ") };
            let result = ty.with_sign(returns_signed(name, parameters, &ty));
            let declaration = format!("__attribute__((overloadable)) {}({list});", self.types.declare(&result, name));
            if !self.declarations.contains(&declaration) {
                self.declarations.push(declaration);
            }
            return Ok(self.types.convert(Expr::postfix(expr.text, result), &ty));
        }
        // Vectors of another sign don't convert by themselves.
        Ok(if ty.is_vector() && ty != ty.with_sign(true) { self.types.reinterpret(expr, &ty) } else { expr })
    }

    /// Each argument has exactly its parameter's type, since that chooses the overload.
    fn arguments(&mut self, call: Value<'m>, parameters: &[CType]) -> Written<String> {
        if call.arguments().len() != parameters.len() {
            return lacks("a builtin's hidden arguments");
        }
        let mut texts = Vec::new();
        for (argument, ty) in call.arguments().into_iter().zip(parameters) {
            let expr = match (argument.ty().address_space(), ty) {
                // A struct that is passed by value is a pointer in the IR.
                (Some(space), CType::Named(_)) => {
                    self.value_as(argument, &ty.clone().pointer_in(space))?.target(ty.clone())
                }
                (_, CType::Bool) => self.value(argument).map(|truth| self.types.cast(&truth, ty))?,
                (_, CType::Pointer(to)) if to.is_const && !to.is_volatile => {
                    self.value_as(argument, &to.ty.clone().pointer_in(to.space))?
                }
                _ => self.value_as(argument, ty)?,
            };
            texts.push(expr.text);
        }
        Ok(texts.join(", "))
    }

    fn assembly(&mut self, call: Value<'m>, code: &str, constraints: &str) -> Written<()> {
        let code = code.replace('%', "%%");
        let code = quoted(pattern!(r"\$(\d)").replace_all(&code, "%$1").as_bytes());
        let Some(code) = code.filter(|_| pattern!(r"^(=\w,?)?(\w,?)*$").is_match(constraints)) else {
            return lacks("these constraints of inline assembly");
        };
        let (mut output, mut inputs, mut arguments) = (String::new(), Vec::new(), call.arguments().into_iter());
        for constraint in constraints.split_terminator(',') {
            if constraint.starts_with('=') {
                let result = self.unset(self.types.of(call.ty())?);
                output = format!("\"{constraint}\"({}) ", result.text);
                self.body.values.insert(call, result);
            } else if let Some(argument) = arguments.next() {
                inputs.push(format!(" \"{constraint}\"({})", self.value(argument)?.text));
            }
        }
        self.body.say(format!("__asm__ volatile({code} : {output}:{});", inputs.join(",")));
        Ok(())
    }
}

/// Mangling leaves the result out. A `__spirv_` name may spell it, and otherwise it is likeliest a parameter's type.
fn returns_signed(name: &str, parameters: &[CType], result: &CType) -> bool {
    match pattern!(r"_R(u?)(?:char|short|int|long)").captures(name) {
        Some(spelt) => spelt[1].is_empty(),
        None => parameters.iter().find(|it| it.with_sign(false) == *result).is_some_and(|it| it != result),
    }
}

fn lowered(symbol: &str) -> Option<(&str, usize)> {
    LOWERED.into_iter().find_map(|(pattern, count)| {
        let found = regex::Regex::new(pattern).expect("the table's patterns are valid").captures(symbol)?;
        Some((found.get(1)?.as_str(), count))
    })
}
