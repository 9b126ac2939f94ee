//! Line charts, as inline SVG.

use std::fmt::Write;

use super::escape;

/// Told apart under the common kinds of colour blindness, on light and dark pages.
const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];
/// The edges of the plotting area.
const LEFT: f64 = 56.0;
const RIGHT: f64 = 500.0;
const TOP: f64 = 48.0;
const BOTTOM: f64 = 260.0;

pub struct Series<'a> {
    pub name: &'a str,
    pub points: Vec<(f64, f64)>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    /// What is counted along the bottom, in whole numbers.
    pub x_label: &'a str,
    pub series: Vec<Series<'a>>,
}

/// A range that starts and ends on round ticks.
struct Axis {
    low: f64,
    high: f64,
    step: f64,
}

impl Axis {
    fn covering(values: impl Iterator<Item = f64> + Clone, least_step: f64) -> Self {
        let low = values.clone().fold(f64::INFINITY, f64::min);
        let high = values.fold(f64::NEG_INFINITY, f64::max);
        let span = if high > low { high - low } else { low.abs().max(1.0) };
        let unit = 10_f64.powf((span / 6.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * unit)
            .into_iter()
            .find(|step| span / step <= 6.0)
            .unwrap_or(10.0 * unit)
            .max(least_step);
        let low = (low / step).floor() * step;
        Self { low, high: ((high / step).ceil() * step).max(low + step), step }
    }

    fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let values =
            (0..=((self.high - self.low) / self.step).round() as u32).map(|at| self.low + f64::from(at) * self.step);
        values.map(move |value| (value, format!("{value:.decimals$}")))
    }
}

impl Chart<'_> {
    /// Empty if there are no points.
    pub fn to_svg(&self) -> String {
        let points = || self.series.iter().flat_map(|series| &series.points);
        if points().next().is_none() {
            return String::new();
        }
        let across = Axis::covering(points().map(|point| point.0), 1.0);
        let up = Axis::covering(points().map(|point| point.1), 0.0);
        let x = |at| LEFT + across.share(at) * (RIGHT - LEFT);
        let y = |at| BOTTOM - up.share(at) * (BOTTOM - TOP);
        let title = escape(self.title);
        let x_label = escape(self.x_label);
        let middle = (LEFT + RIGHT) / 2.0;
        let mut svg = format!(
            r#"<svg class="chart" viewBox="0 0 520 304" role="img"><title>{title}</title><text x="{LEFT}" y="14" font-weight="bold">{title}</text><text x="{middle}" y="298" text-anchor="middle">{x_label}</text>"#
        );
        for (value, label) in up.ticks() {
            let y = y(value);
            let _ = write!(
                svg,
                r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#8884"/><text x="{}" y="{:.1}" text-anchor="end">{label}</text>"##,
                LEFT - 6.0,
                y + 4.0
            );
        }
        for (value, label) in across.ticks() {
            let _ =
                write!(svg, r#"<text x="{:.1}" y="{}" text-anchor="middle">{label}</text>"#, x(value), BOTTOM + 18.0);
        }
        for ((index, series), colour) in self.series.iter().enumerate().zip(COLOURS.iter().cycle()) {
            let line: String =
                series.points.iter().map(|point| format!("{:.1},{:.1} ", x(point.0), y(point.1))).collect();
            let key = LEFT + 150.0 * index as f64;
            let _ = write!(
                svg,
                r#"<g stroke="{colour}" stroke-width="2" stroke-linecap="round" fill="none"><polyline points="{line}"/><path d="M{key} 30h16"/></g><text x="{}" y="34">{}</text>"#,
                key + 22.0,
                escape(series.name)
            );
        }
        svg + "</svg>\n"
    }
}
