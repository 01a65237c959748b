//! Which operations one routine of the backend is likely to handle.

use std::sync::LazyLock;

use regex::Regex;

/// Patterns in a row's name with their replacements, applied in order.
const TWINS: [(&str, &str); 27] = [
    (r"/.*", ""),
    (r"^(llvm\.(experimental\.)?|cl\.|__spirv_(ocl_([su]_)?)?)", ""),
    (r"^([if]cmp)\..*", "$1"),
    (r"^vector\.reduce\.(f(m..imum)|([su]m..))", "$2$3"),
    (r"^constrained\..*", "constrained"),
    (r"^ct[lt]z", "ctlz"),
    (r"^atom_", "atomic_"),
    (r"^.*\.fix\b.*", "fixed point"),
    (r"^ll?r(int|ound)", "lrint"),
    (r"^fsh[lr]", "fshl"),
    (r"\.[iu]8packed", ""),
    (r"^(convert|Convert|vload|vstore).*", "$1"),
    (r"^__to_.*", "to_global"),
    (r"^(intel_)?(sub|work)_group_(reduce|scan|broadcast).*", "${1}${2}_group"),
    (r"^atomic_(inc|dec|min|max|xchg)$", "atomic_"),
    (r"^((read|write)_image|ndrange_).*", "$1"),
    (r"\w*mem_fence", "mem_fence"),
    (r"^read\w+counter", "readcounter"),
    (r"usub_(cond|sat)", "usub"),
    // Opposites, and the two signs.
    (r"max", "min"),
    (r"dec_wrap", "inc_wrap"),
    (r"\.(left|right|insert|extract)$", ""),
    (r"^[SU]Mul", "Mul"),
    (r"^(Predicated|Image)(Load|Store|Read|Write).*", "$1"),
    (r"sub(\b|_sat)", "add$1"),
    (r"\b[su](add|mul|div|rem|min|shl|cmp|itofp)\b", "$1"),
    (r"fpto[su]i", "fptoi"),
];

/// An operation's name without what one routine of the backend would take as a parameter: its
/// spelling, address space, predicate, sign and direction.
pub(super) fn family(name: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); TWINS.len()]> =
        LazyLock::new(|| TWINS.map(|(from, to)| (Regex::new(from).unwrap(), to)));
    RULES.iter().fold(name.into(), |name, (from, to)| from.replace_all(&name, *to).into())
}
