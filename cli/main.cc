// The command line's grammar. Exit status: 0, 1 for a failure, 2 for bad usage.

#include <csignal>
#include <iostream>
#include <sstream>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ixform/cli/commands.h"
#include "ixform/cli/signals.h"
#include "ixform/cli/sources.h"
#include "ixform/storage/aws.h"
#include "ixform/storage/file.h"
#include "ixform/storage/full_context.h"
#include "ixform/storage/version.h"
#include "ixform/transform/internal/status.h"

namespace ixform::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", absl::StrCat("ixform ", kVersion));
    app_.footer(
        "SOURCE is a path or URL; an HDF5 dataset is file.h5/group/name.\n"
        "With --concat it is a quoted pattern, such as 'months/*.nc'.\n"
        "SELECTION is a chain as typed in Python, such as '[2:8, ::4].oindex[@rows.npy]',\n"
        "or an ndsel or TensorStore JSON message.");
    AddReadingCommands();
    AddWritingCommands();
    AddMetadataCommands();
    AddAdvise();
  }

  int Run(int count, char** words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::ExtrasError&) {
      std::cerr << DescribeExtras() << "\nRun with --help for more information.\n";
      return 2;
    } catch (const CLI::ParseError& error) {
      std::ostringstream complaint;
      const int code = app_.exit(error, std::cout, complaint);
      std::cerr << RedactUrlsIn(complaint.str());
      return code == 0 ? 0 : 2;
    }
#ifndef IXFORM_WITHOUT_AWS
    remote_.s3_credentials = FindAwsCredentials;
    remote_.s3_profile = FindAwsProfile;
#endif
    CommandContext() = FullContext(remote_);
    CommandContext().set_trusted(trusted_);
    const StopOnSignals signals;
    absl::Status status = internal::NoThrow([&] { return run_(arguments_); });
    if (!std::cout.flush())
      status.Update(absl::UnavailableError("cannot write to standard output"));
    StopOnSignals::PassOn();
    if (!status.ok()) std::cerr << "ixform: " << RedactUrlsIn(status.message()) << "\n";
    return status.ok() ? 0 : 1;
  }

 private:
  using Runner = absl::Status (*)(const Arguments&);

  // What follows a mistyped --header is a secret, so only the names of options are shown.
  std::string DescribeExtras() const {
    for (const std::string& word : app_.remaining(/*recurse=*/true)) {
      if (word.size() < 2 || word[0] != '-' || word == "--") continue;
      const size_t end = word[1] == '-' ? word.find_first_of("=: ") : 2;
      return absl::StrCat("The option ", word.substr(0, end), " was not expected");
    }
    return "There are too many arguments; quote a selection or a header that has spaces";
  }

  void AddReadingCommands() {
    CLI::App* info = Command("info", "Show an array's metadata, or a group's members", RunInfo);
    Source(info);
    Selection(info);
    Concat(info);
    Json(info);

    CLI::App* read = Command("read", "Print a selection, or save it", RunRead);
    Source(read);
    Selection(read);
    Concat(read);
    read->add_option("-o,--output", arguments_.output, "The .npy file to save to");
    read->add_flag("--stats", arguments_.stats, "Report the requests, bytes and chunks on stderr");
    MissingChunks(read);

    CLI::App* explain =
        Command("explain", "Show what a read would cost, without reading a chunk", RunExplain);
    Source(explain);
    Selection(explain);
    Concat(explain);
    Grid(explain);
    CLI::Option* draw = List(explain, "--draw", arguments_.draw,
                             "Draw the touched chunks along two dimensions, by number or label");
    explain->add_option("--svg", arguments_.svg, "Save that picture to this file");
    Json(explain)->excludes(draw);
  }

  void AddWritingCommands() {
    CLI::App* write =
        Command("write", "Write an array through a selection, with broadcasting", RunWrite);
    Target(write);
    Selection(write);
    write->add_option("--from", arguments_.input, "A .npy file, or any other array")->required();
    NoSync(write);

    CLI::App* append = Command("append", "Add to the end of a Zarr array or dataset", RunAppend);
    Target(append);
    append->add_option("SELECTION", arguments_.selection, "Applied to what --from names");
    append->add_option("--from", arguments_.input, "An array, a dataset or a pattern")->required();
    Concat(append);
    append->add_option("--axis", arguments_.axis,
                       "The dimension, by number or label (default: that of --concat, or 0)");
    NoSync(append);

    CLI::App* copy = Command("copy", "Store a selection, or a whole group, as Zarr", RunCopy);
    Copying(copy);
    Concat(copy);

    CLI::App* pyramid = Command("pyramid", "Store an image as OME-Zarr, in levels", RunPyramid);
    Copying(pyramid);
    pyramid->add_option("--levels", arguments_.levels, "How many (default: until one is small)");
    List(pyramid, "--scale", arguments_.scale, "An element's size along each dimension");
    pyramid->add_option("--method", arguments_.method,
                        "As for downsample (default: mean); mode suits labels");

    CLI::App* save =
        Command("save", "Save a view or a dataset as JSON, without its values", RunSave);
    Source(save);
    Target(save);
    Selection(save);
    Concat(save);
    MissingChunks(save);
  }

  void AddMetadataCommands() {
    CLI::App* create = Command("create", "Make an empty Zarr array", RunCreate);
    Target(create);
    Sizes(create, "--shape", arguments_.shape, "The shape, such as 100,512,512", 0)->required();
    create->add_option("--dtype", arguments_.dtype, "The element type, such as float32")
        ->required();
    Grid(create);
    NewArray(create);

    CLI::App* group = Command("create-group", "Make a Zarr group", RunCreateGroup);
    Target(group);
    NewNode(group);

    CLI::App* resize =
        Command("resize", "Change a Zarr array's shape, erasing what falls outside", RunResize);
    Target(resize);
    Sizes(resize, "--shape", arguments_.shape, "The new shape", 0)->required();

    CLI::App* update = Command("update-attributes", "Set attributes of a Zarr array or group",
                               RunUpdateAttributes);
    Target(update);
    update->add_option("ATTRIBUTES", arguments_.attributes, "A JSON object")->required();

    Target(Command("consolidate", "Gather a Zarr group's metadata in one place", RunConsolidate));
  }

  void AddAdvise() {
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

  CLI::App* Command(const char* name, const char* description, Runner run) {
    CLI::App* command = app_.add_subcommand(name, description);
    command->preparse_callback([this, run](size_t) { run_ = run; });
    Places(command);
    return command;
  }

  void Places(CLI::App* command) {
    const auto repeated = [&](CLI::Option* option) {
      option->allow_extra_args(false)->group("Places");
    };
    repeated(command->add_option("--trust", trusted_,
                                 "A folder or URL prefix that links and references may lead to"));
    repeated(command->add_option_function<std::vector<std::string>>(
        "--header", [this](const auto& lines) { AddHeaders(lines); },
        "'Name: value', for each HTTP request"));
    command
        ->add_flag("--forbidden-is-absent", remote_.forbidden_is_absent,
                   "Take HTTP's 403 for an absent object")
        ->group("Places");
    command
        ->add_flag(
            "--sole-writer", remote_.sole_writer,
            "Promise that no other process writes there, for a server without conditional writes")
        ->group("Places");
    command->add_flag("--requester-pays", remote_.requester_pays, "Agree to pay for requests to S3")
        ->group("Places");
  }

  // A value may be a secret, so no message shows it.
  void AddHeaders(const std::vector<std::string>& lines) {
    for (const std::string_view line : lines) {
      const size_t colon = line.find(':');
      if (colon == std::string_view::npos)
        throw CLI::ValidationError("--header", "give 'Name: value'");
      remote_.headers.emplace_back(line.substr(0, colon),
                                   absl::StripAsciiWhitespace(line.substr(colon + 1)));
    }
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

  static void LabelledSizes(CLI::App* command, const char* name, std::vector<Index>& sizes,
                            std::map<std::string, Index>& by_label, const char* description) {
    const auto take = [name, &sizes, &by_label](const std::vector<std::string>& entries) {
      for (const std::string& entry : entries) {
        const size_t start = entry.rfind('=') + 1;
        Index& size = start == 0 ? sizes.emplace_back() : by_label[entry.substr(0, start - 1)];
        if (!absl::SimpleAtoi(entry.substr(start), &size) ||
            (size < 1 && (start == 0 || size != -1)))
          throw CLI::ValidationError(name, entry + " is not a size");
      }
      if (!sizes.empty() && !by_label.empty())
        throw CLI::ValidationError(name, "give every size a label, or none");
    };
    command->add_option_function<std::vector<std::string>>(name, take, description)
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void Source(CLI::App* command) { command->add_option("SOURCE", arguments_.source)->required(); }
  void Target(CLI::App* command) { command->add_option("TARGET", arguments_.target)->required(); }
  void Selection(CLI::App* command) { command->add_option("SELECTION", arguments_.selection); }
  void Concat(CLI::App* command) {
    command->add_option("--concat", arguments_.concat,
                        "The dimension to join a pattern's files along");
  }
  CLI::Option* Json(CLI::App* command) {
    return command->add_flag("--json", arguments_.json, "Print JSON");
  }
  void NoSync(CLI::App* command) {
    command->add_flag("--no-sync", arguments_.no_sync, "Do not wait for the disk");
  }

  void MissingChunks(CLI::App* command) {
    const auto take = [this](const std::string& word) {
      arguments_.missing = word == "raise" ? Missing::kRaise : Missing::kFill;
    };
    command
        ->add_option_function<std::string>("--missing", take,
                                           "What an absent chunk does (default: fill)")
        ->check(CLI::IsMember({"fill", "raise"}));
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

  void NewNode(CLI::App* command) {
    command->add_option("--zarr-format", arguments_.zarr_format, "2 or 3 (default: 3)")
        ->check(CLI::Range(2, 3).description(""));
    command->add_option("--attributes", arguments_.attributes, "A JSON object");
    NoSync(command);
  }

  void NewArray(CLI::App* command) {
    NewNode(command);
    command->add_option("--codecs", arguments_.codecs,
                        "Names with commas between, a JSON list, or none");
    command->add_option("--fill-value", arguments_.fill_value, "What unwritten elements read as");
    command->add_flag("--null-fill-value", arguments_.null_fill_value,
                      "In Zarr v2, store no fill value, so that xarray masks nothing");
    List(command, "--labels", arguments_.labels, "The dimensions' names");
    command->add_flag("--overwrite", arguments_.overwrite, "Replace an array that is there");
  }

  void Copying(CLI::App* command) {
    Source(command);
    Target(command);
    Selection(command);
    LabelledSizes(command, "--chunks", arguments_.chunks, arguments_.chunks_by_label,
                  "The chunk shape, such as 1,512,512 or time=40,level=-1");
    LabelledSizes(command, "--shards", arguments_.shards, arguments_.shards_by_label,
                  "The shard shape");
    NewArray(command);
    Memory(command);
    MissingChunks(command);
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

  CLI::App app_{"Reads, writes and explains lazy views of Zarr, HDF5, netCDF and TIFF.", "ixform"};
  Arguments arguments_;
  std::vector<std::string> candidates_;
  std::vector<std::string> trusted_;
  RemoteOptions remote_;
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
