//! What the network is told about two boxes, and about their place among the others.
//!
//! Saved models depend on these numbers and their order. Each is of about unit size, and none
//! changes when all boxes are moved or scaled together, so the coordinates' unit does not matter.

use crate::data::scenes::Object;

pub const COUNT: usize = 32;
pub const CONTEXT_COUNT: usize = 19;

/// Ratios of lengths are cut off here, since a box may have no width.
const MOST_LOG_RATIO: f64 = 5.0;

pub fn union([a, b]: [[f64; 4]; 2]) -> [f64; 4] {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]
}

fn size(edges: [f64; 4]) -> [f64; 2] {
    [edges[2] - edges[0], edges[3] - edges[1]]
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn log_ratio(x: f64, y: f64) -> f64 {
    if x == y { 0.0 } else { (x / y).ln().clamp(-MOST_LOG_RATIO, MOST_LOG_RATIO) }
}

/// From −1 to 1 across `frame`.
fn within(edges: [f64; 4], frame: [f64; 4]) -> [f64; 4] {
    [0, 1, 2, 3].map(|at| 2.0 * share(edges[at] - frame[at % 2], size(frame)[at % 2]) - 1.0)
}

/// Along each axis; negative where the boxes are apart.
fn shared_lengths(a: [f64; 4], b: [f64; 4]) -> [f64; 2] {
    [0, 1].map(|axis| a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis]))
}

/// The box around all the objects, which stands for the image since its size is not given.
pub fn frame(objects: &[Object]) -> [f64; 4] {
    objects.iter().map(|object| object.edges).reduce(|frame, edges| union([frame, edges])).unwrap_or_default()
}

/// The box of the other object that shares the most area with this one, or failing that is nearest. It is the
/// object's own if there is no other.
pub fn neighbour(objects: &[Object], index: u32) -> [f64; 4] {
    let own = objects[index as usize].edges;
    let closeness = |edges| match shared_lengths(own, edges) {
        [x, y] if x > 0.0 && y > 0.0 => x * y,
        [x, y] => -x.min(0.0).hypot(y.min(0.0)),
    };
    let others = (0..).zip(objects).filter(|&(other, _)| other != index).map(|(_, other)| other.edges);
    // Of two that cover it wholly, the smaller says more about it.
    let area = |edges| size(edges).iter().product::<f64>();
    others.max_by(|&a, &b| closeness(a).total_cmp(&closeness(b)).then(area(b).total_cmp(&area(a)))).unwrap_or(own)
}

/// For each of the two: where it lies among all the objects, how many are of its class, how far a
/// third object covers it, and how far a rival of its class covers its partner.
pub fn context(objects: &[Object], pair: [u32; 2]) -> impl Iterator<Item = f32> {
    let frame = frame(objects);
    let others = move || (0..).zip(objects).filter(move |(index, _)| !pair.contains(index)).map(|(_, object)| object);
    let covered = |own: &Object, by: &Object| {
        let [width, height] = shared_lengths(own.edges, by.edges);
        share(width.max(0.0) * height.max(0.0), size(own.edges).iter().product())
    };
    let of_end = move |end: usize| {
        let own = &objects[pair[end] as usize];
        let partner = &objects[pair[1 - end] as usize];
        let sizes = [0, 1].map(|axis| log_ratio(size(own.edges)[axis], size(frame)[axis]) / 2.0);
        within(own.edges, frame).into_iter().chain(sizes).chain([
            (objects.iter().filter(|object| object.class == own.class).count() as f64).ln(),
            others().map(|other| covered(own, other)).fold(0.0, f64::max),
            others().filter(|other| other.class == own.class).map(|rival| covered(partner, rival)).fold(0.0, f64::max),
        ])
    };
    (0..2).flat_map(of_end).chain([(objects.len() as f64).ln() - 2.0]).map(|number| number as f32)
}

pub fn of([a, b]: [[f64; 4]; 2]) -> [f32; COUNT] {
    let union = union([a, b]);
    let [width, height] = size(union);
    let [a_width, a_height] = size(a);
    let [b_width, b_height] = size(b);
    let sign = |x: f64| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0));

    let [shared_x, shared_y] = shared_lengths(a, b);
    let [offset_x, offset_y] = [0, 1].map(|axis| (a[axis] + a[axis + 2] - b[axis] - b[axis + 2]) / 2.0);
    let a_area = a_width * a_height;
    let b_area = b_width * b_height;
    let shared = shared_x.max(0.0) * shared_y.max(0.0);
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
    let mut all = [&within(a, union)[..], &within(b, union), &overlap.map(|x| 2.0 * x), &areas, &ratios, &offsets]
        .concat()
        .into_iter();
    std::array::from_fn(|_| all.next().expect("there are `COUNT` features") as f32)
}
