//! Block-scaled tensors between the device and the host form that files take.

use gpu_core::{DType, Dyn, Error, Result};
use runtime::{AsSlice, Slice, Stream};

use crate::QuantizedTensor;
use crate::io::{GlobalScale, HostTensor};

impl QuantizedTensor {
    /// Copies a block-scaled tensor to the device, such as one that a
    /// [`Reader`](crate::io::Reader) gave.
    pub fn upload(stream: &Stream, tensor: &HostTensor) -> Result<Self> {
        let HostTensor::Quantized { desc, data, scales, global_scale, .. } = tensor else {
            return Err(Error::Invalid(format!(
                "{} is not block-scaled; upload its bytes and make a `TensorView` of them",
                tensor.desc()
            )));
        };
        let uploaded_reciprocal = global_scale.map(GlobalScale::reciprocal);
        let global_scale =
            global_scale.map(|scale| stream.upload_bytes(DType::F32, &scale.value().to_le_bytes()));
        let bytes = |part| stream.upload_bytes(DType::U8, part);
        let mut uploaded = Self::from_parts(
            desc.clone(),
            bytes(data)?,
            bytes(scales)?,
            global_scale.transpose()?,
        )?;
        uploaded.uploaded_reciprocal = uploaded_reciprocal;
        Ok(uploaded)
    }
}

impl<S: AsSlice<Dyn>> QuantizedTensor<S> {
    /// Waits for the stream, and gives the tensor as a [`Writer`](crate::io::Writer) takes it.
    pub fn download(&self) -> Result<HostTensor> {
        let read_scale = |scale: Slice<'_>| -> Result<GlobalScale> {
            let mut value = [0.0];
            scale.typed::<f32>()?.download(&mut value)?;
            // The tensor may have been quantized anew since it was uploaded.
            let uploaded = (self.uploaded_reciprocal.map(GlobalScale::from_reciprocal))
                .filter(|uploaded| uploaded.value().to_bits() == value[0].to_bits());
            Ok(uploaded.unwrap_or(GlobalScale::new(value[0])))
        };
        Ok(HostTensor::quantized(
            self.desc().clone(),
            self.data().to_bytes()?,
            self.scales().to_bytes()?,
            self.global_scale().map(read_scale).transpose()?,
        ))
    }
}
