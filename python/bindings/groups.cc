// Groups: their members, changes to them, and the groups that are derived from them.

#include "ixform/storage/groups.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include <memory>
#include <numeric>
#include <tuple>

#include "ixform/storage/appender.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create.h"
#include "ixform/storage/dataset.h"
#include "ixform/storage/dataset/select.h"
#include "ixform/storage/pattern.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using internal::Json;
using Names = std::vector<std::string>;

// A name, and one of a value, a list and a range.
using Bound = std::optional<CoordinateValue>;
using Wanted = std::tuple<std::string, Bound, std::optional<std::vector<CoordinateValue>>,
                          std::optional<std::tuple<Bound, Bound, Index>>>;

CoordinateTerm ToCoordinateTerm(const Wanted& wanted) {
  const auto& [name, value, list, range] = wanted;
  if (value) return {name, *value};
  if (list) return {name, OneOf{*list}};
  return {name, Between{std::get<0>(range.value()), std::get<1>(*range), std::get<2>(*range)}};
}

void BindSteps(nb::module_& module, nb::class_<Group>& group) {
  group.def("decode_cf", &Group::DecodeCf)
      .def("raw", &Group::Raw)
      .def("subset",
           [](const Group& self, const Names& names) {
             return Released([&] { return self.Subset(names); });
           })
      .def("isel",
           [](const Group& self, const std::vector<std::pair<std::string, nb::object>>& given,
              const internal::LabelsOfLists& labels) {
             std::vector<std::pair<std::string, Term>> terms;
             terms.reserve(given.size());
             for (const auto& [label, term] : given) terms.emplace_back(label, ToTerm(term));
             return Released([&] { return internal::SelectByPosition(self, terms, labels); });
           })
      .def("sel",
           [](const Group& self, const std::vector<Wanted>& given, bool is_nearest,
              const internal::LabelsOfLists& labels) {
             std::vector<CoordinateTerm> terms;
             terms.reserve(given.size());
             for (const Wanted& wanted : given) terms.push_back(ToCoordinateTerm(wanted));
             const Match match = is_nearest ? Match::kNearest : Match::kExact;
             return Released(
                 [&] { return internal::SelectByCoordinate(self, terms, match, labels); });
           })
      .def("wanted_values",
           [](const Group& self, const std::string& name, const View& view) {
             return Released([&] { return internal::ReadWantedValues(self, name, view); });
           })
      .def(
          "reduce",
          [](const Group& self, const std::string& name, const std::optional<Names>& labels,
             bool skipna, double ddof) {
            const Statistic statistic = Unwrap(ParseStatistic(name));
            return Released([&] {
              return self.Reduce(statistic, labels ? Labels(*labels) : Labels(), {skipna, ddof});
            });
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("groupby", [](const Group& self, const std::string& key) {
        return Released([&] { return self.GroupBy(key); });
      });
  nb::class_<GroupedDataset>(module, "GroupedDataset")
      .def("label", &GroupedDataset::label)
      .def("reduce",
           [](const GroupedDataset& self, const std::string& name, bool skipna, double ddof) {
             const Statistic statistic = Unwrap(ParseStatistic(name));
             return Released([&] { return self.Reduce(statistic, {skipna, ddof}); });
           });
}

void BindJoins(nb::module_& module) {
  module.def("make_group",
             [](const std::vector<std::tuple<std::string, View, std::optional<std::string>>>& given,
                const std::string& attributes) {
               std::vector<NamedArray> arrays;
               for (const auto& [name, view, own] : given) {
                 arrays.push_back({name, view});
                 if (own) arrays.back().attributes = Attributes(FromJsonText(*own));
               }
               return Unwrap(MakeGroup(arrays, FromJsonText(attributes)));
             });
  module.def("concat_groups", [](const std::vector<Group>& groups, const std::string& label) {
    return Released([&] { return Concat(groups, label); });
  });
  module.def("open_dataset", [](const std::vector<nb::bytes>& given, const std::string& concat_dim,
                                const std::string& group, const Names& dropped, bool decode,
                                const Context& context) {
    Names locations(given.size());
    std::ranges::transform(given, locations.begin(), ToPath);
    return Released(
        [&] { return OpenDataset(locations, {concat_dim, group, dropped, decode}, context); });
  });
  module.def("join_dataset",
             [](const std::vector<Group>& groups, const std::string& concat_dim,
                const std::string& group, const Names& dropped, bool decode, bool sort) {
               return Released(
                   [&] { return OpenDataset(groups, {concat_dim, group, dropped, decode, sort}); });
             });
  module.def("is_pattern", [](const nb::bytes& location) { return IsPattern(ToPath(location)); });
  module.def("expand_pattern", [](const nb::bytes& location, const Context& context) {
    const Names matches =
        Released([&, path = ToPath(location)] { return ExpandPattern(path, context); });
    std::vector<nb::bytes> paths(matches.size());
    std::ranges::transform(matches, paths.begin(), FromPath);
    return paths;
  });
  module.def("member_lengths", [](const View& view, int axis) {
    std::vector<Index> lengths;
    for (const View& member : view.source()->members()) {
      if (member.rank() == view.rank()) lengths.push_back(member.shape().at(axis));
    }
    const bool are_parts = std::reduce(lengths.begin(), lengths.end()) == view.shape().at(axis);
    return are_parts ? lengths : std::vector<Index>();
  });
}

// Python drops it before it is destroyed, since storing the rest must not hold the GIL.
struct HeldAppender {
  void Run(absl::FunctionRef<absl::Status(Appender&)> work) const {
    if (!appender) Check(absl::FailedPreconditionError("the appender is closed"));
    RunReleased([&, held = appender] { return work(*held); });
  }

  std::shared_ptr<Appender> appender;
};

void BindAppends(nb::module_& module, nb::class_<Group>& group) {
  group.def("append", [](const Group& self, const Group& dataset, const std::string& label) {
    RunReleased([&] { return self.Append(dataset, label); });
  });
  nb::class_<HeldAppender>(module, "Appender")
      .def("__init__",
           [](HeldAppender* self, const Group& target, const std::string& label, Index memory) {
             std::shared_ptr<Appender> made;
             RunReleased([&] {
               absl::StatusOr<Appender> appender = Appender::Create(target, label, memory);
               if (!appender.ok()) return appender.status();
               made = std::make_shared<Appender>(*std::move(appender));
               return absl::OkStatus();
             });
             new (self) HeldAppender{std::move(made)};
           })
      .def("append",
           [](const HeldAppender& self, const Group& steps) {
             self.Run([&](Appender& appender) { return appender.Append(steps); });
           })
      .def("flush", [](const HeldAppender& self) { self.Run(&Appender::Flush); })
      .def("close", [](const HeldAppender& self) { self.Run(&Appender::Close); })
      .def("drop", [](HeldAppender& self) {
        std::shared_ptr<Appender> last = std::move(self.appender);
        RunReleased([&] {
          last.reset();
          return absl::OkStatus();
        });
      });
}

// The attributes with their types, and what else xarray's engines tell of a variable.
std::string DescribeForXarray(const std::variant<View, Group>& node) {
  const View* view = std::get_if<View>(&node);
  const Attributes attributes =
      view != nullptr ? view->attributes() : std::get<Group>(node).info().attributes;
  Json described = {{"attributes", Json::array()},
                    {"unlimited", Json::array()},
                    {"enumeration", attributes["_Enumeration"]}};
  for (const Attribute& attribute : attributes) {
    if (attribute.is_bookkeeping) continue;
    described["attributes"].push_back(
        Json::array({attribute.name, attribute.value,
                     attribute.dtype ? Json(attribute.dtype->name()) : Json()}));
  }
  if (view == nullptr) return internal::DumpJson(described);
  for (const StoredDimension& dimension : view->info().dimensions) {
    if (dimension.is_unlimited) described["unlimited"].push_back(dimension.name);
  }
  described["contiguous"] = view->info().is_contiguous;
  return internal::DumpJson(described);
}

void BindGroupEdits(nb::module_& module) {
  module.def("create_group", [](const nb::bytes& location, const std::string& attributes,
                                int zarr_format, bool sync, const Context& context) {
    const GroupOptions options{FromJsonText(attributes), zarr_format, sync};
    return Released([&, path = ToPath(location)] { return CreateGroup(path, options, context); });
  });
  module.def("create_member_group",
             [](const Group& group, const std::string& name, const std::string& attributes) {
               return Released([&, parsed = FromJsonText(attributes)] {
                 return group.CreateGroup(name, parsed);
               });
             });
  module.def("create_member_array", [](const Group& group, const std::string& name,
                                       const std::vector<Index>& shape, const std::string& dtype,
                                       const nb::dict& given) {
    return Released([&, type = Unwrap(DataType::Parse(dtype)), options = ToCreateOptions(given)] {
      return group.CreateArray(name, shape, type, options);
    });
  });
  module.def("update_group_attributes", [](Group group, const std::string& changes) {
    RunReleased([&, parsed = FromJsonText(changes)] { return group.UpdateAttributes(parsed); });
    return group;
  });
  module.def("consolidate",
             [](const Group& group) { RunReleased([&] { return group.Consolidate(); }); });
}

}  // namespace

void BindGroups(nb::module_& module) {
  nb::class_<Group> group(module, "Group");
  group.def("is_netcdf", [](const Group& self) { return self.info().is_netcdf; })
      .def("location", [](const Group& self) { return FromPath(self.info().location); })
      .def("metadata",
           [](const Group& self) {
             return internal::DumpJson({{"format", self.info().format},
                                        {"attributes", self.info().attributes.AsStored()}});
           })
      .def("members",
           [](const Group& self) { return Released([&] { return self.ListMembers(); }); })
      .def("variables",
           [](const Group& self) { return Released([&] { return self.ListVariables(); }); })
      .def("close",
           [](const Group& self) {
             RunReleased([&] {
               self.source()->Close();
               return absl::OkStatus();
             });
           })
      .def("open", [](const Group& self, const std::string& name) {
        return Released([&] { return self.Open(name); }).value;
      });
  BindGroupEdits(module);
  BindSteps(module, group);
  BindJoins(module);
  BindAppends(module, group);
  module.def("describe_for_xarray", DescribeForXarray);
}

}  // namespace ixform::python
