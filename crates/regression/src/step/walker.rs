//! Where a fit stands: its frame, its parameters and what the latest sweep found there.

use super::basis::Basis;
use super::conditioning::{MAX_ROUNDS, Rounds, WELL_CONDITIONED, orthogonalise};
use super::dependence::{Dependence, Fixed, Strength};
use super::frame::Frame;
use super::map::{Curvature, GlmMap, Measures};
use super::problem::Problem;
use super::separation::Suspect;
use super::system::{Evaluation, Factored};
use crate::data::penalty::{self, dot};
use crate::{Error, Penalty, Result};
use faer::MatRef;
use gramlin_core::internal::non_finite;
use gramlin_linalg_gpu::internal::{Hessian, NewtonTerms, Sweep, SweepRoom, Totals, Wants};

/// A Hessian that magnifies its rounding by more than this gives no covariance worth having.
pub(super) const USABLE: f64 = 1e10;

/// Parameters, and the step that led to them.
#[derive(Clone)]
pub(super) struct Point {
    pub(super) parameters: Vec<f64>,
    pub(super) step: Vec<f64>,
    /// The penalty times the parameters.
    pub(super) pull: Vec<f64>,
}

impl Point {
    pub(super) fn new(frame: &Frame, from: &[f64], step: Vec<f64>) -> Self {
        let parameters: Vec<f64> = from.iter().zip(&step).map(|(from, step)| from + step).collect();
        Self { pull: frame.pull(&parameters), parameters, step }
    }

    fn at(frame: &Frame, parameters: &[f64]) -> Self {
        Self::new(frame, parameters, vec![0.0; parameters.len()])
    }

    pub(super) fn objective(&self, totals: &Totals) -> f64 {
        Measures::of(totals).deviance + dot(&self.pull, &self.parameters)
    }

    /// How fast half the objective falls along `direction`.
    pub(super) fn descent(&self, totals: &Totals, direction: &[f64]) -> f64 {
        let intercept = totals.scalars().score * direction[self.pull.len()];
        dot(totals.gradient(), direction) - dot(&self.pull, direction) + intercept
    }

    pub(super) fn is_finite(&self, totals: &Totals) -> bool {
        totals.is_finite() && self.objective(totals).is_finite()
    }

    fn map<'a>(&self, problem: &'a Problem, curvature: Curvature) -> GlmMap<'a> {
        let p = self.pull.len();
        let Problem { ref data, formula, unit, .. } = *problem;
        GlmMap {
            data,
            formula,
            unit,
            curvature,
            intercept: self.parameters[p],
            intercept_step: self.step[p],
        }
    }
}

pub(super) struct Walker<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) frame: Frame<'a>,
    pub(super) room: SweepRoom,
    pub(super) point: Point,
    /// At `point`, with the weights of `curvature`.
    pub(super) here: Evaluation,
    pub(super) curvature: Curvature,
    /// The latest step that looked like separation.
    pub(super) suspect: Option<Suspect>,
    pub(super) is_careful: bool,
    has_full_rank: bool,
    /// The frame was changed for weights that may have been far from the optimum's.
    needs_polish: bool,
    /// The amplification up to which no other frame is tried.
    tolerated: f64,
}

impl<'a> Walker<'a> {
    /// At `start`, for the problem's centred columns, unless the totals overflow there.
    pub(super) fn new(problem: &'a Problem<'a>, start: &[f64]) -> Result<Option<Self>> {
        let frame =
            Frame::new(problem.centred(), problem.has_intercept, problem.penalties.clone())?;
        // A matrix penalty must first be compared with a Gram, on the host.
        let is_matrix = matches!(problem.penalties.columns, Penalty::Matrix(_));
        let step = start.iter().zip(&problem.start).map(|(to, from)| to - from).collect();
        let point = Point::new(&frame, &problem.start, step);
        let Some(mut walker) = Self::at(problem, frame, point, is_matrix)? else {
            return Ok(None);
        };
        walker.is_careful = false;
        walker.choose_basis().map(|()| Some(walker))
    }

    /// At the least-squares fit of the linked responses, which an offset cannot mislead.
    pub(super) fn from_responses(problem: &'a Problem<'a>) -> Result<Option<Self>> {
        let Dependence { frame, mut evaluation, .. } =
            checked_rank(problem, Some(&problem.linked_responses()?))?;
        let Some(start) = evaluation.step(&frame, &vec![0.0; problem.start.len() - 1])? else {
            return Ok(None);
        };
        let point = Point::at(&frame, &start);
        Self::at(problem, frame, point, true)
    }

    fn at(
        problem: &'a Problem<'a>,
        frame: Frame<'a>,
        point: Point,
        is_careful: bool,
    ) -> Result<Option<Self>> {
        let (mut room, curvature) = (SweepRoom::default(), Curvature::Observed);
        let here = evaluate(
            problem,
            &frame,
            &mut room,
            (&point, curvature),
            wants(&frame, &point, is_careful),
        )?;
        let (has_full_rank, tolerated) = (false, WELL_CONDITIONED);
        let walker = Self {
            problem,
            frame,
            room,
            point,
            here,
            curvature,
            suspect: None,
            is_careful,
            has_full_rank,
            needs_polish: false,
            tolerated,
        };
        Ok(Some(walker).filter(|walker| walker.point.is_finite(&walker.here.totals)))
    }

    /// Takes up a basis if a matrix penalty drowns the first Gram.
    fn choose_basis(&mut self) -> Result<()> {
        let (given @ Penalty::Matrix(_), Hessian::Gram(gram)) =
            (&self.problem.penalties.columns, &self.here.hessian)
        else {
            return Ok(());
        };
        let information: Vec<f64> = (0..gram.nrows()).map(|j| gram[(j, j)].abs()).collect();
        let is_heavy = |j: usize| penalty::entry(given, j, j) > WELL_CONDITIONED * information[j];
        // That alone may be a column with no data, which does no harm.
        if !(0..information.len()).any(is_heavy) || self.amplification()? <= WELL_CONDITIONED {
            return Ok(());
        }
        let basis = match self.problem.settings.terms {
            [] => Basis::for_penalty(given, 1.0, &information)?,
            terms => {
                let rows = terms.iter().map(|term| term.scaled_rows(&self.problem.order));
                Basis::for_roots(rows.collect::<Result<_>>()?, &information)?
            }
        };
        let start = basis.parameters_in(&self.point.parameters);
        self.frame.basis = Some(basis);
        self.stand_at(Point::at(&self.frame, &start), Curvature::Observed)
    }

    /// Moves to `point`, and forms the Hessian there.
    pub(super) fn stand_at(&mut self, point: Point, curvature: Curvature) -> Result<()> {
        // The next Hessian takes this one's memory.
        self.here.hessian = Hessian::Unformed;
        let wants = wants(&self.frame, &point, self.is_careful);
        self.here =
            evaluate(self.problem, &self.frame, &mut self.room, (&point, curvature), wants)?;
        (self.point, self.curvature) = (point, curvature);
        Ok(())
    }

    /// The totals at `point`, without moving there.
    pub(super) fn look_at(&mut self, point: &Point) -> Result<Totals> {
        let at = (point, Curvature::Observed);
        Ok(evaluate(self.problem, &self.frame, &mut self.room, at, Wants::Totals)?.totals)
    }

    /// The Newton step, or where its Hessian is not definite, Fisher's. `None` if both are singular.
    pub(super) fn direction(&mut self) -> Result<Option<Vec<f64>>> {
        if (!self.is_careful || self.amplification()? <= self.tolerated)
            && let Some(step) = self.here.step(&self.frame, &self.point.pull)?
        {
            return Ok(Some(step));
        }
        self.condition()?;
        if !self.problem.formula.is_canonical() {
            self.stand_at(self.point.clone(), Curvature::Observed)?;
            if self.amplification()? <= USABLE
                && let Some(step) = self.here.step(&self.frame, &self.point.pull)?
            {
                return Ok(Some(step));
            }
            self.stand_at(self.point.clone(), Curvature::Expected)?;
        }
        self.here.step(&self.frame, &self.point.pull)
    }

    /// Goes over to the careful route, and to a frame that suits Fisher's weights here.
    pub(super) fn condition(&mut self) -> Result<()> {
        let has_gram = std::mem::replace(&mut self.is_careful, true);
        if !has_gram
            || (self.curvature == Curvature::Observed && !self.problem.formula.is_canonical())
        {
            self.stand_at(self.point.clone(), Curvature::Expected)?;
        }
        let mut rounds = Rounds::default();
        for _ in 0..MAX_ROUNDS {
            let amplification = self.amplification()?;
            if amplification <= self.tolerated {
                break;
            }
            self.check_rank()?;
            if !self
                .change_frame(|frame, found, carried| rounds.improve(frame, found, &[], carried))?
            {
                // The estimate adds up many columns, of which none need be weak.
                self.tolerated = (4.0 * amplification).min(USABLE);
                break;
            }
            self.needs_polish = true;
        }
        Ok(())
    }

    /// Near the optimum, fits a frame that was changed earlier to the weights here. Whatever a column
    /// still has in the heaviest rows, their scores' rounding would pass for a slope of the others.
    /// False if there was no need.
    pub(super) fn polish(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.needs_polish) {
            return Ok(false);
        }
        self.stand_at(self.point.clone(), Curvature::Expected)?;
        self.change_frame(|frame, (here, _), carried| match frame.has_intercept {
            true => frame.recentre(&here.drift, carried).map(|()| true),
            false => Ok(false),
        })?;
        self.change_frame(|frame, found, carried| {
            orthogonalise(frame, found, carried).map(|()| true)
        })?;
        self.stand_at(self.point.clone(), Curvature::Observed).map(|()| true)
    }

    /// Whether `change` changed the frame, given Fisher's system here. If so, it forms the new one.
    fn change_frame(
        &mut self,
        change: impl FnOnce(
            &mut Frame,
            (&Evaluation, MatRef<f64>),
            &mut [&mut Vec<f64>],
        ) -> Result<bool>,
    ) -> Result<bool> {
        let Some(system) = self.here.system(&self.frame, &self.point.pull)? else {
            return Ok(false);
        };
        let (system, mut parameters) = (system.to_mat()?, self.point.parameters.clone());
        let mut carried = vec![&mut parameters];
        carried.extend(self.suspect.as_mut().map(|suspect| &mut suspect.direction));
        if !change(&mut self.frame, (&self.here, system.as_ref()), &mut carried)? {
            return Ok(false);
        }
        self.stand_at(Point::at(&self.frame, &parameters), Curvature::Expected).map(|()| true)
    }

    /// An error if the columns are dependent under the prior weights.
    pub(super) fn check_rank(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_full_rank, true) {
            checked_rank(self.problem, None)?;
        }
        Ok(())
    }

    fn amplification(&mut self) -> Result<f64> {
        Ok(self.factor()?.map_or(f64::INFINITY, |factored| factored.amplification))
    }

    /// The factor of the Hessian here, unless it is singular.
    pub(super) fn factor(&mut self) -> Result<Option<Factored>> {
        let Self { frame, point, here, room, .. } = self;
        let (map, hessian) = (
            point.map(self.problem, self.curvature),
            std::mem::replace(&mut here.hessian, Hessian::Unformed),
        );
        let (coefficients, step) =
            (&frame.of_columns(&point.parameters), &frame.of_columns(&point.step));
        let sweep = Sweep { map: &map, coefficients, step, wants: Wants::Gram };
        frame.with_columns(|columns| {
            columns.with_hessian((sweep, room), hessian, |hessian| {
                here.hessian = hessian;
                here.factor(frame, &point.pull)
            })
        })
    }

    /// The local working weights here.
    pub(super) fn take_weights(&mut self) -> Result<crate::DeviceVector> {
        let (frame, point, map) =
            (&self.frame, &self.point, self.point.map(self.problem, self.curvature));
        let (coefficients, step) =
            (&frame.of_columns(&point.parameters), &frame.of_columns(&point.step));
        let sweep = Sweep { map: &map, coefficients, step, wants: Wants::Weights };
        frame.with_columns(|columns| columns.into_weights(sweep, std::mem::take(&mut self.room)))
    }

    /// β and the intercept of the caller's columns.
    pub(super) fn parameters(&self) -> Vec<f64> {
        self.problem.uncentred(&self.frame.plain(&self.point.parameters), &self.frame.shift())
    }
}

fn wants<'w>(frame: &'w Frame, point: &'w Point, is_careful: bool) -> Wants<'w> {
    let terms = NewtonTerms {
        penalty: frame.penalty(),
        pull: &point.pull,
        has_intercept: frame.has_intercept,
    };
    if is_careful { Wants::Gram } else { Wants::Step(terms) }
}

fn evaluate(
    problem: &Problem,
    frame: &Frame,
    room: &mut SweepRoom,
    (point, curvature): (&Point, Curvature),
    wants: Wants,
) -> Result<Evaluation> {
    frame.evaluate(&point.map(problem, curvature), [&point.parameters, &point.step], wants, room)
}

fn checked_rank<'a>(problem: &'a Problem<'a>, response: Option<&[f64]>) -> Result<Dependence<'a>> {
    let (weights, penalty) = (&problem.data.prior, (problem.penalties.clone(), Strength::AsGiven));
    let found = Dependence::find(
        problem.centred(),
        problem.has_intercept,
        penalty,
        Fixed { weights, response },
    )?;
    found.check_rank(weights, &problem.order).map(|()| found)
}

/// The error for totals that are not finite at the start.
pub(super) fn blame_start(problem: &Problem) -> Error {
    problem
        .check_design()
        .err()
        .unwrap_or_else(|| non_finite("the deviance or its gradient at the start", None))
}
