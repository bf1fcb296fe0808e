// Generates selections together with their per-element model.

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ixform/testing/generators.h"

namespace ixform::test {
namespace {

using internal::Pick;
using Mode = Selection::Mode;

// A term, and the indices that it picks along one dimension.
struct Choice {
  enum class Kind : std::uint8_t { kSlice, kInteger, kArray };
  Kind kind;
  Term term;
  std::string text;
  std::vector<Index> indices;
};

std::string List(const auto& values) { return absl::StrCat("[", absl::StrJoin(values, ", "), "]"); }

Choice PickSlice(Index size) {
  const Index step = Pick(1, 3) * (Pick(0, 2) == 2 ? -1 : 1);
  const auto bound = [&] {
    return Pick(0, 2) < 2 ? std::nullopt : std::optional(Pick(-size - 1, size + 1));
  };
  const Slice slice{bound(), bound(), step};
  const auto spell = [](std::optional<Index> at) { return at ? absl::StrCat(*at) : ""; };
  Choice choice{Choice::Kind::kSlice, slice,
                absl::StrCat(spell(slice.start), ":", spell(slice.stop), ":", step)};

  // Walks the whole dimension in the step's direction, keeping what lies between the bounds.
  const auto is_from = [&](Index i, Index at) {
    return (i - (at < 0 ? at + size : at)) * step >= 0;
  };
  for (Index n = 0, kept = 0; n < size; ++n) {
    const Index i = step > 0 ? n : size - 1 - n;
    if ((slice.start && !is_from(i, *slice.start)) || (slice.stop && is_from(i, *slice.stop)))
      continue;
    if (kept++ % step == 0) choice.indices.push_back(i);
  }
  return choice;
}

Choice PickIntegers(Index size, Index count) {
  const std::vector<Index> indices = internal::PickIndices(count, size);
  std::vector<Index> spelled = indices;
  for (const Index below = Pick(0, 1) * Pick(0, size); Index& index : spelled)
    index -= index < below ? size : 0;
  return {Choice::Kind::kArray, Indices(spelled), List(spelled), indices};
}

Choice PickMask(Index size) {
  std::vector<bool> mask;
  std::vector<std::string> words;
  std::vector<Index> indices;
  for (Index i = 0; i < size; ++i) {
    mask.push_back(Pick(0, 3) < 3);
    words.emplace_back(mask.back() ? "True" : "False");
    if (mask.back()) indices.push_back(i);
  }
  return {Choice::Kind::kArray, Mask(mask), List(words), indices};
}

Choice PickRanges(Index size) {
  std::vector<Index> starts(Pick(1, 2));
  std::vector<Index> stops;
  std::vector<Index> indices;
  for (Index& start : starts) {
    start = Pick(0, size - 1);
    stops.push_back(size - Pick(0, size - start) / 2);
    for (Index i = start; i < stops.back(); ++i) indices.push_back(i);
  }
  return {Choice::Kind::kArray, Ranges(starts, stops),
          absl::StrCat("ranges(", List(starts), ", ", List(stops), ")"), indices};
}

// `count` is the length that an array must have in order to broadcast, or -1 for any.
Choice PickChoice(Index size, Index count) {
  const Index kind = size == 0 ? 0 : Pick(0, 9);
  if (kind < 5) return PickSlice(size);
  if (kind == 5) {
    const Index index = Pick(-size, size - 1);
    return {Choice::Kind::kInteger, index, absl::StrCat(index), {(index + size) % size}};
  }
  if (count >= 0 || kind < 8) return PickIntegers(size, count >= 0 ? count : Pick(1, size + 2));
  return kind == 8 ? PickMask(size) : PickRanges(size);
}

// The result's dimension for each choice, or -1 for an integer.
std::vector<int> PlaceDimensions(Mode mode, const std::vector<Choice>& choices, Point& shape) {
  std::string kinds;
  for (const Choice& choice : choices) kinds += choice.kind == Choice::Kind::kSlice ? 's' : 'a';
  const bool arrays_are_apart = kinds.find('s', kinds.find('a')) < kinds.rfind('a');
  const auto array = std::ranges::find(choices, Choice::Kind::kArray, &Choice::kind);
  const bool shares = mode != Mode::kOuter && array != choices.end();
  const size_t shared = mode == Mode::kVectorized || arrays_are_apart ? 0 : kinds.find('a');

  std::vector<int> places;
  for (const Choice& choice : choices) {
    if (shares && places.size() == shared) shape.push_back(std::ssize(array->indices));
    if (choice.kind == Choice::Kind::kInteger || (shares && choice.kind == Choice::Kind::kArray)) {
      places.push_back(choice.kind == Choice::Kind::kInteger ? -1 : static_cast<int>(shared));
    } else {
      places.push_back(static_cast<int>(shape.size()));
      shape.push_back(std::ssize(choice.indices));
    }
  }
  return places;
}

SelectionCase AddStep(const SelectionCase& before) {
  const auto mode = static_cast<Mode>(Pick(0, 2));
  std::vector<Choice> choices;
  std::vector<Term> terms;
  std::vector<std::string> texts;
  for (Index count = -1; const Index size : before.shape) {
    const Choice& choice = choices.emplace_back(PickChoice(size, count));
    if (mode != Mode::kOuter && choice.kind == Choice::Kind::kArray)
      count = std::ssize(choice.indices);
    terms.push_back(choice.term);
    texts.push_back(choice.text);
  }
  const char* const names[] = {"", ".oindex", ".vindex"};
  SelectionCase after{
      before.selection.Then(mode, terms),
      before.text + names[static_cast<int>(mode)] + (texts.empty() ? "[()]" : List(texts))};
  const std::vector<int> places = PlaceDimensions(mode, choices, after.shape);
  for (const Point& point : PointsOf(IndexDomain::FromShape(after.shape).value())) {
    Index offset = 0;
    for (size_t d = 0; d < choices.size(); ++d) {
      offset = offset * before.shape[d] + choices[d].indices[places[d] < 0 ? 0 : point[places[d]]];
    }
    after.offsets.push_back(before.offsets[offset]);
  }
  return after;
}

}  // namespace

rc::Gen<SelectionCase> Selections(const Point& shape) {
  return rc::gen::exec([shape] {
    SelectionCase chosen{Selection(), "", shape};
    chosen.offsets.resize(IndexDomain::FromShape(shape)->CountElements().value());
    std::iota(chosen.offsets.begin(), chosen.offsets.end(), 0);
    // Unchecked, three steps would leave most selections with one element or none.
    const bool may_dwindle = Pick(0, 9) == 9;
    for (Index steps = Pick(1, 3); steps > 0; --steps) {
      const size_t enough = std::min(chosen.offsets.size(), 2 + chosen.offsets.size() / 8);
      SelectionCase next = AddStep(chosen);
      for (int tries = 0; !may_dwindle && next.offsets.size() < enough && tries < 6; ++tries)
        next = AddStep(chosen);
      chosen = std::move(next);
    }
    return chosen;
  });
}

}  // namespace ixform::test
