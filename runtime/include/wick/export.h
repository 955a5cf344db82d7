#pragma once

/// Marks a symbol as part of the library's interface; all others are hidden.
#define WICK_API __attribute__((visibility("default")))
