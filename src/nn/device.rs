//! Where tensors live.

use rayon::prelude::*;

use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::base::progress::Progress;
use crate::lang::settings::{Input, Settings};

/// The weights from which a layer's arithmetic outweighs the cost of launching it on a GPU.
pub(super) const WIDE_LAYER: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// A GPU for the models that gain from one, if the build and the machine have one. Else the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda,
}

#[derive(Clone, Debug)]
pub struct Device {
    pub name: &'static str,
    pub(super) burn: burn::tensor::Device,
    /// Whether training steps are the ones written out for the CPU.
    pub(super) is_fused: bool,
    /// Whether each job may go to the device that suits it.
    is_automatic: bool,
}

impl Device {
    pub fn cpu() -> Self {
        Self { name: "cpu", burn: burn::tensor::Device::flex(), is_fused: true, is_automatic: false }
    }

    /// The CPU, running what a GPU runs. It is slower, and serves as an oracle.
    pub fn cpu_unfused() -> Self {
        Self { is_fused: false, ..Self::cpu() }
    }

    /// `Auto` gives the CPU until a model is known.
    pub fn choose(choice: DeviceChoice) -> Result<Self> {
        if choice != DeviceChoice::Cuda {
            return Ok(Self { is_automatic: choice == DeviceChoice::Auto, ..Self::cpu() });
        }
        Self::cpu().moved_to_gpu().map_err(|cause| {
            let error = Diagnostic::error(Code::Device, Place::Nowhere, format!("cannot use CUDA: {cause}"));
            error.help("`--device cpu` always works").into()
        })
    }

    /// The device for the model of `settings`. Small networks train faster on the CPU.
    pub fn for_model(&self, settings: &Settings, progress: &dyn Progress) -> Self {
        let gains = settings.mlp().is_some_and(|model| {
            model.inputs.contains(&Input::Pixels)
                || model.layers.hidden.windows(2).any(|pair| pair[0] * pair[1] >= WIDE_LAYER)
        });
        if !(self.is_automatic && gains && cfg!(feature = "kernels")) {
            return self.clone();
        }
        self.moved_to_gpu().unwrap_or_else(|cause| {
            progress.note(&format!("using the CPU: {cause}"));
            self.clone()
        })
    }

    pub(super) fn for_small_jobs(&self) -> Self {
        if self.is_automatic { Self::cpu() } else { self.clone() }
    }

    fn moved_to_gpu(&self) -> std::result::Result<Self, &'static str> {
        Ok(Self { name: "cuda", burn: gpu()?, is_fused: false, ..*self })
    }

    /// On all threads, unless they would only queue for one GPU.
    pub(super) fn map<T: Send, R: Send>(&self, items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
        match self.is_gpu() {
            true => items.into_iter().map(work).collect(),
            false => items.into_par_iter().with_max_len(1).map(work).collect(),
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.name != "cpu"
    }

    /// The same device, recording what gradients need.
    pub fn recording(&self) -> burn::tensor::Device {
        self.burn.clone().autodiff()
    }
}

#[cfg(feature = "cuda")]
fn gpu() -> std::result::Result<burn::tensor::Device, &'static str> {
    use burn::tensor::{Device, DeviceType, Tensor};

    let device = Device::enumerate(DeviceType::Cuda).into_vec().into_iter().next().ok_or("no NVIDIA GPU was found")?;
    // Kernels are compiled at run time, and burn panics if the compiler or its headers are missing.
    let probe = std::panic::AssertUnwindSafe(|| Tensor::<1>::ones([2], &device).sum().into_scalar::<f32>());
    match std::panic::catch_unwind(probe) {
        Ok(2.0) => Ok(device),
        _ => Err("the GPU cannot run kernels; they need libnvrtc and the CUDA headers (set CUDA_PATH)"),
    }
}

#[cfg(all(feature = "emulated-gpu", not(feature = "cuda")))]
fn gpu() -> std::result::Result<burn::tensor::Device, &'static str> {
    Ok(burn::tensor::Device::wgpu(burn::tensor::DeviceKind::DefaultDevice))
}

#[cfg(not(any(feature = "cuda", feature = "emulated-gpu")))]
fn gpu() -> std::result::Result<burn::tensor::Device, &'static str> {
    Err("this build has no GPU support; build it with `--features cuda`")
}
