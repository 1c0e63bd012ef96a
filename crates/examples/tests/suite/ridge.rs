//! The `ridge` program, from its command line to its text, JSON and SVG.

use crate::{assert_fails, dataset};
use anyhow::Result;
use clap::Parser;
use gramlin_examples::ridge::{Curve, Options, plot};
use gramlin_linalg_gpu::Executor;
use gramlin_testkit::assert_close_vector;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const LINE: &str = "y,x,group|1,0,a|0,1,a|3,2,b|4,5,b";

fn run(executor: &Executor, file: &Path, options: &str) -> Result<String> {
    let words = ["ridge", file.to_str().unwrap()].into_iter().chain(options.split(' '));
    let mut out = Vec::new();
    Options::try_parse_from(words)?.run(executor, &mut out)?;
    Ok(String::from_utf8(out)?)
}

/// A folder with a table in it, where `|` is a line break.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str, table: &str) -> Self {
        let folder = std::env::temp_dir().join(format!("gramlin-{name}-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("data.csv"), table.replace('|', "\n")).unwrap();
        Self(folder)
    }

    fn run(&self, options: &str) -> Result<String> {
        run(&Executor::cpu(), &self.0.join("data.csv"), options)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

fn numbers<const N: usize>(object: &Value, keys: [&str; N]) -> [f64; N] {
    keys.map(|key| object[key].as_f64().unwrap())
}

#[test]
fn the_json_has_the_scores_the_folds_and_the_chosen_model() {
    let folder = Folder::new("json", &format!("{LINE}|not data"));
    for executor in gramlin_testkit::executors() {
        let options = "--response y --first 4 --folds group --lambdas 2 --json";
        let text = run(&executor, &folder.0.join("data.csv"), options).unwrap();
        let json: Value = serde_json::from_str(&text).unwrap();
        // Without fold a the line is 3.5 + 3(x − 3.5)/13, and without b it is 0.6 − x/5.
        let k_fold = ((22.0_f64 * 22.0 + 38.0 * 38.0) / 169.0 + 2.8 * 2.8 + 4.4 * 4.4) / 4.0;
        let found = numbers(&json["path"][0], ["edf", "gcv", "leave_one_out", "k_fold"]);
        assert_close_vector(&found, &[1.875, 2.6297578, 1.6180556, k_fold], 1e-7);
        assert_eq!((&json["folds"], &json["predictors"]), (&json!(["a", "b"]), &json!(1)));
        assert_eq!(json["best"]["gcv"]["at_edge"], true);
        let terms = &json["model"]["terms"];
        assert_eq!((&terms[0]["name"], &terms[1]["name"]), (&json!("x"), &json!("(intercept)")));
        let model = [0, 1].map(|j| terms[j]["coefficient"].as_f64().unwrap());
        assert_close_vector(&model, &[0.625, 0.75], 1e-12);
    }
}

#[test]
fn the_text_has_a_line_for_each_lambda_and_flags_what_is_doubtful() {
    let folder = Folder::new("text", LINE);
    let text = folder.run("--response y --columns x --lambdas 2,2e6").unwrap();
    for expected in
        ["4 rows, 1 predictor\n", "1.875000000", "2.629757785", "2e6", "edge of the grid"]
    {
        assert!(text.contains(expected), "{text} lacks {expected}");
    }
    let text = folder.run("--response y --columns x --first 2 --lambdas 0").unwrap();
    assert!(text.contains("GCV is undefined at every λ"), "{text}");
    let text = Folder::new("wide", "y,a,b|1,0,1|0,1,3").run("--response y --lambdas 0,1").unwrap();
    assert_eq!(text.matches("undetermined").count(), 1, "{text}");
}

#[test]
fn the_default_grid_follows_the_units_of_the_columns() {
    for (table, top) in [("y,x|1,0|0,1|3,2|4,5", 1e3), ("y,x|1,0|0,1e-9|3,2e-9|4,5e-9", 1e-15)] {
        let curve = Curve::new(&Executor::cpu(), &dataset(table), None, &[]).unwrap();
        assert_eq!((curve.lambdas.len(), curve.lambdas[24]), (25, top));
        assert!(curve.edf[0].unwrap() > 1.999 && curve.edf[24].unwrap() < 1.1);
    }
}

#[test]
fn a_column_in_large_units_does_not_push_the_default_grid_past_the_others() {
    let data = dataset("y,x,time|1,0,3e12|3,1,1e12|5,2,4e12|11,5,1e12|7,3,9e12|9,4,2e12");
    let (_, model) = Curve::new(&Executor::cpu(), &data, None, &[]).unwrap().model.unwrap();
    // y = 2x + 1, and the least λ is 10⁻⁸ of x's sum of squares.
    assert_close_vector(&[model.coefficients()[0], model.intercept()], &[2.0, 1.0], 1e-6);
}

#[test]
fn rows_that_lack_a_value_or_a_fold_are_left_out_and_counted() {
    let options = "--response y --folds group --lambdas 2";
    let clean = Folder::new("clean", "y,x,group|1,0,1|0,1,1|3,2,2|4,5,2");
    let gaps = Folder::new("gaps", "y,x,group|NA,1,3|1,0,1|0,1,1.0|8,8,|3,2,2.0|4,5,2");
    let counted = "4 rows (2 left out for missing values)";
    assert_eq!(gaps.run(options).unwrap(), clean.run(options).unwrap().replace("4 rows", counted));
    let json: Value =
        serde_json::from_str(&gaps.run(&format!("{options} --json")).unwrap()).unwrap();
    assert_eq!([&json["rows"], &json["rows_left_out"]], [4, 2]);
}

#[test]
fn names_stay_text_in_the_json_and_the_plot() {
    let name = "</text><script>&\"\u{1}é";
    let folder = Folder::new("names", "\"</text><script>&\"\"\u{1}é\",007|1,0|0,1|3,2|4,5");
    let path = folder.0.join("curve.svg");
    let text = folder.run(&format!("--response {name} --json --plot {}", path.display())).unwrap();
    let json: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (&json["response"], &json["model"]["terms"][0]["name"]),
        (&json!(name), &json!("007"))
    );
    let svg = std::fs::read_to_string(path).unwrap();
    assert!(svg.contains("of &lt;/text&gt;&lt;script&gt;&amp;\" é<") && !svg.contains("<script"));
}

#[test]
fn every_point_of_any_curve_lies_inside_the_plot() {
    let tables =
        ["y,x|1,0|0,1|3,2|4,5", "y,x|1,0|1,1|1,2", "y,x|1,0|3,1", "y,x|0,0|1e100,1|2e100,2"];
    let grids: [&[f64]; 5] = [&[], &[0.0], &[1.0], &[3.0, 0.0, 1e-3], &[1e-300, 1e300]];
    for (data, grid) in
        tables.into_iter().flat_map(|table| grids.map(|grid| (dataset(table), grid)))
    {
        let curve = Curve::new(&Executor::cpu(), &data, None, grid).unwrap();
        let svg = plot::svg(&data, &curve);
        let dots: Vec<_> = svg.lines().filter(|line| line.contains(r#"r="2.5""#)).collect();
        assert_eq!(dots.len(), curve.scores.iter().flat_map(|s| &s.values).flatten().count());
        for dot in dots {
            let [x, y] = [1, 3].map(|k| dot.split('"').nth(k).unwrap().parse::<f64>().unwrap());
            assert!((90.0..=730.0).contains(&x) && (70.0..=390.0).contains(&y), "{dot} in {svg}");
        }
    }
}

#[test]
fn bad_requests_are_explained() {
    let folder = Folder::new("errors", "y,x,twice,one|1,0,0,a|0,1,2,a|3,2,4,a|4,5,10,a");
    let over_the_data = format!("--columns x --plot {}", folder.0.join("data.csv").display());
    for (options, expected) in [
        ("--columns x --lambdas 1,-2", "each λ must be"),
        ("--columns x --lambdas NaN", "each λ must be"),
        ("--columns x --first 0", "invalid value '0'"),
        ("--columns x --first 1", "only one row"),
        ("--columns x --first 5", "asks for 5 rows, but there are only 4"),
        ("--columns x --folds y", "is the response"),
        ("--columns x --folds x", "holds the folds"),
        ("--columns x --folds one", "every row is in fold \"a\""),
        ("--columns x,twice --lambdas 0", "is constant or collinear"),
        ("--columns x --plot /no/such/folder/curve.svg", "cannot write /no/such/folder"),
        (&over_the_data, "names the data file"),
    ] {
        assert_fails(folder.run(&format!("--response y {options}")), expected);
    }
}

/// The expected values come from a singular value decomposition, and are not certified.
#[test]
#[ignore = "needs GRAMLIN_REFERENCE_DATA"]
fn reference_data_tecator_has_the_scores_of_an_svd() {
    let folder = std::env::var_os("GRAMLIN_REFERENCE_DATA").expect("GRAMLIN_REFERENCE_DATA is set");
    let file = PathBuf::from(folder).join("tecator/tecator.csv");
    let options = "--response fat --columns absorbance_1..absorbance_100 --first 215 \
        --lambdas 1e-6,1e-3 --json";
    let expected = [[35.813155, 3.4651767, 5.2895276], [11.826837, 7.3141308, 7.8282873]];
    for executor in gramlin_testkit::executors() {
        let json: Value = serde_json::from_str(&run(&executor, &file, options).unwrap()).unwrap();
        for (index, expected) in expected.iter().enumerate() {
            let found = numbers(&json["path"][index], ["edf", "gcv", "leave_one_out"]);
            assert_close_vector(&found, expected, 1e-6);
        }
    }
}
