//! The fit, and what the reports need of it.

use crate::Dataset;
use crate::table::Levels;
use anyhow::{Result, anyhow, ensure};
use gramlin_linalg_gpu::Placement;
use gramlin_regression::faer::{ColRef, MatRef};
use gramlin_regression::{
    BestLambda, Criterion, Design, Error, Executor, Folds, Ridge, RidgeModel,
};

/// How far the default grid reaches at least. Much lower, rounding would decide a collinear fit.
const DECADES: i32 = 12;
/// How far it reaches below the smallest column's sum of squares, so that no column in large units
/// shrinks the others to nothing.
const DECADES_BELOW_SMALLEST: i32 = 8;
/// A smaller sum of squares leaves no room for a grid below it.
const LEAST_SQUARES: f64 = 1e-250;

/// A ridge path's scores.
#[derive(Debug)]
pub struct Curve {
    /// The grid, in the order given.
    pub lambdas: Vec<f64>,
    /// The effective degrees of freedom at each λ, or `None` where it does not determine the fit.
    pub edf: Vec<Option<f64>>,
    /// GCV, leave-one-out, and with folds, K-fold.
    pub scores: Vec<Score>,
    /// The folds' labels, if there are any.
    pub folds: Vec<String>,
    /// The fit of all rows at the λ that the last score prefers.
    pub model: Option<(f64, RidgeModel)>,
    /// Where the design was put.
    pub placement: Placement,
}

/// One estimate of the error along the grid.
#[derive(Debug)]
pub struct Score {
    /// Its name in JSON.
    pub key: &'static str,
    /// Its name for people.
    pub title: &'static str,
    /// One for each λ, or `None` where it is undefined.
    pub values: Vec<Option<f64>>,
    /// The lowest, if any is defined.
    pub best: Option<BestLambda>,
}

impl Curve {
    /// Fits `data` at each of `lambdas`, or if there are none, on a grid that suits its scale.
    pub fn new(
        executor: &Executor,
        data: &Dataset,
        folds: Option<Levels>,
        lambdas: &[f64],
    ) -> Result<Self> {
        let x = predictors(data);
        ensure!(
            x.ncols() > 0,
            "there are no predictors; the file needs a column beside the response"
        );
        ensure!(x.nrows() > 1, "there is only one row; cross-validation needs at least two");
        let lambdas = if lambdas.is_empty() { default_grid(x)? } else { lambdas.to_vec() };
        let mut criteria = vec![
            (Criterion::Gcv, "gcv", "GCV"),
            (Criterion::LeaveOneOut, "leave_one_out", "leave-one-out MSE"),
        ];

        let mut ridge = Ridge::new(&lambdas);
        if let Some(Levels { names, of_rows, .. }) = &folds {
            ensure!(
                names.len() > 1,
                "every row is in fold {:?}; --folds needs two labels or more",
                names[0]
            );
            ridge = ridge.folds(Folds::given(of_rows));
            criteria.push((Criterion::KFold, "k_fold", "K-fold MSE"));
        }
        let design = Design::new(executor, x)?;
        let path = ridge.fit(&design, &data.y).map_err(|error| explain(data, error))?;

        let score = |(criterion, key, title)| {
            let (values, best) = (path.scores(criterion, 0)?.to_vec(), path.best(criterion)?);
            Ok(Score { key, title, values, best })
        };
        let scores: Vec<Score> = criteria.into_iter().map(score).collect::<Result<_>>()?;
        let model = match scores.last().and_then(|score| score.best) {
            Some(best) => Some((best.lambda(), path.model(best.index(), 0)?)),
            None => None,
        };
        Ok(Self {
            lambdas: path.lambdas().to_vec(),
            edf: path.edf().to_vec(),
            scores,
            folds: folds.map(|folds| folds.names).unwrap_or_default(),
            model,
            placement: design.placement().clone(),
        })
    }
}

/// X without the column of ones.
pub(super) fn predictors(data: &Dataset) -> MatRef<'_, f64> {
    data.x().subcols(0, data.terms.len() - 1)
}

/// 1 and 3 in each decade. The top is ten times the centred Gram's trace or more, where little but
/// the intercept is left.
fn default_grid(x: MatRef<f64>) -> Result<Vec<f64>> {
    let squares = |column: ColRef<f64>| {
        let distances = || column.iter().map(|entry| entry - column[0]);
        let mean = distances().sum::<f64>() / column.nrows() as f64;
        distances().map(|distance| (distance - mean).powi(2)).sum::<f64>()
    };
    let squares: Vec<f64> = x.col_iter().map(squares).collect();
    let trace: f64 = squares.iter().sum();
    ensure!(trace < 1e300, "the predictors are too large; rescale them");
    ensure!(
        trace > LEAST_SQUARES,
        "the predictors are constant, or too small; rescale them or choose others"
    );
    let top = trace.log10().ceil() as i32 + 1;
    let smallest = squares.into_iter().filter(|&sum| sum > LEAST_SQUARES).fold(trace, f64::min);
    let bottom = (top - DECADES).min(smallest.log10().floor() as i32 - DECADES_BELOW_SMALLEST);
    let decades = (bottom..top).flat_map(|power| [format!("1e{power}"), format!("3e{power}")]);
    decades.chain([format!("1e{top}")]).map(|text| Ok(text.parse()?)).collect()
}

fn explain(data: &Dataset, error: Error) -> anyhow::Error {
    match error {
        Error::RankDeficient { column, .. } => anyhow!(
            "column {:?} is constant or collinear with others, so no λ of the grid determines \
             the fit; give larger --lambdas, or leave the column out with --columns",
            data.terms[column]
        ),
        Error::NonFinite { .. } => anyhow!("{error}; the numbers are too large, so rescale them"),
        other => other.into(),
    }
}
