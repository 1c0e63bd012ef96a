//! A line of dots for each group, on a logarithmic axis.

use super::Group;
use anyhow::Result;
use std::fmt::Write;

const WIDTH: f64 = 900.0;
const AXIS: [f64; 2] = [400.0, 870.0];
const TOP: f64 = 76.0;
const LINE: f64 = 19.0;
const MET: &str = "#0b6fa4";
const MISSED: &str = "#d55e00";

pub(super) fn draw(groups: &[Group]) -> Result<String> {
    let octaves = groups.iter().flat_map(|group| &group.points).map(|(ratio, _)| ratio.log2());
    let least = octaves.clone().fold(-1.0, f64::min).floor();
    let most = octaves.fold(1.0, f64::max).ceil();
    let x = |octave: f64| AXIS[0] + (AXIS[1] - AXIS[0]) * (octave - least) / (most - least);
    let bottom = TOP + LINE * groups.len() as f64;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22" font-size="15" font-weight="bold">The peer's time over gramlin's, one dot for each size</text>
<text x="12" y="42">In the shaded part the peer is faster. <tspan fill="{MISSED}">Hollow orange dots miss their target.</tspan></text>
<rect x="{}" y="{TOP}" width="{:.1}" height="{}" fill="#eee"/>
"##,
        bottom + 12.0,
        AXIS[0],
        x(0.0) - AXIS[0],
        bottom - TOP,
    );
    for octave in least as i32..=most as i32 {
        let (x, times) = (x(octave.into()), 2_f64.powi(octave.abs()));
        let ratio = if octave < 0 { format!("1/{times}") } else { format!("{times}×") };
        let colour = if octave == 0 { "#444" } else { "#ddd" };
        writeln!(svg, r#"<path d="M{x:.1} {TOP}V{bottom}" stroke="{colour}"/>"#)?;
        writeln!(svg, r#"<text x="{x:.1}" y="{}" text-anchor="middle">{ratio}</text>"#, TOP - 8.0)?;
    }
    for (index, Group { label, points }) in groups.iter().enumerate() {
        let (y, label) = (TOP + LINE * (index as f64 + 0.5), html_escape::encode_text(label));
        let end = AXIS[0] - 10.0;
        writeln!(svg, r#"<text x="{end}" y="{}" text-anchor="end">{label}</text>"#, y + 4.0)?;
        for &(ratio, is_miss) in points {
            let (fill, stroke) = if is_miss { ("none", MISSED) } else { (MET, "none") };
            let paint = format!(r#"fill="{fill}" fill-opacity="0.6" stroke="{stroke}""#);
            writeln!(svg, r#"<circle cx="{:.1}" cy="{y}" r="4" {paint}/>"#, x(ratio.log2()))?;
        }
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_span_the_axis_and_labels_stay_text() {
        let group = Group { label: "a <b> & c".into(), points: vec![(0.25, true), (8.0, false)] };
        let svg = draw(&[group]).unwrap();
        assert!(svg.contains(">a &lt;b&gt; &amp; c<"), "{svg}");
        assert!(svg.contains(r#"<circle cx="400.0" cy="85.5" r="4" fill="none""#), "{svg}");
        assert!(svg.contains(r##"<circle cx="870.0" cy="85.5" r="4" fill="#0b6fa4""##), "{svg}");
    }
}
