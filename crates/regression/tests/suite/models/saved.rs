//! Models that are saved and loaded.

use super::{FIT, assert_says, columns, on_cpu};
use gramlin_regression::{
    Block, CustomFamily, Design, Executor, Family, Glm, Link, Model, RowTerms,
};
use gramlin_testkit::assert_close_vector;
use serde_json::{Value, json};

/// Every release must load this file as it is.
const VERSION_1: &str = include_str!("model-v1.json");

const REGIONS: [u32; 8] = [0, 0, 0, 1, 1, 1, 2, 2];
const AGES: [f64; 8] = [1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 1.0, 2.0];
/// Each is 2^age times 1, 3 or 0.
const CLAIMS: [f64; 8] = [2.0, 4.0, 8.0, 6.0, 12.0, 24.0, 0.0, 0.0];

fn design(labels: [&str; 3]) -> Design<'static> {
    let region = || Block::factor(&REGIONS, 3).named("region").labelled(labels).with_reference(0);
    let blocks = [Block::column(&AGES).named("age"), region(), region().times(&AGES)];
    Design::from_blocks(&Executor::cpu(), blocks).unwrap()
}

const LABELS: [&str; 3] = ["east", "\"north\"", "süd"];

#[track_caller]
fn assert_predicts(model: &Model) {
    let predicted = model.predict_each_with_offset(&design(LABELS), &[0.0; 8]).unwrap();
    assert_close_vector(&Vec::from_iter(predicted.iter().flatten().copied()), &CLAIMS[..6], FIT);
    assert_eq!(
        (model.levels("region").unwrap(), &model.names()[1]),
        (&LABELS.map(String::from)[..], &"region[\"north\"]".to_owned())
    );
    assert_eq!(
        (model.family().to_string(), model.link()),
        ("tweedie:1.5".to_owned(), Some(Link::Log))
    );
    assert!(model.coefficients()[2].is_nan());
    assert_says(model.predict(&design(LABELS)), "had an offset");
    assert_says(
        model.predict_rate(&design(["east", "west", "süd"])),
        "level west of region was not declared",
    );
}

#[test]
fn a_model_loads_to_the_same_bits() {
    let glm = Glm::new(Family::Tweedie(1.5)).offset(&[0.0; 8]).set_aside(true);
    let model = glm.fit(&design(LABELS), &CLAIMS).unwrap().into_model();
    let text = serde_json::to_string_pretty(&model).unwrap();
    let loaded: Model = serde_json::from_str(&text).unwrap();
    let bits =
        |model: &Model| Vec::from_iter(model.parameters().iter().map(|value| value.to_bits()));
    assert_eq!(
        (bits(&loaded), serde_json::to_string_pretty(&loaded).unwrap()),
        (bits(&model), text)
    );
    assert_predicts(&loaded);
}

#[test]
fn version_1_loads() {
    assert_predicts(&serde_json::from_str(VERSION_1).unwrap());
}

#[test]
fn an_unknown_version_or_parts_that_disagree_are_refused() {
    assert_says(
        serde_json::from_str::<Model>(r#"{"format_version": 2, "family": 7}"#),
        "format version 2",
    );
    for (place, value, expected) in [
        ("/columns", json!(4), "5 coefficients for 4 columns"),
        ("/family", json!("tweedie:0.5"), "Tweedie power"),
        ("/link", json!("cauchit"), "invalid link"),
        ("/coefficients/0", json!("1,5"), "not a number"),
        ("/coefficients/0", json!("1.5"), "do not agree"),
        ("/undetermined", json!(null), "not finite"),
        ("/undetermined/probes/1", json!([]), "do not agree"),
        ("/blocks/1/reference", json!(3), "do not make 5 columns"),
        ("/blocks/1/parts/0/labels", json!(["east"]), "do not make 5 columns"),
        ("/blocks/1/parts/0/count", json!(u64::MAX), "do not make 5 columns"),
    ] {
        let mut document: Value = serde_json::from_str(VERSION_1).unwrap();
        *document.pointer_mut(place).unwrap() = value;
        assert_says(serde_json::from_value::<Model>(document), expected);
    }
}

#[test]
fn a_custom_family_refuses_to_save() {
    struct Squares;
    impl CustomFamily for Squares {
        fn link(&self, mean: f64) -> f64 {
            mean
        }
        fn mean(&self, eta: f64) -> f64 {
            eta
        }
        fn terms(&self, y: f64, eta: f64) -> RowTerms {
            RowTerms::new((y - eta).powi(2), y - eta, 1.0)
        }
        fn estimates_dispersion(&self) -> bool {
            true
        }
    }
    let fit = Glm::new(Family::custom(Squares)).fit(&on_cpu(&columns(&[&AGES])), &CLAIMS).unwrap();
    assert_says(serde_json::to_string(fit.model()), "custom family");
}
