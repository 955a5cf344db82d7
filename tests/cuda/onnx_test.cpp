#include "../support/onnx.h"

#include "device.h"

namespace wick::test {
namespace {

TEST_SUITE_BEGIN("models");

// A packed check has no data files.
TEST_CASE("imported operators and networks run on the device" *
          doctest::skip(!has_device() || !std::filesystem::exists(onnx_file("older")))) {
  check_onnx_operators(device());
  check_onnx_networks(device());
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
