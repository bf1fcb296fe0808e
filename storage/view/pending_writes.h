// Keeps the writes of one thread in order, although futures and writers store them later.

#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// Equal for sources that may hold the same elements. All arrays in memory have one place.
std::string PlaceOf(const Source& source);

// A box in one array.
struct Reach {
  bool Meets(const Reach& other) const;

  std::string place;
  IndexDomain box;  // Of rank 0 if it may be anywhere in that place.
};

// Keeps writes for later, as a writer does.
class WriteHolder {
 public:
  virtual ~WriteHolder() = default;

  // Whether the writes to that source come here, and so are in order already.
  virtual bool IsBehind(const Source& source) const = 0;

  // Stores what it holds in that box.
  virtual absl::Status Release(const Reach& reach) = 0;
};

// From now on the calling thread's other writes come after those that this holds.
void AddWriteHolder(const std::shared_ptr<WriteHolder>& holder);

// Waits until all that the calling thread has written to the view's elements is stored.
absl::Status AwaitEarlierWrites(const View& view);

// Steps that are kept for later, as an appender does. They lie past the ends of their arrays, so
// only a change of a shape or of other metadata need come after them.
struct HeldAppends {
  std::vector<std::string> places;
  std::function<void()> store;  // A failure is the holder's to tell.
};

// From now on the calling thread's changes to those arrays come after these steps.
void AddHeldAppends(const std::shared_ptr<const HeldAppends>& held);

// Stores the steps that the calling thread has appended at any of the places. It takes claims.
void StoreEarlierAppends(absl::Span<const std::string> places, const HeldAppends* except = nullptr);

// The place of a background write among those of the thread that makes it. It ends when destroyed.
class WriteTurn {
 public:
  static absl::StatusOr<std::shared_ptr<WriteTurn>> Take(const View& target);

  struct Line;
  WriteTurn(std::shared_ptr<Line> line, std::vector<Reach> reaches);
  WriteTurn(const WriteTurn&) = delete;
  WriteTurn& operator=(const WriteTurn&) = delete;
  ~WriteTurn();

  // On any thread. It waits for the earlier turns that may reach the same elements.
  absl::Status Await() const;

 private:
  const std::shared_ptr<Line> line_;
  std::list<std::vector<Reach>>::iterator place_;
};

}  // namespace ixform::internal
