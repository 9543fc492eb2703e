// Streams, events and capture.
#include <utility>

#include "calls.h"
#include "kernels.h"

namespace stand_in {
namespace {

struct Event : Object {
  using Handle = CUevent;
  std::shared_ptr<Work> record;
};

std::shared_ptr<Work> last_work_in(CUstream handle) {
  machine().require_no_capture();
  return machine().submit(*machine().stream(handle), {});
}

void require_done(const std::shared_ptr<Work>& work) {
  machine().advance();
  if (work && work->context->error != CUDA_SUCCESS) throw Failure{work->context->error};
  if (work && !work->is_done) throw Failure{CUDA_ERROR_NOT_READY};
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style.
CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  STAND_IN_CALL(cuStreamCreate, handle, flags) {
    static uint32_t last_id = 0;
    const std::shared_ptr<Stream> stream = machine().create<Stream>(&machine().current_context());
    stream->id = ++last_id;
    stream->is_blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
    *handle = handle_of(stream);
  };
}

CUresult cuStreamDestroy(CUstream stream) {
  STAND_IN_CALL(cuStreamDestroy, stream) { machine().destroy(*machine().use<Stream>(stream)); };
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  STAND_IN_CALL(cuStreamGetId, stream, id) { *id = machine().stream(stream)->id; };
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  STAND_IN_CALL(cuStreamGetCtx, stream, context) {
    const std::shared_ptr<Stream> found = machine().stream(stream);
    *context = static_cast<CUcontext>(found->green_context != nullptr ? found->green_context : found->context->handle);
  };
}

CUresult cuStreamQuery(CUstream stream) {
  STAND_IN_CALL(cuStreamQuery, stream) { require_done(last_work_in(stream)); };
}

CUresult cuStreamSynchronize(CUstream stream) {
  STAND_IN_CALL(cuStreamSynchronize, stream) {
    const std::shared_ptr<Work> work = last_work_in(stream);
    machine().wait_for(work);
    require_done(work);
  };
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  STAND_IN_CALL(cuStreamWaitEvent, stream, event, flags) {
    machine().submit(*machine().stream(stream), {.after = {machine().use<Event>(event)->record}});
  };
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  STAND_IN_CALL(cuEventCreate, event, flags) {
    *event = handle_of(machine().create<Event>(&machine().current_context()));
  };
}

CUresult cuEventDestroy(CUevent event) {
  STAND_IN_CALL(cuEventDestroy, event) { machine().destroy(*machine().use<Event>(event)); };
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  STAND_IN_CALL(cuEventRecord, handle, stream) {
    const std::shared_ptr<Event> event = machine().use<Event>(handle);
    if (event->context != machine().stream(stream)->context)
      refuse_misuse("its event is of another context than its stream", CUDA_ERROR_INVALID_HANDLE);
    event->record = machine().submit(*machine().stream(stream), {});
  };
}

CUresult cuEventQuery(CUevent event) {
  STAND_IN_CALL(cuEventQuery, event) {
    machine().require_no_capture();
    require_done(machine().use<Event>(event)->record);
  };
}

CUresult cuEventSynchronize(CUevent event) {
  STAND_IN_CALL(cuEventSynchronize, event) {
    machine().require_no_capture();
    const std::shared_ptr<Work> record = machine().use<Event>(event)->record;
    machine().wait_for(record);
    require_done(record);
  };
}

CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
  STAND_IN_CALL(cuEventElapsedTime, ms, start, end) {
    const std::array records = {machine().use<Event>(start)->record, machine().use<Event>(end)->record};
    std::ranges::for_each(records, require_done);
    *ms = static_cast<float>(records[1]->end_ns - records[0]->end_ns) / 1e6F;
  };
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  STAND_IN_CALL(cuStreamBeginCapture, handle, mode) {
    const std::shared_ptr<Stream> stream = machine().use<Stream>(handle);
    stream->capture = machine().create<Graph>(nullptr);
    stream->capture_mode = mode;
    stream->capturing_thread = &this_thread();
  };
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  STAND_IN_CALL(cuStreamEndCapture, handle, graph) {
    const std::shared_ptr<Stream> stream = machine().use<Stream>(handle);
    *graph = handle_of(std::exchange(stream->capture, nullptr));
    if (std::exchange(stream->capture_is_spoilt, false)) throw Failure{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
  };
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  STAND_IN_CALL(cuStreamIsCapturing, stream, status) {
    *status = machine().stream(stream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  };
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  STAND_IN_CALL(cuThreadExchangeStreamCaptureMode, mode) { std::swap(*mode, this_thread().capture_mode); };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
