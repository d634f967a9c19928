// The reader of a stored seek index. An input is a JPEG's length in two bytes, that JPEG, and then
// bytes that stand in turn for a whole file, for damage to a true one, and for checkpoints.
#include <unistd.h>

#include <fstream>

#include "codecs/jpeg/seek_fill.h"
#include "jpeg_check.h"

namespace {

using namespace feedline;
using fuzz::expect;
using File = std::vector<uint8_t>;

constexpr size_t kRoom = 1 << 20;

struct Scratch {
  Scratch() {
    const char* folder = std::getenv("TMPDIR");
    path = std::string(folder ? folder : "/tmp") + "/seek-fuzz-XXXXXX";
    ::close(::mkstemp(path.data()));
  }
  ~Scratch() { ::unlink(path.c_str()); }

  std::string path;
};

// Stands for an entry with a right checksum and any numbers. That may give any pixels, but the
// decoder must stay in bounds.
class Forged : public jpeg::SeekIndex {
 public:
  explicit Forged(fuzz::Choices& choose) : choose_(choose) {}

  bool fetch(int64_t, jpeg::Fingerprint photo, std::span<jpeg::Checkpoint> checkpoints) override {
    for (jpeg::Checkpoint& point : checkpoints) {
      const int kind = choose_.below(8);
      if (kind == 0) continue;
      point.bit = choose_.below(8 * photo.size);
      if (kind == 1) point.bit += choose_.below(256) * (1u << 24);
      for (int c = 0; c < jpeg::kMaxComponents; ++c)
        point.dc[c] = kind < 4 ? choose_.below(1 << 16) : 0;
    }
    return true;
  }

  void keep(int64_t, jpeg::Fingerprint, std::span<const jpeg::Checkpoint>) override {}

 private:
  fuzz::Choices& choose_;
};

class Photo {
 public:
  Photo(jpeg::Bytes file, const jpeg::Header& header, const pixels::View& view)
      : file_(file), header_(header), view_(view) {}

  // Empty if the decoder declines.
  File decode(jpeg::SeekIndex* index) const {
    const fuzz::Canvas canvas(view_, 3, pixels::kUint8, false);
    jpeg::Task task{&header_, file_, file_.size(), 0, view_, canvas.image, 0};
    const jpeg::Options options{3, false, false, index};
    if (auto* store = dynamic_cast<jpeg::SeekStore*>(index)) {
      jpeg::decode_and_index({&task, 1}, options, {}, *store);
    } else {
      jpeg::decode({&task, 1}, options, {});
    }
    return task.done ? canvas.bytes : File();
  }

  File decode_with(jpeg::Bytes index) const {
    static const Scratch scratch;
    // Cutting a file to nothing makes some systems wait for a disk.
    ::unlink(scratch.path.c_str());
    std::ofstream(scratch.path, std::ios::binary)
        .write(reinterpret_cast<const char*>(index.data()), index.size());
    jpeg::SeekStore store(index.size() % 2);
    store.room = kRoom;
    store.use({&scratch.path, 1});
    return decode(&store);
  }

 private:
  jpeg::Bytes file_;
  const jpeg::Header& header_;
  pixels::View view_;
};

File damaged(File file, fuzz::Choices& choose) {
  for (int left = choose.below(4); left > 0; --left)
    file[choose.below(file.size())] ^= choose.below(256);
  if (choose.below(4) == 0) file.resize(choose.below(file.size()));
  return file;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kMostPixels = 1 << 15;
  const size_t length = size < 2 ? size : data[0] | data[1] << 8;
  if (size < 3 + length) return 0;
  const jpeg::Bytes file(data + 2, length), rest(data + 2 + length, data + size);
  const auto header = jpeg::read_header(file);
  if (!header || int64_t(header->height) * header->width > kMostPixels) return 0;

  fuzz::Choices choose(rest);
  const Photo first(file, *header, choose.view(header->height, header->width));
  const Photo later(file, *header, choose.view(header->height, header->width));
  later.decode_with(rest);
  Forged forged(choose);
  later.decode(&forged);

  jpeg::SeekStore store(0);
  store.room = kRoom;
  expect(first.decode(&store) == first.decode(nullptr), "filling the index changed a window");
  const File index = store.pack(kRoom), wanted = later.decode(nullptr);
  if (index.empty() || wanted.empty()) return 0;
  expect(later.decode_with(index) == wanted, "a stored entry changed a window");
  expect(later.decode_with(damaged(index, choose)) == wanted, "a damaged entry changed a window");
  return 0;
}
