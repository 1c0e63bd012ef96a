//! A line of dots for each group, on a logarithmic axis.

use super::Group;
use svg::node::element::{Circle, Path, Rectangle, TSpan, Text};
use svg::{Document, Node};

const WIDTH: f64 = 900.0;
const AXIS: [f64; 2] = [400.0, 870.0];
const TOP: f64 = 76.0;
const LINE: f64 = 19.0;
const MET: &str = "#0b6fa4";
const MISSED: &str = "#d55e00";

pub(super) fn draw(groups: &[Group]) -> String {
    let octaves = groups.iter().flat_map(|group| &group.points).map(|(ratio, _)| ratio.log2());
    let least = octaves.clone().fold(-1.0, f64::min).floor();
    let most = octaves.fold(1.0, f64::max).ceil();
    let x = |octave: f64| AXIS[0] + (AXIS[1] - AXIS[0]) * (octave - least) / (most - least);
    let bottom = TOP + LINE * groups.len() as f64;

    let text = |x: f64, y: f64, words: &str| Text::new(words).set("x", tenths(x)).set("y", y);
    let title = text(12.0, 22.0, "The peer's time over gramlin's, one dot for each size");
    let misses = TSpan::new("Hollow orange dots miss their target.").set("fill", MISSED);
    let shade = Rectangle::new().set("x", AXIS[0]).set("y", TOP).set("fill", "#eee");
    let mut image = Document::new()
        .set("viewBox", (0, 0, WIDTH, bottom + 12.0))
        .set("font-family", "sans-serif")
        .set("font-size", 12)
        .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"))
        .add(title.set("font-size", 15).set("font-weight", "bold"))
        .add(text(12.0, 42.0, "In the shaded part the peer is faster. ").add(misses))
        .add(shade.set("width", tenths(x(0.0) - AXIS[0])).set("height", bottom - TOP));
    for octave in least as i32..=most as i32 {
        let (x, times) = (x(octave.into()), 2_f64.powi(octave.abs()));
        let ratio = if octave < 0 { format!("1/{times}") } else { format!("{times}×") };
        let colour = if octave == 0 { "#444" } else { "#ddd" };
        image.append(Path::new().set("d", format!("M{x:.1} {TOP}V{bottom}")).set("stroke", colour));
        image.append(text(x, TOP - 8.0, &ratio).set("text-anchor", "middle"));
    }
    for (index, Group { label, points }) in groups.iter().enumerate() {
        let y = TOP + LINE * (index as f64 + 0.5);
        image.append(text(AXIS[0] - 10.0, y + 4.0, label).set("text-anchor", "end"));
        for &(ratio, is_miss) in points {
            let (fill, stroke) = if is_miss { ("none", MISSED) } else { (MET, "none") };
            let dot = Circle::new().set("cx", tenths(x(ratio.log2()))).set("cy", y).set("r", 4);
            image.append(dot.set("fill", fill).set("fill-opacity", 0.6).set("stroke", stroke));
        }
    }
    format!("{image}\n")
}

fn tenths(length: f64) -> String {
    format!("{length:.1}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_span_the_axis_and_labels_stay_text() {
        let group = Group { label: "a <b> & c".into(), points: vec![(0.25, true), (8.0, false)] };
        let svg = draw(&[group]);
        assert!(svg.contains("a &lt;b&gt; &amp; c"), "{svg}");
        assert!(svg.contains(r#"<circle cx="400.0" cy="85.5" fill="none""#), "{svg}");
        assert!(svg.contains(r##"<circle cx="870.0" cy="85.5" fill="#0b6fa4""##), "{svg}");
    }
}
