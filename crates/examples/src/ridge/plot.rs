//! A curve as an SVG image.

use super::axis::Axis;
use super::report::{short, size};
use super::{Curve, Score};
use crate::Dataset;

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 500.0;
const LEFT: f64 = 90.0;
const RIGHT: f64 = 730.0;
const TOP: f64 = 70.0;
const BOTTOM: f64 = 390.0;
/// The room at the left for λ = 0, which a logarithmic axis has no place for.
const ZERO_ROOM: f64 = 50.0;
/// A longer name is cut, so that the title fits.
const NAME_CHARS: usize = 36;
/// Okabe and Ito's colours, and dashes too, so that the lines differ without colour.
const STYLES: [(&str, &str); 3] = [("#0072b2", "7 4"), ("#d55e00", "none"), ("#009e73", "2 3")];

struct Frame {
    lambdas: Axis,
    scores: Axis,
    /// Where the axis of λ starts.
    start: f64,
}

/// Each score against λ, with a ring at its lowest point.
pub fn svg(data: &Dataset, curve: &Curve) -> String {
    let (least, most) = range(curve.lambdas.iter().copied().filter(|&lambda| lambda > 0.0));
    let (lowest, highest) = range(curve.scores.iter().flat_map(|s| &s.values).flatten().copied());
    let frame = Frame {
        lambdas: Axis::logarithmic(least, most),
        scores: Axis::suiting(lowest, highest),
        start: if curve.lambdas.contains(&0.0) { LEFT + ZERO_ROOM } else { LEFT },
    };
    let mut name: String = data.response.chars().take(NAME_CHARS).collect();
    name.extend((name.len() < data.response.len()).then_some('…'));
    let title = format!("Ridge regression of {name}");

    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13" role="img">"#
        ),
        format!("<title>{}</title>", escaped(&title)),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        text(LEFT, 30.0, r#"font-size="17" font-weight="bold""#, &title),
        text(LEFT, 52.0, r##"fill="#555""##, &size(data, curve)),
    ];
    frame.draw(&mut parts);
    for (place, (score, (colour, dashes))) in curve.scores.iter().zip(STYLES).enumerate() {
        let pen = format!(r#"stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}""#);
        frame.draw_score(&mut parts, &curve.lambdas, score, colour, &pen);
        draw_key(&mut parts, LEFT + (RIGHT - LEFT) / 3.0 * place as f64, score, &pen);
    }
    parts.join("\n") + "\n</svg>\n"
}

impl Frame {
    fn x(&self, share: f64) -> f64 {
        self.start + share * (RIGHT - self.start)
    }

    fn y(share: f64) -> f64 {
        BOTTOM - share * (BOTTOM - TOP)
    }

    fn point(&self, lambda: f64, score: f64) -> (f64, f64) {
        let x = if lambda > 0.0 { self.x(self.lambdas.share(lambda)) } else { LEFT };
        (x, Self::y(self.scores.share(score)))
    }

    fn draw(&self, parts: &mut Vec<String>) {
        const GRID: &str = r##"stroke="#ddd""##;
        const CENTRED: &str = r#"text-anchor="middle""#;
        let zero = (self.start > LEFT).then(|| (LEFT, "0".to_owned()));
        for (x, label) in self.lambdas.ticks().map(|(at, label)| (self.x(at), label)).chain(zero) {
            parts.push(path(&format!("M{x:.1} {TOP}V{BOTTOM}"), GRID));
            parts.push(text(x, BOTTOM + 20.0, CENTRED, &label));
        }
        for (y, label) in self.scores.ticks().map(|(at, label)| (Self::y(at), label)) {
            parts.push(path(&format!("M{LEFT} {y:.1}H{RIGHT}"), GRID));
            parts.push(text(LEFT - 8.0, y + 4.0, r#"text-anchor="end""#, &label));
        }
        parts.push(text((LEFT + RIGHT) / 2.0, BOTTOM + 42.0, CENTRED, "penalty λ"));
        let upright = format!(r#"{CENTRED} transform="rotate(-90)""#);
        parts.push(text(-(TOP + BOTTOM) / 2.0, 20.0, &upright, "estimated mean squared error"));
    }

    /// The line breaks at an undefined score, and after λ = 0.
    fn draw_score(
        &self,
        parts: &mut Vec<String>,
        lambdas: &[f64],
        score: &Score,
        colour: &str,
        pen: &str,
    ) {
        let mut points: Vec<_> = lambdas.iter().zip(&score.values).collect();
        points.sort_by(|a, b| a.0.total_cmp(b.0));
        let (mut line, mut is_joined) = (String::new(), false);
        for (&lambda, value) in points {
            if let Some((x, y)) = value.map(|value| self.point(lambda, value)) {
                line += &format!("{}{x:.1} {y:.1}", if is_joined { 'L' } else { 'M' });
                parts.push(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.5" fill="{colour}"/>"#));
            }
            is_joined = value.is_some() && lambda > 0.0;
        }
        parts.push(path(&line, pen));
        if let Some((x, y)) = score.best.map(|best| self.point(best.lambda(), best.score())) {
            parts.push(format!(
                r#"<circle cx="{x:.1}" cy="{y:.1}" r="7" fill="none" stroke="{colour}" stroke-width="2"/>"#
            ));
        }
    }
}

fn draw_key(parts: &mut Vec<String>, x: f64, score: &Score, pen: &str) {
    let y = BOTTOM + 72.0;
    let verdict = score.best.map_or("undefined at every λ".into(), |best| {
        let rounded = format!("{:.2e}", best.lambda()).parse().unwrap_or(best.lambda());
        let edge = if best.is_at_edge() { " (edge)" } else { "" };
        format!("lowest at λ = {}{edge}", short(rounded))
    });
    parts.push(path(&format!("M{x:.1} {}h26", y - 4.0), pen));
    parts.push(text(x + 32.0, y, "", score.title));
    parts.push(text(x + 32.0, y + 18.0, r##"font-size="12" fill="#555""##, &verdict));
}

/// The least and the greatest value, or with none, 1 for both.
fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0))
}

fn path(steps: &str, attributes: &str) -> String {
    format!(r#"<path d="{steps}" fill="none" {attributes}/>"#)
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, escaped(content))
}

/// For an element's content. XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let is_unwritable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    html_escape::encode_text(text).replace(is_unwritable, " ")
}
