// Compiles only if a compiler's declarations, made from their lists with the vendor's types in
// place of ours, are exactly those of the vendor's header.
#include <type_traits>

#include "backends/cuda/compiler.h"
#include "backends/hip/compiler.h"

#define SAME(symbol, type) static_assert(std::is_same_v<decltype(symbol), type>, #symbol);

#if defined(NVRTC)
#include <nvrtc.h>
#define RTC(name) nvrtc##name
#define CHECK(result, symbol, parameters) SAME(nvrtc##symbol, result parameters)
#define MORE                                                                                       \
    INLAYI_RTC_IMAGE_SYMBOLS(CHECK, CUBIN)                                                         \
    INLAYI_RTC_IMAGE_SYMBOLS(CHECK, PTX) INLAYI_NVRTC_QUERIES(CHECK)
static_assert(NVRTC_SUCCESS == 0);
#else
#include <hip/hiprtc.h>
#define RTC(name) hiprtc##name
#define CHECK(result, symbol, parameters) SAME(hiprtc##symbol, result parameters)
#define MORE INLAYI_RTC_IMAGE_SYMBOLS(CHECK, Code)
static_assert(HIPRTC_SUCCESS == 0);
#endif

static_assert(sizeof(inlayi_rtc_result) == sizeof(RTC(Result)) && std::is_pointer_v<RTC(Program)>);

namespace theirs {
using inlayi_rtc_result = RTC(Result);
using inlayi_rtc_program = RTC(Program);
// hiprtc's arrays of strings were not const before ROCm 7.
using inlayi_rtc_strings = std::conditional_t<
    std::is_invocable_v<decltype(RTC(CompileProgram)), RTC(Program), int, ::inlayi_rtc_strings>,
    ::inlayi_rtc_strings, const char **>;
INLAYI_RTC_SYMBOLS(CHECK)
MORE
} // namespace theirs
