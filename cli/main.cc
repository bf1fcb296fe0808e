// The command line's grammar. Exit status: 0, 1 for a failure, 2 for bad usage.

#include <csignal>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ixform/cli/commands.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.footer(
        "SOURCE is a path or URL; an HDF5 dataset is file.h5/group/name.\n"
        "SELECTION is a chain as typed in Python, such as '[2:8, ::4].oindex[@rows.npy]',\n"
        "or an ndsel or TensorStore JSON message.");

    CLI::App* info = Command("info", "Show an array's metadata, or a group's members", RunInfo);
    Source(info);
    Json(info);

    CLI::App* read = Command("read", "Print a selection, or save it", RunRead);
    Source(read);
    Selection(read);
    read->add_option("-o,--output", arguments_.output, "The .npy file to save to");

    CLI::App* explain =
        Command("explain", "Show what a read would cost, without reading a chunk", RunExplain);
    Source(explain);
    Selection(explain);
    Grid(explain);
    CLI::Option* draw = List(explain, "--draw", arguments_.draw,
                             "Draw the touched chunks along two dimensions, by number or label");
    explain->add_option("--svg", arguments_.svg, "Save that picture to this file");
    Json(explain)->excludes(draw);

    CLI::App* write =
        Command("write", "Write a .npy file through a selection, with broadcasting", RunWrite);
    Target(write);
    Selection(write);
    write->add_option("--from", arguments_.input, "The .npy file")->required();
    NoSync(write);

    CLI::App* copy = Command("copy", "Store a selection as a new Zarr array", RunCopy);
    Source(copy);
    Target(copy);
    Selection(copy);
    NewArray(copy);
    Memory(copy);

    CLI::App* create = Command("create", "Make an empty Zarr array", RunCreate);
    Target(create);
    Sizes(create, "--shape", arguments_.shape, "The shape, such as 100,512,512", 0)->required();
    create->add_option("--dtype", arguments_.dtype, "The element type, such as float32")
        ->required();
    NewArray(create);

    CLI::App* resize =
        Command("resize", "Change a Zarr array's shape, erasing what falls outside", RunResize);
    Target(resize);
    Sizes(resize, "--shape", arguments_.shape, "The new shape", 0)->required();

    CLI::App* advise =
        Command("advise", "Rank chunk shapes for the selections that matter", RunAdvise);
    Source(advise);
    // CLI11 would split "[a, b]" if it filled a list, so the selections are taken as extras.
    advise->allow_extras()->usage("Usage: ixform advise [OPTIONS] SOURCE SELECTION...");
    List(advise, "--weights", arguments_.weights, "How much each selection matters");
    advise
        ->add_option("--chunks", candidates_,
                     "A shape to rank, in place of a search; repeat it for each")
        ->allow_extra_args(false);
    Memory(advise);
    Json(advise);
    advise->parse_complete_callback([this, advise] { FinishAdvise(*advise); });
  }

  int Run(int count, char** words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    absl::Status status = internal::NoThrow([&] { return run_(arguments_); });
    if (!std::cout.flush())
      status.Update(absl::UnavailableError("cannot write to standard output"));
    if (!status.ok()) std::cerr << "ixform: " << status.message() << "\n";
    return status.ok() ? 0 : 1;
  }

 private:
  using Runner = absl::Status (*)(const Arguments&);

  CLI::App* Command(const char* name, const char* description, Runner run) {
    return app_.add_subcommand(name, description)->preparse_callback([this, run](size_t) {
      run_ = run;
    });
  }

  template <typename T>
  static CLI::Option* List(CLI::App* command, const char* name, std::vector<T>& values,
                           const char* description) {
    return command->add_option(name, values, description)->delimiter(',')->allow_extra_args(false);
  }
  static CLI::Option* Sizes(CLI::App* command, const char* name, std::vector<Index>& sizes,
                            const char* description, Index least = 1) {
    return List(command, name, sizes, description)
        ->check(CLI::Range(least, kMaxFiniteIndex).description(""));
  }

  void Source(CLI::App* command) { command->add_option("SOURCE", arguments_.source)->required(); }
  void Target(CLI::App* command) { command->add_option("TARGET", arguments_.target)->required(); }
  void Selection(CLI::App* command) { command->add_option("SELECTION", arguments_.selection); }
  CLI::Option* Json(CLI::App* command) {
    return command->add_flag("--json", arguments_.json, "Print JSON");
  }
  void NoSync(CLI::App* command) {
    command->add_flag("--no-sync", arguments_.no_sync, "Do not wait for the disk");
  }

  void Memory(CLI::App* command) {
    command->add_option("--memory", arguments_.memory, "The memory to stay within (default: 512M)")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
        ->check(CLI::Range(Index{1}, kMaxFiniteIndex).description(""))
        ->type_name("SIZE");
  }

  void Grid(CLI::App* command) {
    Sizes(command, "--chunks", arguments_.chunks, "The chunk shape, such as 1,512,512");
    Sizes(command, "--shards", arguments_.shards, "The shard shape");
  }

  void NewArray(CLI::App* command) {
    Grid(command);
    command->add_option("--zarr-format", arguments_.zarr_format, "2 or 3 (default: 3)")
        ->check(CLI::Range(2, 3).description(""));
    command->add_option("--codecs", arguments_.codecs,
                        "Names with commas between, a JSON list, or none");
    command->add_option("--fill-value", arguments_.fill_value, "What unwritten elements read as");
    command->add_option("--attributes", arguments_.attributes, "A JSON object");
    List(command, "--labels", arguments_.labels, "The dimensions' names");
    command->add_flag("--overwrite", arguments_.overwrite, "Replace an array that is there");
    NoSync(command);
  }

  void FinishAdvise(const CLI::App& command) {
    arguments_.selections = command.remaining();
    if (arguments_.selections.empty()) throw CLI::RequiredError("SELECTION");
    for (const std::string& word : arguments_.selections) {
      if (word.starts_with('-')) throw CLI::ExtrasError({word});
    }
    if (arguments_.weights.empty()) arguments_.weights.resize(arguments_.selections.size(), 1);
    if (arguments_.weights.size() != arguments_.selections.size()) {
      throw CLI::ValidationError("--weights", "give one for each selection");
    }
    for (const std::string& text : candidates_) {
      std::vector<Index>& shape = arguments_.candidates.emplace_back();
      for (const std::string_view size : absl::StrSplit(text, ',')) {
        if (!absl::SimpleAtoi(size, &shape.emplace_back()))
          throw CLI::ConversionError(text, "--chunks");
      }
    }
  }

  CLI::App app_{"Reads, writes and explains lazy selections of Zarr and HDF5 arrays.", "ixform"};
  Arguments arguments_;
  std::vector<std::string> candidates_;
  Runner run_ = nullptr;
};

}  // namespace
}  // namespace ixform::cli

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws here only if the grammar above is wrong.
int main(int count, char** words) {
  // A file-size limit should fail the write, and not kill the program.
  std::signal(SIGXFSZ, SIG_IGN);
  return ixform::cli::CommandLine().Run(count, words);
}
