//! The workspace's published crates, as cargo describes them.

use crate::shell;
use anyhow::{Context, Result};
use serde_json::Value;

pub struct Published {
    pub name: String,
    pub version: String,
}

pub fn published() -> Result<Vec<Published>> {
    let (metadata, _) = shell::capture(&mut shell::cargo("metadata --no-deps --format-version 1"))?;
    published_in(&metadata)
}

fn published_in(metadata: &str) -> Result<Vec<Published>> {
    let metadata: Value = serde_json::from_str(metadata)?;
    let packages = metadata["packages"].as_array().context("cargo listed no packages")?;
    let is_published = |package: &&Value| !package["publish"].as_array().is_some_and(Vec::is_empty);
    let describe = |package: &Value| {
        let text = |key| package[key].as_str().with_context(|| format!("a package has no {key}"));
        Ok(Published { name: text("name")?.into(), version: text("version")?.into() })
    };
    packages.iter().filter(is_published).map(describe).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_only_published_crates() {
        let metadata = r#"{"packages": [
            {"name": "plain", "version": "1.0.0", "publish": null},
            {"name": "private", "version": "1.0.0", "publish": []},
            {"name": "gpu", "version": "1.0.0", "publish": null}
        ]}"#;
        let crates = super::published_in(metadata).unwrap();
        let found: Vec<_> = crates.iter().map(|c| c.name.as_str()).collect();
        assert_eq!(found, ["plain", "gpu"]);
    }
}
