//! The manual's links.

use std::fs;
use std::path::Path;

use regex::Regex;

fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_index_has_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let index = fs::read_to_string(root.join("docs/README.md")).unwrap();
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut faults = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        let name = page.file_name().unwrap().to_str().unwrap();
        if name != "README.md" && !index.contains(&format!("({name})")) {
            faults.push(format!("the index lacks {name}"));
        }
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |anchor: &str| {
                anchors(&fs::read_to_string(&target).unwrap()).iter().any(|own| own == anchor)
            };
            if !target.exists() || found.get(2).is_some_and(|anchor| !has(anchor.as_str())) {
                faults.push(format!("{name}: {}", &found[0]));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
