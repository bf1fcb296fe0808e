/* ixform from C, and from any language that calls C.
 *
 *   ixform_view *all = NULL, *day = NULL;
 *   const int64_t shape[] = {721, 1440};
 *   if (ixform_open("era5.nc/t", NULL, &all) || ixform_select(all, ".decode_cf()[12]", &day) ||
 *       ixform_read(day, "float32", 2, shape, NULL, buffer))
 *     fprintf(stderr, "%s\n", ixform_last_error());
 *   ixform_free(day);
 *   ixform_free(all);
 *
 * A function that can fail returns an ixform_status, and on failure sets any pointer that it would
 * return to NULL. Text is UTF-8 and ends in a zero. No argument is kept after its call. Views never
 * change, may be used from several threads at once, and may be freed in any order.
 */

#ifndef IXFORM_C_IXFORM_H_
#define IXFORM_C_IXFORM_H_

/* NOLINTBEGIN: this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define IXFORM_MAX_RANK 32

/* The numbers are those of absl::StatusCode, whose other codes may be returned too. */
typedef int ixform_status;
enum {
  IXFORM_OK = 0,
  IXFORM_INVALID_ARGUMENT = 3,
  IXFORM_NOT_FOUND = 5,
  IXFORM_ALREADY_EXISTS = 6,
  IXFORM_PERMISSION_DENIED = 7,
  IXFORM_RESOURCE_EXHAUSTED = 8,
  IXFORM_FAILED_PRECONDITION = 9,
  IXFORM_OUT_OF_RANGE = 11,
  IXFORM_UNIMPLEMENTED = 12,
  IXFORM_UNAVAILABLE = 14,
  IXFORM_DATA_LOSS = 15
};

/* A lazy selection from an array, or a group of arrays. */
typedef struct ixform_view ixform_view;

/* `options` is NULL or a JSON object, with Python's names and meanings. Each function takes
 * "threads", "cache_bytes", "trusted", "headers" and "sync". Any other name is an error. */

/* Opens a path or a URL. It also takes "mode", "missing" and "consolidated". */
ixform_status ixform_open(const char* location, const char* options, ixform_view** view);

/* Makes an empty Zarr array of a type such as "float32", open for writing. It also takes "chunks",
 * "shards", "fill_value", "zarr_format", "codecs", "attributes", "labels" and "overwrite". */
ixform_status ixform_create(const char* location, int rank, const int64_t* shape, const char* dtype,
                            const char* options, ixform_view** view);

/* Applies a chain as typed in Python, such as "[2:8, ::4].T" or ".sel(lat=48.1)['t']". */
ixform_status ixform_select(const ixform_view* view, const char* text, ixform_view** result);

/* `shape` has room for IXFORM_MAX_RANK sizes. */
ixform_status ixform_shape(const ixform_view* view, int* rank, int64_t* shape);

/* A JSON object: "kind", "format" and "attributes"; of an array also "shape", "dtype", "labels" and
 * "fill_value"; of a group also "members". */
ixform_status ixform_describe(const ixform_view* view, char** json);

/* The buffer's element at index i is at data + i[0] * byte_strides[0] + ..., or in C order if
 * `byte_strides` is NULL. Its shape must be the view's.
 *
 * A read needs the view's own type, which ".astype('float64')" changes. In a write, numbers may
 * round to a floating-point type, and any other loss is an error before anything is stored. */
ixform_status ixform_read(const ixform_view* view, const char* dtype, int rank,
                          const int64_t* shape, const int64_t* byte_strides, void* data);
ixform_status ixform_write(const ixform_view* view, const char* dtype, int rank,
                           const int64_t* shape, const int64_t* byte_strides, const void* data);

/* Replaces the file at `location` atomically by a saved view, which ixform_open opens. */
ixform_status ixform_save(const ixform_view* view, const char* location);

/* The same text, for a message. Its locations are relative to `folder`, a path or a URL, and may
 * lead only there and to the trusted places. The options are those of ixform_open. */
ixform_status ixform_to_json(const ixform_view* view, const char* folder, char** json);
ixform_status ixform_from_json(const char* json, const char* folder, const char* options,
                               ixform_view** view);

/* The message of this thread's latest failure, or "". It lasts until the thread's next failure. */
const char* ixform_last_error(void);

/* Each takes NULL too. */
void ixform_free(ixform_view* view);
void ixform_free_text(char* text);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif /* IXFORM_C_IXFORM_H_ */
