//! What the training steps that are written out for the CPU are made of.

mod matrix;
mod parameter;

pub use matrix::Matrix;
pub use parameter::{Parameter, descend};

use crate::base::lanes::vectorised;

/// Takes a gradient back through [`activate`], given what that left.
pub fn mask_idle(slopes: &mut Matrix, units: &Matrix, gain: f32) {
    vectorised(
        #[inline(always)]
        || {
            let both = slopes.all_mut().iter_mut().zip(units.all());
            both.for_each(|(slope, &unit)| *slope = if unit > 0.0 { gain * *slope } else { 0.0 })
        },
    );
    // The column of ones has no gradient to pass on.
    slopes.rows_mut().for_each(|row| row[units.columns] = 0.0);
}

pub fn activate(units: &mut [f32], rectifies: bool, mask: Option<&[f32]>) {
    let floor = if rectifies { 0.0 } else { f32::NEG_INFINITY };
    // Unlike `max`, this keeps a NaN, so that a run that diverges is noticed.
    let rectified = |unit: f32| if unit < floor { floor } else { unit };
    vectorised(
        #[inline(always)]
        || match mask {
            Some(mask) => units.iter_mut().zip(mask).for_each(|(unit, factor)| *unit = rectified(*unit) * factor),
            None => units.iter_mut().for_each(|unit| *unit = rectified(*unit)),
        },
    );
}
