//! Lists the items that users reach through `warpwave`, from rustdoc's JSON for it and its parts.
//!
//! `public-api` reads one crate and does not follow re-exports into others. So the crates are first
//! joined into one, and every item is listed in full, under the path that users write.

use std::collections::HashMap;
use std::io::Write;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

const FACADE: &str = "warpwave";

/// Traits that the compiler implements, and that stable Rust cannot name.
const UNSTABLE_TRAITS: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];

fn main() -> Result<()> {
    let mut joined = Joined::default();
    let mut facade = None;
    for file in env::args().skip(1) {
        let text = fs::read_to_string(&file).with_context(|| format!("cannot read {file}"))?;
        let mut document: Value = serde_json::from_str(&text)?;
        if joined.add(&mut document)? == FACADE {
            facade = Some(document);
        }
    }
    let mut document = facade.with_context(|| format!("no file describes `{FACADE}`"))?;
    document["index"] = joined.index.into();
    document["paths"] = joined.paths.into();

    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(document.to_string().as_bytes())?;
    let api = public_api::Builder::from_rustdoc_json(file.path())
        .omit_blanket_impls(true)
        .include_function_parameter_names(true)
        .build()
        .context("`public-api` cannot read this rustdoc's JSON; use a version made for it")?;

    let inner = |id: u32| &document["index"][id.to_string()]["inner"];
    for item in api.items() {
        let (own, parent) = (inner(item.id().0), item.parent_id().map(|parent| inner(parent.0)));
        if let Some(source) = own["use"]["source"].as_str() {
            let is_ours = joined.crates.iter().any(|name| source.split("::").next() == Some(name));
            ensure!(!is_ours, "`{item}` could not be followed to its item");
        }
        let parent = parent.unwrap_or(&Value::Null);
        if !is_noise(own, parent) {
            let is_provided = parent["trait"].is_object() && own["function"]["has_body"] == true;
            let body = if is_provided { " { .. }" } else { "" };
            println!("{}{body}", item.to_string().replace("warpwave::", ""));
        }
    }
    Ok(())
}

/// Whether it is an implementation of an unstable trait, or a method that only repeats its trait's.
fn is_noise(item: &Value, parent: &Value) -> bool {
    let is_unstable = UNSTABLE_TRAITS.iter().any(|&name| item["impl"]["trait"]["path"] == name);
    is_unstable || (item["function"].is_object() && parent["impl"]["trait"].is_object())
}

/// The items of several crates, numbered so that an item has the same id wherever it is named.
#[derive(Default)]
struct Joined {
    crates: Vec<String>,
    ids: HashMap<String, usize>,
    index: Map<String, Value>,
    paths: Map<String, Value>,
}

impl Joined {
    /// Takes the crate's items, gives its root the new id, and returns its name.
    fn add(&mut self, document: &mut Value) -> Result<String> {
        let root = &document["index"][document["root"].to_string()];
        let name = root["name"].as_str().context("the JSON has no root module")?.to_owned();
        let mut table = |key: &str| serde_json::from_value::<Map<_, _>>(document[key].take());
        let (index, paths) = (table("index")?, table("paths")?);

        let mut new_id = |old: &str| {
            // What has no path, such as a method, is named only within its own crate.
            let identity = match paths.get(old) {
                Some(summary) => format!("{} {}", summary["kind"], summary["path"]),
                None => format!("{name} {old}"),
            };
            let next = self.ids.len();
            *self.ids.entry(identity).or_insert(next)
        };
        for (old, summary) in &paths {
            self.paths.insert(new_id(old).to_string(), summary.clone());
        }
        for (old, mut item) in index {
            let id = new_id(&old);
            item["id"] = id.into();
            item["links"] = json!({});
            renumber(&mut item["inner"], &mut new_id);
            // A crate's own account of an item goes before another crate's.
            if item["crate_id"] == 0 || !self.index.contains_key(&id.to_string()) {
                self.index.insert(id.to_string(), item);
            }
        }
        renumber(&mut document["root"], &mut new_id);
        self.crates.push(name.clone());
        Ok(name)
    }
}

/// Every number in an item's description is an id.
fn renumber(value: &mut Value, new_id: &mut impl FnMut(&str) -> usize) {
    match value {
        Value::Number(old) => *value = new_id(&old.to_string()).into(),
        Value::Array(items) => items.iter_mut().for_each(|item| renumber(item, new_id)),
        Value::Object(fields) => fields.values_mut().for_each(|field| renumber(field, new_id)),
        _ => {}
    }
}
