#pragma once

#include <wick/backend.h>

namespace wick::cpu {

void add_copy_kernel(Backend& backend);
void add_pointwise_kernels(Backend& backend);
void add_reduction_kernels(Backend& backend);
void add_product_kernels(Backend& backend);
void add_pooling_kernels(Backend& backend);
void add_random_kernels(Backend& backend);

}  // namespace wick::cpu
