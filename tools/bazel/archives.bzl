"""What a WORKSPACE downloads. The checksums are those of the Bazel Central Registry."""

def _github(project, file, folder, integrity):
    return {
        "integrity": integrity,
        "strip_prefix": folder,
        "url": "https://github.com/{}/{}".format(project, file),
    }

# What Abseil's BUILD files load. Later versions of rules_cc need a second macro.
RULE_ARCHIVES = {
    "bazel_skylib": _github("bazelbuild/bazel-skylib", "releases/download/1.8.2/bazel-skylib-1.8.2.tar.gz", "", "sha256-bnjw5X3iaAH29WT6fEpI3Is2hz5BYlepK7sJN+6shEY="),
    "rules_cc": _github("bazelbuild/rules_cc", "releases/download/0.1.5/rules_cc-0.1.5.tar.gz", "rules_cc-0.1.5", "sha256-uLkYqF+RRMAfbP4PReTyg4x0E5Yaj/I7wMbN+LsHo7Y="),
}

LIBRARY_ARCHIVES = {
    "abseil-cpp": _github("abseil/abseil-cpp", "releases/download/20260107.1/abseil-cpp-20260107.1.tar.gz", "abseil-cpp-20260107.1", "sha256-QxTip8usicrCWi8jIocPND2BV5dWzv9/QxgDwskJAZU="),
    "cli11": _github("CLIUtils/CLI11", "archive/refs/tags/v2.6.2.tar.gz", "CLI11-2.6.2", "sha256-xuprLlYIs+qGF5mb1fR0IMcbLr243EdnwQNNHaV4VxE="),
    "eigen": _github("eigen-mirror/eigen", "archive/refs/tags/5.0.1.tar.gz", "eigen-5.0.1", "sha256-6cMm3IwFzR4ETHHzDxsuNKYWGjtuz0RdVrU/8WaePew="),
    "googletest": _github("google/googletest", "releases/download/v1.17.0/googletest-1.17.0.tar.gz", "googletest-1.17.0", "sha256-Zfq3AdmCnTjLd8FKzcQx0hCL/b+JeeQOuK5Wft8Qsnw="),
    "highway": _github("google/highway", "releases/download/1.4.0/highway-1.4.0.tar.gz", "highway-1.4.0", "sha256-NvZyq0jds8hVXp6J4W/kAM19FsbrRVoaPQwUamOrq9w="),
    "nlohmann_json": _github("nlohmann/json", "releases/download/v3.12.0/include.zip", "", "sha256-uMsO8t1/V/GJM5l8mTS7H6liWU9wHNWo08LIBUFVk3I="),
    "rapidcheck": _github("emil-e/rapidcheck", "archive/ff6af6fc683159deb51c543b065eba14dfcf329b.tar.gz", "rapidcheck-ff6af6fc683159deb51c543b065eba14dfcf329b", "sha256-eueo1ZVg+U62jtCf2lmr2Ycf47DPxazGBQbeUGKJqiQ="),
}

# For the archives that have no BUILD file, or whose own needs further repositories.
TARGETS_IN_ARCHIVES = {
    "cli11": 'cc_library(name = "cli11", hdrs = glob(["include/**"]), includes = ["include"])',
    "eigen": 'cc_library(name = "eigen", textual_hdrs = glob(["Eigen/**", "unsupported/Eigen/**"]), includes = ["."])',
    "highway": """cc_library(
    name = "hwy",
    srcs = ["hwy/%s.cc" % name for name in ["abort", "aligned_allocator", "per_target", "print", "targets"]],
    textual_hdrs = glob(["hwy/*.h", "hwy/ops/*.h"]),
    includes = ["."],
)""",
    "nlohmann_json": 'cc_library(name = "json", hdrs = glob(["include/**"]), includes = ["include"])',
    "rapidcheck": """cc_library(
    name = "rapidcheck",
    srcs = glob(["src/**/*.cpp", "src/**/*.h"]),
    hdrs = glob(["include/**", "extras/gtest/include/**"]),
    includes = ["include", "extras/gtest/include"],
)
alias(name = "rapidcheck_gtest", actual = ":rapidcheck")""",
}
