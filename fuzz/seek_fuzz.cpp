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

class Photo {
 public:
  Photo(jpeg::Bytes file, const jpeg::Header& header, const pixels::View& view)
      : file_(file), header_(header), view_(view) {}

  // Empty if the decoder declines.
  File decode(jpeg::SeekStore* store) const {
    const fuzz::Canvas canvas(view_, 3, pixels::kUint8, false);
    jpeg::Task task{&header_, file_, file_.size(), 0, view_, canvas.image, 0};
    const jpeg::Options options{3, false, false, nullptr};
    if (store) {
      jpeg::decode_and_index({&task, 1}, options, {}, *store);
    } else {
      jpeg::decode({&task, 1}, options, {});
    }
    return task.done ? canvas.bytes : File();
  }

  File decode_with(jpeg::Bytes index) const {
    static const Scratch scratch;
    ::unlink(
        scratch.path.c_str());  // Cutting a file to nothing makes some systems wait for a disk.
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

// An entry with a right checksum and any numbers. It may give any pixels, but must stay in bounds.
File forged(jpeg::Bytes photo, const jpeg::Header& header, fuzz::Choices& choose) {
  const int segments = (header.mcu_columns() - 1) / jpeg::segment_mcus(header.mcu()) + 1;
  std::vector<jpeg::Checkpoint> checkpoints(header.mcu_rows() * segments);
  for (jpeg::Checkpoint& point : checkpoints) {
    const int kind = choose.below(8);
    if (kind == 0) continue;
    point.bit = choose.below(8 * photo.size()) + (kind == 1 ? choose.below(256) * (1u << 24) : 0);
    for (int c = 0; c < jpeg::kMaxComponents; ++c)
      point.dc[c] = kind < 4 ? choose.below(1 << 16) : 0;
  }
  const jpeg::seek_file::Entry entry{jpeg::Fingerprint::of(photo), checkpoints};
  return jpeg::seek_file::write({&entry, 1}, kRoom);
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
  later.decode_with(forged(file, *header, choose));

  jpeg::SeekStore store(0);
  store.room = kRoom;
  expect(first.decode(&store) == first.decode(nullptr), "filling the index changed a window");
  const File index = store.pack(kRoom), wanted = later.decode(nullptr);
  if (index.empty() || wanted.empty()) return 0;
  expect(later.decode_with(index) == wanted, "a stored entry changed a window");
  expect(later.decode_with(damaged(index, choose)) == wanted, "a damaged entry changed a window");
  return 0;
}
