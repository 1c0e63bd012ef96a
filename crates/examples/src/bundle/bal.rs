//! The text format of "Bundle Adjustment in the Large".
//!
//! A line with the numbers of cameras, points and observations; a line for each observation, with its
//! camera, point, x and y; then nine values for each camera and three for each point.

use super::{Observation, Parameters, Scene};
use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use std::io::{self, Read, Write};

/// An error shows this much of what it refuses.
const SHOWN: usize = 40;

/// Reads a scene. Memory grows with what the file holds, whatever its header says.
pub fn read(input: impl Read) -> Result<Scene> {
    let mut text = String::new();
    DecodeReaderBytes::new(input)
        .read_to_string(&mut text)
        .context("cannot read it as text; if it is compressed, unpack it first")?;
    let numbered = text.lines().flat_map(|line| line.trim_end().split('\r')).zip(1_usize..);
    let mut lines = numbered.filter(|(line, _)| !line.trim().is_empty());
    let (header, mut last) = lines.next().context("line 1: the file is empty")?;
    let [cameras, points, count] =
        fields(header, "the numbers of cameras, points and observations")
            .and_then(|[a, b, c]| Ok([whole(a)?, whole(b)?, whole(c)?]))
            .with_context(|| format!("line {last}"))?;

    let mut observations = Vec::new();
    for index in 1..=count {
        let Some((line, number)) = lines.next() else {
            bail!("line {last}: the file ends after {} of its {count} observations", index - 1);
        };
        let found = observation(line, [cameras, points]);
        observations
            .push(found.with_context(|| format!("line {number}, observation {index} of {count}"))?);
        last = number;
    }

    let (expected, mut values) =
        (cameras.saturating_mul(9).saturating_add(points.saturating_mul(3)), Vec::new());
    for (line, number) in lines {
        ensure!(
            !values.is_empty() || observation(line, [usize::MAX; 2]).is_err(),
            "line {number}: another observation, but the header has only {count}"
        );
        for word in line.split_whitespace() {
            values.push(real(word).with_context(|| format!("line {number}"))?);
            ensure!(
                values.len() <= expected,
                "line {number}: more than the {expected} values of {cameras} cameras and {points} points"
            );
        }
        last = number;
    }
    ensure!(
        values.len() == expected,
        "line {last}: the file ends after {} of the {expected} values of {cameras} cameras and {points} points",
        values.len()
    );
    let (cameras, points) = values.split_at(9 * cameras);
    let (cameras, points) = (cameras.as_chunks().0.to_vec(), points.as_chunks().0.to_vec());
    Ok(Scene { observations, parameters: Parameters { cameras, points } })
}

fn observation(line: &str, [cameras, points]: [usize; 2]) -> Result<Observation> {
    let [camera, point, x, y] = fields(line, "a camera, a point, x and y")?;
    let index = |word: &str, kind: &str, count: usize| {
        let index = whole(word)?;
        ensure!(
            index < count,
            "{kind} {index}, but the header has {count} {kind}s, counted from 0"
        );
        u32::try_from(index).with_context(|| format!("{kind} {index} is too large"))
    };
    let (camera, point) = (index(camera, "camera", cameras)?, index(point, "point", points)?);
    Ok(Observation { camera, point, seen: [real(x)?, real(y)?] })
}

fn fields<'a, const N: usize>(line: &'a str, expected: &str) -> Result<[&'a str; N]> {
    let mut words = line.split_whitespace();
    let fields = std::array::from_fn(|_| words.next().unwrap_or_default());
    let is_exact = !fields.contains(&"") && words.next().is_none();
    ensure!(is_exact, "expected {expected}, separated by spaces, but found {}", shown(line));
    Ok(fields)
}

fn whole(word: &str) -> Result<usize> {
    word.parse().map_err(|_| anyhow!("{} is not a count or an index", shown(word)))
}

fn real(word: &str) -> Result<f64> {
    let value = word.parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| anyhow!("{} is not a finite number", shown(word)))
}

fn shown(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(SHOWN).collect::<String>())
}

/// Writes a scene, so that [`read`] gives back the same bits.
pub fn write(out: &mut dyn Write, scene: &Scene) -> io::Result<()> {
    let Scene { observations, parameters: Parameters { cameras, points } } = scene;
    writeln!(out, "{} {} {}", cameras.len(), points.len(), observations.len())?;
    for Observation { camera, point, seen: [x, y] } in observations {
        writeln!(out, "{camera} {point} {x:e} {y:e}")?;
    }
    let mut values = cameras.iter().flatten().chain(points.iter().flatten());
    values.try_for_each(|value| writeln!(out, "{value:e}"))
}
