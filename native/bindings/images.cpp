#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <span>
#include <stdexcept>

#include "bindings/bindings.h"
#include "pixels/painter.h"
#include "simd/dispatch.h"

namespace nb = nanobind;
using namespace feedline;

namespace {

using ViewTable =
    nb::ndarray<const int32_t, nb::shape<-1, sizeof(pixels::View) / sizeof(int32_t)>, nb::c_contig>;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// An array [n, h, w, c] or a list of arrays [h, w, c]. The buffer protocol is used because it
// allows the odd strides of a field inside packed records.
class Images {
 public:
  Images(nb::handle source, bool writable) {
    if (nb::isinstance<nb::list>(source)) {
      for (nb::handle item : source) add(item, 3, writable);
    } else {
      add(source, 4, writable);
    }
  }

  std::span<const pixels::Image> all() const { return images_; }

 private:
  struct Buffer : Py_buffer {
    Buffer() : Py_buffer{} {}
    Buffer(const Buffer&) = delete;
    ~Buffer() { PyBuffer_Release(this); }
  };

  void add(nb::handle array, int dimensions, bool writable) {
    Buffer& buffer = buffers_.emplace_back();
    if (PyObject_GetBuffer(array.ptr(), &buffer, writable ? PyBUF_RECORDS : PyBUF_RECORDS_RO)) {
      throw nb::python_error();
    }
    require(buffer.ndim == dimensions, "images are [height, width, channels]");
    const Py_ssize_t *shape = buffer.shape + dimensions - 3,
                     *strides = buffer.strides + dimensions - 3;
    require(shape[0] <= INT32_MAX && shape[1] <= INT32_MAX, "an image is too large");
    require(shape[2] >= 1 && shape[2] <= pixels::kMaxChannels, "images have 1 to 4 channels");
    const size_t type =
        std::string_view(writable ? "BHfe" : "BHf").find(std::string_view(buffer.format).back());
    require(type != std::string_view::npos, "the kernels lack this dtype");
    for (Py_ssize_t i = 0; i < (dimensions == 4 ? buffer.shape[0] : 1); ++i) {
      images_.push_back({static_cast<uint8_t*>(buffer.buf) + i * buffer.strides[0],
                         pixels::Type(type), int(shape[0]), int(shape[1]), int(shape[2]),
                         strides[0], strides[1], shape[2] == 1 ? buffer.itemsize : strides[2]});
    }
  }

  std::deque<Buffer> buffers_;
  std::vector<pixels::Image> images_;
};

std::span<const pixels::View> rows_of(const ViewTable& views) {
  return {reinterpret_cast<const pixels::View*>(views.data()), views.shape(0)};
}

void init_style(pixels::Style* style, int method, bool antialias, const std::vector<float>& fill,
                bool standardize, bool reverse_channels, const std::vector<float>& scale,
                const std::vector<float>& offset) {
  const auto per_channel = [](const std::vector<float>& values) {
    require(!values.empty(), "give one value, or one per channel");
    std::array<float, pixels::kMaxChannels> all;
    for (size_t c = 0; c < all.size(); ++c) all[c] = values[c % values.size()];
    return all;
  };
  require(method >= pixels::kNearest && method <= pixels::kBicubic, "unknown method");
  new (style)
      pixels::Style{pixels::Method(method), antialias,          per_channel(fill),  standardize,
                    reverse_channels,       per_channel(scale), per_channel(offset)};
}

void paint(nb::handle images, ViewTable table, const pixels::Style& style, nb::handle out) {
  const Images inputs(images, false), outputs(out, true);
  const auto from = inputs.all(), to = outputs.all();
  const auto views = rows_of(table);
  require(from.size() == views.size() && to.size() == views.size(), "give one view per image");
  if (views.empty()) return;
  nb::gil_scoped_release unlocked;
  pixels::Painter painter(simd::active().pixels, style, from[0].type, from[0].channels);
  for (size_t i = 0; i < views.size(); ++i) {
    require(from[i].type == from[0].type && from[i].channels == from[0].channels &&
                to[i].channels == from[0].channels,
            "images differ in dtype or channels");
    require(fits(views[i], from[i].height, from[i].width, to[i]), "a view does not fit its image");
    painter.paint(from[i], views[i], to[i]);
  }
}

}  // namespace

void feedline::bindings::images(nb::module_ m) {
  m.def("instruction_sets", [] {
    std::vector<std::string_view> names;
    for (const auto* set : simd::available()) names.push_back(set->name);
    return names;
  });
  m.def("instruction_set", [] { return simd::active().name; });
  m.def("use_instruction_set", &simd::select);

  nb::class_<pixels::Style>(m, "Style").def("__init__", &init_style);
  m.def("paint", &paint);
}
