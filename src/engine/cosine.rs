//! Cosines of embeddings, with vector instructions.
//!
//! The lanes are fixed and no operation is fused, so every processor gives the same bits.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

const LANES: usize = 32;

/// An embedding, with its length worked out.
#[derive(Clone, Copy)]
pub(super) struct Vector<'a> {
    values: &'a [f32],
    /// 1 over its length; 0 for a zero vector, whose cosines are 0.
    shrink: f64,
    /// Its products may overflow or vanish as `f32`.
    extreme: bool,
}

impl<'a> Vector<'a> {
    /// `None` if a value is not finite.
    pub fn new(values: &'a [f32]) -> Option<Self> {
        let squared = dot(values, values, false);
        let extreme = !(1e-20..1e20).contains(&squared);
        let squared = if extreme { dot(values, values, true) } else { squared };
        let shrink = if squared > 0.0 { squared.sqrt().recip() } else { 0.0 };
        squared.is_finite().then_some(Self { values, shrink, extreme })
    }

    #[inline]
    pub fn cosine(&self, other: &Self) -> f64 {
        let cosine =
            dot(self.values, other.values, self.extreme | other.extreme) * (self.shrink * other.shrink);
        // Copies have a cosine of exactly 1, whatever rounding made of it, so that they tie.
        if cosine.abs() > 1.0 - 1e-14 { cosine.signum() } else { cosine }
    }
}

/// Whole blocks are multiplied as `f32`, which is as precise as the embeddings are, unless `extreme`.
#[inline]
fn dot(a: &[f32], b: &[f32], extreme: bool) -> f64 {
    let split = if extreme { 0 } else { a.len() - a.len() % LANES };
    let ((a, a_rest), (b, b_rest)) = (a.split_at(split), b.split_at(split));
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
    if split == 0 { rest } else { rest + dispatch!(Level::new(), simd => dot_blocks(simd, a, b)) }
}

#[inline(always)]
fn dot_blocks<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f64 {
    let mut sums = [f32x8::splat(simd, 0.0); LANES / 8];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        for (sum, (a, b)) in sums.iter_mut().zip(a.chunks_exact(8).zip(b.chunks_exact(8))) {
            *sum += f32x8::from_slice(simd, a) * f32x8::from_slice(simd, b);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cosine_does_not_depend_on_the_vectors_sizes() {
        // Three of every four pairs agree in sign.
        let of_size = |size: f32, period: usize| -> Vec<f32> {
            (1..=100).map(|at| if at % period == 0 { -size } else { size }).collect()
        };
        for (a, b) in [(1.0, 1.0), (3e38, 3e38), (1e-44, 1e-44), (1e-30, 0.3), (1e9, 1e-9)] {
            let (a, b) = (of_size(a, 4), of_size(b, 101));
            assert!((Vector::new(&a).unwrap().cosine(&Vector::new(&b).unwrap()) - 0.5).abs() < 1e-7);
        }
    }
}
