//! Between the host's matrices and libtorch's tensors.

use dyad_kernels::Matrix;
use tch::Tensor;

pub fn to_tensor(matrix: &Matrix) -> Tensor {
    Tensor::from_slice(matrix.values()).view([matrix.height() as i64, matrix.width() as i64])
}

pub fn to_values(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    tensor.detach().copy_data(&mut values, tensor.numel());
    values
}

pub fn to_matrix(tensor: &Tensor) -> Matrix {
    Matrix::new(tensor.size()[1] as usize, to_values(tensor))
}

pub fn unit_rows(rows: &Tensor) -> Tensor {
    rows / rows.norm_scalaropt_dim(2, [1], true).clamp_min(1e-9)
}
