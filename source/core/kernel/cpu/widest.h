// A kernel that is bound by arithmetic includes this before Highway, to be built for AVX-512 too.
#pragma once

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS SHEAF_UNUSED_TARGETS
