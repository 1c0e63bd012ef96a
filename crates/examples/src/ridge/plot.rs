//! A curve as an SVG image.

use super::axis::Axis;
use super::report::{short, size};
use super::{Curve, Score};
use crate::Dataset;
use svg::node::element::{Circle, Path, Rectangle, Text, Title};
use svg::{Document, Node};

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
    // XML has no way to write most control characters.
    let is_unwritable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let title = format!("Ridge regression of {}", name.replace(is_unwritable, " "));

    let mut image = Document::new()
        .set("width", WIDTH)
        .set("height", HEIGHT)
        .set("viewBox", (0, 0, WIDTH, HEIGHT))
        .set("font-family", "sans-serif")
        .set("font-size", 13)
        .set("role", "img")
        .add(Title::new(&title))
        .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"))
        .add(text(LEFT, 30.0, &title).set("font-size", 17).set("font-weight", "bold"))
        .add(text(LEFT, 52.0, &size(data, curve)).set("fill", "#555"));
    frame.draw(&mut image);
    for (place, (score, (colour, dashes))) in curve.scores.iter().zip(STYLES).enumerate() {
        let pen = path(colour).set("stroke-width", 2).set("stroke-dasharray", dashes);
        frame.draw_score(&mut image, &curve.lambdas, score, colour, pen.clone());
        draw_key(&mut image, LEFT + (RIGHT - LEFT) / 3.0 * place as f64, score, pen);
    }
    format!("{image}\n")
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

    fn draw(&self, image: &mut Document) {
        let grid = |steps: String| path("#ddd").set("d", steps);
        let centred = |x, y, content: &str| text(x, y, content).set("text-anchor", "middle");
        let zero = (self.start > LEFT).then(|| (LEFT, "0".to_owned()));
        for (x, label) in self.lambdas.ticks().map(|(at, label)| (self.x(at), label)).chain(zero) {
            image.append(grid(format!("M{x:.1} {TOP}V{BOTTOM}")));
            image.append(centred(x, BOTTOM + 20.0, &label));
        }
        for (y, label) in self.scores.ticks().map(|(at, label)| (Self::y(at), label)) {
            image.append(grid(format!("M{LEFT} {y:.1}H{RIGHT}")));
            image.append(text(LEFT - 8.0, y + 4.0, &label).set("text-anchor", "end"));
        }
        image.append(centred((LEFT + RIGHT) / 2.0, BOTTOM + 42.0, "penalty λ"));
        let upright = centred(-(TOP + BOTTOM) / 2.0, 20.0, "estimated mean squared error");
        image.append(upright.set("transform", "rotate(-90)"));
    }

    /// The line breaks at an undefined score, and after λ = 0.
    fn draw_score(
        &self,
        image: &mut Document,
        lambdas: &[f64],
        score: &Score,
        colour: &str,
        pen: Path,
    ) {
        let mut points: Vec<_> = lambdas.iter().zip(&score.values).collect();
        points.sort_by(|a, b| a.0.total_cmp(b.0));
        let (mut line, mut is_joined) = (String::new(), false);
        for (&lambda, value) in points {
            if let Some((x, y)) = value.map(|value| self.point(lambda, value)) {
                line += &format!("{}{x:.1} {y:.1}", if is_joined { 'L' } else { 'M' });
                image.append(circle(x, y, 2.5).set("fill", colour));
            }
            is_joined = value.is_some() && lambda > 0.0;
        }
        image.append(pen.set("d", line));
        if let Some((x, y)) = score.best.map(|best| self.point(best.lambda(), best.score())) {
            let ring = circle(x, y, 7.0).set("fill", "none");
            image.append(ring.set("stroke", colour).set("stroke-width", 2));
        }
    }
}

fn draw_key(image: &mut Document, x: f64, score: &Score, pen: Path) {
    let y = BOTTOM + 72.0;
    let verdict = score.best.map_or("undefined at every λ".into(), |best| {
        let rounded = format!("{:.2e}", best.lambda()).parse().unwrap_or(best.lambda());
        let edge = if best.is_at_edge() { " (edge)" } else { "" };
        format!("lowest at λ = {}{edge}", short(rounded))
    });
    image.append(pen.set("d", format!("M{x:.1} {}h26", y - 4.0)));
    image.append(text(x + 32.0, y, score.title));
    image.append(text(x + 32.0, y + 18.0, &verdict).set("font-size", 12).set("fill", "#555"));
}

/// The least and the greatest value, or with none, 1 for both.
fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0))
}

fn path(colour: &str) -> Path {
    Path::new().set("fill", "none").set("stroke", colour)
}

fn circle(x: f64, y: f64, radius: f64) -> Circle {
    Circle::new().set("cx", format!("{x:.1}")).set("cy", format!("{y:.1}")).set("r", radius)
}

fn text(x: f64, y: f64, content: &str) -> Text {
    Text::new(content).set("x", format!("{x:.1}")).set("y", format!("{y:.1}"))
}
