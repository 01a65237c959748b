//! Keeps the keys that people add to our JSON files, at any depth.

use serde_json::Value;

/// The items of our lists are witnesses and builds, which these keys tell apart.
const IDENTIFYING_KEYS: [&str; 4] = ["file", "llvm", "linked", "place"];

/// Copies into `target` each key that `stored` has beyond `understood`, which is what our types make of it.
/// False if one finds no place there, or another value in its place.
pub fn copy_added_keys(stored: &Value, understood: &Value, target: &mut Value) -> bool {
    let mut all_fit = true;
    match (stored, understood) {
        (Value::Object(stored), Value::Object(understood)) => {
            for (key, value) in stored {
                all_fit &= match (understood.get(key), target.as_object_mut()) {
                    (Some(understood), fields) => {
                        let field = fields.and_then(|fields| fields.get_mut(key));
                        copy_added_keys(value, understood, field.unwrap_or(&mut Value::Null))
                    }
                    (None, Some(fields)) => fields.entry(key).or_insert_with(|| value.clone()) == value,
                    (None, None) => false,
                };
            }
        }
        (Value::Array(stored), Value::Array(understood)) => {
            for (value, understood) in stored.iter().zip(understood) {
                let item = counterpart(value, understood, target);
                all_fit &= copy_added_keys(value, understood, item.unwrap_or(&mut Value::Null));
            }
        }
        _ => {}
    }
    all_fit
}

/// The item of `list` that equals one from elsewhere, or else the one that is about the same witness or build.
fn counterpart<'a>(stored: &Value, understood: &Value, list: &'a mut Value) -> Option<&'a mut Value> {
    let items = list.as_array_mut()?;
    let is_about_the_same = |item: &Value| IDENTIFYING_KEYS.iter().all(|&key| item.get(key) == understood.get(key));
    let equal = items.iter().position(|item| item == stored || item == understood);
    let index = equal.or_else(|| items.iter().position(is_about_the_same))?;
    items.get_mut(index)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_follows_its_item_and_never_replaces_another_value() {
        let understood = json!({ "cause": {}, "retests": [{ "llvm": "22", "standing": "fixed" }] });
        let stored =
            json!({ "cause": { "a": [1] }, "retests": [{ "llvm": "22", "standing": "fixed", "b": 2 }], "c": 3 });
        let mut target = json!({ "cause": {}, "retests": [{ "llvm": "21" }, { "llvm": "22", "standing": "changed" }] });
        assert!(copy_added_keys(&stored, &understood, &mut target));
        let retests = json!([{ "llvm": "21" }, { "llvm": "22", "standing": "changed", "b": 2 }]);
        assert_eq!(target, json!({ "cause": { "a": [1] }, "retests": retests, "c": 3 }));

        target["c"] = 4.into();
        assert!(!copy_added_keys(&stored, &understood, &mut target) && target["c"] == 4);
        assert!(!copy_added_keys(&stored, &understood, &mut json!({ "cause": {}, "retests": [] })));
    }
}
