// The seek index in files that never change, keyed by each photo's content. An entry is read when
// its photo comes, and nothing is mapped, so a file that is cut or removed gives only misses.
// images/seek_folder.py finds the files and writes new ones.
#pragma once

#include "codecs/jpeg/seek_file.h"

namespace feedline::jpeg {

// Any threads may `fetch` and `keep`, while one calls the other methods.
class SeekStore : public SeekIndex {
 public:
  // Files beyond the first `most_open` are opened for each read.
  explicit SeekStore(size_t most_open) : most_open_(most_open) {}

  // Reads from these files from now on, and lets go of the new entries that they hold. One that
  // cannot be used is passed over, and tried again in the next call.
  void use(std::span<const std::string> paths);

  bool fetch(int64_t, Fingerprint, std::span<Checkpoint>) override;

  // Holds a new entry in memory, if there is room. It is never extended: see `decode_and_index`.
  void keep(int64_t, Fingerprint, std::span<const Checkpoint>) override;
  bool has_room_for(size_t checkpoints) const;

  // A file of at most `most_bytes` with new entries, which stay here until `use` finds them.
  std::vector<uint8_t> pack(size_t most_bytes);

  // The bytes of memory that new entries take, and the most that they may.
  std::atomic<size_t> unwritten = 0, room = 0;

 private:
  struct Source {
    std::string path;
    std::shared_ptr<const files::File> open;  // May be null.
  };

  struct Place {
    uint32_t tag, source, offset;
  };

  // Where the stored entries are. It is replaced whole, so it is read without a lock.
  struct Directory {
    std::vector<Source> sources;
    std::vector<Place> places;  // By tag.

    bool read(Fingerprint, std::span<Checkpoint>) const;
  };

  struct Hash {
    size_t operator()(const Fingerprint& photo) const { return photo.tag(); }
  };

  std::vector<seek_file::Entry> new_entries();
  void drop_stored_entries();

  const size_t most_open_;
  std::mutex mutex_;
  std::shared_ptr<const Directory> directory_ = std::make_shared<Directory>();
  std::unordered_map<Fingerprint, std::vector<Checkpoint>, Hash> new_;
};

}  // namespace feedline::jpeg
