//! The modules of every crate import each other by path, and no folder depends on itself through another.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// A module or an item, as a path such as `workflows/src/config/Kind`.
type Place = PathBuf;

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn is_folder(place: &Place) -> bool {
    workspace().join(place).is_dir()
}

fn is_module(place: &Place) -> bool {
    is_folder(place) || workspace().join(place).with_extension("rs").is_file()
}

/// The source files of every crate, from the top of the workspace.
fn sources() -> Vec<PathBuf> {
    let crates = ["compat", "signing", "workflows", "feeds", "archive", "delta", "net", "services", "fuzz"];
    let entries = crates.iter().flat_map(|folder| WalkDir::new(workspace().join(folder)));
    entries
        .map(|entry| entry.unwrap().path().strip_prefix(workspace()).unwrap().to_owned())
        .filter(|file| file.extension().is_some_and(|ending| ending == "rs"))
        .filter(|file| file.iter().any(|part| part == "src"))
        .collect()
}

fn module_of(file: &Path) -> Place {
    match file.file_name().unwrap().to_str().unwrap() {
        "mod.rs" | "lib.rs" | "main.rs" => file.parent().unwrap().to_owned(),
        _ => file.with_extension(""),
    }
}

fn root_of(module: &Path) -> Place {
    module.ancestors().find(|folder| folder.ends_with("src")).unwrap().to_owned()
}

/// What a file names by a path that starts with `crate` or `super`, outside its comments and tests.
fn imports(file: &Path) -> Vec<Place> {
    let text = fs::read_to_string(workspace().join(file)).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    let paths = regex::Regex::new(r"[^$[:word:]]((?:crate::|super::)[[:word:]:]*)(?:\{([^;]*)\};)?").unwrap();
    let mut found = Vec::new();
    for path in paths.captures_iter(&code) {
        for name in path.get(2).map_or("", |names| names.as_str()).trim_end_matches([',', '\n']).split(',') {
            let mut place = module_of(file);
            for part in format!("{}{}", &path[1], name.trim()).split("::") {
                match part {
                    "crate" => place = root_of(&place),
                    "super" => place = place.parent().unwrap().to_owned(),
                    _ => place.push(part),
                }
            }
            found.push(place);
        }
    }
    found
}

/// The two modules of one folder that an import leads from and to, if it crosses between such.
fn siblings(from: &Place, to: &Place) -> Option<(Place, Place)> {
    let depth = from.iter().zip(to).position(|(ours, theirs)| ours != theirs)? + 1;
    let [from, to] = [from, to].map(|place| Place::from_iter(place.iter().take(depth)));
    is_module(&to).then_some((from, to))
}

#[test]
fn no_module_imports_through_the_crate_root() {
    let mut faults = Vec::new();
    for file in sources() {
        let root = root_of(&file);
        for place in imports(&file) {
            if place.parent() == Some(&root) && !is_module(&place) {
                faults.push(format!("{} imports {}", file.display(), place.display()));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn no_folder_is_in_an_import_cycle() {
    let mut edges = BTreeMap::<Place, BTreeSet<Place>>::new();
    for file in sources() {
        for (from, to) in imports(&file).iter().filter_map(|place| siblings(&module_of(&file), place)) {
            assert_ne!(to, Path::new("workflows/src/plan"), "{} imports the planner", file.display());
            edges.entry(from).or_default().insert(to);
        }
    }
    assert!(edges[Path::new("workflows/src/ledger")].contains(Path::new("workflows/src/channel")));

    let mut cycles = Vec::new();
    for folder in edges.keys().filter(|place| is_folder(place)) {
        let mut seen = BTreeSet::new();
        let mut trails = vec![vec![folder]];
        while let Some(trail) = trails.pop() {
            for next in edges.get(trail[trail.len() - 1]).into_iter().flatten() {
                if next == folder {
                    cycles.push(trail.clone());
                } else if seen.insert(next) {
                    trails.push([&trail[..], &[next]].concat());
                }
            }
        }
    }
    assert!(cycles.is_empty(), "the last of each imports its first: {cycles:#?}");
}
