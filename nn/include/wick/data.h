#pragma once

#include <wick/data/dataset.h>
#include <wick/data/image_folder.h>
#include <wick/data/loader.h>
#include <wick/data/transforms.h>
