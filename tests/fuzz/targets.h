// One target for each parser. Any input must give a value or a status.
#pragma once

#include <map>
#include <string_view>

namespace ixform::test {

// Says whether the input was accepted.
using FuzzTarget = bool (*)(std::string_view input);

// By the name of the folder that holds their inputs.
const std::map<std::string_view, FuzzTarget>& FuzzTargets();

}  // namespace ixform::test
