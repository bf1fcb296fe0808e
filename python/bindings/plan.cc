// Plans and their pieces. A piece has no Python wrapper, which would cost more than planning it.

#include "ixform/resolve/plan.h"

#include "python/bindings/support.h"

namespace ixform::python {
namespace {

ChunkGrid ToGrid(const std::vector<ChunkSizes>& chunks,
                 const std::optional<std::vector<Index>>& shape) {
  ChunkGrid grid = Unwrap(ChunkGrid::Create(chunks));
  if (!shape) return grid;
  Check(IndexDomain::FromShape(*shape).status());
  if (std::ssize(*shape) != grid.rank())
    throw nb::value_error("the shape and the chunks differ in rank");
  return grid.Clip(*shape);
}

// A piece, with the plan that it needs.
struct OwnedPiece {
  Plan plan;
  Piece piece;
  nb::object transform_class;

  // Does what the class's __init__ does, without the interpreter.
  nb::object Wrap(absl::StatusOr<IndexTransform>&& transform) const {
    static const nb::handle slot = PyUnicode_InternFromString("_core");
    Check(transform.status());
    nb::object wrapper =
        nb::steal(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(transform_class.ptr()), 0));
    if (!wrapper) throw nb::python_error();
    nb::setattr(wrapper, slot, nb::cast(*std::move(transform)));
    return wrapper;
  }
};

struct PlanIterator {
  PlanIterator(const Plan& plan, nb::object transform_class)
      : plan(plan), next(plan.begin()), transform_class(std::move(transform_class)) {}

  Plan plan;
  Plan::Iterator next;
  nb::object transform_class;
};

void BindPiece(nb::module_& module) {
  using Self = const OwnedPiece&;
  nb::class_<OwnedPiece>(
      module, "Piece",
      "The selected elements of one chunk. To read them:\n\n"
      "result[piece.result_transform.indices()] = chunk[piece.chunk_transform.indices()]")
      .def_prop_ro(
          "chunk", [](Self self) { return ToTuple(self.piece.chunk()); },
          "The chunk's position in the grid.")
      .def_prop_ro(
          "size", [](Self self) { return self.piece.num_elements(); },
          "The number of selected elements.")
      .def_prop_ro(
          "covers_chunk", [](Self self) { return self.piece.CoversChunk(); },
          "True only if every element of the chunk is selected.")
      .def_prop_ro(
          "chunk_transform", [](Self self) { return self.Wrap(self.piece.ChunkTransform()); },
          "Where the elements lie, counted from the chunk's first index.")
      .def_prop_ro(
          "result_transform", [](Self self) { return self.Wrap(self.piece.ResultTransform()); },
          "Where the elements go, in the domain of the planned transform.")
      .def("__repr__", [](Self self) {
        return nb::str("<ixform.Piece chunk={} size={}>")
            .format(ToTuple(self.piece.chunk()), self.piece.num_elements());
      });
}

}  // namespace

void BindPlan(nb::module_& module) {
  BindPiece(module);
  nb::class_<PlanIterator>(module, "PlanIterator")
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", [](PlanIterator& self) {
        if (self.next == self.plan.end()) throw nb::stop_iteration();
        OwnedPiece owned{self.plan, *self.next, self.transform_class};
        ++self.next;
        return owned;
      });
  nb::class_<Plan>(module, "Plan")
      .def_static(
          "create",
          [](const IndexTransform& transform, const std::vector<ChunkSizes>& chunks,
             const std::optional<std::vector<Index>>& shape) {
            return Unwrap(Plan::Create(transform, ToGrid(chunks, shape)));
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("__len__", &Plan::CountPieces)
      .def("pieces", [](const Plan& plan, nb::object transform_class) {
        return PlanIterator(plan, std::move(transform_class));
      });
}

}  // namespace ixform::python
