#include "bindings/bindings.h"

void feedline::bindings::images(nanobind::module_) {}
