#pragma once

#include <wick/backend.h>

namespace wick::cpu {

void add_attention_kernels(Backend& backend);
void add_copy_kernels(Backend& backend);
void add_grid_sample_kernel(Backend& backend);
void add_indexing_kernels(Backend& backend);
void add_pointwise_kernels(Backend& backend);
void add_pooling_kernels(Backend& backend);
void add_product_kernels(Backend& backend);
void add_random_kernels(Backend& backend);
void add_reduction_kernels(Backend& backend);
void add_resample_kernel(Backend& backend);
void add_row_kernels(Backend& backend);
void add_sorting_kernel(Backend& backend);
void add_statistics_kernels(Backend& backend);
void add_transposed_kernel(Backend& backend);
void add_update_kernels(Backend& backend);
void add_vision_kernels(Backend& backend);
void add_weight_gradient_kernels(Backend& backend);

extern const ListKernels kListKernels;

/// The pointwise op at this position among the formulas.
std::unique_ptr<Kernel> prepare_formula(const KernelRequest& request, int formula);

std::unique_ptr<Kernel> prepare_linear(const KernelRequest& request);

/// A softmax or its gradient across many adjacent columns; otherwise null.
std::unique_ptr<Kernel> prepare_column_softmax(const KernelRequest& request);

}  // namespace wick::cpu
