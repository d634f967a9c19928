#include "bindings/bindings.h"

void feedline::bindings::records(nanobind::module_) {}
