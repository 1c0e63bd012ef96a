//! The stored form of a model. docs/guides/saved-models.md describes it. These records never change: a new format gets
//! records of its own, and a way from these.

use super::fitted::Model;
use super::predictor::Probes;
use crate::Family;
use gramlin_linalg_gpu::internal::{Kind, Part, Schema, Term};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use std::sync::Arc;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Model")]
struct Saved {
    /// It is first, so that it is judged before a field of another format can fail.
    #[serde(deserialize_with = "known_version")]
    format_version: u32,
    family: String,
    link: String,
    has_offset: bool,
    columns: usize,
    coefficients: Vec<Number>,
    intercept: Option<Number>,
    blocks: Option<Vec<SavedBlock>>,
    undetermined: Option<Undetermined>,
}

/// Written as text, since JSON has no NaN, and many of its readers round.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Number(f64);

#[derive(Serialize, Deserialize)]
struct SavedBlock {
    kind: SavedKind,
    levels: usize,
    reference: Option<usize>,
    parts: Vec<SavedPart>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SavedKind {
    Numbers,
    Levels,
    Slopes,
}

#[derive(Serialize, Deserialize)]
struct SavedPart {
    name: Option<String>,
    labels: Vec<String>,
    count: usize,
    reference: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Undetermined {
    solution: Vec<Number>,
    probes: [Vec<Number>; 2],
    tolerance: Number,
}

impl From<Number> for String {
    fn from(number: Number) -> Self {
        format!("{:?}", number.0)
    }
}

impl TryFrom<String> for Number {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("{text:?} is not a number"))
    }
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(de::Error::custom(format!(
            "the model has format version {other}, and this gramlin reads only version {VERSION}"
        ))),
    }
}

fn numbers(values: &[f64]) -> Vec<Number> {
    values.iter().copied().map(Number).collect()
}

fn values(numbers: Vec<Number>) -> Vec<f64> {
    numbers.into_iter().map(|number| number.0).collect()
}

impl From<Term> for SavedBlock {
    fn from(Term { kind, levels, reference, parts, .. }: Term) -> Self {
        let kind = match kind {
            Kind::Numbers => SavedKind::Numbers,
            Kind::Levels => SavedKind::Levels,
            Kind::Slopes => SavedKind::Slopes,
        };
        let part =
            |Part { name, labels, count, reference }| SavedPart { name, labels, count, reference };
        Self { kind, levels, reference, parts: parts.into_iter().map(part).collect() }
    }
}

impl From<SavedBlock> for Term {
    fn from(SavedBlock { kind, levels, reference, parts }: SavedBlock) -> Self {
        let kind = match kind {
            SavedKind::Numbers => Kind::Numbers,
            SavedKind::Levels => Kind::Levels,
            SavedKind::Slopes => Kind::Slopes,
        };
        let part =
            |SavedPart { name, labels, count, reference }| Part { name, labels, count, reference };
        Self { kind, first: 0, levels, reference, parts: parts.into_iter().map(part).collect() }
    }
}

impl Saved {
    fn into_model(self) -> Result<Model, String> {
        let family: Family = self.family.parse().map_err(|error| format!("{error}"))?;
        let link = self.link.parse().map_err(|error| format!("{error}"))?;
        let (p, mut estimates) = (self.columns, values(self.coefficients));
        if estimates.len() != p {
            return Err(format!("it has {} coefficients for {p} columns", estimates.len()));
        }
        estimates.push(self.intercept.map_or(0.0, |number| number.0));
        let schema = |blocks: Vec<SavedBlock>| {
            let schema = Schema::new(blocks.into_iter().map(Term::from).collect(), p);
            schema
                .map(Arc::new)
                .ok_or(format!("its blocks' levels and labels do not make {p} columns"))
        };
        let unknown = self.undetermined.map(|Undetermined { solution, probes, tolerance }| {
            (values(solution), Probes { directions: probes.map(values), tolerance: tolerance.0 })
        });
        let is_whole = |vector: &Vec<f64>| {
            vector.len() == p + 1 && vector.iter().all(|entry| entry.is_finite())
        };
        let agree = match &unknown {
            None => is_whole(&estimates),
            Some((solution, Probes { directions, tolerance })) => {
                let is_same =
                    |(estimate, entry): (&f64, &f64)| estimate.is_nan() || estimate == entry;
                directions.iter().chain([solution]).all(is_whole)
                    && tolerance.is_normal()
                    && *tolerance > 0.0
                    && estimates.iter().zip(solution).all(is_same)
            }
        };
        if !agree {
            return Err(
                "its coefficients are not finite, or do not agree with `undetermined`".to_owned()
            );
        }
        let form = (family, Some(link), self.intercept.is_some(), self.has_offset);
        Ok(Model { unknown, ..Model::new(form, estimates, self.blocks.map(schema).transpose()?) })
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let refusal = || {
            ser::Error::custom(
                "a model of a custom family cannot be saved, since its formulas are code",
            )
        };
        let saved = Saved {
            format_version: VERSION,
            family: self.family.to_string(),
            link: self.link().ok_or_else(refusal)?.to_string(),
            has_offset: self.has_offset,
            columns: self.coefficients().len(),
            coefficients: numbers(self.coefficients()),
            intercept: self.has_intercept.then(|| Number(self.intercept())),
            blocks: self
                .schema
                .as_ref()
                .map(|schema| schema.terms().iter().cloned().map(SavedBlock::from).collect()),
            undetermined: self.unknown.as_ref().map(
                |(solution, Probes { directions, tolerance })| Undetermined {
                    solution: numbers(solution),
                    probes: directions.each_ref().map(|direction| numbers(direction)),
                    tolerance: Number(*tolerance),
                },
            ),
        };
        saved.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Saved::deserialize(deserializer)?
            .into_model()
            .map_err(|reason| de::Error::custom(format!("the saved model is not valid: {reason}")))
    }
}
