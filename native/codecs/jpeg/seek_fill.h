// Fills a stored seek index with whole entries.
#pragma once

#include "codecs/jpeg/decoder.h"
#include "codecs/jpeg/seek_store.h"

namespace feedline::jpeg {

// `decode`, with `store` as the index. Each photo that it lacks is then followed from its window to
// its end, so that the entry is written once and serves every later crop.
void decode_and_index(std::span<Task>, Options, const pixels::Style&, SeekStore& store);

}  // namespace feedline::jpeg
