#include "bindings/bindings.h"

void feedline::bindings::files(nanobind::module_) {}
