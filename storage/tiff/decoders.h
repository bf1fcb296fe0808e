// Turns the stored bytes of a strip or tile into elements.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/chunked/chunk_format.h"
#include "ixform/storage/context.h"
#include "ixform/storage/tiff/page.h"

namespace ixform::internal::tiff {

// What a decoder is made for.
struct Coding {
  Layout layout;
  DataType dtype;
  std::string jpeg_tables;

  // The part of the chunk that lies inside the image. The rest need not be stored, and may be left
  // unset. The rows of all its slices count.
  Index rows = 0;
  Index columns = 0;
};

// Such as "lzw", or the number if it has no name.
std::string CompressionName(Index compression);

// Whether the stored bytes are the elements, apart from their byte order.
bool IsRaw(const Layout& layout, const DataType& dtype);

// It fills a whole chunk of elements. If the compression is not supported, it says so when it is
// used.
std::shared_ptr<const Codec> MakeDecoder(const Coding& coding, const Context& context);

// These give as many rows of packed samples as fill their output.
std::shared_ptr<const Codec> MakeLibtiffDecoder(const Coding& coding);
std::shared_ptr<const Codec> MakeLzwDecoder(const Coding& coding);

// These give the rows of elements that lie inside the image.
std::shared_ptr<const Codec> MakeJpegDecoder(const Coding& coding);
std::shared_ptr<const Codec> MakeJpeg2000Decoder(const Coding& coding);

// Refuses a picture in a chunk that does not cover the chunk's part of the image.
absl::Status CheckPicture(const Coding& coding, Index rows, Index columns, Index samples,
                          Index bits);

}  // namespace ixform::internal::tiff
