// Sheaf for several processes, in the target Sheaf::distributed. The headers listed here are
// public.
#pragma once

#include "sheaf/distributed/across.h"
#include "sheaf/distributed/collectives.h"
#include "sheaf/distributed/gradients.h"
#include "sheaf/distributed/group.h"
#include "sheaf/sheaf.h"
