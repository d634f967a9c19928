// TFRecord framing: any bytes as a file, and the same bytes as the payload of a record.
#include <algorithm>
#include <cstdlib>

#include "records/crc32c.h"
#include "records/framing.h"

using namespace feedline::records;

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

std::vector<uint8_t> framed(Bytes payload) {
  std::vector<uint8_t> record(kHeaderBytes + payload.size() + kFooterBytes);
  std::ranges::copy(payload, record.begin() + kHeaderBytes);
  frame(record);
  return record;
}

void read_as_file(Bytes file) {
  const std::vector<int64_t> bounds = find_records(file);
  for (size_t i = 1; i < bounds.size(); ++i) {
    require(bounds[i] - bounds[i - 1] >= int64_t{kHeaderBytes + kFooterBytes});
    if (bounds[i] > std::ssize(file)) {
      require(i + 1 == bounds.size() && !is_intact(file.subspan(bounds[i - 1])));
      return;
    }
    const Bytes record = file.subspan(bounds[i - 1], bounds[i] - bounds[i - 1]);
    const Bytes payload = record.first(record.size() - kFooterBytes).subspan(kHeaderBytes);
    const std::vector<uint8_t> again = framed(payload);
    require(is_intact(record) == std::equal(again.begin(), again.end(), record.begin()));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input(data, size);
  const uint32_t crc = feedline::crc32c(input);
  require(crc == feedline::crc32c_portable(input));
  read_as_file(input);

  // A fuzzer cannot guess checksums. The end of an 8-byte payload's record is a valid header.
  if (size >= 8) {
    const std::vector<uint8_t> header = framed(input.first(8));
    std::vector<uint8_t> file(header.begin() + kHeaderBytes, header.end());
    file.insert(file.end(), input.begin() + 8, input.end());
    require(payload_length(file).has_value());
    read_as_file(file);
  }

  std::vector<uint8_t> record = framed(input);
  require(is_intact(record) && !is_intact(Bytes(record).first(crc % record.size())));
  record[crc / 8 % record.size()] ^= 1 << (crc % 8);
  require(!is_intact(record));
  return 0;
}
