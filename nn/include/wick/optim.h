#pragma once

#include <wick/optim/grad_scaler.h>
#include <wick/optim/optimizer.h>
#include <wick/optim/schedule.h>
