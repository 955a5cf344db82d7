#pragma once

// All of Wick but the image codecs, which are in <wick/image.h> and a library of their own.
#include <wick/autocast.h>
#include <wick/autograd.h>
#include <wick/checkpoint.h>
#include <wick/classify.h>
#include <wick/compile.h>
#include <wick/data.h>
#include <wick/environment.h>
#include <wick/error.h>
#include <wick/flop_counter.h>
#include <wick/grad_mode.h>
#include <wick/idx.h>
#include <wick/load_model.h>
#include <wick/log.h>
#include <wick/model_info.h>
#include <wick/nn.h>
#include <wick/ops.h>
#include <wick/optim.h>
#include <wick/parallel.h>
#include <wick/preprocess.h>
#include <wick/safetensors.h>
#include <wick/seeds.h>
#include <wick/select_device.h>
