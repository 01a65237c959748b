//! Writes intrinsics as the builtins of clang that give them.

use kernelsmith_interpreter::raw::Value;
use kernelsmith_model::pattern;

use super::constants::signed_value;
use super::expr::Expr;
use super::types::{CType, Float, is_mask};
use super::{Unit, Written, lacks};

/// Each row has the names of some intrinsics, and their C. In that, `$0` is an argument and `$*` all of them, `$name`
/// is the last part of the intrinsic's name, `$f` is libm's suffix for the first argument's type, `$bits` is its width,
/// and `$width` is the same as a value of that type.
type Table = &'static [(&'static str, &'static str)];

/// These take integers as unsigned, and give one.
const UNSIGNED: Table = &[
    (
        "sqrt sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow fma floor ceil trunc \
         round roundeven rint nearbyint copysign canonicalize minnum maxnum minimum maximum minimumnum maximumnum \
         bitreverse fshl fshr",
        "__builtin_elementwise_$name($*)",
    ),
    ("fabs", "__builtin_elementwise_abs($0)"),
    ("fmuladd", "($0 * $1 + $2)"),
    ("umin", "__builtin_elementwise_min($*)"),
    ("umax", "__builtin_elementwise_max($*)"),
    ("uadd.sat", "__builtin_elementwise_add_sat($*)"),
    ("usub.sat", "__builtin_elementwise_sub_sat($*)"),
    ("ctpop", "__builtin_elementwise_popcount($0)"),
    ("ctlz", "__builtin_elementwise_clzg($0, $width)"),
    ("cttz", "__builtin_elementwise_ctzg($0, $width)"),
    ("bswap", "__builtin_bswap$bits($0)"),
    (
        "vector.reduce.add vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor",
        "__builtin_reduce_$name($0)",
    ),
    ("vector.reduce.umin vector.reduce.fmin", "__builtin_reduce_min($0)"),
    ("vector.reduce.umax vector.reduce.fmax", "__builtin_reduce_max($0)"),
    ("vector.reduce.fminimum", "__builtin_reduce_minimum($0)"),
    ("vector.reduce.fmaximum", "__builtin_reduce_maximum($0)"),
    ("memcpy memmove memset", "__builtin_$name($0, $1, $2)"),
    ("memcpy.inline", "__builtin_memcpy_inline($0, $1, $2)"),
    ("memset.inline", "__builtin_memset_inline($0, $1, $2)"),
    ("assume trap debugtrap readcyclecounter readsteadycounter", "__builtin_$name($*)"),
];

/// These take integers as signed, and give one.
const SIGNED: Table = &[
    ("abs", "__builtin_elementwise_abs($0)"),
    ("smin", "__builtin_elementwise_min($*)"),
    ("smax", "__builtin_elementwise_max($*)"),
    ("sadd.sat", "__builtin_elementwise_add_sat($*)"),
    ("ssub.sat", "__builtin_elementwise_sub_sat($*)"),
    ("ldexp", "__builtin_elementwise_ldexp($*)"),
    ("vector.reduce.smin", "__builtin_reduce_min($0)"),
    ("vector.reduce.smax", "__builtin_reduce_max($0)"),
    ("prefetch", "__builtin_prefetch($0, $1, $2)"),
];

/// These take only scalars, and their C has a type of its own. Integers are signed, but for those of `ucmp`.
const SCALAR: Table = &[
    ("lrint llrint lround llround powi", "__builtin_$name$f($*)"),
    ("scmp ucmp", "(($0 > $1) - ($0 < $1))"),
    ("is.fpclass", "__builtin_isfpclass($*)"),
    ("is.constant", "__builtin_constant_p($0)"),
    ("expect", "__builtin_expect($*)"),
    ("expect.with.probability", "__builtin_expect_with_probability($*)"),
];

/// Clang writes these by itself where it wants them.
const IMPLICIT: [&str; 4] = ["lifetime.start", "lifetime.end", "donothing", "experimental.noalias.scope.decl"];

fn look_up(table: Table, name: &str) -> Option<&'static str> {
    table.iter().find(|(names, _)| names.split(' ').any(|each| each == name)).map(|(_, template)| *template)
}

fn libm_suffix(ty: &CType) -> &'static str {
    match ty {
        CType::Float(Float::Half) => "f16",
        CType::Float(Float::Double) => "",
        _ => "f",
    }
}

impl<'m> Unit<'m> {
    /// Gives the call's expression, unless it has been written as statements or needs none.
    pub(super) fn intrinsic(&mut self, call: Value<'m>, name: &str) -> Written<Option<Expr>> {
        let arguments = call.arguments();
        if let ("memcpy" | "memcpy.inline", &[to, from, size, _]) = (name, &arguments[..])
            && to == from
            && !size.is_zero()
        {
            return self.copy_onto_itself(name, to, size).map(|()| None);
        }
        let has_vectors = arguments.iter().any(|argument| argument.ty().sequence().is_some());
        let scalar = look_up(SCALAR, name).filter(|_| !has_vectors);
        let signed = look_up(SIGNED, name).is_some() || scalar.is_some() && name != "ucmp";
        if let Some(template) = look_up(UNSIGNED, name).or(look_up(SIGNED, name)).or(scalar) {
            let (text, ty) = (self.fill(template, name, &arguments, signed)?, self.types.of(call.ty())?);
            return Ok(Some(match arguments.first().map(|first| first.ty()) {
                Some(first) if is_mask(first) && ty.is_vector() => {
                    self.lowest_bit(Expr::postfix(text, ty.with_sign(signed)), &ty)
                }
                Some(first) if is_mask(first) => self.lowest_bit(Expr::postfix(text, CType::INT), &ty),
                _ if scalar.is_some() || ty == CType::Bool => self.types.cast(&Expr::postfix(text, CType::INT), &ty),
                _ => Expr::postfix(text, ty.with_sign(signed)),
            }));
        }
        match (name, &arguments[..]) {
            _ if IMPLICIT.contains(&name) => Ok(None),
            ("launder.invariant.group" | "strip.invariant.group", &[pointer]) => self.value(pointer).map(Some),
            ("ptrmask", &[pointer, mask]) => {
                let alignment = signed_value(mask).and_then(|mask| u64::try_from(mask.checked_neg()?).ok());
                let (Some(alignment), pointer) = (alignment, self.value(pointer)?) else {
                    return lacks("llvm.ptrmask");
                };
                Ok(Some(Expr::postfix(format!("__builtin_align_down({}, {alignment})", pointer.text), pointer.ty)))
            }
            _ if has_vectors => lacks(format!("llvm.{name} of vectors")),
            _ => {
                let parts = self.two_results(name, &arguments)?;
                self.body.tuples.insert(call, parts.into());
                Ok(None)
            }
        }
    }

    /// The IR may do that and C may not, so the bytes go to an array and back.
    fn copy_onto_itself(&mut self, name: &str, pointer: Value<'m>, size: Value<'m>) -> Written<()> {
        let Some(size) = size.integer_bits() else { return lacks("a memcpy onto itself") };
        let (pointer, bytes) = (self.value(pointer)?.text, self.names.numbered("v"));
        let builtin = format!("__builtin_{}", name.replace('.', "_"));
        self.body.say(format!("uchar {bytes}[{size}];"));
        self.body.say(format!("{builtin}({bytes}, {pointer}, {size});"));
        self.body.say(format!("{builtin}({pointer}, {bytes}, {size});"));
        Ok(())
    }

    fn fill(&mut self, template: &str, name: &str, arguments: &[Value<'m>], signed: bool) -> Written<String> {
        let arguments: Vec<Expr> = arguments.iter().map(|&each| self.number(each, signed)).collect::<Written<_>>()?;
        let first = arguments.first().map_or(CType::Void, |first| first.ty.clone());
        let filled =
            pattern!(r"\$(\d|\*|name|f|bits|width)").replace_all(template, |found: &regex::Captures| match &found[1] {
                "*" => arguments.iter().map(|argument| argument.text.as_str()).collect::<Vec<_>>().join(", "),
                "name" => name.rsplit('.').next().unwrap_or_default().into(),
                "f" => libm_suffix(&first).into(),
                "bits" => first.lane_bits().to_string(),
                "width" => format!("({})({})", self.types.name(&first), first.lane_bits()),
                digit => digit
                    .parse()
                    .ok()
                    .and_then(|index: usize| arguments.get(index))
                    .map(Expr::operand)
                    .unwrap_or_default(),
            });
        Ok(filled.into())
    }

    /// The members of the struct that a scalar intrinsic gives. Its builtin writes one or both through a pointer.
    fn two_results(&mut self, name: &str, arguments: &[Value<'m>]) -> Written<[Expr; 2]> {
        let overflow = pattern!(r"^([su])(add|sub|mul)\.with\.overflow$").captures(name).map(|found| found.extract().1);
        match (overflow, name, arguments) {
            (Some([sign, operation]), _, &[left, right]) => {
                let signed = sign == "s";
                if signed && left.ty().integer_width() == Some(1) {
                    return lacks("signed integers of one bit");
                }
                let (left, right) = (self.number(left, signed)?, self.number(right, signed)?);
                let result = self.unset(left.ty);
                let text = format!("__builtin_{operation}_overflow({}, {}, &{})", left.text, right.text, result.text);
                Ok([result, self.named(Expr::postfix(text, CType::Bool))])
            }
            (_, "frexp" | "modf", &[number]) => {
                let number = self.value(number)?;
                let second = self.unset(if name == "frexp" { CType::INT } else { number.ty.clone() });
                let text = format!("__builtin_{name}{}({}, &{})", libm_suffix(&number.ty), number.text, second.text);
                Ok([self.named(Expr::postfix(text, number.ty)), second])
            }
            (_, "sincos" | "sincospi", &[angle]) => {
                let Expr { text, ty, .. } = self.value(angle)?;
                let (sine, cosine) = (self.unset(ty.clone()), self.unset(ty.clone()));
                self.body.say(format!(
                    "__builtin_{name}{}({text}, &{}, &{});",
                    libm_suffix(&ty),
                    sine.text,
                    cosine.text
                ));
                Ok([sine, cosine])
            }
            _ => lacks(format!("llvm.{name}")),
        }
    }
}
