#pragma once

#include <wick/nn/activation.h>
#include <wick/nn/attention.h>
#include <wick/nn/clip_grad.h>
#include <wick/nn/compiled.h>
#include <wick/nn/containers.h>
#include <wick/nn/convolution.h>
#include <wick/nn/init.h>
#include <wick/nn/layers.h>
#include <wick/nn/loss.h>
#include <wick/nn/models/convnet.h>
#include <wick/nn/models/resnet.h>
#include <wick/nn/module.h>
#include <wick/nn/normalization.h>
#include <wick/nn/pooling.h>
