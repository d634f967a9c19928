#include "bindings/bindings.h"

NB_MODULE(_native, m) {
  namespace bind = feedline::bindings;
  bind::order(m.def_submodule("order"));
  bind::images(m.def_submodule("images"));
  bind::files(m.def_submodule("files"));
  bind::records(m.def_submodule("records"));
  bind::tf1(m.def_submodule("tf1"));
}
