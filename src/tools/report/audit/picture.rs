//! Draws the boxes of an image that breaks a rule, over its photograph if there is one.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexSet;

use crate::base::html::escape;
use crate::data::photographs::are_shares;
use crate::tools::audit::{Audit, LabelledBox, Offender};

/// The size of every picture, in the units of its text.
const FRAME: [f64; 2] = [400.0, 300.0];
const MARGIN: f64 = 6.0;
const LINE_HEIGHT: f64 = 17.0;
const LETTER_WIDTH: f64 = 9.5;

/// Distinct to the colour-blind too.
const COLOURS: [&str; 6] = ["#d55e00", "#0072b2", "#009e73", "#b5519c", "#8a6d00", "#444444"];

/// Each photograph once, however many pictures use it.
pub fn definitions(audit: &Audit) -> String {
    let images = audit.photographs.values().enumerate().map(|(at, photograph)| {
        let [width, height] = photograph.size;
        let data = BASE64_STANDARD.encode(&photograph.bytes);
        let source = format!("data:{};base64,{data}", photograph.media_type);
        format!("<image id=\"photograph-{at}\" width=\"{width}\" height=\"{height}\" href=\"{source}\"/>\n")
    });
    format!("<svg width=\"0\" height=\"0\"><defs>\n{}</defs></svg>\n", images.collect::<String>())
}

/// Nothing for an example without boxes. Those that take no part are drawn faintly, and have no name.
pub fn draw(audit: &Audit, offender: &Offender) -> String {
    if offender.boxes.is_empty() {
        return String::new();
    }
    let photograph = audit.photographs.get_full(&offender.example);
    let is_relative = are_shares(offender.boxes.iter().map(|it| it.edges));
    let unit = photograph.filter(|_| is_relative).map_or([1.0; 2], |(.., it)| it.size);
    let edges = |it: &LabelledBox| [0, 1, 2, 3].map(|at| it.edges[at] * unit[at % 2]);
    let whole = photograph.map(|(.., it)| [0.0, 0.0, it.size[0], it.size[1]]);
    let view = View::around(offender.boxes.iter().map(edges).chain(whole));

    let mut svg = format!("<svg class=\"scene\" role=\"img\" viewBox=\"0 0 {} {}\">", FRAME[0], FRAME[1]);
    if let Some((at, ..)) = photograph {
        let View { scale, shift: [x, y] } = view;
        let _ = write!(svg, "<use href=\"#photograph-{at}\" transform=\"translate({x} {y}) scale({scale})\"/>");
    }
    let at_fault: IndexSet<_> = offender.breaches.iter().flat_map(|it| &it.objects).map(|&it| it as usize).collect();
    for (_, other) in offender.boxes.iter().enumerate().filter(|(at, _)| !at_fault.contains(at)) {
        svg += &rectangle(view.place(edges(other)), "class=\"other\"");
    }
    let mut names = String::new();
    let mut taken = Vec::new();
    for (object, colour) in at_fault.iter().map(|&at| &offender.boxes[at]).zip(COLOURS.iter().cycle()) {
        let placed = view.place(edges(object));
        svg += &rectangle(placed, &format!("stroke=\"{colour}\""));
        let [x, y] = room_for(&object.name, placed, &mut taken);
        let _ = write!(names, "<text x=\"{x:.1}\" y=\"{y:.1}\" fill=\"{colour}\">{}</text>", escape(&object.name));
    }
    svg + &names + "</svg>"
}

/// Maps an image's coordinates into the frame.
#[derive(Clone, Copy)]
struct View {
    scale: f64,
    shift: [f64; 2],
}

impl View {
    fn around(boxes: impl Iterator<Item = [f64; 4]>) -> Self {
        let union = |a: [f64; 4], b: [f64; 4]| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
        let all = boxes.reduce(union).unwrap_or_default();
        let [across, down] = [0, 1].map(|axis| (FRAME[axis] - 2.0 * MARGIN) / (all[axis + 2] - all[axis]));
        let scale = Some(across.min(down)).filter(|scale| scale.is_finite()).unwrap_or(1.0);
        Self { scale, shift: [0, 1].map(|axis| (FRAME[axis] - scale * (all[axis] + all[axis + 2])) / 2.0) }
    }

    fn place(self, edges: [f64; 4]) -> [f64; 4] {
        [0, 1, 2, 3].map(|at| self.shift[at % 2] + self.scale * edges[at])
    }
}

fn rectangle([left, top, right, bottom]: [f64; 4], attributes: &str) -> String {
    // SVG draws nothing for a rectangle without width or height.
    let width = (right - left).max(1.0);
    let height = (bottom - top).max(1.0);
    format!("<rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" {attributes}/>")
}

/// Where a box's name starts: just above it, but inside the frame and clear of the stretches that are `taken`.
fn room_for(name: &str, [left, top, ..]: [f64; 4], taken: &mut Vec<[f64; 3]>) -> [f64; 2] {
    let width = LETTER_WIDTH * name.chars().count() as f64;
    let x = left.min(FRAME[0] - width).max(MARGIN) + 2.0;
    let mut y = (top - 5.0).max(LINE_HEIGHT + MARGIN);
    while taken.iter().any(|&[start, end, line]| x < end && start < x + width && (line - y).abs() < LINE_HEIGHT - 1.0) {
        y += LINE_HEIGHT;
    }
    taken.push([x, x + width, y]);
    [x, y]
}
