// The C++ of docs/codecs.md.

#include "gtest/gtest.h"
#include "ixform/storage/create.h"

namespace ixform {
namespace {

class Xor : public Codec {
 public:
  explicit Xor(int key) : key_(static_cast<std::byte>(key)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() > decoded.size()) return absl::OutOfRangeError("the chunk is too long");
    for (size_t i = 0; i < encoded.size(); ++i) decoded[i] = encoded[i] ^ key_;
    return std::ssize(encoded);
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    std::string encoded;
    for (const std::byte byte : decoded) encoded += static_cast<char>(byte ^ key_);
    return encoded;
  }

 private:
  std::byte key_;
};

TEST(Manual, CodecDefinition) {
  CodecDefinition definition;
  definition.factory = [](const nlohmann::json& options, CodecInput& /*input*/) {
    return std::make_shared<Xor>(options.at("key"));
  };
  definition.kind = CodecKind::kArrayToArray;
  definition.complete_options = [](nlohmann::json& options, const CodecInput& /*input*/) {
    options.emplace("key", 255);
    return absl::OkStatus();
  };
  Context context;
  context.AddCodec("xor", definition);

  const View view =
      Create(MakeMemoryStore(), "", {1}, DataType(), {.codecs = {"xor"}}, context).value();
  EXPECT_EQ(view.info().codecs[0].dump(), R"({"configuration":{"key":255},"name":"xor"})");
  ASSERT_TRUE(view.Write(5).ok());
  EXPECT_EQ(*view.Read().value().data(), std::byte{5});
}

}  // namespace
}  // namespace ixform
