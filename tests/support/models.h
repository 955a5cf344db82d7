#pragma once

#include <wick/nn/module.h>

#include <string>

#include "testing.h"

namespace wick::test {

/// Gives batch norms other parameters and statistics than the neutral ones they start with.
void randomise_norms(nn::Module& model);

/// Copies the files of the small model in tests/data, which transformers saved, into `folder`.
void copy_small_model(const TemporaryFolder& folder);

/// `text` with its first `part` replaced, which must be there.
std::string replaced(std::string text, const std::string& part, const std::string& replacement);

}  // namespace wick::test
