// The C++ of docs/sparse.md.

#include "ixform/storage/sparse.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "gtest/gtest.h"
#include "ixform/storage/open.h"

namespace ixform {
namespace {

// Two cells, of which the second has counts of 1 and 2 for the two genes.
void WriteDonor(const std::string& path, const std::vector<std::string_view>& genes) {
  const Group file = CreateGroup(path, {.sync = false}).value();
  ASSERT_TRUE(file.CreateGroup("X", {{"encoding-type", "csr_matrix"}, {"shape", {2, 2}}}).ok());
  ASSERT_TRUE(file.CreateGroup("var", {{"_index", "gene"}}).ok());
  const std::map<std::string, std::vector<int32_t>> arrays = {
      {"X/indptr", {0, 0, 2}}, {"X/indices", {0, 1}}, {"X/data", {1, 2}}};
  for (const auto& [name, values] : arrays) {
    const View array =
        file.CreateArray(name, {std::ssize(values)}, DataType::Of<int32_t>()).value();
    ASSERT_EQ(array.Write(values), absl::OkStatus());
  }
  const Array names = Array::Allocate(DataType::Parse("string").value(), {2}).value();
  std::ranges::copy(genes, names.Values<std::string_view>().value().begin());
  const View index = file.CreateArray("var/gene", {2}, names.dtype()).value();
  ASSERT_EQ(index.Write(names.ref()), absl::OkStatus());
}

TEST(Manual, GenesOfSeveralFiles) {
  const std::string folder = testing::TempDir() + "/donors";
  std::filesystem::remove_all(folder);
  WriteDonor(folder + "/donor1.zarr", {"CD4", "CD8A"});
  WriteDonor(folder + "/donor2.zarr", {"CD8A", "CD4"});

  CsrView cells = OpenCsr(folder + "/donor*.zarr").value();
  CsrView markers = cells.SelectNamedColumns({"CD4", "CD8A"}).value();
  CsrMatrix batch = markers.Select(Indices({3, 1})).value().Read().value();

  const absl::Span<int32_t> counts = batch.values.Values<int32_t>().value();
  EXPECT_EQ(std::vector(counts.begin(), counts.end()), std::vector({2, 1, 1, 2}));
}

}  // namespace
}  // namespace ixform
