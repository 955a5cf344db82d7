#pragma once

#include <wick/ops/convolution.h>
#include <wick/ops/factories.h>
#include <wick/ops/join.h>
#include <wick/ops/matmul.h>
#include <wick/ops/normalization.h>
#include <wick/ops/pointwise.h>
#include <wick/ops/pooling.h>
#include <wick/ops/random.h>
#include <wick/ops/reduction.h>
