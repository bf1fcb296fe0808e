#include "ixform/storage/store/wave.h"

#include <algorithm>

namespace ixform::internal {

std::vector<Fetch> PlanWave(absl::Span<const ReadRequest> requests, Index gap, Index longest) {
  std::vector<ReadRequest> parts;
  for (const auto& [offset, into] : requests) {
    const Index size = std::ssize(into);
    if (size == 0) continue;
    const Index count = (size + longest - 1) / longest;
    const Index each = (size + count - 1) / count;
    for (Index at = 0; at < size; at += each)
      parts.push_back({offset + at, into.subspan(at, each)});
  }
  std::ranges::sort(parts, {}, &ReadRequest::offset);

  std::vector<Fetch> wave;
  for (const ReadRequest& part : parts) {
    const Index end = part.offset + std::ssize(part.into);
    const bool joins = !wave.empty() && part.offset - wave.back().range.end() <= gap &&
                       end - wave.back().range.offset <= longest;
    if (!joins) wave.push_back({{part.offset, 0}, {}});
    Fetch& fetch = wave.back();
    fetch.range.size = std::max(fetch.range.size, end - fetch.range.offset);
    fetch.parts.push_back(part);
  }
  return wave;
}

ReadRequest FillFrom(Bytes held, Index offset, ReadRequest request) {
  const Index end = request.offset + std::ssize(request.into);
  const Index low = std::max(offset, request.offset);
  const Index high = std::min<Index>(offset + std::ssize(held), end);
  if (low >= high || (low > request.offset && high < end)) return request;
  std::ranges::copy(held.subspan(low - offset, high - low),
                    request.into.begin() + (low - request.offset));
  if (low == request.offset) return {high, request.into.subspan(high - low)};
  return {request.offset, request.into.first(low - request.offset)};
}

ByteRange Resolve(ByteRange first_read, Index size) {
  const Index start = first_read.offset < 0 ? size + first_read.offset : first_read.offset;
  const Index offset = std::clamp<Index>(start, 0, size);
  return {offset, std::clamp<Index>(first_read.size, 0, size - offset)};
}

}  // namespace ixform::internal
