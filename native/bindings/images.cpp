#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <deque>
#include <optional>
#include <span>

#include "bindings/bindings.h"
#include "bindings/contents.h"
#include "codecs/jpeg/decoder.h"
#include "codecs/jpeg/seek_fill.h"
#include "pixels/erase.h"
#include "pixels/mix.h"
#include "pixels/painter.h"
#include "simd/dispatch.h"

namespace nb = nanobind;
using namespace feedline;

namespace {

using ViewTable =
    nb::ndarray<const int32_t, nb::shape<-1, sizeof(pixels::View) / sizeof(int32_t)>, nb::c_contig>;

using Programs = nb::ndarray<const double, nb::shape<-1, -1, sizeof(pixels::Edit) / sizeof(double)>,
                             nb::c_contig>;

using feedline::bindings::require;
using feedline::bindings::Unlocked;
using feedline::bindings::Vector;

// An array [n, h, w, c] or a list of arrays [h, w, c]. The buffer protocol is used because it
// allows the odd strides of a field inside packed records.
class Images {
 public:
  // With `raw_size`, they may have any channels and any type of that many bytes.
  Images(nb::handle source, bool writable, int raw_size = 0) {
    if (nb::isinstance<nb::list>(source)) {
      for (nb::handle item : source) add(item, 3, writable, raw_size);
    } else {
      add(source, 4, writable, raw_size);
    }
  }

  std::span<const pixels::Image> all() const { return images_; }

 private:
  struct Buffer : Py_buffer {
    Buffer() : Py_buffer{} {}
    Buffer(const Buffer&) = delete;
    ~Buffer() { PyBuffer_Release(this); }
  };

  void add(nb::handle array, int dimensions, bool writable, int raw_size) {
    Buffer& buffer = buffers_.emplace_back();
    if (PyObject_GetBuffer(array.ptr(), &buffer, writable ? PyBUF_RECORDS : PyBUF_RECORDS_RO)) {
      throw nb::python_error();
    }
    require(buffer.ndim == dimensions, "images are [height, width, channels]");
    const Py_ssize_t *shape = buffer.shape + dimensions - 3,
                     *strides = buffer.strides + dimensions - 3;
    require(std::max({shape[0], shape[1], shape[2]}) <= INT32_MAX, "an image is too large");
    require(
        raw_size ? raw_size == buffer.itemsize : shape[2] >= 1 && shape[2] <= pixels::kMaxChannels,
        "images have 1 to 4 channels, or the palette's type");
    const size_t type = raw_size ? 0
                                 : std::string_view(writable ? "BHfe" : "BHf")
                                       .find(std::string_view(buffer.format).back());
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

void init_style(pixels::Style* style, bool antialias, const std::vector<float>& fill,
                bool standardize, bool reverse_channels, const std::vector<float>& scale,
                const std::vector<float>& offset, Programs programs, bool across_first) {
  const auto per_channel = [](const std::vector<float>& values) {
    require(!values.empty(), "give one value, or one per channel");
    std::array<float, pixels::kMaxChannels> all;
    for (size_t c = 0; c < all.size(); ++c) all[c] = values[c % values.size()];
    return all;
  };
  new (style) pixels::Style{antialias,        per_channel(fill),  standardize,
                            reverse_channels, per_channel(scale), per_channel(offset)};
  style->across_first = across_first;
  style->program_length = programs.shape(1);
  style->edits = {reinterpret_cast<const pixels::Edit*>(programs.data()),
                  programs.shape(0) * programs.shape(1)};
}

// The style for one call, which is uncached if its output is larger than a core's share of cache.
struct CallStyle : pixels::Style {
  static constexpr size_t kCachedValues = 1 << 19;

  CallStyle(const Style& style, std::span<const pixels::Image> outputs) : Style(style) {
    size_t values = 0;
    for (const auto& out : outputs) values += size_t(out.height) * out.width * out.channels;
    uncached = values > kCachedValues;
  }
  ~CallStyle() { std::atomic_thread_fence(std::memory_order_seq_cst); }
};

void paint(nb::handle images, ViewTable table, const pixels::Style& style, nb::handle out) {
  const Images inputs(images, false), outputs(out, true);
  const auto from = inputs.all(), to = outputs.all();
  const auto views = rows_of(table);
  require(from.size() == views.size() && to.size() == views.size(), "give one view per image");
  if (views.empty()) return;
  const Unlocked unlocked;
  const CallStyle call(style, to);
  pixels::Painter painter(simd::active().pixels, call, from[0].type, from[0].channels);
  for (size_t i = 0; i < views.size(); ++i) {
    require(from[i].type == from[0].type && from[i].channels == from[0].channels &&
                to[i].channels == from[0].channels,
            "images differ in dtype or channels");
    require(fits(views[i], style, from[i].height, from[i].width, to[i]),
            "a view does not fit its image");
    if (i + 1 < views.size()) from[i + 1].prefetch();
    painter.paint(from[i], views[i], to[i]);
  }
}

// A row of `areas` is top, left, height, width and seed. `palette` is [channels or 1, values,
// bytes].
void erase(nb::handle images, nb::ndarray<const int64_t, nb::shape<-1, 5>, nb::c_contig> areas,
           nb::ndarray<const uint8_t, nb::ndim<3>, nb::c_contig> palette) {
  const size_t colours = palette.shape(0), count = palette.shape(1), size = palette.shape(2);
  require(std::has_single_bit(count) && count <= 1 << pixels::kMostPaletteBits && size,
          "a palette has a power of two of values");
  const Images outputs(images, true, size);
  const auto all = outputs.all();
  require(all.size() == areas.shape(0), "give one area per image");
  const pixels::Palette values{palette.data(), int(size), std::countr_zero(count),
                               colours == 1 ? 0 : ptrdiff_t(count * size)};
  const Unlocked unlocked;
  for (size_t i = 0; i < all.size(); ++i) {
    const uint64_t top = areas(i, 0), left = areas(i, 1), height = areas(i, 2), width = areas(i, 3);
    const uint64_t rows = all[i].height, columns = all[i].width;
    require(top <= rows && height <= rows - top && left <= columns && width <= columns - left &&
                (colours == 1 || colours == size_t(all[i].channels)),
            "an area does not fit its image");
    pixels::erase(all[i].cut({int(top), int(left), int(height), int(width)}), values, areas(i, 4));
  }
}

template <typename T>
void mix(nb::ndarray<T, nb::ndim<2>, nb::c_contig> batch, Vector<const int64_t> rows, T weight) {
  std::vector<T*> images;
  for (size_t i = 0; i < rows.size(); ++i) {
    require(uint64_t(rows(i)) < batch.shape(0), "no such row");
    images.push_back(batch.data() + rows(i) * batch.shape(1));
  }
  const Unlocked unlocked;
  pixels::mix<T>(images, batch.shape(1), weight);
}

void use_seek_files(jpeg::SeekStore& store, const std::vector<nb::bytes>& names) {
  std::vector<std::string> paths;
  for (const nb::bytes& name : names) paths.emplace_back(name.c_str(), name.size());
  const Unlocked unlocked;
  store.use(paths);
}

nb::bytes pack_seek_file(jpeg::SeekStore& store, size_t most_bytes) {
  std::vector<uint8_t> file;
  {
    const Unlocked unlocked;
    file = store.pack(most_bytes);
  }
  return nb::bytes(file.data(), file.size());
}

using Rows = Vector<const int64_t>;

// The JPEG codec for a chunk of files. Each method returns the places in `rows` that it declines.
class Jpegs {
 public:
  // `ids` are the files' names in `seek`, which may be None.
  Jpegs(nb::object files, bool orient, bool reduce, bool fast_dct, nb::object seek, Rows ids)
      : files_(files), seek_(seek), ids_(ids) {
    const files::Heads* heads = nullptr;
    nb::try_cast(files, heads);
    contents_ = bindings::contents_of(files, heads);
    headers_.resize(contents_.size());
    options_ = {0, orient, reduce, nb::cast<jpeg::SeekIndex*>(seek), fast_dct, nullptr, heads};
    require(!options_.seek || ids.size() == contents_.size(), "give one id per image");
  }

  // Reads the headers, and fills in each file's size and whether its EXIF data turns it.
  std::vector<size_t> probe(Rows rows, int64_t max_pixels,
                            nb::ndarray<int32_t, nb::shape<2, -1>, nb::c_contig> sizes,
                            Vector<bool> rotated) {
    require(sizes.shape(1) == headers_.size() && rotated.size() == headers_.size(),
            "the arrays differ in length");
    const Unlocked unlocked;
    std::vector<size_t> declined;
    for (size_t place = 0; place < rows.size(); ++place) {
      const size_t row = checked(rows(place));
      const auto header = jpeg::read_header(contents_[row]);
      if (!header || int64_t(header->height) * header->width > max_pixels) {
        declined.push_back(place);
        continue;
      }
      headers_[row] = header;
      std::tie(sizes(0, row), sizes(1, row)) = size_of(*header);
      rotated(row) = header->orientation > 1;
    }
    return declined;
  }

  // Writes a view of each row into `out`. Threads may do this at the same time.
  std::vector<size_t> render(Rows rows, ViewTable table, const pixels::Style& style,
                             nb::handle out) {
    const Images outputs(out, true);
    const auto to = outputs.all();
    const auto views = rows_of(table);
    require(views.size() == rows.size() && to.size() == rows.size(), "give one view per image");
    const Unlocked unlocked;
    jpeg::Options options = options_;
    std::vector<jpeg::Task> tasks;
    for (size_t place = 0; place < rows.size(); ++place) {
      const size_t row = checked(rows(place));
      if (!headers_[row]) continue;
      const auto [height, width] = size_of(*headers_[row]);
      require(fits(views[place], style, height, width, to[place]), "a view does not fit its image");
      options.channels = to[0].channels;
      require(to[place].channels == options.channels, "images differ in channels");
      const size_t size = options.heads ? options.heads->size(row) : contents_[row].size();
      tasks.push_back({&*headers_[row], contents_[row], size, row, views[place], to[place],
                       options.seek ? ids_(row) : 0});
    }
    jpeg::Stopwatch stopwatch;
    if (timed) options.stopwatch = &stopwatch;
    if (auto* store = dynamic_cast<jpeg::SeekStore*>(options.seek)) {
      jpeg::decode_and_index(tasks, options, CallStyle(style, to), *store);
    } else {
      jpeg::decode(tasks, options, CallStyle(style, to));
    }
    if (timed) seconds = stopwatch.seconds;
    std::vector<size_t> declined;
    for (size_t place = 0, task = 0; place < rows.size(); ++place) {
      if (!headers_[rows(place)] || !tasks[task++].done) declined.push_back(place);
    }
    return declined;
  }

  bool timed = false;
  std::array<double, jpeg::kStages> seconds{};  // Of the last `render`, if `timed`.

 private:
  size_t checked(int64_t row) const {
    require(uint64_t(row) < headers_.size(), "no such row");
    return row;
  }

  std::pair<int, int> size_of(const jpeg::Header& header) const {
    const bool transposed = options_.orient && header.orientation >= 5;
    return {transposed ? header.width : header.height, transposed ? header.height : header.width};
  }

  nb::object files_, seek_;  // The members below point into these.
  Rows ids_;
  std::vector<jpeg::Bytes> contents_;
  std::vector<std::optional<jpeg::Header>> headers_;
  jpeg::Options options_;
};

}  // namespace

void feedline::bindings::images(nb::module_ m) {
  m.def("instruction_sets", [] {
    std::vector<std::string_view> names;
    for (const auto* set : simd::available()) names.push_back(set->name);
    return names;
  });
  m.def("instruction_set", [] { return simd::active().name; });
  m.def("use_instruction_set", &simd::select);

  nb::class_<pixels::Style>(m, "Style")
      .def("__init__", &init_style, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg().noconvert(), nb::arg(), nb::keep_alive<1, 8>());
  m.def("paint", &paint);
  m.def("erase", &erase);
  m.def("mix", &mix<float>, nb::arg().noconvert(), nb::arg(), nb::arg());
  m.def("mix", &mix<double>, nb::arg().noconvert(), nb::arg(), nb::arg());

  using jpeg::SeekIndex, jpeg::SeekStore;
  nb::class_<SeekIndex>(m, "SeekIndex")
      .def_prop_ro("hits", [](const SeekIndex& index) { return index.hits.load(); })
      .def_prop_ro("misses", [](const SeekIndex& index) { return index.misses.load(); })
      .def_prop_ro("nbytes", [](const SeekIndex& index) { return index.bytes.load(); })
      .def_prop_ro("entries", [](const SeekIndex& index) { return index.entries.load(); });
  nb::class_<jpeg::SeekCache, SeekIndex>(m, "SeekCache").def(nb::init<size_t>());
  nb::class_<SeekStore, SeekIndex>(m, "SeekStore")
      .def(nb::init<size_t>())
      .def("use", &use_seek_files)
      .def("pack", &pack_seek_file)
      .def_prop_ro("unwritten", [](const SeekStore& store) { return store.unwritten.load(); })
      .def_prop_rw(
          "room", [](const SeekStore& store) { return store.room.load(); },
          [](SeekStore& store, size_t bytes) { store.room = bytes; });

  nb::class_<Jpegs>(m, "Jpegs")
      .def(nb::init<nb::object, bool, bool, bool, nb::object, Rows>(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("probe", &Jpegs::probe)
      .def("render", &Jpegs::render)
      .def_rw("timed", &Jpegs::timed)
      .def_ro("seconds", &Jpegs::seconds);
}
