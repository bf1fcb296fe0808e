#include "ixform/storage/hdf5/dataset.h"

#include <algorithm>
#include <mutex>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/chunked/chunk_format.h"
#include "ixform/storage/chunked/object_writer.h"
#include "ixform/storage/chunked/raw_array.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/conventions.h"
#include "ixform/storage/hdf5/direct_source.h"
#include "ixform/storage/hdf5/library_source.h"
#include "ixform/storage/hdf5/links.h"
#include "ixform/storage/hdf5/padded_source.h"
#include "ixform/storage/hdf5/text_source.h"
#include "ixform/storage/hdf5/virtual_source.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

using SharedSource = std::shared_ptr<const Source>;

// What one version of the file says about a dataset.
struct Description {
  Target target;
  Layout layout;
  Attributes attributes;
  Dimensions dimensions;

  // Set if other datasets hold the elements: behind an external link, or as a virtual one's
  // sources.
  SharedSource elsewhere;
};

// To a group's user, NotFound would mean that there is no such member.
absl::StatusOr<OpenedFile> FindNamed(const File& file, const std::string& name,
                                     const Context& context) {
  absl::StatusOr<OpenedFile> found = file.Beside(name, context);
  if (absl::IsNotFound(found.status())) return DataLoss(found.status().message());
  return found;
}

StoredDataset ToStored(const File& file, const std::shared_ptr<Snapshot>& snapshot,
                       const std::shared_ptr<const Description>& dataset,
                       const DatasetOptions& options) {
  return {snapshot,
          file.identity(),
          dataset->target.path,
          {dataset, &dataset->layout},
          options.context(),
          options.access->options.missing == Missing::kRaise};
}

absl::Status ReadDescription(Snapshot& snapshot, const std::string& path,
                             const std::string& wanted_type, Description& out) {
  IXFORM_ASSIGN_OR_RETURN(out.target, FollowPath(snapshot.id(), path));
  if (!out.target.file.empty()) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const hid_t dataset, snapshot.Object(out.target.path));
  if (H5Iget_type(dataset) != H5I_DATASET) return DataLoss("it is not a dataset");
  IXFORM_ASSIGN_OR_RETURN(out.layout, DescribeLayout(dataset, snapshot.addressing(), wanted_type));
  out.dimensions = {std::vector<std::string>(out.layout.shape.size()), out.layout.shape};
  if (!wanted_type.empty()) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(out.attributes, ReadAttributes(dataset));
  const IndexSpan shape = out.layout.shape;
  IXFORM_ASSIGN_OR_RETURN(
      out.dimensions, ReadDimensions(snapshot, dataset, out.target.path, out.attributes.AsStored(),
                                     shape.first(out.layout.rank)));
  out.dimensions.names.resize(shape.size());
  out.dimensions.shape.insert(out.dimensions.shape.end(), shape.begin() + out.layout.rank,
                              shape.end());
  if (std::optional<Attribute> names = ReadEnumeration(snapshot.id(), dataset, out.target.path);
      names && out.layout.dtype.kind() != Kind::kBool) {
    out.attributes.Set(*std::move(names));
  }
  // netCDF's strings are UTF-8, though older versions of its library declare them as ASCII.
  if (out.layout.dtype.kind() == Kind::kBytes && FollowsNetcdf(dataset)) {
    out.layout.dtype = DataType({}, Kind::kString, out.layout.dtype.item_size());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Description>> DescribeDataset(
    const std::shared_ptr<File>& file, const std::shared_ptr<Snapshot>& snapshot,
    const std::string& path, const DatasetOptions& options) {
  auto out = std::make_shared<Description>();
  IXFORM_RETURN_IF_ERROR(
      snapshot->Run([&] { return ReadDescription(*snapshot, path, options.wanted_type, *out); }));
  if (const auto& [name, inner] = out->target; !name.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const Neighbour next, FindNeighbour(file, name, options));
    IXFORM_ASSIGN_OR_RETURN(const View linked, At(OpenDataset(next.file, inner, next.options),
                                                  next.file->location(), inner));
    out->elsewhere = linked.source();
    return out;
  }
  Layout& layout = out->layout;
  for (ExternalPart& part : layout.external_parts) {
    IXFORM_ASSIGN_OR_RETURN(part.file, FindNamed(*file, part.name, options.context()));
  }
  IXFORM_RETURN_IF_ERROR(FindCodecs(options.context(), layout));
  if (!layout.stored_fields.empty()) {
    IXFORM_ASSIGN_OR_RETURN(layout.dtype,
                            MeasureTextFields(ToStored(*file, snapshot, out, options)));
    layout.fill.assign(layout.dtype.item_size(), '\0');
    layout.fill_value = FillValueToJson(layout.fill, layout.dtype, 3);
    layout.notes.emplace_back("each field of text is as wide as its longest value");
  }
  IXFORM_RETURN_IF_ERROR(ChunkFormat::Plain(layout.dtype, layout.chunk_shape).status());
  if (layout.is_virtual) {
    IXFORM_ASSIGN_OR_RETURN(out->elsewhere, MakeVirtualSource(file, layout, options));
    layout.shape = out->dimensions.shape = out->elsewhere->info().domain.shape();
    layout.chunk_shape = SlabShape(layout.shape, layout.dtype.item_size());
  }
  return out;
}

absl::StatusOr<SourceInfo> ToInfo(const Description& dataset) {
  if (!dataset.target.file.empty()) return dataset.elsewhere->info();
  const Layout& layout = dataset.layout;
  const auto& [names, shape, unlimited] = dataset.dimensions;
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(layout.chunk_shape));
  SourceInfo info{.dtype = layout.dtype,
                  .layout = ChunkLayout{grid.Clip(shape)},
                  .format = "hdf5",
                  .fill_value = layout.fill_value,
                  .attributes = dataset.attributes,
                  .notes = layout.notes,
                  .is_contiguous = !layout.is_chunked,
                  .read_only_reason = std::string(kReadOnlyReason)};
  for (const std::string& name : names)
    info.dimensions.push_back({name, std::ranges::count(unlimited, name) > 0});
  for (const Filter& filter : layout.filters)
    info.codecs.push_back({{"name", filter.name}, {"configuration", filter.options}});
  if (shape != layout.shape) {
    info.notes.push_back(absl::StrCat("only ", Tuple(layout.shape), " is stored, and the rest of ",
                                      "its unlimited dimensions reads as netCDF's fill value"));
  }
  std::vector<std::string> labels = names;
  for (std::string& label : labels) {
    if (std::ranges::count(names, label) > 1) label.clear();
  }
  IXFORM_ASSIGN_OR_RETURN(info.domain, IndexDomain::FromShape(shape, labels));
  return info;
}

class Dataset final : public Source {
 public:
  Dataset(std::shared_ptr<File> file, std::string path, DatasetOptions options)
      : file_(std::move(file)), path_(std::move(path)), options_(std::move(options)) {}

  absl::Status Initialize() {
    return file_->Browse([&](const std::shared_ptr<Snapshot>& snapshot) -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(bound_, Bind(snapshot, nullptr));
      IXFORM_ASSIGN_OR_RETURN(info_, ToInfo(*bound_->description));
      info_.location = LocateInside(file_->location(), path_);
      info_.access = options_.access;
      // The file's version says nothing about elements that lie in others.
      const Description& dataset = *bound_->description;
      const bool is_own = !dataset.elsewhere && dataset.layout.external_parts.empty();
      info_.version = is_own ? snapshot->bytes().version() : "";
      concurrency_ = bound_->source->concurrency();
      return absl::OkStatus();
    });
  }

  const SourceInfo& info() const override { return info_; }
  int concurrency() const override { return concurrency_; }
  std::string identity() const override { return file_->identity() + path_; }
  bool internal_feeds_sinks() const override { return true; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    const auto read = [&](const std::shared_ptr<Snapshot>& snapshot) -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Bound> bound, BoundTo(snapshot));
      return bound->source->Read(transfers);
    };
    // A sink may add up what it is given, so it must be given nothing twice.
    const bool feeds_sink = std::ranges::any_of(transfers, [](const Transfer& transfer) {
      return transfer.memory.internal_sink != nullptr;
    });
    return At(feeds_sink ? file_->UseOnce(read) : file_->Use(read), info_.location);
  }

  absl::StatusOr<std::shared_ptr<const Source>> internal_current() const override {
    SharedSource current;
    const auto find = [&](const std::shared_ptr<Snapshot>& snapshot) -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(current, FindEngine(snapshot));
      return absl::OkStatus();
    };
    IXFORM_RETURN_IF_ERROR(At(file_->Use(find), info_.location));
    return current;
  }

 private:
  // The way to read the dataset from one snapshot, which it does not keep open.
  struct Bound {
    std::weak_ptr<Snapshot> snapshot;
    std::string version;
    std::shared_ptr<const Description> description;
    SharedSource source;
    bool is_stored_as_described = true;
  };

  static std::mutex& BoundMutex() {
    static auto* const mutex = new ForkSafeMutex;
    return *mutex;
  }

  absl::StatusOr<SharedSource> FindEngine(const std::shared_ptr<Snapshot>& snapshot) const {
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Bound> bound, BoundTo(snapshot));
    // Whoever takes stored chunks goes by the codecs that the description names.
    if (!bound->is_stored_as_described) return nullptr;
    SharedSource inner = bound->source;
    if (bound->description->elsewhere) return inner;
    if (inner->internal_chunked() == nullptr) {
      IXFORM_ASSIGN_OR_RETURN(inner, bound->source->internal_current());
      if (!inner) return nullptr;
    }
    using Version = std::pair<std::shared_ptr<Snapshot>, std::shared_ptr<const Bound>>;
    return DescribeEngine({inner, inner->internal_chunked()}, info_,
                          std::make_shared<Version>(snapshot, bound));
  }

  absl::StatusOr<std::shared_ptr<const Bound>> BoundTo(
      const std::shared_ptr<Snapshot>& snapshot) const {
    std::unique_lock lock(BoundMutex());
    std::shared_ptr<const Bound> last = bound_;
    lock.unlock();
    if (last->snapshot.lock() == snapshot) return last;
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Bound> bound, Bind(snapshot, last.get()));
    bound->is_stored_as_described = last->is_stored_as_described;
    if (bound->description != last->description) {
      const Description& dataset = *bound->description;
      IXFORM_ASSIGN_OR_RETURN(const SourceInfo now, ToInfo(dataset));
      // Only a dataset with chunks or sources can grow, so any other of a new shape is a new one.
      IXFORM_RETURN_IF_ERROR(
          CheckStillTheSame(info_, now, dataset.layout.is_chunked || dataset.elsewhere));
      bound->is_stored_as_described =
          now.codecs == info_.codecs && now.domain.shape() == info_.domain.shape() &&
          LargestChunk(now.layout->chunks) == LargestChunk(info_.layout->chunks);
    }
    std::shared_ptr<const Bound> replaced = bound;
    lock.lock();
    bound_.swap(replaced);
    lock.unlock();
    return bound;
  }

  absl::StatusOr<std::shared_ptr<Bound>> Bind(const std::shared_ptr<Snapshot>& snapshot,
                                              const Bound* last) const {
    auto bound = std::make_shared<Bound>(snapshot, snapshot->version());
    if (last != nullptr && !last->version.empty() && last->version == bound->version) {
      bound->description = last->description;
    } else {
      IXFORM_ASSIGN_OR_RETURN(bound->description,
                              DescribeDataset(file_, snapshot, path_, options_));
    }
    const Description& dataset = *bound->description;
    bound->source = dataset.elsewhere;
    if (bound->source) return bound;
    const StoredDataset stored = ToStored(*file_, snapshot, bound->description, options_);
    const Layout& layout = dataset.layout;
    const auto make = !layout.is_direct   ? MakeLibrarySource
                      : layout.has_text() ? MakeTextSource
                                          : MakeDirectSource;
    IXFORM_ASSIGN_OR_RETURN(bound->source, make(stored));
    if (dataset.dimensions.shape == layout.shape) return bound;
    std::string fill = NetcdfFill(layout.dtype, dataset.attributes.AsStored(),
                                  layout.has_own_fill ? layout.fill : "");
    IXFORM_ASSIGN_OR_RETURN(bound->source, MakePaddedSource(bound->source, dataset.dimensions.shape,
                                                            std::move(fill), options_.context()));
    return bound;
  }

  const std::shared_ptr<File> file_;
  const std::string path_;
  const DatasetOptions options_;
  SourceInfo info_;
  int concurrency_ = 1;
  mutable std::shared_ptr<const Bound> bound_;  // BoundMutex guards it.
};

}  // namespace

absl::StatusOr<Neighbour> FindNeighbour(const std::shared_ptr<File>& file, const std::string& name,
                                        DatasetOptions options) {
  if (++options.depth > kMaxLinkDepth) {
    return DataLoss("it lies behind more than ", kMaxLinkDepth,
                    " links and virtual datasets, perhaps in a cycle");
  }
  if (name == ".") return Neighbour{file, std::move(options)};
  IXFORM_ASSIGN_OR_RETURN(const OpenedFile found, FindNamed(*file, name, options.context()));
  auto next = std::make_shared<File>(found);
  IXFORM_RETURN_IF_ERROR(At(next->Adopt(found.handle), next->location()));
  return Neighbour{std::move(next), std::move(options)};
}

absl::StatusOr<View> OpenDataset(std::shared_ptr<File> file, const std::string& path,
                                 const DatasetOptions& options) {
  auto dataset = std::make_shared<Dataset>(std::move(file), path, options);
  IXFORM_RETURN_IF_ERROR(dataset->Initialize());
  return View(std::move(dataset));
}

}  // namespace ixform::internal::hdf5
