//! What the network is told about two boxes.
//!
//! Saved models depend on these numbers and their order. Each is of about unit size, and none
//! changes when both boxes are moved or scaled together, so the coordinates' unit does not matter.

pub const COUNT: usize = 32;

/// Ratios of lengths are cut off here, since a box may have no width.
const MOST_LOG_RATIO: f64 = 5.0;

pub fn of([a, b]: [[f64; 4]; 2]) -> [f32; COUNT] {
    let union = [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
    let size = |edges: [f64; 4]| [edges[2] - edges[0], edges[3] - edges[1]];
    let ([width, height], [a_width, a_height], [b_width, b_height]) = (size(union), size(a), size(b));
    let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
    let log_ratio = |x: f64, y: f64| if x == y { 0.0 } else { (x / y).ln().clamp(-MOST_LOG_RATIO, MOST_LOG_RATIO) };
    let sign = |x: f64| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0));

    let within =
        |edges: [f64; 4]| [0, 1, 2, 3].map(|at| 2.0 * share(edges[at] - union[at % 2], [width, height][at % 2]) - 1.0);
    // Negative where the boxes are apart along the axis.
    let [shared_x, shared_y] = [0, 1].map(|axis| a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis]));
    let [offset_x, offset_y] = [0, 1].map(|axis| (a[axis] + a[axis + 2] - b[axis] - b[axis + 2]) / 2.0);
    let (a_area, b_area, shared) = (a_width * a_height, b_width * b_height, shared_x.max(0.0) * shared_y.max(0.0));
    let distance = offset_x.hypot(offset_y);

    let overlap = [
        share(shared, a_area + b_area - shared),
        share(shared, a_area),
        share(shared, b_area),
        share(shared_x, width),
        share(shared_y, height),
        f64::from(shared_x >= 0.0 && shared_y >= 0.0),
    ];
    let areas = [share(a_area, width * height), share(b_area, width * height)];
    let ratios = [
        (a_area, b_area),
        (a_width, b_width),
        (a_height, b_height),
        (a_width, a_height),
        (b_width, b_height),
        (width, height),
    ];
    let offsets = [
        2.0 * share(offset_x, width),
        2.0 * share(offset_y, height),
        share(offset_x, distance),
        share(offset_y, distance),
        share(offset_x, width).abs(),
        share(offset_y, height).abs(),
        sign(offset_x),
        sign(offset_y),
        sign(a[1] - b[1]),
        sign(a[3] - b[3]),
    ];
    let ratios = ratios.map(|(x, y)| log_ratio(x, y) / 2.0);
    let mut all =
        [&within(a)[..], &within(b), &overlap.map(|x| 2.0 * x), &areas, &ratios, &offsets].concat().into_iter();
    std::array::from_fn(|_| all.next().expect("there are `COUNT` features") as f32)
}
