/* The C API, from C. It takes a scratch folder, or else uses Bazel's. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ixform/c/ixform.h"

#define CHECK(condition) Check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == IXFORM_OK)
#define FAILS(call, status, words) \
  CHECK((call) == (status) && strstr(ixform_last_error(), words) != NULL)

static const char* folder;
static const int64_t kShape[] = {4, 6};

static void Check(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, ixform_last_error());
  exit(1);
}

static const char* In(const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

/* 0, 1, 2, ... in C order. */
static ixform_view* Counting(void) {
  ixform_view* view = NULL;
  int32_t values[24];
  for (int i = 0; i < 24; ++i) values[i] = i;
  OK(ixform_create(In("a.zarr"), 2, kShape, "int32",
                   "{\"chunks\": [3, 2], \"labels\": [\"y\", \"x\"], \"overwrite\": true,"
                   " \"attributes\": {\"limit\": NaN}}",
                   &view));
  OK(ixform_write(view, "int32", 2, kShape, NULL, values));
  return view;
}

/* The example of docs/c.md. */
static int ReadRow(const char* path, float row[6]) {
  ixform_view* all = NULL;
  ixform_view* selected = NULL;
  const int64_t shape[] = {6};
  const int failed = ixform_open(path, NULL, &all) ||
                     ixform_select(all, "[2].astype('float32')", &selected) ||
                     ixform_read(selected, "float32", 1, shape, NULL, row);
  if (failed) fprintf(stderr, "%s\n", ixform_last_error());
  ixform_free(selected);
  ixform_free(all);
  return failed;
}

static void RunsTheManualsExample(void) {
  float row[6];
  ixform_free(Counting());
  CHECK(ReadRow(In("a.zarr"), row) == 0 && row[0] == 12 && row[5] == 17);
}

static void SelectsAndReadsIntoAStridedBuffer(void) {
  ixform_view* all = Counting();
  ixform_view* part = NULL;
  OK(ixform_select(all, "[[3, 0], 1::2].astype('float64')", &part));
  ixform_free(all);
  int rank = 0;
  int64_t shape[IXFORM_MAX_RANK];
  OK(ixform_shape(part, &rank, shape));
  CHECK(rank == 2 && shape[0] == 2 && shape[1] == 3);

  /* Columns first, with the rows reversed and a gap after each column. */
  double buffer[9] = {-1, -1, -1, -1, -1, -1, -1, -1, -1};
  const double expected[9] = {1, 19, -1, 3, 21, -1, 5, 23, -1};
  const int64_t strides[] = {-8, 24};
  OK(ixform_read(part, "float64", 2, shape, strides, buffer + 1));
  for (int i = 0; i < 9; ++i) CHECK(buffer[i] == expected[i]);
  const int64_t endless[] = {INT64_MIN, 8};
  FAILS(ixform_read(part, "float64", 2, shape, endless, buffer), IXFORM_INVALID_ARGUMENT,
        "past any memory");
  ixform_free(part);
}

static void DescribesAsStrictJson(void) {
  ixform_view* view = Counting();
  char* json = NULL;
  OK(ixform_describe(view, &json));
  CHECK(strstr(json, "\"labels\":[\"y\",\"x\"]") && strstr(json, "\"shape\":[4,6]"));
  CHECK(strstr(json, "\"dtype\":\"int32\"") && strstr(json, "\"limit\":\"NaN\""));
  ixform_free_text(json);
  ixform_free(view);
}

static void WritesOnlyWhatTheTypeHoldsAndOnlyWhenOpenedToWrite(void) {
  ixform_free(Counting());
  ixform_view* view = NULL;
  const int64_t repeat[] = {0, 0};
  const double half = 0.5;
  const double seven = 7;
  int32_t values[24];
  OK(ixform_open(In("a.zarr"), NULL, &view));
  FAILS(ixform_write(view, "float64", 2, kShape, repeat, &seven), IXFORM_FAILED_PRECONDITION,
        "read-only");
  ixform_free(view);
  OK(ixform_open(In("a.zarr"), "{\"mode\": \"r+\", \"threads\": 2}", &view));
  CHECK(ixform_write(view, "float64", 2, kShape, repeat, &half) != IXFORM_OK);
  OK(ixform_read(view, "int32", 2, kShape, NULL, values));
  CHECK(values[23] == 23);
  OK(ixform_write(view, "float64", 2, kShape, repeat, &seven));
  OK(ixform_read(view, "int32", 2, kShape, NULL, values));
  CHECK(values[0] == 7 && values[23] == 7);
  ixform_free(view);
}

static void TravelsAsJsonAndAsAFile(void) {
  ixform_view* all = Counting();
  ixform_view* total = NULL;
  ixform_view* again[2] = {NULL, NULL};
  char* json = NULL;
  OK(ixform_select(all, "[1:3, 0].sum()", &total));
  OK(ixform_to_json(total, folder, &json));
  CHECK(strstr(json, "\"location\":\"a.zarr\"") != NULL);
  OK(ixform_from_json(json, folder, NULL, &again[0]));
  OK(ixform_save(total, In("total.ixform.json")));
  OK(ixform_open(In("total.ixform.json"), NULL, &again[1]));
  for (int i = 0; i < 2; ++i) {
    int64_t sum = 0;
    OK(ixform_read(again[i], "int64", 0, NULL, NULL, &sum));
    CHECK(sum == 18);
    ixform_free(again[i]);
  }
  ixform_free_text(json);
  ixform_free(total);
  ixform_free(all);
}

static void RefusesNullArguments(void) {
  ixform_view* view = Counting();
  ixform_view* result = view;
  char* json = NULL;
  int rank = 0;
  int64_t shape[IXFORM_MAX_RANK];
  int32_t values[24];
  const int wrong = IXFORM_INVALID_ARGUMENT;
  FAILS(ixform_open(NULL, NULL, &result), wrong, "location is NULL");
  CHECK(result == NULL);
  FAILS(ixform_open(In("a.zarr"), NULL, NULL), wrong, "view is NULL");
  FAILS(ixform_create(In("b.zarr"), 2, NULL, "int32", NULL, &result), wrong, "shape is NULL");
  FAILS(ixform_create(In("b.zarr"), 2, kShape, NULL, NULL, &result), wrong, "dtype is NULL");
  FAILS(ixform_select(NULL, "[0]", &result), wrong, "view is NULL");
  FAILS(ixform_select(view, NULL, &result), wrong, "text is NULL");
  FAILS(ixform_shape(view, NULL, shape), wrong, "rank is NULL");
  FAILS(ixform_shape(view, &rank, NULL), wrong, "shape is NULL");
  FAILS(ixform_describe(view, NULL), wrong, "json is NULL");
  FAILS(ixform_read(view, "int32", 2, kShape, NULL, NULL), wrong, "data is NULL");
  FAILS(ixform_write(NULL, "int32", 2, kShape, NULL, values), wrong, "view is NULL");
  FAILS(ixform_save(view, NULL), wrong, "location is NULL");
  FAILS(ixform_to_json(view, NULL, &json), wrong, "folder is NULL");
  FAILS(ixform_from_json(NULL, folder, NULL, &result), wrong, "json is NULL");
  ixform_free(NULL);
  ixform_free_text(NULL);
  ixform_free(view);
}

static void RefusesWrongArguments(void) {
  ixform_view* view = Counting();
  ixform_view* result = NULL;
  int32_t values[24];
  const int64_t transposed[] = {6, 4};
  const int64_t in_elements[] = {6, 1};
  const int wrong = IXFORM_INVALID_ARGUMENT;
  FAILS(ixform_open(In("none.zarr"), NULL, &result), IXFORM_NOT_FOUND, "none.zarr");
  FAILS(ixform_open(In("a.zarr"), "{\"mood\": \"r\"}", &result), wrong, "no option mood");
  FAILS(ixform_open(In("a.zarr"), "{\"mode\": \"w\"}", &result), wrong, "\"r\" or \"r+\"");
  FAILS(ixform_open(In("a.zarr"), "{\"threads\": 1.5}", &result), wrong, "whole number");
  FAILS(ixform_open(In("a.zarr"), "r+", &result), wrong, "JSON object");
  FAILS(ixform_create(In("a.zarr"), 2, kShape, "int32", NULL, &result), IXFORM_ALREADY_EXISTS,
        "a.zarr");
  FAILS(ixform_create(In("b.zarr"), 33, kShape, "int32", NULL, &result), wrong, "rank 33");
  FAILS(ixform_select(view, "[4]", &result), IXFORM_OUT_OF_RANGE, "index 4");
  FAILS(ixform_read(view, "int32", 2, transposed, NULL, values), wrong, "buffer has (6, 4)");
  FAILS(ixform_read(view, "float32", 2, kShape, NULL, values), wrong, "astype");
  FAILS(ixform_read(view, ">i4", 2, kShape, NULL, values), wrong, "byte order");
  FAILS(ixform_read(view, "int32", 2, kShape, in_elements, values), wrong, "count bytes");
  FAILS(ixform_write(view, "string", 2, kShape, NULL, values), wrong, "one size");
  FAILS(ixform_from_json("{}", folder, NULL, &result), wrong, "not a saved view");
  ixform_free(view);
}

int main(int count, char** arguments) {
  folder = count > 1 ? arguments[1] : getenv("TEST_TMPDIR");
  CHECK(folder != NULL && strcmp(ixform_last_error(), "") == 0);
  RunsTheManualsExample();
  SelectsAndReadsIntoAStridedBuffer();
  DescribesAsStrictJson();
  WritesOnlyWhatTheTypeHoldsAndOnlyWhenOpenedToWrite();
  TravelsAsJsonAndAsAFile();
  RefusesNullArguments();
  RefusesWrongArguments();
  return 0;
}
