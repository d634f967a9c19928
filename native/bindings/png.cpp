#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <unordered_map>

#include "bindings/bindings.h"
#include "bindings/contents.h"
#include "codecs/png/decoder.h"
#include "simd/dispatch.h"

namespace nb = nanobind;
using namespace feedline;

namespace {

using feedline::bindings::require;
using feedline::bindings::Unlocked;
using feedline::bindings::Vector;

using Rows = Vector<const int64_t>;
using Places = std::vector<size_t>;

// The PNG codec for a chunk of files. Python inflates between `gather` and `decode`, which threads
// may call at the same time. Rows that `probe` has not taken are declined.
class Pngs {
 public:
  Pngs(nb::object files, int channels, bool blends, bool doubts_alpha,
       decltype(png::Options::classes) classes)
      : files_(files), options_{channels, blends, doubts_alpha, classes} {
    require(channels >= 1 && channels <= (classes ? 1 : pixels::kMaxChannels), "bad channels");
    nb::try_cast(files, heads_);
    contents_ = bindings::contents_of(files, heads_);
  }

  // Fills in each file's size. Returns the places in `rows` that it declines.
  Places probe(Rows rows, int64_t max_pixels,
               nb::ndarray<int32_t, nb::shape<2, -1>, nb::c_contig> sizes) {
    require(sizes.shape(1) == contents_.size(), "give one size per file");
    const Unlocked unlocked;
    Places declined;
    std::vector<uint8_t> scratch;
    for (size_t place = 0; place < rows.size(); ++place) {
      const size_t row = rows(place);
      auto header = png::read_start(contents_.at(row));
      const bool wanted = header && int64_t(header->height) * header->width <= max_pixels &&
                          size(row) <= 2 * header->inflated_bytes() + kMostMetadata &&
                          can_decode(*header, options_);
      if (wanted) header = png::read_chunks(whole(row, scratch));
      if (!wanted || !header || !can_decode(*header, options_)) {
        declined.push_back(place);
        continue;
      }
      headers_[row] = *header;
      sizes(0, row) = header->height, sizes(1, row) = header->width;
    }
    return declined;
  }

  // Takes the first row, and more while their pixels fit `most_bytes`. Returns the shape of an
  // array that holds them all, and for each its compressed rows and a limit for inflating them.
  nb::tuple gather(Rows rows, size_t most_bytes) const {
    size_t count = 0, height = 0, width = 0, compressed = 0;
    nb::list streams;
    std::vector<std::span<uint8_t>> targets;
    for (; count < rows.size(); ++count) {
      const png::Header& header = header_of(rows(count));
      const size_t higher = std::max<size_t>(height, header.height);
      const size_t wider = std::max<size_t>(width, header.width);
      const size_t bytes = std::max(header.samples, options_.channels);
      compressed += header.stream_bytes;
      if (count && std::max((count + 1) * higher * wider * bytes, compressed) > most_bytes) break;
      height = higher, width = wider;
      const nb::bytes stream(static_cast<const char*>(nullptr), header.stream_bytes);
      targets.emplace_back(static_cast<uint8_t*>(const_cast<void*>(stream.data())), stream.size());
      streams.append(nb::make_tuple(stream, header.inflated_bytes() + 1));
    }
    {
      const Unlocked unlocked;
      std::vector<uint8_t> scratch;
      for (size_t place = 0; place < count; ++place) {
        const size_t row = rows(place);
        const auto stream = targets[place];
        // A file that has changed will not inflate.
        if (!stream.empty() && png::read_chunks(whole(row, scratch), stream) != header_of(row)) {
          std::ranges::fill(stream, 0);
        }
      }
    }
    return nb::make_tuple(nb::make_tuple(count, height, width, options_.channels), streams);
  }

  // Writes the window of each view to its place in `out`, and leaves the rest as it is. Returns the
  // places in `rows` that it declines.
  Places decode(Rows rows, nb::tuple inflated,
                nb::ndarray<const int32_t, nb::ndim<2>, nb::c_contig> views,
                nb::ndarray<uint8_t, nb::ndim<4>, nb::c_contig> out) const {
    const auto data = bindings::contents_of(inflated, nullptr);
    require(data.size() == rows.size() && views.shape(0) == rows.size() && views.shape(1) >= 4 &&
                out.shape(0) == rows.size() && out.shape(3) == size_t(options_.channels),
            "the arrays do not match");
    const Unlocked unlocked;
    Places declined;
    for (size_t place = 0; place < rows.size(); ++place) {
      const png::Header& header = header_of(rows(place));
      const pixels::Rect window{views(place, 0), views(place, 1), views(place, 2), views(place, 3)};
      const auto fits = [](int64_t start, int64_t length, int64_t side, int64_t room) {
        return start >= 0 && length > 0 && start + length <= side && side <= room;
      };
      require(!header.height || (fits(window.top, window.height, header.height, out.shape(1)) &&
                                 fits(window.left, window.width, header.width, out.shape(2))),
              "a window does not fit its image");
      if (!header.height || !png::decode(simd::active().png, header, options_, data[place], window,
                                         &out(place, window.top, window.left, 0), out.stride(1))) {
        declined.push_back(place);
      }
    }
    return declined;
  }

 private:
  // A file far larger than its pixels is left to the codec that counts the memory it takes.
  static constexpr size_t kMostMetadata = 16 << 20;

  // Of no pixels, for a row that `probe` has not taken.
  const png::Header& header_of(size_t row) const {
    static constexpr png::Header kNone;
    const auto found = headers_.find(row);
    return found == headers_.end() ? kNone : found->second;
  }

  size_t size(size_t row) const { return heads_ ? heads_->size(row) : contents_[row].size(); }

  // Empty if the file has changed.
  png::Bytes whole(size_t row, std::vector<uint8_t>& scratch) const {
    if (contents_[row].size() == size(row)) return contents_[row];
    const std::span room(pixels::room_for(scratch, size(row) + 1), size(row) + 1);
    return room.first(heads_->read(row, room) ? size(row) : 0);
  }

  nb::object files_;  // The next two point into it.
  const files::Heads* heads_ = nullptr;
  std::vector<png::Bytes> contents_;
  std::unordered_map<size_t, png::Header> headers_;
  png::Options options_;
};

}  // namespace

void feedline::bindings::png(nb::module_ m) {
  nb::class_<Pngs>(m, "Pngs")
      .def(nb::init<nb::object, int, bool, bool, decltype(png::Options::classes)>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("probe", &Pngs::probe)
      .def("gather", &Pngs::gather)
      .def("decode", &Pngs::decode);
}
