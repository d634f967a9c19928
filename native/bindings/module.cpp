#include "bindings/bindings.h"

NB_MODULE(_native, m) {
  // A daemon thread may still hold our objects at exit, which is no leak worth a report.
  nanobind::set_leak_warnings(false);
  namespace bind = feedline::bindings;
  bind::order(m.def_submodule("order"));
  bind::images(m.def_submodule("images"));
  bind::png(m.def_submodule("png"));
  bind::files(m.def_submodule("files"));
  bind::records(m.def_submodule("records"));
  bind::tables(m.def_submodule("tables"));
  bind::tf1(m.def_submodule("tf1"));
}
