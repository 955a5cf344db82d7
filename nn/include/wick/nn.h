#pragma once

#include <wick/nn/compiled.h>
#include <wick/nn/layers.h>
#include <wick/nn/models/resnet.h>
#include <wick/nn/module.h>
#include <wick/nn/sequential.h>
