/* Wick for C, and for any language that calls C.

   A function that can fail returns a status, and then leaves its results alone; wick_last_error() says why. Handles are
   freed in any order, and freeing null does nothing. Any number of threads may use one model or predictor at once. */
#ifndef WICK_WICK_C_H
#define WICK_WICK_C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* NOLINTBEGIN(modernize-use-using) */

typedef enum WickStatus { WICK_OK, WICK_ERROR, WICK_NULL_ARGUMENT, WICK_OUT_OF_MEMORY } WickStatus;

/* The message of this thread's last failure, until its next one. */
const char* wick_last_error(void);
const char* wick_version(void);

/* ---- The host. These hold for the whole process; a null function brings back Wick's own. */

typedef enum WickLogLevel { WICK_LOG_INFO, WICK_LOG_WARNING } WickLogLevel;
WickStatus wick_set_log_sink(void (*sink)(void* user, WickLogLevel level, const char* message), void* user);
/* For the memory of CPU tensors, aligned to 64 bytes; null means that there is none. Only while no tensor exists. */
WickStatus wick_set_allocator(void* (*allocate)(void* user, size_t bytes),
                              void (*release)(void* user, void* block, size_t bytes), void* user);
/* `schedule` must have run(task) called once, on another thread. Wick does not wait for it to start. */
WickStatus wick_set_thread_pool(void (*schedule)(void* user, void (*run)(void* task), void* task), void* user);

/* ---- Tensors */

typedef enum WickDType {
  WICK_F32,
  WICK_F16,
  WICK_BF16,
  WICK_F64,
  WICK_I64,
  WICK_I32,
  WICK_I8,
  WICK_U8,
  WICK_BOOL
} WickDType;
enum { WICK_MAX_RANK = 12 };

/* Strides count elements. Where the caller gives a layout, strides that are all 0 mean row-major. */
typedef struct WickLayout {
  WickDType dtype;
  size_t rank;
  int64_t shape[WICK_MAX_RANK];
  int64_t strides[WICK_MAX_RANK];
} WickLayout;

typedef struct WickTensor WickTensor;
struct DLManagedTensor;

/* A view of the caller's memory, which must outlive it. `device` is as "cuda:0", or null for the CPU. */
WickStatus wick_tensor_from_blob(void* data, const WickLayout* layout, const char* device, WickTensor** tensor);
/* If it succeeds, Wick calls the deleter when it is done. */
WickStatus wick_tensor_from_dlpack(struct DLManagedTensor* managed, WickTensor** tensor);
/* The caller calls the deleter, before or after it frees the tensor. */
WickStatus wick_tensor_to_dlpack(const WickTensor* tensor, struct DLManagedTensor** managed);
/* Any of the results may be null. They hold while the tensor lives. */
WickStatus wick_tensor_inspect(const WickTensor* tensor, WickLayout* layout, const void** data, const char** device);
void wick_tensor_free(WickTensor* tensor);

/* ---- Models */

/* All zero gives the defaults. */
typedef struct WickModelOptions {
  const char* device;  /* by default the first GPU, or else the CPU */
  WickDType dtype;     /* of weights and activations */
  int threads;         /* of each call on the CPU; by default the usable cores */
  const char* weights; /* a file to use in place of the model's own weights */
  const char* key;     /* which of several models in a file */
  int eager;           /* whether to run op by op, without compiling */
} WickModelOptions;

typedef struct WickModel WickModel;

/* `source` is a checkpoint, a model's folder or a built-in name. `options` may be null. */
WickStatus wick_model_load(const char* source, const WickModelOptions* options, WickModel** model);
WickStatus wick_model_load_from_memory(const void* contents, size_t size, const WickModelOptions* options,
                                       WickModel** model);
void wick_model_free(WickModel* model);

size_t wick_model_input_count(const WickModel* model);
size_t wick_model_output_count(const WickModel* model);
/* At the model's usual size; an ONNX output whose shape that does not settle has no dimensions. Either result may be
 * null; the name holds while the model lives. */
WickStatus wick_model_input(const WickModel* model, size_t index, const char** name, WickLayout* layout);
WickStatus wick_model_output(const WickModel* model, size_t index, const char** name, WickLayout* layout);

/* Builds the plan for inputs of these layouts now, and keeps it for good; any other is built by its first run.
   `inputs` has one entry for each input, or is null for the usual ones. `outputs`, unless null, gets the layout of each
   output: one in the caller's memory costs no copy if it has that. */
WickStatus wick_model_compile(const WickModel* model, const WickLayout* inputs, WickLayout* outputs);

/* Both lists have an entry for each input or output. A result goes into its entry's tensor, which may have any strides,
   floating dtype and device; a null entry gets a new tensor, for the caller to free. On a GPU the work is queued on
   `stream`, a cudaStream_t or null, and only results that go to the CPU are waited for. */
WickStatus wick_model_run(const WickModel* model, WickTensor* const* inputs, WickTensor** outputs, void* stream);

/* ---- From pictures to labelled results; <wick/predictor.h> describes the fields. */

typedef enum WickPixelFormat { WICK_RGB, WICK_BGR, WICK_RGBA, WICK_BGRA, WICK_GREY } WickPixelFormat;

typedef struct WickFrame {
  const uint8_t* data;
  int64_t width;
  int64_t height;
  int64_t pitch; /* bytes from row to row; 0 if they lie side by side */
  WickPixelFormat format;
  const char* device; /* null for the CPU */
} WickFrame;

typedef struct WickPredictorOptions {
  double conf;
  double iou;
  int64_t max_det;
  int agnostic_nms;
  const int64_t* classes;
  size_t class_count;
  int64_t input_height; /* 0 for the size that the model was trained at */
  int64_t input_width;
  int rect;
  int64_t top;
  int64_t batch; /* 0 for the device's default */
} WickPredictorOptions;

typedef struct WickPrediction {
  int64_t class_index;
  const char* label;
  double score;
  int has_box;
  double box[4]; /* x1, y1, x2, y2 */
  int has_oriented_box;
  double oriented_box[5]; /* x, y, width, height, angle */
  size_t keypoint_count;
  const double* keypoints; /* x, y and score of each */
  const uint8_t* mask;     /* rows of 0 and 1 in the CPU's memory, or null */
  int64_t mask_area[4];    /* left, top, width, height */
} WickPrediction;

typedef struct WickPredictor WickPredictor;
typedef struct WickResults WickResults;

WickPredictorOptions wick_predictor_default_options(void);
/* It shares the model. `options` may be null. */
WickStatus wick_predictor_create(const WickModel* model, const WickPredictorOptions* options,
                                 WickPredictor** predictor);
/* Builds the plans for frames of this size now, and keeps them for good. */
WickStatus wick_predictor_declare(const WickPredictor* predictor, int64_t width, int64_t height);
void wick_predictor_free(WickPredictor* predictor);

WickStatus wick_predict(const WickPredictor* predictor, const WickFrame* frames, size_t count, void* stream,
                        WickResults** results);
/* One frame's results, best first. They hold until wick_results_free. */
WickStatus wick_results_get(const WickResults* results, size_t frame, const WickPrediction** predictions,
                            size_t* count);
void wick_results_free(WickResults* results);

/* NOLINTEND(modernize-use-using) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
