//! Fits on factors, from the columns in memory to the coefficients.

use super::table::Table;
use super::{SCRIPT, compare, start};
use crate::harness::{Bench, Side, timed};
use crate::python::Python;
use crate::regression::Response;
use anyhow::{Result, ensure};
use faer::MatRef;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_regression::{Executor, Penalty};
use gramlin_testkit::{Rng, heap};
use serde_json::json;
use std::path::Path;

/// Those of 2013 from New York that have an arrival delay.
const FLIGHTS: usize = 327_346;
/// glum stops when the mean score is within 10⁻⁸ of zero.
const MEAN_SCORE: f64 = 1e-7;
/// pyfixest stops when the deviance changes by 10⁻⁸ of itself.
const SLOPE_ERROR: f64 = 1e-6;

struct Model<'a> {
    table: &'a Table,
    y: &'a [f64],
    response: Response,
    ridge: f64,
}

impl Model<'_> {
    fn fit(&self, executor: &Executor) -> Result<Vec<f64>> {
        let glm = self.response.model().penalty(Penalty::Ridge(self.ridge));
        Ok(glm.fit(&self.table.design(executor)?, self.y)?.parameters().to_vec())
    }

    fn check_optimal(&self, found: Vec<f64>) -> Result<()> {
        let p = self.table.columns();
        let mut scores: Vec<f64> =
            found[..p].iter().map(|beta| -self.ridge * beta).chain([0.0]).collect();
        for (row, y) in self.y.iter().enumerate() {
            let entries = [self.table.entries(row), vec![(p, 1.0)]].concat();
            let residual = y - self.response.mean(entries.iter().map(|&(j, x)| x * found[j]).sum());
            entries.iter().for_each(|&(j, x)| scores[j] += x * residual);
        }
        let worst =
            scores.iter().fold(0.0, |worst, score| score.abs().max(worst)) / self.y.len() as f64;
        ensure!(
            worst <= MEAN_SCORE && found.iter().all(|each| each.is_finite()),
            "a mean score is {worst:e}"
        );
        Ok(())
    }

    fn sides<'s>(&'s self, gpu: Option<&Executor>) -> Result<Vec<Side<'s>>> {
        let executors =
            [("cpu", Executor::cpu())].into_iter().chain(gpu.map(|gpu| ("gpu", gpu.clone())));
        executors
            .map(|(route, executor)| {
                Side::new("gramlin").route(route, timed(move || self.fit(&executor)), |found| {
                    self.check_optimal(found)
                })
            })
            .collect()
    }
}

/// Late arrivals on the distance and five factors, and then on the aircraft too.
pub fn flights(bench: &mut Bench, python: &Path, gpu: Option<&Executor>) -> Result<()> {
    let python =
        Python::start(python, SCRIPT, (0, 0), [&[], &[]], Executor::cpu().threads().count())?;
    let numbers = python.run("flights", 8 * FLIGHTS)?.0;
    let all = MatRef::from_row_major_slice(&numbers, FLIGHTS, 8);
    let y: &Vec<f64> = &all.col(0).iter().copied().collect();
    for (factors, target) in [(5, 6.0), (6, 40.0)] {
        let table = &Table::of_codes(all.subcols(1, 1 + factors));
        let (model, case) = (
            Model { table, y, response: Response::Binomial, ridge: 1.0 },
            format!("flights, p = {}", table.columns()),
        );
        let (mut sides, theirs) =
            (model.sides(gpu)?, || python.run(&format!("glum {factors}"), table.columns() + 1));
        sides.push(Side::new("glum").route("IRLS", theirs, |found| model.check_optimal(found))?);
        compare(bench, &case, sides, target)?;
        let bytes = heap::peak_of(|| drop(model.fit(&Executor::cpu())));
        let line =
            format!("cpu {case}: the heap peaks at {:.0} MB beyond the input", bytes as f64 / 1e6);
        bench.print(
            Some(json!({ "suite": super::SUITE, "case": case, "host_bytes": bytes })),
            &line,
        )?;
    }
    Ok(())
}

/// Counts on ten dense columns and one factor, whose effects have a standard deviation of 0.6.
pub fn fixed_effects(
    bench: &mut Bench,
    (rows, levels): (usize, usize),
    python: Option<&Path>,
    gpu: Option<&Executor>,
) -> Result<()> {
    let (mut table, mut rng, response) =
        (Table::mixed(rows, 10, &[levels]), Rng::new(4), Response::Poisson);
    let beta: Vec<f64> =
        (0..table.columns()).map(|j| if j < 10 { 0.3 } else { 1.0 } * rng.signed()).collect();
    let eta = |row: usize| 0.5 + table.entries(row).iter().map(|&(j, x)| x * beta[j]).sum::<f64>();
    let y: &Vec<f64> =
        &(0..rows).map(|row| response.draw(response.mean(eta(row)), &mut rng)).collect();
    table.has_references = true;
    let (model, python) = (
        Model { table: &table, y, response, ridge: 0.0 },
        python.map(|python| start(python, &table, y)).transpose()?,
    );
    let mut sides = model.sides(gpu)?;
    if let Some(python) = &python {
        let check = |slopes: Vec<f64>| {
            let agree = slopes
                .iter()
                .zip(model.fit(&Executor::cpu())?)
                .all(|(theirs, ours)| (theirs - ours).abs() <= SLOPE_ERROR);
            ensure!(agree, "the slopes differ");
            Ok(())
        };
        sides.push(Side::new("pyfixest").route("fepois", || python.run("pyfixest", 10), check)?);
    }
    compare(bench, &format!("Poisson, {rows} × 10 and {levels} levels"), sides, 15.0)
}
