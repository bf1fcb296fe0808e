#include "ixform/storage/remote/bucket_xml.h"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Empty unless all of the text is well formed, so that no reply that was cut short is believed.
pugi::xml_document ParseXml(std::string_view text) {
  pugi::xml_document xml;
  // A key may be nothing but blanks.
  constexpr unsigned kOptions = pugi::parse_default | pugi::parse_ws_pcdata_single;
  if (!xml.load_buffer(text.data(), text.size(), kOptions)) xml.reset();
  return xml;
}

}  // namespace

absl::StatusOr<ListingPage> ParseListingPage(std::string_view body, std::string_view prefix) {
  const pugi::xml_document xml = ParseXml(body);
  const pugi::xml_node listing = xml.child("ListBucketResult");
  if (listing.empty()) return DataLoss("the listing is not S3's XML");
  ListingPage page;
  for (const auto& [entry, field] :
       {std::pair("Contents", "Key"), std::pair("CommonPrefixes", "Prefix")}) {
    for (const pugi::xml_node node : listing.children(entry)) {
      std::string_view name = node.child_value(field);
      if (!absl::ConsumePrefix(&name, prefix)) continue;
      // A server on the way may take "a/./b" for "a/b", so no URL names such an object for sure.
      const bool can_be_named = !name.empty() && name != "." && name != "./" && CheckKey(name).ok();
      if (can_be_named) page.names.emplace_back(name);
    }
  }
  if (!listing.child("IsTruncated").text().as_bool()) return page;
  page.next_token = listing.child_value("NextContinuationToken");
  if (page.next_token.empty()) return DataLoss("the listing is cut short, with no way to go on");
  return page;
}

std::string ErrorField(std::string_view body, const char* name) {
  const pugi::xml_document xml = ParseXml(body);
  const std::string_view text = xml.child("Error").child_value(name);
  const auto is_of_word = [](char c) { return absl::ascii_isalnum(c) || c == '-'; };
  return text.size() <= 64 && std::ranges::all_of(text, is_of_word) ? std::string(text) : "";
}

std::string ParseUploadId(std::string_view body) {
  return ParseXml(body).child("InitiateMultipartUploadResult").child_value("UploadId");
}

bool IsCompletedUpload(std::string_view body) {
  return !ParseXml(body).child("CompleteMultipartUploadResult").empty();
}

std::string ListParts(const std::vector<std::string>& tags) {
  pugi::xml_document xml;
  pugi::xml_node list = xml.append_child("CompleteMultipartUpload");
  for (size_t i = 0; i < tags.size(); ++i) {
    pugi::xml_node part = list.append_child("Part");
    part.append_child("PartNumber").text() = i + 1;
    part.append_child("ETag").text() = tags[i].c_str();
  }
  std::ostringstream text;
  xml.save(text, "", pugi::format_raw);
  return std::move(text).str();
}

}  // namespace ixform::internal
