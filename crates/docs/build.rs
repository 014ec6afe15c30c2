//! Makes a doctest of each Rust sample, named after its page and line.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let (readme, docs) = (PathBuf::from("../../README.md"), Path::new("../../docs"));
    println!("cargo::rerun-if-changed={}\ncargo::rerun-if-changed={}", readme.display(), docs.display());
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut pages = fs::read_dir(docs)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.push(readme);

    let mut items = String::new();
    for page in pages {
        let name = page.file_stem().expect("it is a file").to_string_lossy().replace('-', "_");
        let text = fs::read_to_string(&page)?;
        let mut lines = text.lines().zip(1..);
        while let Some((tag, line)) =
            lines.find_map(|(text, at)| Some((text.trim().strip_prefix("```rust")?, at)))
        {
            let sample: Vec<_> =
                lines.by_ref().map(|it| it.0).take_while(|text| text.trim() != "```").collect();
            let feature = match tag.trim() {
                "" => "standard",
                "candle" => "candle",
                // Part of an example that the tests build, and compare with the page.
                "quoted" => continue,
                other => {
                    panic!("{}:{line}: a sample with the tag `{other}` would not be run", page.display())
                }
            };
            let doc = doctest(&sample.join("\n"), &out);
            items += &format!("#[cfg(feature = {feature:?})] #[doc = {doc:?}] mod {name}_{line} {{}}\n");
        }
    }
    fs::write(out.join("samples.rs"), items)
}

/// Lets a sample use `?` with no hidden lines, which a page would show, and keeps its files out of the checkout.
fn doctest(sample: &str, folder: &Path) -> String {
    let ending = if sample.contains("fn main()") { "main()?;" } else { "" };
    format!(
        "```\nfn main() -> std::result::Result<(), Box<dyn std::error::Error>> {{\n\
         std::env::set_current_dir({folder:?})?;\n{{\n{sample}\n{ending}\n}}\nOk(())\n}}\n```"
    )
}
