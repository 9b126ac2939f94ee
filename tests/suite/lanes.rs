//! The vectorised functions against the standard library's.

use lensr::base::lanes::{exp, exp_single, ln_single};

#[test]
fn exponentials_and_logarithms_are_accurate() {
    for x in (-70_000..=70_000).map(|at| f64::from(at) / 99.7) {
        assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "{x}");
        let x = (x / 8.1) as f32;
        assert!((exp_single(x) / x.exp() - 1.0).abs() < 4e-7, "{x}");
        assert!((ln_single(x.exp()) - x.exp().ln()).abs() <= 3e-7 * x.abs().max(1.0), "{x}");
    }
    assert_eq!([exp(0.0), exp(-1e9), exp(f64::NEG_INFINITY)], [1.0, 0.0, 0.0]);
    assert!(
        exp(f64::NAN).is_nan()
            && exp_single(f32::NAN).is_nan()
            && ln_single(f32::NAN).is_nan()
            && exp_single(1e9).is_infinite()
    );
}
